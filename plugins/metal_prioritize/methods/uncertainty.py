"""The methods that look at one input's probabilities at a time, and the random baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from metal_prioritize.methods.needs import lacks_classes
from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices


def gini(probabilities: Floats) -> Floats:
    impurity: Floats = 1 - np.square(probabilities).sum(axis=1)
    return impurity


class Random(Prioritizer):
    """A seeded shuffle: the baseline."""

    name = "random"

    def score(self, pool: Pool) -> Floats:
        return np.linspace(1, 0, len(pool))


class _Uncertainty(Prioritizer):
    def of_sorted(self, ascending: Floats) -> Floats:
        raise NotImplementedError

    def score(self, pool: Pool) -> Floats:
        # Sorted, so that vectors that differ only in the order of their classes tie exactly.
        return self.of_sorted(np.sort(pool.probabilities, axis=1))

    def rank(self, pool: Pool) -> tuple[Indices, Floats]:
        if pool.probabilities.shape[1] != 2:
            return super().rank(pool)
        # With two classes all of these are one ranking, but each formula rounds in its own way.
        return np.argsort(-pool.probabilities.min(axis=1), kind="stable"), self.score(pool)


class MaxP(_Uncertainty):
    """The lowest top probability first."""

    name = "maxp"
    lowest_first = True

    def of_sorted(self, ascending: Floats) -> Floats:
        return ascending[:, -1]


class Gini(_Uncertainty):
    """DeepGini: the highest Gini impurity first."""

    name = "gini"
    aliases = ("deepgini",)

    def of_sorted(self, ascending: Floats) -> Floats:
        return gini(ascending)


class Entropy(_Uncertainty):
    """The highest entropy, in bits, first."""

    name = "entropy"

    def of_sorted(self, ascending: Floats) -> Floats:
        bits: Floats = 0.0 - (ascending * np.log2(np.where(ascending > 0, ascending, 1))).sum(axis=1)
        return bits


class Margin(_Uncertainty):
    """The smallest gap between the two likeliest classes first."""

    name = "margin"
    lowest_first = True

    def of_sorted(self, ascending: Floats) -> Floats:
        return ascending[:, -1] - ascending[:, -2]


class Bald(Prioritizer):
    """The most disagreement among an input's mutants first (the variation ratio)."""

    name = "bald"

    def obstacle(self, pool: Pool) -> str | None:
        return "it needs mutants: add --mucs, or a 'mutant' column" if pool.votes is None else None

    def score(self, pool: Pool) -> Floats:
        assert pool.votes is not None
        mutants = pool.votes.sum(axis=1)
        ratio: Floats = (mutants - pool.votes.max(axis=1)) / np.maximum(mutants, 1)
        return ratio


class Mcp(Prioritizer):
    """Multiple-boundary clustering: the closest call from each pair of classes in turn."""

    name = "mcp"

    def obstacle(self, pool: Pool) -> str | None:
        return lacks_classes(pool)

    def rank(self, pool: Pool) -> tuple[Indices, Floats]:
        rows = np.arange(len(pool))
        top, runner_up = np.argsort(-pool.probabilities, axis=1, kind="stable")[:, :2].T
        priority = pool.probabilities[rows, runner_up] / pool.probabilities[rows, top]
        boundary = top * len(pool.classes) + runner_up
        grouped = np.lexsort((-priority, boundary))
        turn = np.empty_like(rows)
        turn[grouped] = rows - np.searchsorted(boundary[grouped], boundary[grouped])
        return np.lexsort((-priority, turn)), priority
