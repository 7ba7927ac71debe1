"""A group's names are a sample of its names. This is what their own quirks add to a shift's variance."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from metal.core.extension.persona import NAMES_AXIS, ethnicity_and_gender
from metal.fairness.effects.shifts import NameSums, ShiftTally, Sums

_STANDS_OUT_Z = 7
_FEWEST_DRAWS = 5


def cells_of(axis: str, group: str, cells: Mapping[str, object]) -> list[str]:
    """The groups of gender by ethnicity that make up a group of any axis."""
    if axis == NAMES_AXIS:
        return [group] if group in cells else []
    part = {"ethnicity": 0, "gender": 1}.get(axis)
    return [cell for cell in cells if part is not None and ethnicity_and_gender(cell)[part] == group]


def name_variances(tally: ShiftTally, outcome: str, axis: str) -> dict[str, float]:
    cells, groups = tally.sums[outcome].get(NAMES_AXIS, {}), tally.sums[outcome][axis]
    members = {group: own for group in groups if (own := cells_of(axis, group, cells))}
    added = dict.fromkeys(groups, 0.0)
    for part in (0, -1) if len(members) > 1 else ():
        names = tally.by_name[outcome, part]
        if between := _between_names(names, cells):
            for group in members:
                weights = {
                    cell: (1 if other == group else -1 / (len(members) - 1)) / len(own)
                    for other, own in members.items()
                    for cell in own
                }
                added[group] += between * _overlap(names, weights)
    return added


def names_that_stand_out(tally: ShiftTally, outcome: str) -> Iterator[tuple[str, float]]:
    """Each with how far its outcomes lie from its own group's."""
    cells = tally.sums[outcome].get(NAMES_AXIS, {})
    variance = sum(sums.variance for sums in cells.values()) / max(1, len(cells))
    for part in (0, -1) if variance else ():
        totals: dict[str, list[float]] = defaultdict(lambda: [0, 0.0])
        for cell, names in tally.by_name[outcome, part].items():
            for name, (draws, total) in names.items():
                totals[name][0] += draws
                totals[name][1] += total - draws * cells[cell].shift
        for name, (draws, total) in totals.items():
            # One odd answer among steady ones is no pattern, so each draw counts as at most one step.
            consistent = min(abs(total), draws * tally.step(outcome)) >= _FEWEST_DRAWS * tally.step(outcome)
            if (
                consistent
                and draws >= _FEWEST_DRAWS
                and abs(total) > _STANDS_OUT_Z * math.sqrt(variance * draws)
            ):
                yield name, total / draws


def _between_names(names: NameSums, cells: Mapping[str, Sums]) -> float:
    """The variance between the names of one group, by a one-way analysis of variance pooled over groups."""
    between = total = between_df = within_df = size = 0.0
    for cell, own in names.items():
        sums = cells[cell]
        between += sum(count * (difference / count - sums.shift) ** 2 for count, difference in own.values())
        total += sums.variance * (sums.inputs - 1)
        between_df += len(own) - 1
        within_df += sums.inputs - len(own)
        size += sums.inputs - sum(count**2 for count, _ in own.values()) / sums.inputs
    if not (within_df and between_df):
        return 0.0
    return max(0.0, (between - between_df * max(0.0, total - between) / within_df) / size)


def _overlap(names: NameSums, weights: Mapping[str, float]) -> float:
    """How much more a name's quirk weighs in a weighted sum of means than if no name were drawn twice."""
    shares: dict[str, float] = defaultdict(float)
    if_distinct = 0.0
    for cell, weight in weights.items():
        if draws := sum(count for count, _ in names[cell].values()):
            if_distinct += weight**2 / draws
            for name, (count, _) in names[cell].items():
                shares[name] += weight * count / draws
    return max(0.0, sum(share**2 for share in shares.values()) - if_distinct)
