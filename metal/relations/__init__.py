"""Private: the built-in metamorphic relations."""

from __future__ import annotations

from collections.abc import Mapping

from metal.relation import MetamorphicRelation

THRESHOLDS: Mapping[str, float | None] = {
    "sts": 0.5,
    "a_sts": 0.4,
    "shift": None,
    "msrd": 3.5,
    "unchanged": 1.0,
    "score": 0.0,
    "latency": None,
    "tokens": None,
}
"""What a task's `thresholds` may set, with the defaults. docs/relations.md says how they were chosen."""


def built_in() -> list[MetamorphicRelation]:
    from metal.relations import agreement, direction, efficiency

    return [
        agreement.Equivalence(),
        agreement.Discrepancy(),
        agreement.SetEquivalence(),
        agreement.Distance(),
        agreement.SetDistance(),
        direction.NotLower(),
        direction.NotHigher(),
        efficiency.Efficiency(),
    ]


def threshold(overrides: Mapping[str, float], name: str) -> float:
    """A task's own value or else the default. A bound that nobody set is infinite."""
    value = overrides.get(name, THRESHOLDS[name])
    return float("inf") if value is None else value
