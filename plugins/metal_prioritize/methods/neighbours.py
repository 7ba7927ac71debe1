"""Nearest neighbours by cosine, and the method that smooths over them (Bao et al. 2023)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from metal_prioritize.methods.needs import lacks_classes, lacks_texts
from metal_prioritize.methods.uncertainty import gini
from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices, Vectors

_BLOCK_ROWS = 128


def nearest(queries: Vectors, candidates: Vectors, count: int) -> tuple[Indices, Vectors]:
    """Each query's nearest candidates and their similarities, found a block of queries at a time.

    The candidates are the first of the queries, and none is its own neighbour.
    """
    count = min(count, len(candidates) - 1)
    found = np.empty((len(queries), count), dtype=np.intp)
    similarities = np.empty((len(queries), count), dtype=np.float32)
    for start in range(0, len(queries), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        similarity = queries[block] @ candidates.T
        np.fill_diagonal(similarity[:, start:], -np.inf)
        found[block] = np.argpartition(similarity, -count, axis=1)[:, -count:]
        similarities[block] = np.take_along_axis(similarity, found[block], axis=1)
    return found, similarities


class Nns(Prioritizer):
    """Nearest-neighbour smoothing: DeepGini after averaging with the most similar inputs."""

    name = "nns"
    neighbours = 10
    own_weight = 0.5

    def obstacle(self, pool: Pool) -> str | None:
        alone = "it needs at least two inputs" if len(pool) < 2 else None
        return lacks_classes(pool) or lacks_texts(pool) or alone

    def score(self, pool: Pool) -> Floats:
        found, _ = nearest(pool.embeddings, pool.embeddings, self.neighbours)
        around = pool.probabilities[found].mean(axis=1)
        return gini(self.own_weight * pool.probabilities + (1 - self.own_weight) * around)
