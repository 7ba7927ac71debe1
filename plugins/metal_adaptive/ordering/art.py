"""Adaptive random testing: of a few sampled tests, run the one farthest from those already run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from metal_adaptive.interface import Distance, Pool


class AdaptiveRandomSearch:
    """With `selective`, a test leaves the reference set unless it passes."""

    def __init__(self, pool: Pool, distance: Distance, selective: bool) -> None:
        self._pool = pool
        self._distance = distance
        self._selective = selective
        self._unpicked = list(range(len(pool.texts)))
        self._references: list[int] = []
        # Picked but not judged yet. They count as references meanwhile, which spreads a batch out.
        self._pending: list[int] = []
        self._forms: dict[int, Any] = {}
        # Picked without a rival, so not represented until something is compared with them.
        self._unweighed: list[int] = []
        # Each test's least distance to the first `_compared[test]` references.
        self._nearest = [math.inf] * len(pool.texts)
        self._compared = [0] * len(pool.texts)

    def pick(self, count: int) -> list[int]:
        return [self._pick_one() for _ in range(min(count, len(self._unpicked)))]

    def learn(self, index: int, passed: bool | None) -> None:
        self._pending.remove(index)
        if passed or not self._selective:
            self._references.append(index)

    def _pick_one(self) -> int:
        unpicked = self._unpicked
        places: Sequence[int] = range(len(unpicked))
        wanted = self._pool.candidates if self._references or self._pending else 1
        if wanted is not None and wanted < len(places):
            places = self._pool.rng.sample(places, wanted)
        if len(places) == 1:
            place = places[0]
            self._unweighed.append(unpicked[place])
        else:
            place = places[self._farthest([unpicked[place] for place in places])]
        unpicked[place], unpicked[-1] = unpicked[-1], unpicked[place]
        self._pending.append(unpicked.pop())
        return self._pending[-1]

    def _farthest(self, tests: list[int]) -> int:
        """The position in `tests` of the one whose nearest reference is farthest."""
        self._represent(tests + self._unweighed)
        self._unweighed.clear()
        best, best_distance = 0, -math.inf
        for position, test in enumerate(tests):
            if self._nearest[test] > best_distance:
                distance = self._distance_to_references(test, best_distance)
                if distance > best_distance:
                    best, best_distance = position, distance
        return best

    def _distance_to_references(self, test: int, to_beat: float) -> float:
        """The least distance, or some value up to `to_beat` as soon as the test cannot win."""
        between, forms, references = self._distance.between, self._forms, self._references
        form, nearest, compared = forms[test], self._nearest[test], self._compared[test]
        while compared < len(references) and nearest > to_beat:
            distance = between(form, forms[references[compared]])
            if distance < nearest:
                nearest = distance
            compared += 1
        self._nearest[test], self._compared[test] = nearest, compared
        for other in self._pending:
            if nearest > to_beat:
                nearest = min(nearest, between(form, forms[other]))
        return nearest

    def _represent(self, tests: list[int]) -> None:
        new = [test for test in tests if test not in self._forms]
        if new:
            texts = [self._pool.texts[test] for test in new]
            represent = self._distance.represent
            forms = represent(texts, self._pool.encoder) if represent else texts
            self._forms.update(zip(new, forms, strict=True))
