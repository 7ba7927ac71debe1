"""How the answers to the unedited inputs differ between two runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from metal.core.case import Case, Counts
from metal.core.extension.backend import NOT_ASKED, Reply
from metal.evaluation.evaluator import Evaluator, Side
from metal.evaluation.statistics.inference import ALPHA, Stratum, excess_p_value, two_sided_sign_p_value


class Original(NamedTuple):
    """What a run got for an unedited input."""

    replies: Sequence[Reply]
    """The first, then the repeats."""
    answer: str | None
    noise: Counts


def input_key(case: Case) -> frozenset[tuple[str, str]]:
    return frozenset(case.record.fields.items())


def original_of(case: Case) -> Original | None:
    if case.reply is None or case.reply.error == NOT_ASKED:
        return None
    return Original((case.reply, *case.repeats), case.answer, case.noise)


@dataclass(slots=True)
class AnswerRow:
    input_id: str
    input: str
    baseline_answer: str | None
    answer: str | None
    differs: bool
    """The two first answers disagree."""
    persists: bool
    """So do all their repeats."""
    label: str | None
    baseline_right: bool | None
    right: bool | None


@dataclass
class AnswerChanges:
    rows: list[AnswerRow] = field(default_factory=list)
    strata: Counter[Stratum] = field(default_factory=Counter)
    """For each input, whether the runs disagree, against how often each disagrees with itself."""
    same_calls: int = 0
    """The inputs whose two replies are one call's, by way of the cache."""

    @property
    def noise(self) -> float | None:
        judged = sum(stratum.baseline_judged * count for stratum, count in self.strata.items())
        return (
            sum(s.baseline_violated * count for s, count in self.strata.items()) / judged if judged else None
        )

    @property
    def differing(self) -> int:
        return sum(row.differs for row in self.rows)

    @property
    def beyond_noise(self) -> bool:
        return not self.noise or excess_p_value(self.strata) <= ALPHA

    @property
    def changed(self) -> list[AnswerRow]:
        return [row for row in self.rows if row.persists] if self.beyond_noise else []

    @property
    def accuracy(self) -> tuple[float, float] | None:
        """The baseline's and the other run's, on the inputs that have a label."""
        labelled = [row for row in self.rows if row.right is not None]
        if not labelled:
            return None
        return sum(bool(row.baseline_right) for row in labelled) / len(labelled), sum(
            bool(row.right) for row in labelled
        ) / len(labelled)

    @property
    def accuracy_change(self) -> str:
        """`worse` or `better` where chance cannot explain it, else `same`."""
        moves = Counter(row.right for row in self.rows if row.right != row.baseline_right)
        if two_sided_sign_p_value(moves[True], moves[False]) > ALPHA:
            return "same"
        return "better" if moves[True] > moves[False] else "worse"

    def add(
        self,
        cases: Sequence[Case],
        baseline: Mapping[frozenset[tuple[str, str]], Original],
        evaluator: Evaluator,
    ) -> list[bool]:
        """For each case, whether its answer has moved, other than to the right one."""
        evaluator.learn(cases)
        both = [(case, baseline.get(input_key(case)), original_of(case)) for case in cases]
        crossed = [(case.record, _crossed(case, old, new)) for case, old, new in both if old and new]
        evaluator.prepare((None, *sides) for _, all_sides in crossed for sides in all_sides)
        evaluator.rehearse(
            partial(evaluator.is_right, record, side) for record, (firsts, *_) in crossed for side in firsts
        )
        return [bool(old and new and self._add(case, old, new, evaluator)) for case, old, new in both]

    def _add(self, case: Case, old: Original, new: Original, evaluator: Evaluator) -> bool:
        first, second = old.replies[0], new.replies[0]
        self.same_calls += second.cached and (first.text, first.latency) == (second.text, second.latency)
        crossed = _crossed(case, old, new)
        differs = evaluator.differ(*crossed[0])
        persists = differs and all(evaluator.differ(*sides) for sides in crossed[1:])
        rights = [evaluator.is_right(case.record, side) for side in crossed[0]]
        record = case.record
        self.rows.append(
            AnswerRow(
                record.id, record.text, old.answer, new.answer, differs, persists, record.label, *rights
            )
        )
        noise = (old.noise.violated + new.noise.violated, old.noise.judged + new.noise.judged)
        self.strata[Stratum(differs, 1, *noise)] += 1
        return persists and not rights[1]


def _crossed(case: Case, old: Original, new: Original) -> list[tuple[Side, Side]]:
    """The two first replies, then each against the other run's repeats."""
    fields = case.record.fields
    replies = [
        *((old.replies[0], reply) for reply in new.replies),
        *((reply, new.replies[0]) for reply in old.replies[1:]),
    ]
    return [((fields, first), (fields, second)) for first, second in replies]
