"""Finding words and phrases, and the parts of a text that gentle perturbations leave alone."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import lru_cache

from metal.toolkit import english, searchable, starts_sentence

Span = tuple[int, int]
Word = tuple[int, int, str]
"""Start, end and the word as `searchable` gives it."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def word_pairs(entries: str) -> dict[str, str]:
    """A table from "key:value" entries, in which "_" is a space."""
    pairs = (entry.replace("_", " ").partition(":") for entry in entries.split())
    return {key: value for key, _, value in pairs}


_KEPT_WORDS = english.NEGATIONS | english.NUMBER_WORDS

# What `searchable` writes for a combining mark.
_MARK = "ª"
_UNSPACED = "\u0e01-\u0e30\u0e40-\u0e46\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
_ASCII_WORD = r"\w+(?:'\w+)*"
# Scripts without spaces are cut into pieces of about a word's length, so that rates mean the same.
_WORD = rf"(?:[{_UNSPACED}]{_MARK}*){{1,5}}|[^\W{_UNSPACED}]+(?:'[^\W{_UNSPACED}]+)*"
_LITERAL_HINT = r"[/@#{<\[`$%&\\]|\.\w"
_LITERAL = (
    r"(?:\b[a-zA-Z]{2,10}://|\bwww\.)[!-~]+"
    r"|(?<![\w.+-])[\w.+-]++@[\w.-]+"
    r"|(?<![\w.-])(?:[\w-]++\.)+(?:com|org|net|edu|gov|io|ly|co|uk|de|txt|csv|pdf|json|html|py)\b(?:/[!-~]*)?"
    r"|(?<!\w)[@#$]\w+|%(?:\(\w+\))?[sd]\b|&#?\w+;|\\\w"
    r"|\$?\{++[^{}\n;*]{0,80}\}+|</?\w[^<>\n]{0,200}>|\[\w{1,30}\]|\[[A-Z_ \d]{1,30}\]|```[^`]*```|`[^`\n]+`"
)

# Every perturbation of a run asks about the same text in turn.
_remembered = lru_cache(maxsize=32)


@_remembered
def words(text: str) -> list[Word]:
    pattern = _ASCII_WORD if text.isascii() else _WORD
    return [(match.start(), match.end(), match[0]) for match in re.finditer(pattern, searchable(text))]


@_remembered
def literals(text: str) -> list[Span]:
    """URLs, addresses, handles, placeholders, markup and quoted code."""
    if not re.search(_LITERAL_HINT, text):
        return []
    return [match.span() for match in re.finditer(_LITERAL, searchable(text))]


def touches_literal(text: str, start: int, end: int) -> bool:
    spans = literals(text)
    index = bisect_right(spans, start, key=lambda span: span[1])
    return index < len(spans) and spans[index][0] < end


def is_negation(word: str) -> bool:
    return english.is_negation(word)


@_remembered
def free_words(text: str) -> list[Word]:
    """The words that a gentle perturbation may change: no literal, and no English negation or number."""
    found = [
        (start, end, word)
        for start, end, word in words(text)
        if (word.isalpha() or (word.replace("'", "").isalpha() and not is_negation(word)))
        and text[start:end].lower() not in _KEPT_WORDS
    ]
    if literals(text):
        return [word for word in found if not touches_literal(text, word[0], word[1])]
    return found


def find(pattern: str, text: str) -> list[re.Match[str]]:
    """The matches in `searchable(text)` that lie outside literals."""
    matches = re.finditer(pattern, searchable(text))
    return [match for match in matches if not touches_literal(text, *match.span())]


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(re.match(f"[{_UNSPACED}]", word))


def is_name(text: str, start: int, word: str) -> bool:
    """Whether a capital inside a sentence marks the word as a name."""
    return word[0].isupper() and not word.isupper() and not starts_sentence(text, start)


def word_after(text: str, end: int) -> str:
    """The word that only a space parts from `end`, in lower case; empty if there is none."""
    match = re.match(rf" ({_ASCII_WORD})", searchable(text)[end : end + 30])
    return match[1].lower() if match else ""
