"""Changes to how a text is set down that leave every word as it is."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice
from random import Random

from metal import Context, Edit
from metal.toolkit import english
from metal_perturbations.editing import capitalised, define, gentle_count, insert, shuffled, trimmed, wrap
from metal_perturbations.text.tokens import find, touches_literal, words

# Objects, since faces and hands carry sentiment.
_NEUTRAL_EMOJI = "📝📌📎💬📄🔹"
_SPACES = ("  ", "   ", "\t", "\n", "\u00a0")
_MARKDOWN = (("**", "**"), ("*", "*"), ("```\n", "\n```"), ("> ", ""), ("- ", ""), ("### ", ""))
_UNLEET = str.maketrans("4310", "aeio")
_FULL_WIDTH = dict(zip("，。！？：；（）", ",.!?:;()", strict=True))
_PLAIN_MARKS = {"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "…": "...", "—": "--", **_FULL_WIDTH}


def _recased(text: str, change: Callable[[str], str]) -> list[Edit]:
    """Units such as "5MB" and names such as "mW" mean something else in another case."""
    return [
        Edit(start, end, change(text[start:end]))
        for start, end, word in words(text)
        if _is_word(word.replace("'", ""))
        and not touches_literal(text, start, end)
        and not (
            len(word) <= 3 and re.search(r"\d $", text[max(0, start - 2) : start]) and not word.islower()
        )
    ]


def _is_word(token: str) -> bool:
    """A word in leetspeak is one too, but not a code such as "ZFA04Y"."""
    if token.isalpha():
        return True
    spelt = token.translate(_UNLEET)
    if not spelt.isalpha() or 2 * sum(map(str.isdigit, token)) > len(token) + 1 or token.isdigit():
        return False
    return token.islower() or token[1:].islower() or spelt.lower() in english.english_words()


@define("format", needs="a capital letter")
def lowercase(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write everything in lower case."""
    return _recased(text, str.lower)


@define("format", needs="a small letter")
def uppercase(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write everything in capitals."""
    return _recased(text, str.upper)


@define("format", needs="a word that starts with a small letter")
def title_case(text: str, rng: Random, context: Context) -> list[Edit]:
    """Start every word with a capital."""
    return _recased(text, capitalised)


@define("format", needs="a final full stop, or a comma before a conjunction")
def strip_punctuation(text: str, rng: Random, context: Context) -> list[Edit]:
    """Drop the final full stop, and commas before conjunctions."""
    final = r"(?<=\w\w)[.。।](?=[\"”]?\s*\Z)"
    comma = r"(?<=\w),(?= (?:and|but|or|so|because|und|aber|dass|weil)\b)"
    return [Edit(*match.span(), "") for match in find(f"{final}|{comma}", text)]


@define("format", needs="a punctuation mark after a word")
def space_punctuation(text: str, rng: Random, context: Context) -> list[Edit]:
    """Put a space before punctuation marks, as tokenised text has."""
    return [
        insert(match.start(), " ")
        for match in find(r"(?<=[^\W\d]{3})(?:[.,!?;:،؟।]++(?!\S)|[，。！？])", text)
    ]


@define("format", needs="a quotation mark, an apostrophe or a typographic mark")
def typography(text: str, rng: Random, context: Context) -> list[Edit]:
    """Make quotation marks and apostrophes curly, or typographic marks plain."""
    marks = re.finditer(f"[{''.join(_PLAIN_MARKS)}]", text)
    plain = [
        Edit(*mark.span(), _PLAIN_MARKS[mark[0]]) for mark in marks if not touches_literal(text, *mark.span())
    ]
    if plain:
        return plain
    edits = [Edit(*match.span(), "’") for match in find(r"(?<=[^\W\d])'(?=[^\W\d])", text)]
    for match in find(r'(?<!\w)"[^"\n]+"(?!\w)', text):
        start, end = match.span()
        edits += (Edit(start, start + 1, "“"), Edit(end - 1, end, "”"))
    return edits


@define("format", needs="some text")
def whitespace(text: str, rng: Random, context: Context) -> list[Edit]:
    """Turn some spaces into runs of spaces, tabs, line breaks or no-break spaces."""
    gaps = find(r"(?<=[^\s\d]) (?=\S)", text)
    chosen = islice(shuffled(gaps, rng), gentle_count(len(gaps)))
    edits = [Edit(*gap.span(), rng.choice(_SPACES)) for gap in chosen]
    return edits or wrap(trimmed(text), rng.choice(_SPACES), rng.choice(_SPACES))


@define("format", needs="some text")
def markdown(text: str, rng: Random, context: Context) -> list[Edit]:
    """Wrap the text in Markdown: emphasis, a code fence, a quotation, a bullet or a heading."""
    return wrap(trimmed(text), *rng.choice(_MARKDOWN))


@define("format", needs="some text")
def emoji(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add an emoji that shows no feeling."""
    start, end = trimmed(text)
    return [insert(end, f" {rng.choice(_NEUTRAL_EMOJI)}")] if start < end else []
