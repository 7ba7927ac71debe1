"""Changes to how a text is set down that leave every word as it is."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice, pairwise
from random import Random

from metal import Context, Edit
from metal_perturbations.editing import capitalised, define, gentle_count, insert, shuffled, trimmed, wrap
from metal_perturbations.tokens import find, searchable, touches_literal, words

# Objects, since faces and hands carry sentiment.
_NEUTRAL_EMOJI = "📝📌📎💬📄🔹"
_SPACES = ("  ", "   ", "\t", "\n", "\u00a0")
_MARKDOWN = (("**", "**"), ("*", "*"), ("```\n", "\n```"), ("> ", ""), ("- ", ""), ("### ", ""))
_FULL_WIDTH = dict(zip("，。！？：；（）", ",.!?:;()", strict=True))
_PLAIN_MARKS = {"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "…": "...", "—": "--", **_FULL_WIDTH}
_OPTION_LABEL = r"(?<!\S)(?:\(([A-Ja-j])\)|([A-J])[.):]|([a-j])\)) "
_DEPENDS_ON_ORDER = r"(?i)\b(?:above|below|former|latter|previous|(?:first|second|last) (?:option|choice))\b"


def _recased(text: str, change: Callable[[str], str]) -> list[Edit]:
    """Units such as "5MB" and names such as "mW" mean something else in another case."""
    return [
        Edit(start, end, change(text[start:end]))
        for start, end, word in words(text)
        if word.replace("'", "").isalpha()
        and not touches_literal(text, start, end)
        and not (
            len(word) <= 3 and re.search(r"\d $", text[max(0, start - 2) : start]) and not word.islower()
        )
    ]


@define("format")
def lowercase(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write everything in lower case."""
    return _recased(text, str.lower)


@define("format")
def uppercase(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write everything in capitals."""
    return _recased(text, str.upper)


@define("format")
def title_case(text: str, rng: Random, context: Context) -> list[Edit]:
    """Start every word with a capital."""
    return _recased(text, capitalised)


@define("format")
def strip_punctuation(text: str, rng: Random, context: Context) -> list[Edit]:
    """Drop the final full stop, and commas before conjunctions."""
    final = r"(?<=\w\w)[.。।](?=[\"”]?\s*\Z)"
    comma = r"(?<=\w),(?= (?:and|but|or|so|because|und|aber|dass|weil)\b)"
    return [Edit(*match.span(), "") for match in find(f"{final}|{comma}", text)]


@define("format")
def space_punctuation(text: str, rng: Random, context: Context) -> list[Edit]:
    """Put a space before punctuation marks, as tokenised text has."""
    return [
        insert(match.start(), " ")
        for match in find(r"(?<=[^\W\d]{3})(?:[.,!?;:،؟।]++(?!\S)|[，。！？])", text)
    ]


@define("format")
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


@define("format")
def whitespace(text: str, rng: Random, context: Context) -> list[Edit]:
    """Turn some spaces into runs of spaces, tabs, line breaks or no-break spaces."""
    gaps = find(r"(?<=[^\s\d]) (?=\S)", text)
    chosen = islice(shuffled(gaps, rng), gentle_count(len(gaps)))
    edits = [Edit(*gap.span(), rng.choice(_SPACES)) for gap in chosen]
    return edits or wrap(trimmed(text), rng.choice(_SPACES), rng.choice(_SPACES))


@define("format")
def markdown(text: str, rng: Random, context: Context) -> list[Edit]:
    """Wrap the text in Markdown: emphasis, a code fence, a quotation, a bullet or a heading."""
    return wrap(trimmed(text), *rng.choice(_MARKDOWN))


@define("format")
def emoji(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add an emoji that shows no feeling."""
    start, end = trimmed(text)
    return [insert(end, f" {rng.choice(_NEUTRAL_EMOJI)}")] if start < end else []


def _option_starts(text: str) -> list[int]:
    """Where the last run of options lettered from A begins each one."""
    starts: list[int] = []
    for match in find(_OPTION_LABEL, text):
        position = ord((match[1] or match[2] or match[3]).upper()) - ord("A")
        if position == 0:
            starts = [match.start()]
        elif position == len(starts):
            starts.append(match.start())
    return starts


@define("format")
def reorder_options(text: str, rng: Random, context: Context) -> list[Edit]:
    """List a question's lettered options in another order. Each keeps its letter, so the answer does too."""
    starts = _option_starts(text)
    if len(starts) < 2 or re.search(_DEPENDS_ON_ORDER, text[starts[0] :]):
        return []
    # The last option ends with its line, or among options on one line with its sentence.
    on_own_lines = "\n" in text[starts[0] : starts[1]]
    last = re.compile(r"[^\r\n]*" if on_own_lines else r"\S+ (?:[^\r\n.?!]|\.(?=\d))*")
    tail = last.match(searchable(text), starts[-1])
    end = tail.end() if tail else len(text)
    pieces = [text[start:stop] for start, stop in pairwise([*starts, end])]
    options = [
        piece.rstrip() if on_own_lines else piece.rstrip().removesuffix(" or").rstrip(",;")
        for piece in pieces
    ]
    gaps = [piece[len(option) :] for piece, option in zip(pieces, options, strict=True)]
    order = list(shuffled(options, rng))
    if order == options:
        order.reverse()
    return [Edit(starts[0], end, "".join(option + gap for option, gap in zip(order, gaps, strict=True)))]
