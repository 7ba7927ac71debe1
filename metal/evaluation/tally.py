"""Counts judged cases as they stream by, in memory that does not grow with the run."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from metal.core.case import Case, Pair
from metal.core.extension.backend import CRASHES, NOT_ASKED
from metal.core.reviews import EXCUSES
from metal.core.run_info import RunInfo
from metal.core.task import Record
from metal.evaluation.analysis import Analysis
from metal.evaluation.latency import LatencyTally
from metal.evaluation.severity import severity
from metal.evaluation.statistics.conclusion import Rechecks
from metal.evaluation.statistics.inference import Stratum

UNREADABLE = frozenset({"empty", "unparsed", "refusal", "blocked", "one-sided-refusal", *CRASHES})
# Any other reason for which a model did not write a perturbation is a failed call.
_REJECTED_REWRITES = (
    "echo preamble wrong-length repeat changed-placeholder lost-label lost-number refusal blocked truncated "
    f"too-long empty unparsed {NOT_ASKED}"
).split()
_UNSEEN = ("truncated", "too-long", "unknown-call", "original-", "unclear-", "unreadable-")
_CONFIRMATIONS = ("confirmed", "", "flaky")
_EXAMPLES_PER_ROW = 100
_HEAT_MAP_INPUTS = 60
_DISTINCT_ANSWERS_KEPT = 1000


@dataclass
class RowTally:
    expects: str
    axis: str | None
    violated: int = 0
    judged: int = 0
    strata: Counter[Stratum] = field(default_factory=Counter)
    """Against the floor, for each distinct input. Copies count in the rate, but are no further evidence."""
    control_strata: Counter[Stratum] = field(default_factory=Counter)
    rechecks: Rechecks = field(default_factory=Rechecks)
    skip_reasons: Counter[str] = field(default_factory=Counter)
    confirmations: Counter[str] = field(default_factory=Counter)
    unexplained: Counter[str] = field(default_factory=Counter)
    """By confirmation, the violations on inputs that their control leaves alone."""
    control: str | None = None
    has_source: bool = False
    """Both sides of its pairs are edits."""
    unlike_control: Counter[bool] = field(default_factory=Counter)
    unreadable: int = 0
    lost: int = 0
    """Skipped because a call failed, the original's reply was empty, or no judge decided."""
    unseen: int = 0
    """Skipped because a reply was cut off or could not be read, or a text was too long."""
    labelled: int = 0
    right_before: int = 0
    right_after: int = 0
    examples: list[tuple[float, int, Case, Pair]] = field(default_factory=list)
    """A heap of the gravest violations, each behind its severity and a tie-breaker."""


@dataclass
class CauseTally:
    """The perturbations of one family, or one that has none, taken together."""

    inputs: int = 0
    broken: Counter[str] = field(default_factory=Counter)
    """The inputs with a violation, by the best confirmation that one of them has."""
    strata: Counter[Stratum] = field(default_factory=Counter)
    control_strata: Counter[Stratum] = field(default_factory=Counter)


@dataclass
class SetTally:
    violated: int = 0
    judged: int = 0
    inputs: Counter[bool] = field(default_factory=Counter)
    scored: int = 0
    distance: float = 0.0


@dataclass
class NumberTally:
    """Numeric answers, and how far their repeats lie from them."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    noise: float = 0.0

    def add(self, first: float, repeats: Sequence[float]) -> None:
        self.count += 1
        self.total += first
        self.squares += first * first
        self.noise += sum((first - again) * (first - again) for again in repeats) / (2 * len(repeats))

    @property
    def reliability(self) -> float:
        """The share of the answers' variance that is the inputs' doing."""
        spread = self.squares - self.total * self.total / (self.count or 1)
        return 1 - self.noise / spread if spread > 0 else 0.0


Cells = dict[str, int | None]
"""An input's outcome under each perturbation: 1 if any variant violated, 0 if they held, else None."""


def by_row(case: Case) -> dict[str, dict[str, list[Pair]]]:
    """A case's pairs by attribute and perturbation."""
    grouped: dict[str, dict[str, list[Pair]]] = {}
    for pair in case.pairs:
        grouped.setdefault(pair.attribute, {}).setdefault(pair.follow_up.perturbation, []).append(pair)
    return grouped


