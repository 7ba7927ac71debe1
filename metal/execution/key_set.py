"""A compact set of cache keys."""

from __future__ import annotations

from collections import defaultdict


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
