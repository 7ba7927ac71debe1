"""Averaging the probabilities of an input's mutants."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def smooth(original: Floats, mutants: Floats, owners: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Each input's mean vector over its mutants, and how many of them chose each class.

    `original` is inputs by classes and `mutants` is mutants by classes; `owners` gives each mutant's
    row in `original`. An input without mutants keeps its own vector.
    """
    totals, votes = np.zeros((2, *original.shape))
    np.add.at(totals, owners, mutants)
    np.add.at(votes, (owners, mutants.argmax(axis=1)), 1)
    counts = votes.sum(axis=1, keepdims=True)
    return np.divide(totals, counts, out=original.copy(), where=counts > 0), votes
