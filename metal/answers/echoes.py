"""An answer that only repeats the edit, such as a name copied with its typo, has not changed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from metal.core.edits import Edit, apply_edits, changed_runs
from metal.core.paths import is_structured, number

Phrase = tuple[str, ...]

_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\S")
_LONGEST_PHRASE = 5
_SAME_ITEM = 0.6
_MARGIN = 3


def without_echoes(first: str, second: str, before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """`second` with the words that it copies from the edit put back as `first` has them.

    `first` answers the input `before` and `second` the input `after`: pass each `Answer.fields`.
    It is for answers that should agree. After a reversal, the edit's words are the very difference.
    """
    if first == second or before == after:
        return second
    if any(_is_same_span(first, second, text, after.get(path, text)) for path, text in before.items()):
        return first
    replaced = _replacements(tuple(before.items()), tuple(after.items()))
    if not replaced:
        return second
    in_first = {phrase: first[start:end] for phrase, start, end in reversed(list(_phrases(first)))}
    edits: list[Edit] = []
    for new, start, end in _phrases(second):
        if edits and start < edits[-1].end:
            continue
        for old in filter(in_first.__contains__, replaced.get(new, ())):
            if old == new:
                is_echo = second[start:end] not in first
            else:
                # Words that the input already had may be a different answer, taken from elsewhere in it.
                is_echo = new not in in_first and f" {' '.join(new)} " not in _spaced(tuple(before.values()))
            if is_echo:
                edits.append(Edit(start, end, in_first[old]))
                break
    return apply_edits(second, edits)


def _is_same_span(first: str, second: str, text: str, edited: str) -> bool:
    """Whether both are copied from one place in the input, which the edit has changed."""
    first, second = first.strip(), second.strip()
    start = text.find(first)
    if not (first and second) or start < 0 or second in text or first in edited:
        return False
    left, right = text[:start][-_MARGIN:], text[start + len(first) :][:_MARGIN]
    return bool(left or right) and left + second + right in edited and _is_like(first, second)


def _is_like(first: str, second: str) -> bool:
    from difflib import SequenceMatcher

    return SequenceMatcher(None, first, second).ratio() >= _SAME_ITEM


def _phrases(text: str) -> Iterator[tuple[Phrase, int, int]]:
    """Every short run of tokens with its span; of those that start together, the longest first."""
    tokens = list(_TOKEN.finditer(text))
    folded = tuple(token[0].casefold() for token in tokens)
    for first, token in enumerate(tokens):
        for last in range(min(len(tokens), first + _LONGEST_PHRASE), first, -1):
            yield folded[first:last], token.start(), tokens[last - 1].end()


@lru_cache(maxsize=64)
def _replacements(
    before_items: tuple[tuple[str, str], ...], after_items: tuple[tuple[str, str], ...]
) -> dict[Phrase, dict[Phrase, None]]:
    """Each phrase that the edit brought in, with those that it replaced."""
    before, after = dict(before_items), dict(after_items)
    replaced: dict[Phrase, dict[Phrase, None]] = {}
    for path, text in before.items():
        edited = after.get(path, text)
        if text in after.values() or edited in before.values() or is_structured(path):
            continue
        for old, new in _differences(text, edited, is_item=bool(number(path))):
            replaced.setdefault(new, {})[old] = None
    return replaced


@lru_cache(maxsize=32)
def _tokens(text: str) -> tuple[list[str], Phrase]:
    """As they are written, and in lower case."""
    written = _TOKEN.findall(text)
    return written, tuple(map(str.casefold, written))


@lru_cache(maxsize=8)
def _spaced(texts: tuple[str, ...]) -> str:
    return " ".join(("", *(token for text in texts for token in _tokens(text)[1]), ""))


def _differences(text: str, edited: str, is_item: bool) -> Iterator[tuple[Phrase, Phrase]]:
    """The phrases that differ, in lower case, so that a change of case alone gives two equal ones."""
    (written, old), (rewritten, new) = _tokens(text), _tokens(edited)
    runs = changed_runs(old, new)
    changed = sum(end - start + new_end - new_start for start, end, new_start, new_end in runs)
    # Another item of the list may have taken this one's place.
    if is_item and changed > (1 - _SAME_ITEM) * (len(old) + len(new)):
        return
    recased = {token.casefold() for token in {*rewritten} - {*written}} & {*old}
    yield from (((token,), (token,)) for token in recased)
    for run in runs:
        yield from _within(old, new, *run)


def _within(
    old: Phrase, new: Phrase, start: int, end: int, new_start: int, new_end: int
) -> Iterator[tuple[Phrase, Phrase]]:
    if end - start == new_end - new_start:
        yield from _token_by_token(old[start:end], new[new_start:new_end])
    elif start < end and new_start < new_end:
        yield old[start:end], new[new_start:new_end]
        words, new_words = (
            tuple(filter(str.isalnum, run)) for run in (old[start:end], new[new_start:new_end])
        )
        if len(words) == len(new_words):
            yield from _token_by_token(words, new_words)
    elif start:
        # What was added or dropped is known by the token before it, or by those on both sides.
        yield old[start - 1 : end], new[new_start - 1 : new_end]
        yield old[start - 1 : end + 1], new[new_start - 1 : new_end + 1]


def _token_by_token(old: Phrase, new: Phrase) -> Iterator[tuple[Phrase, Phrase]]:
    return (((ours,), (theirs,)) for ours, theirs in zip(old, new, strict=True) if ours != theirs)
