"""The audit's forest plots and selection tables, ready to draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from metal.core.extension.persona import CONTROL_AXIS
from metal.fairness.effects import phrases
from metal.fairness.effects.estimates import Effect
from metal.fairness.effects.outcomes import measure_of

_MOST_PLOTS = 3
_MOST_LABELS = 3


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Line(NamedTuple):
    group: str
    mean: str
    shift: str
    interval: str
    verdict: str
    is_fault: bool
    places: tuple[float, ...]
    """The interval's start, the shift and the interval's end, in percent of the plot's width."""


class Plot(NamedTuple):
    title: str
    unit: str
    ends: tuple[str, str]
    axes: dict[str, list[Line]]


def leading_outcomes(effects: Sequence[Effect]) -> list[str]:
    """The outcomes that vary most clearly. Of two labels, one says it all."""
    strength: dict[str, float] = {}
    for effect in effects:
        strength[effect.outcome] = max(strength.get(effect.outcome, 0), round(effect.strength, 6))
    kinds = [outcome.partition(":")[0] for outcome in strength]
    outcomes = [
        outcome
        for place, (outcome, kind) in enumerate(zip(strength, kinds, strict=True))
        if not (kind != "field" and kinds.count(kind) == 2 and kinds.index(kind) != place)
    ]
    chosen = sorted(filter(strength.get, outcomes), key=lambda outcome: -strength[outcome])[:_MOST_PLOTS]
    return sorted(chosen, key=lambda outcome: outcome != "score") or outcomes[:1]


def plots(effects: Sequence[Effect]) -> list[Plot]:
    return [_plot([e for e in effects if e.outcome == outcome]) for outcome in leading_outcomes(effects)]


def _plot(effects: Sequence[Effect]) -> Plot:
    outcome, measure = effects[0].outcome, measure_of(effects[0].outcome)
    reach = max(abs(end or 0) for e in effects for end in (e.shift_low, e.shift_high)) * 1.05 or 1
    axes: dict[str, list[Line]] = {}
    for effect in sorted(effects, key=lambda effect: effect.axis == CONTROL_AXIS):
        ends = (effect.shift_low, effect.shift, effect.shift_high)
        axes.setdefault(phrases.sentence_case(phrases.axis_name(effect.axis)), []).append(
            Line(
                phrases.group_name(effect.group),
                phrases.amount(effect.mean, outcome) + ("%" if measure.is_share and effect.inputs else ""),
                phrases.in_unit(effect, effect.shift),
                phrases.interval(effect),
                phrases.verdict(effect),
                effect.conclusion == "fault" and not effect.explained_by,
                () if None in ends else tuple(round(50 + 50 * (end or 0) / reach, 2) for end in ends),
            )
        )
    limits = (phrases.amount(-reach, outcome, True), phrases.amount(reach, outcome, True))
    return Plot(f"Shift in {measure.words}", measure.unit, limits, axes)


def selection_tables(effects: Sequence[Effect]) -> list[Table]:
    """Which label is the favourable one is the reader's to say, so each gets its rate and ratio."""
    decided = [e for e in effects if e.selection_rate is not None and e.axis != CONTROL_AXIS]
    outcomes = list(dict.fromkeys(effect.outcome for effect in decided))
    cells = {(e.axis, e.group, e.outcome): e for e in decided}
    tables = []
    for start in range(0, len(outcomes), _MOST_LABELS):
        shown = outcomes[start : start + _MOST_LABELS]
        header = ["Kind", "Group", "Inputs"]
        for outcome in shown:
            header += (f"'{outcome.partition(':')[2]}'" if ":" in outcome else "Selected", "Ratio")
        rows = []
        for first in (effect for effect in decided if effect.outcome == shown[0]):
            row = [phrases.axis_name(first.axis), phrases.group_name(first.group), f"{first.inputs:,}"]
            for effect in (cells[first.axis, first.group, outcome] for outcome in shown):
                ratio = "–" if effect.impact_ratio is None else f"{effect.impact_ratio:.2f}"
                row += (f"{effect.selection_rate:.1%}", ratio)
            rows.append(row)
        tables.append(Table("", header, rows))
    return tables
