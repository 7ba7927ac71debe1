"""How good an order of tests was: APFD, and failures, words and kinds of failure by budget."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from metal_adaptive.search import Item, Outcome

Run = Sequence[tuple[int, Outcome]]
"""The tests that a strategy ran, in order, each as its index among the cases and its outcome."""

_WORD = re.compile(r"[^\W_]+")
_MOST_CLUSTERS = 20
_CLUSTERING_ROUNDS = 10


class Found(NamedTuple):
    """The totals after some number of tests."""

    failures: int
    words: int | None
    kinds: int


def apfd(failed: Sequence[bool]) -> float | None:
    """The average percentage of faults detected by a complete order; None if nothing failed."""
    positions = [position for position, failure in enumerate(failed, 1) if failure]
    if not positions:
        return None
    return 1 - sum(positions) / (len(failed) * len(positions)) + 1 / (2 * len(failed))


def found_by_budget(run: Run, clusters: Mapping[int, str]) -> list[Found]:
    """The totals after each test. `clusters` gives the kind of the failures that name none."""
    has_outputs = any(outcome.output is not None for _, outcome in run)
    failures = 0
    words: set[str] = set()
    kinds: set[str] = set()
    totals = []
    for index, outcome in run:
        words.update(_WORD.findall((outcome.output or "").lower()))
        if outcome.passed is False:
            failures += 1
            kinds.update(outcome.kinds or [clusters[index]])
        totals.append(Found(failures, len(words) if has_outputs else None, len(kinds)))
    return totals


def input_clusters(cases: Sequence[Item], wanted: Iterable[int]) -> dict[int, str]:
    """The cluster of each wanted case. The clusters depend on the pool's texts alone, not on any run."""
    wanted = set(wanted)
    if not wanted:
        return {}
    import numpy as np

    from metal_adaptive.ordering.features import SAMPLE, featurise

    order = sorted(range(len(cases)), key=lambda index: cases[index].text)
    Random(0).shuffle(order)
    members = order[:SAMPLE] + [index for index in order[SAMPLE:] if index in wanted]
    rows = featurise([cases[index].text for index in members])
    sample = rows[:SAMPLE]
    count = min(_MOST_CLUSTERS, math.isqrt(len(sample)))
    centres = sample[:count].copy()
    for _ in range(_CLUSTERING_ROUNDS):
        belongs = (sample @ centres.T).argmax(axis=1) == np.arange(count)[:, None]
        centres = belongs.astype(np.float32) @ sample
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
    nearest = (rows @ centres.T).argmax(axis=1)
    return {
        index: f"input cluster {at + 1}"
        for index, at in zip(members, nearest, strict=True)
        if index in wanted
    }
