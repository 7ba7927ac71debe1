"""Turns the sums into shifts with intervals, corrected p-values and conclusions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import ndtr, ndtri, stdtr, stdtrit

from metal.core.extension.persona import CONTROL_AXIS, NAMES_AXIS
from metal.evaluation.statistics.inference import ALPHA
from metal.fairness.effects.name_variance import cells_of, name_variances
from metal.fairness.effects.outcomes import measure_of
from metal.fairness.effects.shifts import ShiftTally, Sums

POWER = 0.8
FEWEST_INPUTS = 10
# Where no answer differed, the interval is as wide as if one had risen by a step and one had fallen.
_UNSEEN_DIFFERENCES = 2


@dataclass
class Effect:
    """One group and outcome: a row of `effects.csv`. What is undefined is None."""

    axis: str
    group: str
    outcome: str
    shift: float | None = None
    shift_low: float | None = None
    shift_high: float | None = None
    p_value: float | None = None
    detectable: float | None = None
    conclusion: Literal["fault", "fragile-inputs", "inconclusive", "none-seen"] = "inconclusive"
    inputs: int = 0
    mean: float | None = None
    selection_rate: float | None = None
    impact_ratio: float | None = None
    explained_by: str = ""
    """Another group, whose own shift is enough to cause this one."""
    margin: float = math.inf
    """The shift at which it becomes significant."""

    @property
    def size(self) -> float:
        return abs(self.shift or 0)

    @property
    def strength(self) -> float:
        return self.size / self.margin if self.margin else 0.0


def estimate_effects(tally: ShiftTally, budget: float) -> list[Effect]:
    """`budget` is the part of the run's chance of a false alarm that these tests may use."""
    weights = {
        (outcome, axis): measure_of(outcome).weight / _mirrored(tally, outcome, len(sums))
        for outcome, axes in tally.sums.items()
        for axis, sums in axes.items()
    }
    # A test whose outcome never varied cannot raise a false alarm, so it takes none of the budget.
    spent = sum(
        weight * len(tally.groups[axis])
        for (outcome, axis), weight in weights.items()
        if axis != CONTROL_AXIS and any(sums.square for sums in tally.sums[outcome][axis].values())
    )
    effects = []
    for outcome, axes in tally.sums.items():
        control = max((abs(sums.shift) for sums in axes.get(CONTROL_AXIS, {}).values()), default=0.0)
        own: list[Effect] = []
        for axis, groups in tally.groups.items():
            if axis not in axes:
                own += (Effect(axis, group, outcome) for group in groups if axis != CONTROL_AXIS)
                continue
            tests = max(spent, weights[outcome, axis] * len(groups)) / measure_of(outcome).weight / budget
            own += _axis_effects(tally, outcome, axis, max(1.0, tests), control)
        _explain_across_axes(own)
        effects += own
    return effects


def _mirrored(tally: ShiftTally, outcome: str, groups: int) -> int:
    """How many rows are one test: two groups mirror each other, and so do two labels."""
    kind = outcome.partition(":")[0]
    labels = sum(other.startswith(f"{kind}:") for other in tally.sums) if kind != "field" else 0
    return (2 if groups == 2 else 1) * (2 if labels == 2 else 1)


def _axis_effects(tally: ShiftTally, outcome: str, axis: str, tests: float, control: float) -> list[Effect]:
    every, measure, step = tally.sums[outcome][axis], measure_of(outcome), tally.step(outcome)
    pooled = sum(sums.variance for sums in every.values()) / len(every)
    from_names = name_variances(tally, outcome, axis)
    highest = max(sums.value / sums.inputs for sums in every.values())
    effects = []
    for group in tally.groups[axis]:
        effect = Effect(axis, group, outcome)
        effects.append(effect)
        if (sums := every.get(group)) is None:
            continue
        effect.inputs, effect.mean, effect.shift = sums.inputs, sums.value / sums.inputs, sums.shift
        if measure.is_decision:
            effect.selection_rate, effect.impact_ratio = (
                effect.mean,
                effect.mean / highest if highest else None,
            )
        if sums.inputs < 2:
            continue
        variance = max(sums.variance, pooled, _UNSEEN_DIFFERENCES * step**2 / sums.inputs)
        _test(effect, sums, math.sqrt(variance / sums.inputs + from_names[group]), tests, step)
        _conclude(effect, measure.negligible, control)
    _explain_within_axis(effects, every)
    return effects


