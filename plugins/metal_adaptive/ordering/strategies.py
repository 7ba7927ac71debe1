"""The built-in strategies. Those that need numpy import it only when they start."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import islice

from metal_adaptive.interface import Distance, Pool, Search, Strategy
from metal_adaptive.ordering.art import AdaptiveRandomSearch
from metal_adaptive.ordering.distances import DISTANCES
from metal_adaptive.ordering.tsdm import diameter_order


class FixedOrder:
    """A search that ignores verdicts."""

    def __init__(self, order: Iterable[int]) -> None:
        self._order = iter(order)

    def pick(self, count: int) -> list[int]:
        return list(islice(self._order, count))

    def learn(self, index: int, passed: bool | None) -> None:
        pass


def _start_learning(pool: Pool) -> Search:
    from metal_adaptive.ordering.learning import LearningSearch

    return LearningSearch(pool)


AUTO = Strategy("auto", _start_learning, "Learns from the verdicts so far which inputs fail.")
RANDOM = Strategy("random", lambda pool: FixedOrder(range(len(pool.texts))), "A seeded shuffle.")
TSDM = Strategy(
    "tsdm",
    lambda pool: FixedOrder(diameter_order(pool.texts)),
    "Test set diameter: first the inputs that add most to the compressed pool.",
)


def strategies_of(distance: Distance) -> tuple[Strategy, Strategy]:
    """Adaptive random testing by this distance: plain, then selective."""
    measure = distance.description or distance.name
    return (
        Strategy(
            distance.name,
            partial(AdaptiveRandomSearch, distance=distance, selective=False),
            f"Farthest from the tests run so far: {measure}",
        ),
        Strategy(
            f"{distance.name}-selective",
            partial(AdaptiveRandomSearch, distance=distance, selective=True),
            f"Farthest from the tests that passed: {measure}",
        ),
    )


def built_in() -> list[Strategy]:
    return [AUTO, RANDOM, *(each for distance in DISTANCES for each in strategies_of(distance)), TSDM]
