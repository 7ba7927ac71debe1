"""The thresholds of the built-in relations."""

from __future__ import annotations

from collections.abc import Mapping

THRESHOLDS: Mapping[str, float | None] = {
    "sts": 0.5,
    "a_sts": 0.4,
    "shift": None,
    "msrd": 3.5,
    "unchanged": 1.0,
    "score": 0.0,
    "cutoff": None,
    "latency": None,
    "tokens": None,
}
"""What a task's `thresholds` may set, with the defaults. docs/measurements.md says how they were chosen."""


def threshold(overrides: Mapping[str, float], name: str) -> float:
    """A task's own value or else the default. A bound that nobody set is infinite."""
    value = overrides.get(name, THRESHOLDS[name])
    return float("inf") if value is None else value
