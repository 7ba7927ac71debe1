"""Finding the words around a place in a text, in any script."""

from __future__ import annotations

import re
from functools import lru_cache

from metal.support.text import graphemes

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which a word need not end at a space."""
# A letter of no script stands in for combining marks, which `\w` would not match.
_MARK = "ª"


# Every perturbation of a run asks about the same text in turn.
@lru_cache(maxsize=32)
def searchable(text: str) -> str:
    """A text of the same length in which `\\w` and `\\b` respect graphemes and apostrophes are plain."""
    if text.isascii():
        return text
    parts = graphemes(text)
    if len(parts) < len(text):
        text = "".join(map(_searchable_grapheme, parts))
    return text.replace("’", "'")


def _searchable_grapheme(grapheme: str) -> str:
    if len(grapheme) == 1 or grapheme == "\r\n":
        return grapheme
    if grapheme[0].isalnum():
        return grapheme[0] + _MARK * (len(grapheme) - 1)
    return "\ufffd" * len(grapheme)


def starts_sentence(text: str, start: int) -> bool:
    before = text[max(0, start - 8) : start].rstrip(" \t\"'“‘(*")
    return not before or before[-1] in ".!?:\n…"


def word_before(text: str, start: int) -> str:
    """The word that only a space parts from `start`, in lower case; empty if there is none."""
    if start < 2 or text[start - 1] != " ":
        return ""
    token = searchable(text)[max(0, start - 30) : start - 1].rpartition(" ")[2]
    if not token.isalpha():
        token = re.split(r"[^\w']", token)[-1].lstrip("'")
    return token.lower()
