"""The loop between a strategy and an oracle. It alone sees both, and passes on only what was earned."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, NamedTuple

import metal
from metal import toolkit
from metal_adaptive.interface import Pool, Strategy

if TYPE_CHECKING:
    from metal.toolkit import Encoder

_GROWING_BATCH = (4, 16)


@dataclass(frozen=True, slots=True)
class Item:
    """One test, as it is known before it runs."""

    id: str
    text: str


class Shown(NamedTuple):
    """A failure as a reader sees it: the input, and for a fault the smallest edit that broke its answer."""

    text: str = ""
    perturbation: str = ""
    perturbed_input: str = ""
    perturbed_output: str = ""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What running a test showed. `passed` is None, with a `reason`, if it could not be judged."""

    passed: bool | None
    output: str | None = None
    expected: str | None = None
    kinds: tuple[str, ...] = ()
    """For a failure, how it failed, where answers come from a small set."""
    reason: str = ""
    noisy: bool = False
    """It passed, since all its violations were flaky."""
    shown: Shown = field(default_factory=Shown)


Oracle = Callable[[Sequence[int]], Iterator[Outcome]]
"""Runs the cases at these indices and gives their outcomes in that order."""


@dataclass(frozen=True)
class Tuning:
    seed: int = 0
    budget: int | None = None
    batch: int | None = 1
    """None starts small, while there is most to learn, and grows."""
    candidates: int | None = 10

    def batch_after(self, tests: int) -> int:
        return self.batch or min(max(tests // 4, _GROWING_BATCH[0]), _GROWING_BATCH[1])


def serialise(variables: Mapping[str, str]) -> str:
    """A test's text: its values in order of name, without any of the template."""
    return "\n".join(variables[name] for name in sorted(variables))


def reaches(share: float, tau: float) -> bool:
    """Whether this share of correct executions makes a pass."""
    return share >= tau - 1e-9


def explore(
    strategy: Strategy, cases: Sequence[Item], oracle: Oracle, tuning: Tuning, encoder: Encoder
) -> Iterator[tuple[int, Outcome]]:
    """Each test that the strategy runs, in order, as its index in `cases` and its outcome."""
    rng = Random(tuning.seed)
    shuffled = sorted(range(len(cases)), key=lambda index: (cases[index].text, cases[index].id))
    rng.shuffle(shuffled)
    pool = Pool(tuple(cases[index].text for index in shuffled), rng, encoder, tuning.candidates)
    picker = toolkit.Picker(strategy.name, lambda: strategy.start(pool), len(cases))
    budget = min(tuning.budget or len(cases), len(cases))
    while (done := len(cases) - picker.left) < budget:
        # The budget only cuts the order short, so that a larger one continues it.
        count = min(tuning.batch_after(done), picker.left)
        picks = picker.pick(count)[: budget - done]
        if not picks:
            raise metal.MetalError(f"The strategy '{strategy.name}' picked 0 tests when asked for {count}.")
        for pick, outcome in zip(picks, oracle([shuffled[pick] for pick in picks]), strict=True):
            picker.learn(pick, outcome.passed)
            yield shuffled[pick], outcome
