"""Texts as vectors whose dot product says how likely two tests are to share a verdict.

Each view counts one kind of thing: character n-grams, words, repetitions, overall shape. Views are
scaled to equal variance over the pool, so a shared template counts for nothing and no view drowns the
others, and then hashed into one row of fixed width.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

_BUCKET_BITS = 18
_BUCKETS = 1 << _BUCKET_BITS
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_TOKEN = re.compile(r"\w+|[^\w\s]|\n")
_CLASSES = ("[0-9]", "[A-Z]", "[a-z]", r"\s", "[\0-\x7f]", ".")
# Indexed by code point; all beyond ASCII share the last entry.
_CLASS_OF = np.array(
    [[bool(re.match(each, chr(point))) for each in _CLASSES] for point in range(129)]
).argmax(1)
_EDGE_CHARACTERS = 1000
_CHUNK = 256
_BOILERPLATE_SHARE = 0.9
_ENDING_TOKENS = 12
# The texts that set the weights. A row number and a bucket must fit in 31 bits together.
SAMPLE = 2048
WIDTH = 1024


class _Symbols(NamedTuple):
    """The characters or tokens of several texts, end to end."""

    codes: NDArray[np.uint64]
    rows: Integers


class _Counts(NamedTuple):
    """A sparse matrix with a row for each text."""

    rows: Integers
    buckets: Integers
    values: Floats


def _bucket(codes: NDArray[np.uint64]) -> Integers:
    return ((codes * _MIXER) >> np.uint64(64 - _BUCKET_BITS)).astype(np.int32)


def _count(symbols: _Symbols, *lengths: int) -> _Counts:
    """The logarithm of how often each n-gram of these lengths is in each text."""
    keys = []
    grams = symbols.codes
    for length in range(1, max(lengths) + 1):
        if length > 1:
            grams = (grams[:-1] ^ grams[:-1] >> np.uint64(29)) * _MIXER + symbols.codes[length - 1 :]
        if length in lengths:
            rows = symbols.rows[: len(grams)]
            keys.append((rows << _BUCKET_BITS | _bucket(grams))[rows == symbols.rows[length - 1 :]])
    found, counts = np.unique(np.concatenate(keys), return_counts=True)
    return _Counts(found >> _BUCKET_BITS, found & _BUCKETS - 1, np.log2(1.0 + counts))


def _columns(table: Floats) -> _Counts:
    rows, buckets = np.indices(table.shape)
    return _Counts(rows.ravel(), buckets.ravel(), table.ravel())


def _rows_of(sizes: Sequence[int]) -> Integers:
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def _edges(text: str) -> str:
    """A long text's start and end, which bounds the time and memory that it takes."""
    if len(text) > 2 * _EDGE_CHARACTERS:
        text = text[:_EDGE_CHARACTERS] + text[-_EDGE_CHARACTERS:]
    return text.encode(errors="replace").decode()


def log_lengths(texts: Sequence[str]) -> Floats:
    lengths: Floats = np.log1p([len(text) for text in texts])
    return lengths


def standard_scores(values: Floats) -> Floats:
    """Mean 0 and variance 1, with outliers held in; all 0 if nothing varies."""
    if not len(values):
        return values
    scores: Floats = np.clip((values - values.mean()) / max(float(values.std()), 1e-6), -3, 3)
    return scores


