"""Orders for `metal run --strategy`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from random import Random

from metal import toolkit
from metal_adaptive.interface import Pool, Strategy
from metal_adaptive.ordering.distances import DISTANCES
from metal_adaptive.ordering.strategies import RANDOM, strategies_of

Start = Callable[[Sequence[toolkit.Candidate], Random, toolkit.Encoder], toolkit.Search]


class _Shuffled:
    """Shows a search the pairs in a seeded order that owes nothing to the rows of the data file."""

    def __init__(
        self, start: Start, candidates: Sequence[toolkit.Candidate], seed: int, encoder: toolkit.Encoder
    ) -> None:
        key = attrgetter("input", "input_id", "attribute", "perturbation", "perturbed_input")
        rng = Random(seed)
        self._order = sorted(range(len(candidates)), key=lambda index: key(candidates[index]))
        rng.shuffle(self._order)
        self._places = {index: place for place, index in enumerate(self._order)}
        self._search = start([candidates[index] for index in self._order], rng, encoder)

    def pick(self, count: int) -> list[int]:
        return [self._order[place] for place in self._search.pick(count)]

    def learn(self, index: int, violated: bool | None, answer: str | None) -> None:
        self._search.learn(self._places[index], violated, answer)


class _StrategyOverPairs:
    """A strategy whose tests are the perturbed inputs, and whose failures are the violations."""

    def __init__(
        self,
        strategy: Strategy,
        candidates: Sequence[toolkit.Candidate],
        rng: Random,
        encoder: toolkit.Encoder,
    ) -> None:
        self._search = strategy.start(Pool(tuple(each.perturbed_input for each in candidates), rng, encoder))

    def pick(self, count: int) -> Sequence[int]:
        return self._search.pick(count)

    def learn(self, index: int, violated: bool | None, answer: str | None) -> None:
        self._search.learn(index, None if violated is None else not violated)


def _start_learning(
    candidates: Sequence[toolkit.Candidate], rng: Random, encoder: toolkit.Encoder
) -> toolkit.Search:
    from metal_adaptive.ordering.pair_learning import PairSearch

    return PairSearch(candidates, rng)


def built_in() -> list[toolkit.Scheduler]:
    starts: list[tuple[str, Start, str]] = [
        ("auto", _start_learning, "Learns which inputs, words and perturbations violate.")
    ]
    for strategy in (RANDOM, *(each for distance in DISTANCES for each in strategies_of(distance))):
        starts.append((strategy.name, partial(_StrategyOverPairs, strategy), strategy.description))
    return [toolkit.Scheduler(name, partial(_Shuffled, start), text) for name, start, text in starts]