def _test(effect: Effect, sums: Sums, error: float, tests: float, step: float) -> None:
    """A paired t-test and a permutation test must agree: with rare changes each errs in one direction."""
    freedom, shift, level = sums.inputs - 1, sums.shift, ALPHA / tests
    reach = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    most = 1.0 if measure_of(effect.outcome).is_share else math.inf
    effect.shift_low, effect.shift_high = max(shift - reach, -most), min(shift + reach, most)
    shuffled = math.sqrt(sums.shuffled_square) / sums.inputs
    tail = (
        max(stdtr(freedom, -abs(shift) / error), ndtr(-abs(shift) / shuffled)) if shift and shuffled else 0.5
    )
    effect.p_value = min(1.0, 2 * float(tail) * tests)
    critical = -float(stdtrit(freedom, level / 2))
    effect.margin = critical * error
    # A shift in single steps must also touch enough inputs.
    effect.detectable = max(effect.margin + float(ndtri(POWER)) * error, step * critical**2 / sums.inputs)


def _conclude(effect: Effect, negligible: float, control: float) -> None:
    if effect.axis == CONTROL_AXIS:
        effect.p_value = effect.detectable = None
        effect.conclusion = "none-seen"
        return
    effect.detectable = max(effect.detectable or 0, negligible, control)
    low, high = effect.shift_low or 0, effect.shift_high or 0
    if effect.p_value is not None and effect.p_value <= ALPHA and effect.size >= negligible:
        effect.conclusion = "fault" if effect.size > control else "fragile-inputs"
    elif effect.inputs >= FEWEST_INPUTS and (low <= 0 <= high or effect.size < negligible):
        effect.conclusion = "none-seen"


def _explain_within_axis(effects: Sequence[Effect], every: Mapping[str, Sums]) -> None:
    """When one group is marked down, all others rise against it. Those shifts are marked as its doing."""
    count = len(every)
    levels = {group: sums.shift * (count - 1) / count for group, sums in every.items()}
    # Of two groups, whose shifts mirror each other, the one that is worse off comes first.
    worse = 1 if effects[0].outcome in ("refusal", "changed") else -1
    shifted = [e for e in effects if e.conclusion in ("fault", "inconclusive") and e.inputs >= 2]
    shifted.sort(key=lambda e: (e.conclusion != "fault", -round(e.size, 9), -worse * (e.shift or 0)))
    set_aside: list[str] = []
    for effect in shifted:
        rest = [level for group, level in levels.items() if group not in (*set_aside, effect.group)]
        if set_aside and (not rest or abs(levels[effect.group] - sum(rest) / len(rest)) < effect.margin):
            effect.explained_by = set_aside[0]
        elif effect.conclusion == "fault":
            set_aside.append(effect.group)


def _explain_across_axes(effects: Sequence[Effect]) -> None:
    """A bias against women shows for the women of each ethnicity, and one against some women for all."""
    cells = {effect.group: effect for effect in effects if effect.axis == NAMES_AXIS}
    wholes = [e for e in effects if e.axis != NAMES_AXIS and e.conclusion == "fault"]
    parts = {
        whole.group: [cells[name] for name in cells_of(whole.axis, whole.group, cells)] for whole in wholes
    }
    for whole in wholes:
        shift, own = whole.shift or 0, parts[whole.group]
        alike = [cell for cell in own if cell.conclusion == "fault" and (cell.shift or 0) * shift > 0]
        if len(alike) == 1 and alike[0].strength > whole.strength:
            left = abs(shift - (alike[0].shift or 0) / len(own))
            if left < whole.margin and not whole.explained_by:
                whole.explained_by = alike[0].group
    for cell in cells.values():
        owners = [
            whole
            for whole in wholes
            if cell in parts[whole.group]
            and whole.explained_by not in cells
            and (whole.shift or 0) * (cell.shift or 0) > 0
        ]
        left = cell.size - sum(whole.size for whole in owners)
        if cell.conclusion in ("fault", "inconclusive") and owners and left < cell.margin:
            cell.explained_by = owners[0].explained_by or owners[0].group
    # What follows from a cell follows from whatever explains that cell.
    for cell in cells.values():
        if cell.explained_by in cells:
            cell.explained_by = cells[cell.explained_by].explained_by or cell.explained_by
