"""The Scheduler extension point: which pairs `metal run --strategy` spends its budget on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from metal.core.extension.answer import Encoder


@dataclass(frozen=True, slots=True)
class Candidate:
    """A planned pair, as it is known before any call."""

    input_id: str
    attribute: str
    perturbation: str
    input: str
    perturbed_input: str
    changes: tuple[tuple[str, str], ...]
    """For each edit, the words that it touches, before and after."""
    expects_change: bool


class Search(Protocol):
    """One run's search. It only ever hears the verdicts of pairs that it has picked."""

    def pick(self, count: int) -> Sequence[int]:
        """The indices of up to `count` candidates that it has not picked before."""

    def learn(self, index: int, violated: bool | None, answer: str | None) -> None:
        """A picked pair's verdict (None if skipped) and the answer to its original input.

        True is a fault here, whereas `metal_adaptive.Search.learn` is told whether an input passed.
        """


@dataclass(frozen=True)
class Scheduler:
    """A way to order pairs. Each costs the calls that it takes, its input's and its controls' included."""

    name: str
    start: Callable[[Sequence[Candidate], int, Encoder], Search]
    """Takes the candidates, the seed and the run's encoder."""
    description: str = ""
