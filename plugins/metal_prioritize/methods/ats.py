"""Adaptive test selection (Gao et al. 2022), on a grid of whole numbers so that coverage is exact."""

from __future__ import annotations

from collections.abc import Iterator
from math import comb
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from metal_prioritize.methods.needs import lacks_classes
from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices

Cells = NDArray[np.int32]

GRID = 100_000
"""Cells in [0, 1]: the method rounds its intervals to five decimals."""
_CERTAIN = 0.99
_RADIUS = 0.005
_LEAST_GAIN = GRID // 1000
_MOST_PAIRS = 5000
_MOST_INTERVALS = 50_000_000
"""For one predicted class; about a gigabyte."""


class Ats(Prioritizer):
    """Adaptive test selection: uncertain inputs that lean in directions not yet covered."""

    name = "ats"

    def obstacle(self, pool: Pool) -> str | None:
        if not pool.classes:
            return lacks_classes(pool)
        if len(pool.classes) < 3:
            return "it needs at least three classes"
        pairs = comb(len(pool.classes) - 1, 2)
        largest = int(np.bincount(pool.probabilities.argmax(axis=1)).max())
        if pairs > _MOST_PAIRS or pairs * largest > _MOST_INTERVALS:
            return f"{len(pool.classes)} classes make {pairs:,} intervals an input, too many for this pool"
        return None

    def rank(self, pool: Pool) -> tuple[Indices, Floats]:
        top = pool.probabilities.argmax(axis=1)
        uncertain = pool.probabilities.max(axis=1) < _CERTAIN
        gains = np.zeros(len(pool), dtype=np.int64)
        lengths = np.full(len(pool), -1)
        for predicted in np.unique(top[uncertain]):
            rows = np.flatnonzero(uncertain & (top == predicted))
            low, high = intervals(pool.probabilities[rows], int(predicted))
            lengths[rows] = (high - low).sum(axis=0)
            for picked, gain in greedy_cover(low, high):
                gains[rows[picked]] = gain
        return np.lexsort((np.where(gains > 0, 0, -lengths), -gains)), gains / GRID


def intervals(probabilities: Floats, predicted: int) -> tuple[Cells, Cells]:
    """The first cell and the cell after the last, as pairs of other classes by inputs."""
    top = probabilities[:, predicted]
    others = np.delete(probabilities, predicted, axis=1).T
    pairs = list(zip(*np.triu_indices(len(others), 1), strict=True))
    low, high = np.zeros((2, len(pairs), len(top)), dtype=np.int32)
    for pair, (a, b) in enumerate(pairs):
        rest = (1 - top - others[a] - others[b]) / 3
        centre = (others[b] + rest) / (1 - top - rest)
        radius = np.maximum(_RADIUS * (_CERTAIN - top - rest), 0)
        low[pair] = np.rint(np.clip(centre - radius, 0, 1) * GRID)
        high[pair] = np.rint(np.clip(centre + radius, 0, 1) * GRID)
    return low, high


def greedy_cover(low: Cells, high: Cells) -> Iterator[tuple[int, int]]:
    """Each pick with the cells that it adds.

    Every input's gain is kept current. A pick changes only the gains of intervals that reach its
    newly covered cells, and those are found by bisection.
    """
    pairs = len(low)
    gains = (high - low).sum(axis=0, dtype=np.int64)
    width = max(int((high - low).max()), 1)
    # The pairs' grids lie end to end on one line, so that one bisection serves them all.
    offsets = np.arange(pairs, dtype=np.int32) * (GRID + 2 * width)
    by_start = np.argsort(low, axis=1).astype(np.int32)
    owners = by_start.ravel()
    starts = (np.take_along_axis(low, by_start, axis=1) + offsets[:, None]).ravel()
    ends = (np.take_along_axis(high, by_start, axis=1) + offsets[:, None]).ravel()
    free = sliding_window_view(np.ones(pairs * (GRID + 2 * width), dtype=bool), width, writeable=True)
    steps = np.arange(width, dtype=np.int32)

    while gains[picked := int(gains.argmax())] > _LEAST_GAIN:
        yield picked, int(gains[picked])
        origin = low[:, picked] + offsets
        added = free[origin] & (steps < (high[:, picked] - low[:, picked])[:, None])
        changed = added.any(axis=1)
        origin, added = origin[changed], added[changed]
        free[origin] &= ~added

        added_before = np.zeros((len(origin), width + 1), dtype=np.int16)
        np.cumsum(added, axis=1, out=added_before[:, 1:])
        first_added = origin + added.argmax(axis=1).astype(np.int32)
        after_added = origin + width - added[:, ::-1].argmax(axis=1).astype(np.int32)
        first, after = starts.searchsorted(first_added - width), starts.searchsorted(after_added)
        counts = after - first
        window = np.repeat(np.arange(len(origin)), counts)
        near = np.arange(counts.sum()) + (after - counts.cumsum())[window]
        until = added_before[window, (ends[near] - origin[window]).clip(0, width)]
        since = added_before[window, (starts[near] - origin[window]).clip(0, width)]
        np.subtract.at(gains, owners[near], (until - since).astype(np.int64))
