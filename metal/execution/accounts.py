"""What one model's replies add up to in a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Usage:
    """Tokens and cost cover cached replies too, so a resumed run reports its whole total."""

    calls: int = 0
    """Attempts sent this time, retries included."""
    cached: int = 0
    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    retries: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    largest_batch: int = 1

    def add(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.cost = None if cost is None or self.cost is None else self.cost + cost


class KeySet:
    """Cache keys packed end to end. A `set` of a million would take over 100 MB."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)

    def __contains__(self, key: bytes) -> bool:
        # Keys are hashes, so a match across the border of two is as unlikely as a collision.
        return key[2:] in self._bucket(key)

    def add(self, key: bytes) -> None:
        self._bucket(key).extend(key[2:])

    def _bucket(self, key: bytes) -> bytearray:
        return self._buckets[key[0] << 6 | key[1] >> 2]
