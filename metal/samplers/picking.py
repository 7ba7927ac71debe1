"""The one pick loop, which drives a scheduler's search and an adaptive strategy's alike."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from metal.support.errors import MetalError, blaming


class Picker:
    """Holds a search to its contract, and reports its faults as its own."""

    def __init__(self, name: str, start: Callable[[], Any], size: int) -> None:
        """`start` gives the search, which picks among `size` things by their index."""
        self._name = name
        self._unpicked = set(range(size))
        with blaming(f"The strategy '{name}' failed"):
            self._search = start()

    @property
    def left(self) -> int:
        return len(self._unpicked)

    def pick(self, count: int) -> list[int]:
        """Up to `count` indices that were not picked before."""
        count = min(count, self.left)
        if not count:
            return []
        with blaming(f"The strategy '{self._name}' failed"):
            picks = [operator.index(pick) for pick in self._search.pick(count)]
        if len(picks) > count:
            raise MetalError(f"The strategy '{self._name}' picked {len(picks)} tests when asked for {count}.")
        for pick in picks:
            if pick not in self._unpicked:
                raise MetalError(
                    f"The strategy '{self._name}' picked {pick!r}, "
                    "which is not the index of a test yet to run."
                )
            self._unpicked.remove(pick)
        return picks

    def learn(self, index: int, *outcome: object) -> None:
        """Pass on what the search's own `learn` takes."""
        with blaming(f"The strategy '{self._name}' failed"):
            self._search.learn(index, *outcome)
