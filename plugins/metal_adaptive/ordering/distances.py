"""The three distances of Yoon, Feldt and Yoo (2025)."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, repeat
from operator import mul
from typing import TYPE_CHECKING, Any, NamedTuple

from metal_adaptive.interface import Distance

if TYPE_CHECKING:
    from metal.toolkit import Encoder

_ZLIB_HEADER_BYTES = 2


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def zlib_size(data: bytes) -> int:
    return len(zlib.compress(data, 6)) - _ZLIB_HEADER_BYTES


class _Compressed(NamedTuple):
    data: bytes
    size: int


def _compress(texts: Sequence[str], encoder: Encoder) -> list[_Compressed]:
    return [_Compressed(data, zlib_size(data)) for data in map(utf8, texts)]


def _compression_distance(a: _Compressed, b: _Compressed) -> float:
    together = min(zlib_size(a.data + b.data), zlib_size(b.data + a.data))
    return (together - min(a.size, b.size)) / max(a.size, b.size)


class _Bigrams(NamedTuple):
    text: str
    counts: Counter[str]
    norm: float


def _count_bigrams(texts: Sequence[str], encoder: Encoder) -> list[_Bigrams]:
    counted = ((text, Counter(map("".join, pairwise(text)))) for text in texts)
    return [_Bigrams(text, counts, math.hypot(*counts.values())) for text, counts in counted]


def _bigram_distance(a: _Bigrams, b: _Bigrams) -> float:
    if a.text == b.text:
        return 0.0
    shared = sum(map(mul, a.counts.values(), map(b.counts.get, a.counts, repeat(0))))
    return 1 - shared / (a.norm * b.norm) if shared else 1.0


def _embed(texts: Sequence[str], encoder: Encoder) -> list[Any]:
    return list(encoder(texts))


def _cosine_distance(a: Any, b: Any) -> float:
    return 1 - float(a @ b)


NCD = Distance("ncd", _compression_distance, "normalised compression distance", _compress)
BIGRAM = Distance("2gram", _bigram_distance, "cosine distance of character pairs", _count_bigrams)
SBERT = Distance("sbert", _cosine_distance, "cosine distance of sentence embeddings", _embed)
DISTANCES = (NCD, BIGRAM, SBERT)
