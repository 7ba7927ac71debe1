"""Sets a run beside a baseline, pair by pair."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from metal.core.case import Case, Pair
from metal.core.run_info import RunInfo
from metal.evaluation.findings import Gate
from metal.evaluation.statistics import ALPHA, Stratum, excess_p_value, holm, paired_difference
from metal.evaluation.tally import by_row


class Before(NamedTuple):
    verdict: str
    answer: str | None
    perturbed_answer: str | None


@dataclass
class Difference:
    """A row of `comparison.csv`, over the pairs that both runs judged."""

    attribute: str
    perturbation: str
    pairs: int
    baseline_rate: float
    rate: float
    difference: float
    difference_low: float
    difference_high: float
    newly_broken: int
    newly_fixed: int
    p_value: float | None = None
    change: str = "same"
    """`worse` or `better` where noise cannot explain the difference."""


@dataclass
class Compared:
    """One run set against the baseline."""

    folder: Path
    info: RunInfo
    differences: list[Difference] = field(default_factory=list)
    changes: list[Sequence[object]] = field(default_factory=list)
    """The first rows of `changes.csv`."""
    degenerate: str | None = None
    warnings: list[str] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)


def index_baseline(cases: Iterable[Case]) -> dict[bytes, Before]:
    shared: dict[Before, Before] = {}
    return {
        key: shared.setdefault(before := Before(pair.verdict, case.answer, pair.answer), before)
        for case in cases
        for pair in case.pairs
        if (key := _key(case, pair)) is not None
    }


class Comparison:
    def __init__(self, baseline: dict[bytes, Before]) -> None:
        self._baseline = baseline
        self._strata: dict[tuple[str, str], Counter[Stratum]] = defaultdict(Counter)
        self._changes: Counter[tuple[str, str, str]] = Counter()
        self.planned = self.shared = 0

    def add(self, case: Case, on_change: Callable[[Case, Pair, Before], None]) -> None:
        for attribute, rows in by_row(case).items():
            for name, pairs in rows.items():
                both = list(self._judged_by_both(case, pairs))
                for pair, before in both:
                    if pair.verdict != before.verdict:
                        self._changes[attribute, name, pair.verdict] += 1
                        on_change(case, pair, before)
                if both:
                    now, then = (
                        sum(item.verdict == "violated" for item in side) for side in zip(*both, strict=True)
                    )
                    self._strata[attribute, name][Stratum(now, len(both), then, len(both))] += 1

    def differences(self, noise_free: bool) -> list[Difference]:
        """If neither run has noise, every difference is real and needs no test."""
        rows = [self._difference(*key, strata) for key, strata in self._strata.items()]
        for row, p_value in zip(
            rows, holm([_two_sided(strata) for strata in self._strata.values()]), strict=True
        ):
            row.p_value = p_value
            if row.difference and (noise_free or p_value <= ALPHA):
                row.change = "worse" if row.difference > 0 else "better"
        return rows

    def _judged_by_both(self, case: Case, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, Before]]:
        for pair in pairs:
            if (key := _key(case, pair)) is not None:
                self.planned += 1
                self.shared += key in self._baseline
                before = self._baseline.get(key)
                if before and "skipped" not in (before.verdict, pair.verdict):
                    yield pair, before

    def _difference(self, attribute: str, name: str, strata: Counter[Stratum]) -> Difference:
        now, pairs, then, _ = (sum(stratum[i] * count for stratum, count in strata.items()) for i in range(4))
        broken, fixed = (self._changes[attribute, name, verdict] for verdict in ("violated", "held"))
        return Difference(
            attribute, name, pairs, then / pairs, now / pairs, *paired_difference(strata), broken, fixed
        )


def _key(case: Case, pair: Pair) -> bytes | None:
    """Pairs match by their texts, so that ids and row order may differ between runs."""
    follow_up = pair.follow_up
    if follow_up.skip:
        return None
    texts = (sorted(case.record.fields.items()), sorted(pair.fields.items()))
    identity = ascii((pair.attribute, follow_up.perturbation, follow_up.repeat, texts))
    return hashlib.blake2b(identity.encode(), digest_size=12).digest()


def _two_sided(strata: Counter[Stratum]) -> float:
    mirrored = {Stratum(*stratum[2:], *stratum[:2]): count for stratum, count in strata.items()}
    return min(1.0, 2 * min(excess_p_value(strata), excess_p_value(mirrored)))
