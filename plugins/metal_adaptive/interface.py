"""The Distance and Strategy extension points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from metal.toolkit import Encoder


@dataclass(frozen=True)
class Pool:
    """All that a strategy is told before it starts. It holds no id, answer or verdict."""

    texts: tuple[str, ...]
    """One for each test, in a seeded order that owes nothing to the file's."""
    rng: Random
    encoder: Encoder
    """Gives unit vectors. It loads on first use."""
    candidates: int | None = 10
    """How many tests to weigh for each pick (`--k`); None means all."""


class Search(Protocol):
    """One run of a strategy. It only ever hears the verdicts of tests that it has picked."""

    def pick(self, count: int) -> Sequence[int]:
        """The indices in `Pool.texts` of 1 to `count` tests that it has not picked before."""

    def learn(self, index: int, passed: bool | None) -> None:
        """A picked test's verdict; None if it could not be judged."""


@dataclass(frozen=True)
class Strategy:
    """A way to choose the next tests, named by `--strategy`."""

    name: str
    start: Callable[[Pool], Search]
    description: str = ""


@dataclass(frozen=True)
class Distance:
    """How unlike two inputs are. It brings the strategies `NAME` and `NAME-selective`."""

    name: str
    between: Callable[[Any, Any], float]
    """Takes two texts, or what `represent` made of them."""
    description: str = ""
    represent: Callable[[Sequence[str], Encoder], Sequence[Any]] | None = None
    """Work done once for each text, and only for those that are compared."""