def coverage_gap(case: Case, pair: Pair) -> Literal["lost", "unseen", ""]:
    """Whether a skipped pair is one that METAL should have seen and did not."""
    if pair.verdict != "skipped":
        return ""
    earlier_round, _, why = pair.reason.partition("-")
    if earlier_round == "quoted" and why != NOT_ASKED:
        return "unseen" if why in ("truncated", "too-long", "refusal", "blocked") else "lost"
    if earlier_round == "generator" and why not in _REJECTED_REWRITES:
        return "lost"
    if pair.reply is None or pair.reason == NOT_ASKED:
        return "lost" if pair.reason in ("original-empty", *(f"original-{why}" for why in CRASHES)) else ""
    first = case.source_of(pair).reply
    if (pair.reply.error or (first and first.error)) and pair.reason != "too-long":
        return "lost"
    # Equal replies need no judge and no reading, so these are the very pairs that may have broken.
    if pair.reason in ("original-empty", "unread") or pair.reason.startswith("judge-"):
        return "lost"
    return "unseen" if pair.reason.startswith(_UNSEEN) else ""


class Tally:
    def __init__(
        self, info: RunInfo, analyses: Sequence[Analysis] = (), examples: int = _EXAMPLES_PER_ROW
    ) -> None:
        self._info = info
        self._examples = examples
        self.inputs = 0
        self.rows: dict[tuple[str, str], RowTally] = {}
        self.causes: dict[tuple[str, str], CauseTally] = defaultdict(CauseTally)
        self.controls: dict[str, Counter[str]] = defaultdict(Counter)
        """By name, the hidden follow-ups that held, and by confirmation those that did not."""
        self.excused = 0
        self.sets: dict[tuple[str, str], SetTally] = defaultdict(SetTally)
        self.hottest: dict[str, list[tuple[int, int, Record, Cells]]] = defaultdict(list)
        self.latency = LatencyTally()
        self.analyses = analyses
        self._seen: set[int] = set()
        self.original_answers: Counter[str] = Counter()
        self.steady_answers: Counter[str] = Counter()
        self.numbers = NumberTally()
        self.all_answers: Counter[str] = Counter()
        self.original_problems: Counter[str] = Counter()
        self.replies = self.readable = 0
        self.noise_violated = self.noise_judged = 0
        self.labelled = self.right = self.unknown_labels = 0

    def add(self, case: Case) -> dict[str, Cells]:
        """Count a case, and give its cells for each attribute."""
        self.inputs += 1
        texts = hash(frozenset(case.record.fields.items()))
        is_copy = texts in self._seen
        self._seen.add(texts)
        for analysis in self.analyses:
            analysis.add(case, is_copy)
        if not is_copy:
            self.noise_violated += case.noise.violated
            self.noise_judged += case.noise.judged
            if case.steady_answer is not None:
                _count_bounded(self.steady_answers, str(case.steady_answer))
            if case.repeat_numbers and case.answer is not None:
                self.numbers.add(float(case.answer), case.repeat_numbers)
            for pair in case.hidden:
                if pair.verdict != "skipped":
                    self.controls[pair.perturbation][
                        "held" if pair.verdict == "held" else pair.confirmation
                    ] += 1
            self._count_causes(case)
        self._count_answers(case)
        label = self._count_label(case)
        cells: dict[str, Cells] = {}
        for attribute, rows in by_row(case).items():
            found = {name: self._count_row(case, pairs, label, is_copy) for name, pairs in rows.items()}
            cells[attribute] = found
            self._keep_if_hot(attribute, case.record, found)
            pairs = [pair for members in rows.values() for pair in members]
            if pairs[0].follow_up.relation in self._info.collective_relations:
                self._count_sets(attribute, pairs)
            if control := rows.get(self._info.attributes[attribute].control or ""):
                self._compare_with_control(pairs, control[0])
            if self._info.attributes[attribute].timed:
                self.latency.add(case, pairs)
        return cells

    @property
    def distinct_inputs(self) -> int:
        return len(self._seen)

    def _count_causes(self, case: Case) -> None:
        grouped: dict[tuple[str, str], list[Pair]] = {}
        for pair in case.pairs:
            if pair.verdict != "skipped":
                grouped.setdefault((pair.attribute, self._info.cause_of(pair.perturbation)), []).append(pair)
        for key, pairs in grouped.items():
            cause = self.causes[key]
            cause.inputs += 1
            confirmations = [pair.confirmation for pair in pairs if pair.verdict == "violated"]
            if confirmations:
                cause.broken[min(confirmations, key=_CONFIRMATIONS.index)] += 1
            if key[1] != pairs[0].perturbation:
                cause.strata[Stratum(len(confirmations), len(pairs), *pairs[0].floor)] += 1
                cause.control_strata[Stratum(len(confirmations), len(pairs), *pairs[0].control)] += 1

    def _count_answers(self, case: Case) -> None:
        if case.reply is None or case.reply.error == NOT_ASKED:
            return
        if case.answer is None:
            self.original_problems[case.problem or ""] += 1
        else:
            _count_bounded(self.original_answers, case.answer)
        asked = [pair.answer for pair in case.pairs if pair.reply and pair.reply.error != NOT_ASKED]
        self.replies += len(asked) + 1
        for answer in (case.answer, *asked):
            if answer is not None:
                self.readable += 1
                _count_bounded(self.all_answers, answer)

    def _count_label(self, case: Case) -> str | None:
        given = case.record.label
        if not given or not self._info.kind.categorical or case.reply is None or case.reply.error:
            return None
        label = case.expected
        self.unknown_labels += label is None
        self.labelled += label is not None
        self.right += label is not None and label == case.answer
        return label

    def _count_row(self, case: Case, pairs: list[Pair], label: str | None, is_copy: bool) -> int | None:
        first = pairs[0]
        row = self.rows.get((first.attribute, first.follow_up.perturbation))
        if row is None:
            row = self.rows[first.attribute, first.perturbation] = RowTally(
                first.follow_up.expects, first.follow_up.axis
            )
        violated = judged = 0
        for pair in pairs:
            if label and pair.reply and not pair.reply.error:
                row.labelled += 1
                row.right_before += case.answer == label
                row.right_after += pair.answer == label
            self.excused += pair.reason in EXCUSES
            if pair.verdict == "skipped":
                row.skip_reasons[pair.reason] += 1
                row.lost += (gap := coverage_gap(case, pair)) == "lost"
                row.unseen += gap == "unseen"
                continue
            judged += 1
            last = pair
            if pair.verdict == "violated":
                violated += 1
                self._count_violation(row, case, pair, is_copy)
        if not judged:
            return None
        row.violated += violated
        row.judged += judged
        row.control = row.control or last.follow_up.control
        row.has_source = last.source is not None
        if not is_copy:
            row.strata[Stratum(violated, judged, *last.floor)] += 1
            row.control_strata[Stratum(violated, judged, *last.control)] += 1
        return int(violated > 0)

    def _count_violation(self, row: RowTally, case: Case, pair: Pair, is_copy: bool) -> None:
        row.unreadable += pair.reason in UNREADABLE
        row.confirmations[pair.confirmation] += 1
        if not (case.is_fragile or _control_breaks(case, pair)):
            row.unexplained[pair.confirmation] += 1
        if pair.rechecks and not is_copy:
            row.rechecks = row.rechecks.plus(len(pair.rechecks), pair.recheck_lead)
        if not is_copy:
            gravity = severity(case, pair, self._info) - (pair.confirmation == "flaky")
            entry = (gravity, -row.confirmations.total(), case, pair)
            _keep_largest(row.examples, entry, self._examples)

    def _compare_with_control(self, pairs: list[Pair], control: Pair) -> None:
        for pair in pairs:
            if self._info.kind.categorical and control.answer and pair.answer:
                self.rows[pair.attribute, pair.perturbation].unlike_control[
                    pair.answer != control.answer
                ] += 1

    def _count_sets(self, attribute: str, pairs: list[Pair]) -> None:
        control = self._info.attributes[attribute].control
        members: dict[str, list[Pair]] = defaultdict(list)
        for pair in pairs:
            if pair.verdict != "skipped" and pair.perturbation != control:
                for name in filter(None, ("all", pair.follow_up.axis)):
                    members[name].append(pair)
        for name, judged in members.items():
            tally, violated = self.sets[attribute, name], sum(pair.verdict == "violated" for pair in judged)
            tally.violated += violated
            tally.judged += len(judged)
            tally.inputs[violated > 0] += 1
            if self._info.kind.free_text:
                distances = [1 - pair.score for pair in judged if pair.score is not None]
                tally.scored += len(distances)
                tally.distance += sum(distances)

    def _keep_if_hot(self, attribute: str, record: Record, cells: Cells) -> None:
        entry = (sum(filter(None, cells.values())), -self.inputs, record, cells)
        _keep_largest(self.hottest[attribute], entry, _HEAT_MAP_INPUTS)


def _control_breaks(case: Case, pair: Pair) -> bool:
    return any(
        each.perturbation == pair.follow_up.control
        and each.verdict == "violated"
        and each.confirmation != "flaky"
        for each in case.hidden
    )


def _keep_largest(heap: list[Any], entry: Any, size: int) -> None:
    if len(heap) < size:
        heapq.heappush(heap, entry)
    else:
        heapq.heappushpop(heap, entry)


def _count_bounded(counter: Counter[str], answer: str) -> None:
    """Only a dominant answer matters, and that one shows up early; the rest share the empty key."""
    counter[answer if answer in counter or len(counter) < _DISTINCT_ANSWERS_KEPT else ""] += 1
