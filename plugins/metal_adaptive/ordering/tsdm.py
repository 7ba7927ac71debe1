"""Test set diameter (Feldt et al. 2016): order a pool by what each member adds when compressed."""

from __future__ import annotations

import heapq
import lzma
from collections.abc import Callable, Sequence

import metal
from metal_adaptive.ordering.distances import utf8, zlib_size

_ZLIB_WINDOW = 32 * 1024
_SMALLEST_LZMA_DICTIONARY = 4096
# Both limits are on members x bytes, which is what trying every removal once must compress.
_EXACT_STEP_LIMIT = 1_000_000
_POOL_LIMIT = 1_000_000_000


def _lzma_size(data: bytes) -> int:
    dictionary = max(len(data), _SMALLEST_LZMA_DICTIONARY)
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": dictionary}]
    return len(lzma.compress(data, lzma.FORMAT_RAW, filters=filters))


def check_size(texts: Sequence[str]) -> None:
    size = sum(len(utf8(text)) for text in texts)
    if len(texts) * size > _POOL_LIMIT:
        raise metal.MetalError(
            f"tsdm compresses the whole pool many times for each test, and {len(texts):,} tests of "
            f"{size:,} bytes in all are too many for that. Use --limit, or another strategy."
        )


def diameter_order(texts: Sequence[str]) -> list[int]:
    """The two survivors, the larger first, then the others in reverse order of removal."""
    check_size(texts)
    members = {index: utf8(text) for index, text in enumerate(texts)}
    size_of = zlib_size if sum(map(len, members.values())) <= _ZLIB_WINDOW else _lzma_size
    removed = _shrink_lazily(members, size_of)
    while len(members) > 2:
        removed.append(max(members, key=lambda index: size_of(_without(members, index))))
        del members[removed[-1]]
    return sorted(members, key=lambda index: -size_of(members[index])) + removed[::-1]


def _without(members: dict[int, bytes], left_out: int | None) -> bytes:
    return b"".join(data for index, data in members.items() if index != left_out)


def _shrink_lazily(members: dict[int, bytes], size_of: Callable[[bytes], int]) -> list[int]:
    """Remove members until exact steps are affordable, and give them in order of removal.

    A member tends to add more as the others go, so an old measurement serves as a lower bound, and
    only the member that seems to add least is measured again.
    """
    removed: list[int] = []
    whole = size_of(_without(members, None))
    additions = [(-whole, index, -1) for index in members]
    while len(members) > 2 and len(members) * sum(map(len, members.values())) > _EXACT_STEP_LIMIT:
        added, index, measured_at = heapq.heappop(additions)
        if measured_at == len(removed):
            removed.append(index)
            del members[index]
            whole -= added
        else:
            heapq.heappush(additions, (whole - size_of(_without(members, index)), index, len(removed)))
    return removed
