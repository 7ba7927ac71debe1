"""Finds how many calls at once an endpoint takes, and backs off when it objects."""

from __future__ import annotations

_FIRST_GUESS = 8
_CEILING = 256
_SMALLEST_WINDOW = 8
# A few scattered 429s say nothing about capacity; a quarter of a window, or three for one request, do.
_REJECTED_SHARE = 0.25
_REJECTIONS_IN_A_ROW = 3
_QUEUEING_SLOWDOWN = 1.6
_CUT = 0.7


class Throttle:
    """Doubles the limit each round trip until latency rises or calls are rejected, then creeps."""

    def __init__(self, fixed: int | None) -> None:
        self._ceiling = fixed or _CEILING
        self._fixed = fixed is not None
        self.limit = fixed or _FIRST_GUESS
        self.epoch = 0
        """Rises with each change. Calls sent in an earlier epoch say nothing about the present limit."""
        self._doubling = not self._fixed
        self._latencies: list[float] = []
        self._rejected = 0
        self._reference = float("inf")

    def succeeded(self, epoch: int, latency: float) -> None:
        if epoch != self.epoch:
            return
        self._latencies.append(latency)
        if len(self._latencies) < self._window:
            return
        median = sorted(self._latencies)[len(self._latencies) // 2]
        # Slow replies at a low limit come from the inputs, not from a queue, and set a new reference.
        self._reference = median if self.limit <= _FIRST_GUESS else min(median, self._reference)
        if not self._fixed and median > self._reference * _QUEUEING_SLOWDOWN:
            self._cut()
        else:
            self._move_to(self.limit * 2 if self._doubling else self.limit + 1 + self.limit // 16)

    def rejected(self, epoch: int, in_a_row: int) -> None:
        if epoch != self.epoch:
            return
        self._rejected += 1
        if in_a_row >= _REJECTIONS_IN_A_ROW or self._rejected > self._window * _REJECTED_SHARE:
            self._cut()

    @property
    def _window(self) -> int:
        return max(self.limit, _SMALLEST_WINDOW)

    def _cut(self) -> None:
        self._doubling = False
        self._move_to(int(self.limit * _CUT))

    def _move_to(self, limit: int) -> None:
        self.limit = max(1, min(limit, self._ceiling))
        self.epoch += 1
        self._latencies.clear()
        self._rejected = 0
