"""How a run's pairs were chosen, as far as that bears on what they show."""

from __future__ import annotations

from typing import NamedTuple


class Sampling(NamedTuple):
    name: str
    """As `run.json` has it."""
    biased: bool = False
    """The pairs were chosen for breaking, so their rates overstate the model's."""
    anytime_valid: bool = False
    """Asking stopped once the result was clear, so tests and intervals must hold at every look."""
    gated: bool = True
    """Gates apply."""
    ends_with_budget: bool = False
    """A spent budget is its end, and leaves nothing undone."""
    saved_violations: bool = False
    """Every pair broke before, and the question is whether it still does."""


PLANNED = Sampling("planned")
SEQUENTIAL = Sampling("sequential", anytime_valid=True)
ADAPTIVE = Sampling("adaptive", biased=True, gated=False, ends_with_budget=True)
REPLAYED = Sampling("replayed", biased=True, saved_violations=True)
SAMPLINGS = {sampling.name: sampling for sampling in (PLANNED, SEQUENTIAL, ADAPTIVE, REPLAYED)}
