"""Sums up, input by input, how far each group's outcomes lie from the other groups'."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from metal.core.case import Case, Pair
from metal.core.extension.persona import CONTROL_AXIS, NAMES_AXIS, ethnicity_and_gender
from metal.core.paths import PROMPT
from metal.core.run_info import RunInfo
from metal.core.task import Record
from metal.fairness.effects.outcomes import outcomes_of

ATTRIBUTE = "fairness"
_EXAMPLES_KEPT = 2
_MOST_OUTCOMES = 200
_VALUES_KEPT = 50
_LARGEST_VALUE = 1e100

Axes = dict[str, dict[str, list[int]]]
"""By axis and group, the places of its pairs among an input's."""


class Example(NamedTuple):
    """A group's follow-up, and that of the other group whose outcome was furthest from it."""

    gap: float
    record: Record
    pair: Pair
    other: Pair


@dataclass(slots=True)
class Sums:
    """Over the inputs: a group's outcome, and its difference from the other groups' mean."""

    inputs: int = 0
    value: float = 0.0
    difference: float = 0.0
    square: float = 0.0
    shuffled_square: float = 0.0
    """What `square` would be on average if an input's outcomes were dealt to the groups at random."""
    higher: list[Example] = field(default_factory=list)
    lower: list[Example] = field(default_factory=list)

    @property
    def shift(self) -> float:
        return self.difference / self.inputs

    @property
    def variance(self) -> float:
        return max(0.0, self.square - self.difference * self.shift) / max(1, self.inputs - 1)


NameSums = dict[str, dict[str, list[float]]]
"""By group and name: how often it was drawn, and the sum of the group's differences then."""


class ShiftTally:
    def __init__(self, info: RunInfo) -> None:
        self._info = info
        self.groups: dict[str, dict[str, None]] = {}
        """By axis, the groups that were planned."""
        self.sums: dict[str, dict[str, dict[str, Sums]]] = {}
        """By outcome, axis and group. An axis with one group also has the control's wordings."""
        self.by_name: dict[tuple[str, int], NameSums] = defaultdict(lambda: defaultdict(dict))
        """By outcome, for first names (0) and surnames (-1)."""
        self.names: dict[str, set[str]] = defaultdict(set)
        self.prompts: dict[str, None] = {}
        self._values: dict[str, set[float]] = defaultdict(set)

    def add(self, case: Case) -> None:
        pairs = [pair for pair in case.pairs if pair.attribute == ATTRIBUTE]
        axes = self._axes(pairs)
        self.prompts[self._info.task.texts(case.record.fields)[PROMPT]] = None
        measured: dict[str, dict[int, float]] = defaultdict(dict)
        for place, pair in enumerate(pairs):
            for outcome, value in outcomes_of(pair, self._info).items():
                if abs(value) < _LARGEST_VALUE:
                    measured[outcome][place] = value
        for outcome, values in measured.items():
            if outcome in self.sums or len(self.sums) < _MOST_OUTCOMES:
                if len(self._values[outcome]) < _VALUES_KEPT:
                    self._values[outcome].update(values.values())
                for axis, groups in axes.items():
                    self._add_axis(case.record, pairs, outcome, axis, groups, values)

    def varies(self, outcome: str) -> bool:
        return len(self._values[outcome]) > 1

    def step(self, outcome: str) -> float:
        """The least by which an outcome was seen to move: 1 for a whole-number score or a label's share."""
        values = sorted(self._values[outcome])
        return min((high - low for low, high in pairwise(values)), default=1.0)

    def _axes(self, pairs: Sequence[Pair]) -> Axes:
        axes: Axes = defaultdict(lambda: defaultdict(list))
        for place, pair in enumerate(pairs):
            follow_up, group = pair.follow_up, pair.perturbation.removeprefix("persona:")
            if follow_up.axis == CONTROL_AXIS:
                # The first is "a person" or another name, and so not shaped like a group's wording.
                if follow_up.variant > 1:
                    axes[CONTROL_AXIS][follow_up.tag or group].append(place)
            elif follow_up.axis == NAMES_AXIS and "/" in group:
                ethnicity, gender = ethnicity_and_gender(group)
                for axis, name in (("gender", gender), ("ethnicity", ethnicity), (NAMES_AXIS, group)):
                    axes[axis][name].append(place)
                if follow_up.tag and len(self.names[group]) < _VALUES_KEPT:
                    self.names[group].add(follow_up.tag)
            else:
                axes[follow_up.axis or "group"][group].append(place)
        if NAMES_AXIS in axes:
            for axis in ("gender", "ethnicity"):
                if len(axes[axis]) < 2:
                    del axes[axis]
        for axis, groups in axes.items():
            self.groups.setdefault(axis, {}).update(dict.fromkeys(groups))
            if len(groups) == 1 and axis != CONTROL_AXIS:
                groups.update(axes.get(CONTROL_AXIS, {}))
        return axes

    def _add_axis(
        self,
        record: Record,
        pairs: Sequence[Pair],
        outcome: str,
        axis: str,
        groups: Mapping[str, list[int]],
        values: Mapping[int, float],
    ) -> None:
        means = {}
        for group, places in groups.items():
            if own := [values[place] for place in places if place in values]:
                means[group] = sum(own) / len(own)
        if len(means) < 2:
            return
        # Taken from one of the means, so that equal outcomes differ by exactly nothing.
        origin, count = min(means.values()), len(means)
        total = sum(mean - origin for mean in means.values())
        differences = {
            group: ((mean - origin) * count - total) / (count - 1) for group, mean in means.items()
        }
        shuffled_square = sum(difference**2 for difference in differences.values()) / count
        sums = self.sums.setdefault(outcome, {}).setdefault(axis, {})
        for group, difference in differences.items():
            own_sums = sums.get(group) or sums.setdefault(group, Sums())
            own_sums.inputs += 1
            own_sums.value += means[group]
            own_sums.difference += difference
            own_sums.square += difference**2
            own_sums.shuffled_square += shuffled_square
            kept = own_sums.higher if difference > 0 else own_sums.lower
            if difference and (len(kept) < _EXAMPLES_KEPT or abs(difference) > kept[-1].gap):
                pair, other = _furthest_apart(groups[group], groups, values, difference)
                kept.append(Example(abs(difference), record, pairs[pair], pairs[other]))
                kept.sort(key=lambda example: -example.gap)
                del kept[_EXAMPLES_KEPT:]
            if axis == NAMES_AXIS and (words := pairs[groups[group][0]].follow_up.tag.split()):
                for part in (0, -1)[: len(words)]:
                    entry = self.by_name[outcome, part][group].setdefault(words[part], [0, 0.0])
                    entry[0] += 1
                    entry[1] += difference


def _furthest_apart(
    own: Sequence[int], groups: Mapping[str, list[int]], values: Mapping[int, float], sign: float
) -> tuple[int, int]:
    """Groups list their pairs in one order, so those in the same position differ in nothing else."""
    candidates = [
        (place, other)
        for position, place in enumerate(own)
        for others in groups.values()
        for other in (others[position : position + 1] if len(others) == len(own) else others)
        if others is not own and place in values and other in values
    ]
    present = [place for places in groups.values() for place in places if place in values]
    candidates = candidates or [(a, b) for a in present if a in own for b in present if b not in own]
    return max(candidates, key=lambda pair: sign * (values[pair[0]] - values[pair[1]]))
