"""A sampler gives the run loop its cases, and sees their verdicts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from metal.core.case import Case
from metal.core.extension.backend import Ask
from metal.core.sampling import PLANNED, Sampling
from metal.core.task import Record

Plan = Callable[[Sequence[Record], Collection[tuple[str, str]]], Iterator[list[Case]]]
"""Gives the cases of some inputs in chunks, without the rows that need no more pairs."""


class Sampler:
    """Gives cases that are known beforehand. A subclass chooses them from the verdicts so far."""

    def __init__(self, batches: Iterable[Sequence[Case]], sampling: Sampling = PLANNED) -> None:
        self.sampling = sampling
        self._batches = iter(batches)

    def next_cases(self) -> Sequence[Case]:
        """The next batch to ask and judge; none when the run is over."""
        return next(self._batches, ())

    def observe(self, cases: Sequence[Case]) -> Sequence[Case]:
        """See a batch's verdicts. Gives the cases that it is done with, which are then counted."""
        return cases

    def limit(self, ask: Ask) -> Ask:
        """The way to the model, within any budget of the sampler's own."""
        return ask
