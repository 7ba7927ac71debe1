"""Span edits: the form in which every change to a text is kept."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_TOKEN = re.compile(r"\s+|\S+")
# difflib is quadratic, so beyond this many tokens the texts are walked side by side.
_EXACT_DIFF_TOKENS = 2000
_ANCHOR = 3
_LONGEST_WORD = 20


class Edit(NamedTuple):
    """Replace `original[start:end]` with `text`."""

    start: int
    end: int
    text: str


class Rewrite(tuple[Edit, ...]):
    """Edits that were derived from a whole new text, so that one alone may make no sense."""


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that are in order and do not overlap."""
    parts: list[str] = []
    position = 0
    for start, end, replacement in edits:
        parts += (text[position:start], replacement)
        position = end
    parts.append(text[position:])
    return "".join(parts)


def checked_edits(text: str, edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """Put edits in order and drop those that change nothing. Raises ValueError if any clash."""
    kept = []
    position = 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        start, end, replacement = edit
        if not position <= start <= end <= len(text):
            raise ValueError(f"the edit {start}:{end} overlaps another or lies outside the text")
        position = end
        if text[start:end] != replacement:
            kept.append(edit if isinstance(edit, Edit) else Edit(start, end, replacement))
    return Rewrite(kept) if isinstance(edits, Rewrite) else tuple(kept)


def derive_edits(before: str, after: str) -> tuple[Edit, ...]:
    """The edits that turn one text into another, word by word so that they can be shrunk."""
    if before == after:
        return ()
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    offsets = [0]
    for token in old:
        offsets.append(offsets[-1] + len(token))
    edits: list[Edit] = []
    runs = [(0, len(old), 0, len(new))] if len(old) == len(new) else changed_runs(old, new)
    for first, last, new_first, new_last in runs:
        if last - first == new_last - new_first:
            pairs = zip(range(first, last), new[new_first:new_last], strict=True)
            edits += (Edit(offsets[i], offsets[i + 1], token) for i, token in pairs if token != old[i])
        else:
            edits.append(Edit(offsets[first], offsets[last], "".join(new[new_first:new_last])))
    return Rewrite(edits)


def changed_runs(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """Where two lists of tokens differ: a start and an end in the old one, and then in the new."""
    if max(len(old), len(new)) <= _EXACT_DIFF_TOKENS:
        import difflib

        matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
        return [(a, b, c, d) for tag, a, b, c, d in matcher.get_opcodes() if tag != "equal"]
    runs = []
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        else:
            end, new_end = _next_agreement(old, new, i, j)
            runs.append((i, end, j, new_end))
            i, j = end, new_end
    return runs


def _next_agreement(old: Sequence[str], new: Sequence[str], i: int, j: int) -> tuple[int, int]:
    """The nearest places from which both go on with the same few tokens; else their ends."""
    in_old: dict[tuple[str, ...], int] = {}
    in_new: dict[tuple[str, ...], int] = {}
    for step in range(max(len(old) - i, len(new) - j)):
        ours, theirs = tuple(old[i + step : i + step + _ANCHOR]), tuple(new[j + step : j + step + _ANCHOR])
        in_old.setdefault(ours, i + step)
        in_new.setdefault(theirs, j + step)
        if ours and ours in in_new:
            return in_old[ours], in_new[ours]
        if theirs and theirs in in_old:
            return in_old[theirs], in_new[theirs]
    return len(old), len(new)


def compose_edits(
    text: str, first: Sequence[Edit], second: Sequence[Edit]
) -> list[tuple[Edit, list[int], bool]]:
    """Edits to `text` that do `first`, and then `second` to the result. Edits that touch become one.

    With each comes which of `first` it holds, and whether it holds any of `second`.
    """
    middle, growth = apply_edits(text, first), 0
    spans: list[tuple[int, int, int | Edit]] = [(edit.start, edit.end, edit) for edit in second]
    for index, (start, end, replacement) in enumerate(first):
        spans.append((start + growth, start + growth + len(replacement), index))
        growth += len(replacement) - (end - start)
    spans.sort(key=lambda span: span[:2])
    composed, growth = [], 0
    while spans:
        low, high = spans[0][:2]
        members = []
        while spans and spans[0][0] <= high:
            high = max(high, spans[0][1])
            members.append(spans.pop(0)[2])
        earlier = [member for member in members if isinstance(member, int)]
        later = [Edit(m.start - low, m.end - low, m.text) for m in members if isinstance(m, Edit)]
        start = low - growth
        growth += sum(len(first[i].text) - (first[i].end - first[i].start) for i in earlier)
        composed.append(
            (Edit(start, high - growth, apply_edits(middle[low:high], later)), earlier, bool(later))
        )
    return composed


def touched_words(text: str, edit: Edit) -> tuple[str, str]:
    """The whole words that an edit touches, before and after it."""
    start, end = edit.start, edit.end
    changed = text[start:end] + edit.text
    inside_a_word = 0 < start < len(text) and text[start - 1].isalnum() and text[start].isalnum()
    if inside_a_word or changed[:1].isalnum():
        while start > max(0, edit.start - _LONGEST_WORD) and text[start - 1].isalnum():
            start -= 1
    if inside_a_word or changed[-1:].isalnum():
        while end < min(len(text), edit.end + _LONGEST_WORD) and text[end].isalnum():
            end += 1
    return text[start:end], text[start : edit.start] + edit.text + text[edit.end : end]