class _Parsed:
    """Some texts, split into characters and tokens."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.size = len(texts)
        self.lengths = log_lengths(texts)
        texts = [_edges(text) for text in texts]
        points = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint64)
        self.characters = _Symbols(points, _rows_of([len(text) for text in texts]))
        split = [_TOKEN.findall(text.lower()) for text in texts]
        codes = np.array([zlib.crc32(token.encode()) for tokens in split for token in tokens], np.uint64)
        self.tokens = _Symbols(codes, _rows_of([len(tokens) for tokens in split]))
        self.words = _count(self.tokens, 1)

    def repeats(self, boilerplate: NDArray[np.bool_]) -> _Counts:
        """Where, counted from the end, a token comes again and where it last stood, whatever it is."""
        codes, rows = self.tokens
        from_end = (np.searchsorted(rows, rows, side="right") - np.arange(len(rows))).astype(np.uint64)
        keys = rows << _BUCKET_BITS | _bucket(codes)
        order = np.argsort(keys, kind="stable")
        earlier, later = order[:-1], order[1:]
        again = (keys[earlier] == keys[later]) & ~boilerplate[_bucket(codes[later])]
        places = from_end[earlier] << np.uint64(16) | from_end[later]
        return _count(_Symbols(places[again], rows[later][again]), 1)

    def ending(self) -> _Counts:
        """The last tokens, where the question usually is."""
        codes, rows = self.tokens
        last = rows != np.append(rows, np.full(_ENDING_TOKENS, -1))[_ENDING_TOKENS:]
        return _count(_Symbols(codes[last], rows[last]), 1, 2)

    def shape(self) -> _Counts:
        """How many there are of each class of character, of tokens and of distinct tokens, and ratios."""
        points, rows = self.characters
        width = len(_CLASSES)
        cells = rows * width + _CLASS_OF[np.minimum(points, 128)]
        classes = np.log1p(np.bincount(cells, minlength=self.size * width).reshape(self.size, width))
        tokens = np.log1p(np.bincount(self.tokens.rows, minlength=self.size))
        distinct = np.log1p(np.bincount(self.words.rows, minlength=self.size))
        # Ratios vary far less than counts; unscaled, `_standardised` would fade them out.
        ratios = 4 * (tokens - distinct), 4 * (self.lengths - tokens)
        return _columns(np.column_stack([classes, tokens, distinct, *ratios]))


def _texts_with(counts: _Counts) -> Integers:
    return np.bincount(counts.buckets)


def _variances(counts: _Counts, size: int) -> Floats:
    mean = np.bincount(counts.buckets, counts.values) / size
    return np.maximum(np.bincount(counts.buckets, counts.values**2) / size - mean**2, 0)


def _plain(counts: _Counts, size: int) -> Floats:
    return (_texts_with(counts) > 1).astype(float)


def _by_rarity(counts: _Counts, size: int) -> Floats:
    return _plain(counts, size) * np.log((1 + size) / (1 + _texts_with(counts)))


def _standardised(counts: _Counts, size: int) -> Floats:
    """Equal variance for all that varies much; what hardly varies fades out instead of blowing up."""
    variances = _variances(counts, size)
    return _plain(counts, size) * np.sqrt(variances) / (variances + 0.05)


@dataclass(frozen=True)
class _View:
    count: Callable[[_Parsed], _Counts]
    weigh: Callable[[_Counts, int], Floats]


def _views(sample: _Parsed) -> list[_View]:
    boilerplate = np.bincount(sample.words.buckets, minlength=_BUCKETS) >= _BOILERPLATE_SHARE * sample.size
    return [
        _View(lambda parsed: _count(parsed.characters, 3, 4), _plain),
        _View(lambda parsed: _count(parsed.characters, 1), _standardised),
        _View(lambda parsed: parsed.words, _plain),
        _View(lambda parsed: parsed.words, _by_rarity),
        _View(lambda parsed: parsed.words, _standardised),
        _View(lambda parsed: parsed.repeats(boilerplate), _plain),
        _View(_Parsed.ending, _plain),
        _View(_Parsed.shape, _standardised),
    ]


class _Projection(NamedTuple):
    """Where each of a view's buckets goes in a row, and with what signed weight."""

    view: _View
    slots: Integers
    weights: Floats

    def rows(self, counts: _Counts, size: int) -> Floats:
        cells = counts.rows * WIDTH + self.slots[counts.buckets]
        values = counts.values * self.weights[counts.buckets]
        return np.bincount(cells, values, size * WIDTH).reshape(size, WIDTH).astype(np.float32)


def _fit(sample: _Parsed) -> tuple[list[_Projection], Floats]:
    """A projection for each view that varies in the sample, and the sample's rows."""
    views = _views(sample)
    hashing = np.random.default_rng(0)
    projections = []
    rows = np.zeros((sample.size, WIDTH), np.float32)
    for view in views:
        counts = view.count(sample)
        present, buckets = np.unique(counts.buckets, return_inverse=True)
        compact = counts._replace(buckets=buckets)
        weights = view.weigh(compact, sample.size)
        variance = float(_variances(compact, sample.size) @ weights**2)
        if variance > 1e-9:
            projection = _Projection(view, np.zeros(_BUCKETS, np.int32), np.zeros(_BUCKETS, np.float32))
            projection.slots[present] = hashing.integers(WIDTH, size=len(present))
            signs = hashing.choice((-1, 1), size=len(present))
            projection.weights[present] = signs * weights / np.sqrt(variance * len(views))
            projections.append(projection)
            rows += projection.rows(counts, sample.size)
    return projections, rows


def featurise(texts: Sequence[str]) -> Floats:
    """Centred rows with a mean squared norm of about 1. The first texts must be a fair sample."""
    projections, sampled = _fit(_Parsed(texts[:SAMPLE]))
    centre = sampled.mean(axis=0)
    features = np.empty((len(texts), WIDTH), np.float32)
    features[:SAMPLE] = sampled - centre
    for start in range(SAMPLE, len(texts), _CHUNK):
        parsed = _Parsed(texts[start : start + _CHUNK])
        rows = sum(each.rows(each.view.count(parsed), parsed.size) for each in projections)
        features[start : start + _CHUNK] = rows - centre
    return features
