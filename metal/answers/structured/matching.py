"""Pairs the items of two lists that may come in any order, without trying every pair."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import product

Leaves = tuple[tuple[str, float, str], ...]
"""An item's plain values, sorted: for each its name, its size if it is a number, and its spelling."""

_ALL_PAIRS = 24
_SORTED_FIELDS = 4
_TRIED = 3
_ROUNDS = 4


def best_matches(
    ours: Sequence[Leaves], theirs: Sequence[Leaves], cost: Callable[[int, int], float]
) -> list[int]:
    """For each of our items, the place of one of theirs. A `cost` below 1 means that they may agree."""
    cost = cache(cost)
    equal: dict[Leaves, list[int]] = {}
    for place, item in reversed(list(enumerate(theirs))):
        equal.setdefault(item, []).append(place)
    matches = {index: equal[item].pop() for index, item in enumerate(ours) if equal.get(item)}
    # Items that may agree go first, so that a changed one takes no other's counterpart.
    for limit in (*[1.0] * _ROUNDS, float("inf")):
        taken = set(matches.values())
        left = {index: item for index, item in enumerate(ours) if index not in matches}
        right = {place: item for place, item in enumerate(theirs) if place not in taken}
        pairs: Iterable[tuple[int, int]] = product(left, right)
        if len(left) > _ALL_PAIRS:
            pairs = _neighbours(left, right)
        for own_cost, index, place in sorted((cost(*pair), *pair) for pair in pairs):
            if own_cost < limit and index not in matches and place not in taken:
                matches[index] = place
                taken.add(place)
    rest = iter(sorted(set(range(len(theirs))) - taken))
    return [matches[index] if index in matches else next(rest) for index in range(len(ours))]


def _neighbours(left: dict[int, Leaves], right: dict[int, Leaves]) -> Iterator[tuple[int, int]]:
    """For each item on the left, the likeliest of those that stand next to it in some sorted order."""
    near: dict[int, set[int]] = {index: set() for index in left}
    ranked = []
    for key in _orders(list(right.values())):
        ordered = sorted((key(item), place) for place, item in right.items())
        for rank, (own, index) in enumerate(sorted((key(item), index) for index, item in left.items())):
            at = bisect_left(ordered, (own, -1))
            near[index].update(place for _, place in ordered[max(0, at - 1) : at + 1])
            # Where every number has moved a little, each item keeps its rank.
            ranked.append((index, ordered[rank][1]))
    yield from set(ranked)
    for index, places in near.items():
        shared = set(left[index]).intersection
        likeliest = sorted(places, key=lambda place: (-len(shared(right[place])), place))
        yield from ((index, place) for place in likeliest[:_TRIED])


def _orders(items: Sequence[Leaves]) -> Iterator[Callable[[Leaves], Leaves]]:
    """By each of the fields that tell items apart best, and by their ends, in case of a slip at the start."""
    values: dict[str, set[str]] = {}
    for item in items:
        for name, _, spelling in item:
            values.setdefault(name, set()).add(spelling)

    def led_by(name: str) -> Callable[[Leaves], Leaves]:
        return lambda item: tuple(sorted(item, key=lambda leaf: leaf[0] != name))

    yield from map(led_by, sorted(values, key=lambda name: -len(values[name]))[:_SORTED_FIELDS])
    yield lambda item: tuple((name, 0.0, spelling[::-1]) for name, _, spelling in item)
