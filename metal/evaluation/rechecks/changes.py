"""Splits a follow-up into the changes that shrinking may drop, each of which makes sense without the rest."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from metal.core import paths
from metal.core.edits import Edit, Rewrite
from metal.core.follow_up import FollowUp

_RESPELLING_SIMILARITY = 0.6


@dataclass
class Unit:
    """Edits and moves of items that stay or go together."""

    edits: list[tuple[str, Edit]] = field(default_factory=list)
    moves: list[tuple[str, int]] = field(default_factory=list)
    origins: set[str] = field(default_factory=set)
    """For `A+B`, the parts behind it."""


def split(follow_up: FollowUp, texts: Mapping[str, str]) -> list[Unit]:
    """`texts` is the input that the follow-up changes."""
    units: dict[object, Unit] = defaultdict(Unit)
    origins = {path: follow_up.origins.get(path) or [""] * len(e) for path, e in follow_up.edits.items()}
    # What adds later turns may also have cut the input into them, so it is all one change.
    continuing = {name for path in origins if paths.root(path) == paths.AFTER for name in origins[path]}
    exchanges = [paths.number(p) for p in origins if paths.root(p) == paths.BEFORE and p.endswith(".user")]
    for path, edits in follow_up.edits.items():
        if paths.root(path) == paths.NOTE:
            continue
        whole = isinstance(edits, Rewrite) and not _are_independent(texts.get(path, ""), edits)
        for index, (edit, origin) in enumerate(zip(edits, origins[path], strict=True)):
            if not continuing.isdisjoint(origin.split("+")):
                key: object = paths.AFTER
            elif paths.root(path) == paths.BEFORE:
                key = (paths.BEFORE, sum(start <= paths.number(path) for start in exchanges))
            else:
                key = path if whole else (path, index)
            units[key].edits.append((path, edit))
            units[key].origins.update(filter(None, origin.split("+")))
    for name, numbers in follow_up.order.items():
        for number in _moved([number for number in numbers if f"{name}.{number}" in texts]):
            units[name, "move", number] = Unit([], [(name, number)], set(follow_up.origins.get(name, ())))
    return list(units.values())


def join(follow_up: FollowUp, texts: Mapping[str, str], units: Sequence[Unit]) -> FollowUp:
    """The follow-up with only these of its changes."""
    kept = {item for unit in units for item in unit.edits}
    edits = {
        path: own
        for path, all_edits in follow_up.edits.items()
        if (own := tuple(e for e in all_edits if (path, e) in kept or paths.root(path) == paths.NOTE))
    }
    moved = {move for unit in units for move in unit.moves}
    order = {}
    for name, numbers in follow_up.order.items():
        present = [number for number in numbers if f"{name}.{number}" in texts or f"{name}.{number}" in edits]
        placed = [number for number in present if (name, number) in moved or f"{name}.{number}" not in texts]
        if placed:
            order[name] = _with_moves(present, placed)
    pending = {path: fields for path, fields in follow_up.pending.items() if path in edits}
    return replace(follow_up, edits=edits, order=order, pending=pending, origins={}, parts=())


def _moved(numbers: Sequence[int]) -> list[int]:
    """The fewest items, or nearly so, whose moving gives this order."""
    blocks = SequenceMatcher(None, sorted(numbers), numbers, autojunk=False).get_matching_blocks()
    staying = {number for _, start, size in blocks for number in numbers[start : start + size]}
    return [number for number in numbers if number not in staying]


def _with_moves(final: Sequence[int], moved: Sequence[int]) -> tuple[int, ...]:
    """The first order, but with each moved item behind the one that it follows in the final order."""
    order = sorted(set(final) - set(moved))
    for number in moved:
        place = final.index(number)
        order.insert(order.index(final[place - 1]) + 1 if place else 0, number)
    return tuple(order)


def _are_independent(text: str, edits: Sequence[Edit]) -> bool:
    """Whether each of a rewrite's edits only respells, adds or removes words.

    Where words have moved or been replaced, some edits without the others would be a text that nobody
    wrote, such as one passage's subject with another's fact.
    """
    changed = [(text[start:end], new) for start, end, new in edits]
    different = [(old, new) for old, new in changed if old.casefold().split() != new.casefold().split()]
    if _words(old for old, _ in different) & _words(new for _, new in different):
        return False
    return all(not old.strip() or not new.strip() or _is_respelling(old, new) for old, new in different)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r"\S*\w\S*", text.casefold())}


def _is_respelling(old: str, new: str) -> bool:
    old, new = old.casefold(), new.casefold()
    if len(old) == len(new) and all(a == b or not "a" <= b <= "z" for a, b in zip(old, new, strict=True)):
        return True
    return SequenceMatcher(None, old, new).ratio() >= _RESPELLING_SIMILARITY
