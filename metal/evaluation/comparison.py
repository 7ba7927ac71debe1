"""Sets a run's pairs beside a baseline's."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from metal.core.case import Case, Pair
from metal.core.extension.backend import CRASHES
from metal.core.run_info import RunInfo
from metal.evaluation.answer_changes import AnswerChanges
from metal.evaluation.findings import Gate
from metal.evaluation.statistics.inference import (
    ALPHA,
    Stratum,
    holm,
    paired_difference,
    two_sided_sign_p_value,
)
from metal.evaluation.tally import by_row, coverage_gap


class Before(NamedTuple):
    verdict: str
    answer: str | None
    perturbed_answer: str | None


@dataclass
class Difference:
    """A row of `comparison.csv`, over the pairs that the baseline judged and the other run asked."""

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
    """`worse` or `better` where chance cannot explain the difference."""
    lost: int = 0
    """The pairs that only the baseline got answers to. They count as violated."""


@dataclass
class Compared:
    """One run set against the baseline."""

    folder: Path
    info: RunInfo
    answers: AnswerChanges
    differences: list[Difference] = field(default_factory=list)
    overall: str = "same"
    """`change` for all perturbations together."""
    changes: list[Sequence[object]] = field(default_factory=list)
    """The first rows of `changes.csv`."""
    degenerate: str | None = None
    hidden_by: str = ""
    """Why its noise could hide a change."""
    warnings: list[str] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)


class Baseline(dict[bytes, Before]):
    """A run's verdicts by pair. Equal ones share an object, which keeps a large run small."""

    def __init__(self) -> None:
        self._shared: dict[Before, Before] = {}

    def add(self, case: Case) -> None:
        for pair in case.pairs:
            if (key := _key(case, pair)) is not None:
                before = Before(pair.verdict, case.answer, pair.answer)
                self[key] = self._shared.setdefault(before, before)


class Comparison:
    def __init__(
        self, baseline: Mapping[bytes, Before], on_change: Callable[[str, Case, Pair, Before], None]
    ) -> None:
        self._baseline, self._on_change = baseline, on_change
        self._strata: dict[tuple[str, str], Counter[Stratum]] = defaultdict(Counter)
        self._changes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        # Whether each input got worse (1) or better (-1), in each row and under the key None in all.
        self._signs: dict[tuple[str, str] | None, Counter[int]] = defaultdict(Counter)
        self.planned = self.shared = 0

    def add(self, case: Case, answer_moved: bool) -> None:
        """Where the answer to the input itself has moved, a pair that now holds is no fix."""
        total = 0
        for attribute, rows in by_row(case).items():
            for name, pairs in rows.items():
                changes, now, then, count = Counter[str](), 0, 0, 0
                for pair, before in self._comparable(case, pairs):
                    now, then, count = (
                        now + (pair.verdict != "held"),
                        then + (before.verdict != "held"),
                        count + 1,
                    )
                    if change := _change(pair, before, answer_moved):
                        changes[change] += 1
                        self._on_change(change, case, pair, before)
                    changes["lost"] += pair.verdict == "skipped" or (
                        pair.reason in CRASHES and before.perturbed_answer is not None
                    )
                if count:
                    lead = changes["newly-broken"] - changes["newly-fixed"]
                    self._strata[attribute, name][Stratum(now, count, then, count)] += 1
                    self._changes[attribute, name].update(changes)
                    self._signs[attribute, name][_sign(lead)] += 1
                    total += lead
        self._signs[None][_sign(total)] += 1

    def differences(self) -> tuple[list[Difference], str]:
        """Each row, and the change in all of them together.

        Even without noise a difference needs a test: two equally brittle models break on other inputs.
        """
        signs = [self._signs[key] for key in (*self._strata, None)]
        *p_values, overall = holm([two_sided_sign_p_value(count[1], count[-1]) for count in signs])
        rows = [self._difference(key, p_value) for key, p_value in zip(self._strata, p_values, strict=True)]
        direction = "worse" if signs[-1][1] > signs[-1][-1] else "better"
        return rows, direction if overall <= ALPHA else "same"

    def _comparable(self, case: Case, pairs: Sequence[Pair]) -> Iterator[tuple[Pair, Before]]:
        for pair in pairs:
            if (key := _key(case, pair)) is not None:
                self.planned += 1
                self.shared += key in self._baseline
                before = self._baseline.get(key)
                if (
                    before
                    and before.verdict != "skipped"
                    and (pair.verdict != "skipped" or coverage_gap(case, pair))
                ):
                    yield pair, before

    def _difference(self, key: tuple[str, str], p_value: float) -> Difference:
        strata, changes, signs = self._strata[key], self._changes[key], self._signs[key]
        now, pairs, then, _ = (sum(stratum[i] * count for stratum, count in strata.items()) for i in range(4))
        counts = (changes["newly-broken"], changes["newly-fixed"])
        row = Difference(*key, pairs, then / pairs, now / pairs, *paired_difference(strata), *counts, p_value)
        row.lost = changes["lost"]
        if p_value <= ALPHA and signs[1] > signs[-1] and row.difference_low > 0:
            row.change = "worse"
        elif p_value <= ALPHA and signs[1] < signs[-1] and row.difference_high < 0:
            row.change = "better"
        return row


def _change(pair: Pair, before: Before, answer_moved: bool) -> str | None:
    if before.verdict == "held":
        return None if pair.verdict == "held" else "newly-broken"
    if pair.verdict != "held":
        return None
    return "answer-changed" if answer_moved else "newly-fixed"


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _key(case: Case, pair: Pair) -> bytes | None:
    """Pairs match by their texts, so that ids and row order may differ between runs.

    One that quotes the model or edits the prompt has other texts in each run, and matches by its tag.
    """
    follow_up = pair.follow_up
    if follow_up.skip and not coverage_gap(case, pair):
        return None
    by_tag = follow_up.tag and any(path[:1] == "@" for path in (*follow_up.edits, *follow_up.pending))
    texts = (sorted(case.record.fields.items()), follow_up.tag if by_tag else sorted(pair.fields.items()))
    identity = ascii((pair.attribute, follow_up.perturbation, follow_up.repeat, texts))
    return hashlib.blake2b(identity.encode(), digest_size=12).digest()
