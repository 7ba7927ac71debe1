"""How good a ranking is, and how well calibrated the confidence is. An undefined figure is None."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Flags, Floats, Indices

BINS = 30


class Coverage(NamedTuple):
    """Test relative coverage (TRC) at one budget, and what a random order would expect."""

    fraction: float
    budget: int
    faults_found: int
    trc: float | None
    random_trc: float | None


def coverage_curve(ranked_faults: Flags) -> list[Coverage]:
    """TRC at 10%, 20%, ..., 90% of the inputs: faults found, over the most that could be."""
    size, found = len(ranked_faults), np.cumsum(ranked_faults)
    faults = int(found[-1])
    curve = []
    for tenths in range(1, 10):
        budget = max(1, tenths * size // 10)
        hits = int(found[budget - 1])
        trc, random_trc = (hits / min(budget, faults), max(faults, budget) / size) if faults else (None, None)
        curve.append(Coverage(tenths / 10, budget, hits, trc, random_trc))
    return curve


def mean_trc(ranked_faults: Flags) -> float | None:
    return (
        mean_or_none([point.trc for point in coverage_curve(ranked_faults)]) if ranked_faults.any() else None
    )


def mean_or_none(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


def auroc(ranked_faults: Flags, ranked_scores: Floats) -> float | None:
    """The chance that a fault is ranked before a right answer. A tie counts half."""
    ties = np.cumsum(np.r_[False, ranked_scores[1:] != ranked_scores[:-1]])
    faults, right = (np.bincount(ties, weights=kind) for kind in (ranked_faults, ~ranked_faults))
    pairs = faults.sum() * right.sum()
    return float((np.cumsum(faults) - faults / 2) @ right / pairs) if pairs else None


def pearson(first: Floats, second: Floats) -> float | None:
    return float(np.corrcoef(first, second)[0, 1]) if min(np.ptp(first), np.ptp(second)) > 1e-12 else None


@dataclass(frozen=True)
class Calibration:
    ece: float
    diversity: float
    """The variance of the bins' counts. Lower means that the confidences are more spread out."""
    correlation: float | None
    accuracy: float
    mean_confidence: float


def bin_of(confidence: Floats, bins: int = BINS) -> Indices:
    """Bins are closed on the right. Rounding keeps a value on an edge from spilling into the next one."""
    return (np.ceil(np.round(confidence * bins, 9)).astype(np.intp) - 1).clip(0, bins - 1)


def calibration(confidence: Floats, correct: Flags, bins: int = BINS) -> Calibration:
    places = bin_of(confidence, bins)
    counts = np.bincount(places, minlength=bins)
    gaps = np.bincount(places, weights=correct - confidence, minlength=bins)
    return Calibration(
        ece=float(np.abs(gaps).sum() / len(confidence)),
        diversity=float(counts.var()),
        correlation=pearson(confidence, correct.astype(np.float64)),
        accuracy=float(correct.mean()),
        mean_confidence=float(confidence.mean()),
    )


class Difference(NamedTuple):
    """Two-sided tests of after against before."""

    welch_t: float | None = None
    welch_p: float | None = None
    wilcoxon_statistic: float | None = None
    wilcoxon_p: float | None = None


def difference(before: Sequence[float], after: Sequence[float]) -> Difference:
    from scipy import stats

    result = Difference()
    if len(before) > 1 and np.ptp(before) + np.ptp(after) > 0:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one side is constant
            welch = stats.ttest_ind(after, before, equal_var=False)
        result = Difference(float(welch.statistic), float(welch.pvalue))
    changes = np.round(np.subtract(after, before), 12)
    if changes.any():
        signed = stats.wilcoxon(changes[changes != 0])
        result = result._replace(wilcoxon_statistic=float(signed.statistic), wilcoxon_p=float(signed.pvalue))
    return result


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """The p-values, corrected for being one of several."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(tested):
        corrected[index] = highest = min(1.0, max(highest, p * (len(tested) - place)))
    return corrected
