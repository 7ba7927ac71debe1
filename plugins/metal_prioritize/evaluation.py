"""Measuring finished rankings against the pool's labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metal_prioritize import measures
from metal_prioritize.prioritizer import Pool

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices
    from metal_prioritize.ranking import Ranking

_PARTS = 10
_LEAST_PART = 10


class Quality(NamedTuple):
    method: str
    mucs: bool
    curve: Sequence[measures.Coverage]
    mean_trc: float | None
    auroc: float | None


class SmoothingTest(NamedTuple):
    """One method's mean TRC with and without MuCS. The p-values are corrected by Holm's method."""

    method: str
    pairs: int
    trc_without: float | None
    trc_with: float | None
    welch_t: float | None
    welch_p: float | None
    wilcoxon_statistic: float | None
    wilcoxon_p: float | None


@dataclass(frozen=True)
class Evaluation:
    labelled: int
    faults: int
    qualities: Sequence[Quality]
    calibrations: Mapping[bool, measures.Calibration]
    """Keyed by whether MuCS was used."""
    smoothing: Sequence[SmoothingTest]

    @property
    def random_trcs(self) -> list[float | None]:
        return [point.random_trc for point in self.qualities[0].curve]


def without_mutants(pool: Pool) -> Pool:
    training = None if pool.training is None else without_mutants(pool.training)
    return replace(pool, probabilities=pool.original, votes=None, training=training)


def confidences(pool: Pool) -> dict[bool, Floats]:
    """The top probabilities without MuCS and with it, as far as the pool has them."""
    found = {False: pool.original.max(axis=1)} if pool.classes else {}
    return found if pool.votes is None else {**found, True: pool.probabilities.max(axis=1)}


def evaluate(
    pool: Pool, faults: Mapping[int, bool], rankings: Mapping[str, Ranking], unsmoothed: Mapping[str, Ranking]
) -> Evaluation:
    """Inputs without a label are left out, as though they were not in the pool."""
    labelled = np.array(sorted(faults), dtype=np.intp)
    is_fault = np.zeros(len(pool), dtype=bool)
    is_fault[list(faults)] = list(faults.values())

    qualities = []
    for mucs, group in ((pool.votes is not None, rankings), (False, unsmoothed)):
        for name, ranking in group.items():
            order = _among(labelled, ranking)
            ranked = is_fault[order]
            curve, auroc = measures.coverage_curve(ranked), measures.auroc(ranked, ranking.scores[order])
            qualities.append(Quality(name, mucs, curve, measures.mean_trc(ranked), auroc))

    # One pool's budgets overlap, so the tests pair disjoint parts of the pool instead.
    parts = np.array_split(labelled, max(1, min(_PARTS, len(labelled) // _LEAST_PART)))
    paired = {
        name: [
            (before, after)
            for part in parts
            if (before := measures.mean_trc(is_fault[_among(part, unsmoothed[name])])) is not None
            and (after := measures.mean_trc(is_fault[_among(part, rankings[name])])) is not None
        ]
        for name in rankings
        if name in unsmoothed and name != "random"
    }
    calibrations = {
        mucs: measures.calibration(confidence[labelled], ~is_fault[labelled])
        for mucs, confidence in confidences(pool).items()
    }
    return Evaluation(len(labelled), int(is_fault.sum()), qualities, calibrations, smoothing_tests(paired))


def smoothing_tests(paired: Mapping[str, Sequence[tuple[float, float]]]) -> list[SmoothingTest]:
    """Test each method's independent pairs of mean TRC, without MuCS and with it."""
    tests = []
    for name, pairs in paired.items():
        before, after = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        means = measures.mean_or_none(before), measures.mean_or_none(after)
        tests.append(SmoothingTest(name, len(pairs), *means, *measures.difference(before, after)))
    welch = measures.holm([test.welch_p for test in tests])
    wilcoxon = measures.holm([test.wilcoxon_p for test in tests])
    return [test._replace(welch_p=welch[at], wilcoxon_p=wilcoxon[at]) for at, test in enumerate(tests)]


def _among(rows: Indices, ranking: Ranking) -> Indices:
    """These rows in the ranking's order."""
    return ranking.order[np.isin(ranking.order, rows)]
