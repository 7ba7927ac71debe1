"""Names that a machine reads, in which one changed letter names something else."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import lru_cache

from metal import Edit
from metal.toolkit import english
from metal_perturbations.text.tokens import Span, word_set

_HINT = r"[/\\=]|[.:-][a-z]|-\d|\(\)|[a-z][A-Z]"
_IDENTIFIER = (
    r"(?<![\w/.])(?:~|\.\.?)?/[\w.-]++(?:/[\w.-]*+)*"  # /usr/local, ./run
    r"|(?:\b[A-Za-z]:|(?<!\S)\\)\\\S+"  # C:\Users
    r"|(?<![\w./\\-])(?:[\w-]++[/\\])*+[\w-]++(?P<suffix>(?:\.[a-z]\w*+)+)"  # src/report.docx, os.path
    r"|(?<!\S)\.[a-z]{3,}+\b(?! [a-z])"  # .gitignore
    r"|(?<![^\s(\[])--[a-z][\w-]*+(?:=\S+)?|(?<!\S)-[a-zA-Z]{1,3}+(?!\S)"  # --verbose, -rf
    r"|(?<!\w):[a-z][\w+-]*+:"  # :thumbsup:
    r"|\b\w++\(\)|\b[a-z]{2,}+[A-Z][a-z]\w*|\b\w++=\w+"  # close(), userName, mode=fast
    r"|\b[A-Z]{2,}+-\d{3}[\w-]*"  # INV-2041
)
_SHORT_WORD = r"[a-z](?:\.[a-z])*|i[fnst]|[hmw]e|[dnst]o|my|a[nst]|o[fknr]"
_EXTENSIONS = word_set("bat bin c dat doc go h ini java lock log map rar tar tex zip")


@lru_cache(maxsize=32)
def _identifiers(text: str) -> list[Span]:
    if not re.search(_HINT, text):
        return []
    return [match.span() for match in re.finditer(_IDENTIFIER, text) if not _is_prose(match)]


def _is_prose(match: re.Match[str]) -> bool:
    """In "good.the soup" a space is missing, and "p.m" is an abbreviation."""
    word = (match["suffix"] or ".")[1:] or match[0].removeprefix(".")
    is_word = re.fullmatch(_SHORT_WORD, word) or (len(word) > 2 and word in english.english_words())
    return bool(is_word) and word not in _EXTENSIONS


def in_identifier(text: str, position: int) -> bool:
    return bool(_touched(_identifiers(text), position, position + 1))


def _touched(spans: list[Span], start: int, end: int) -> list[Span]:
    first = last = bisect_right(spans, start, key=lambda span: span[1])
    while last < len(spans) and spans[last][0] < end:
        last += 1
    return spans[first:last]


def sparing_identifiers(text: str, edits: list[Edit]) -> list[Edit]:
    """The edits that leave paths, file names, flags, emoji codes and names from code as they are."""
    spans = _identifiers(text)
    if not spans:
        return edits
    return [
        edit
        for edit in edits
        if all(text[start:end] in edit.text for start, end in _touched(spans, edit.start, edit.end))
    ]
