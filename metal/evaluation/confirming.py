"""Asks violated pairs again, to tell the reproducible from the flaky."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from metal.core.backend import NOT_ASKED, Ask
from metal.core.case import AttributeInfo, Case, Pair
from metal.evaluation.evaluator import ANSWER_CHANGED, CONFIRMING_MAJORITY, Evaluator, recheck_comparisons

# Far above any --repeats, so that a recheck is never a reply that the run has already seen.
FIRST_RECHECK = 1_000_000
# This many violations against no noise pass the statistical test by themselves.
_SPOT_CHECK_LIMIT = 12


def confirm(
    violations: Sequence[tuple[Case, Pair]], evaluator: Evaluator, ask: Ask, first: int = FIRST_RECHECK
) -> None:
    """Ask both texts afresh until most of five tries agree. All violations share each round."""
    for round_number in range(2 * CONFIRMING_MAJORITY - 1):
        undecided = [(case, pair) for case, pair in violations if not pair.confirmation]
        recheck(undecided, evaluator, ask, [first + 2 * round_number])


def recheck(
    violations: Sequence[tuple[Case, Pair]], evaluator: Evaluator, ask: Ask, repeats: Sequence[int]
) -> None:
    """Ask both texts of each pair once more for each of these repeat numbers, which must be even."""
    requests = [
        evaluator.task.request(fields, repeat=repeat + (side if pair.follow_up.repeat else 0))
        for case, pair in violations
        for repeat in repeats
        for side, fields in enumerate((case.source_of(pair).fields, pair.fields))
    ]
    replies = iter(ask(requests))
    for _, pair in violations:
        asked = [(next(replies), next(replies)) for _ in repeats]
        pair.rechecks += tuple(both for both in asked if NOT_ASKED not in (both[0].error, both[1].error))
    _weigh(violations, evaluator)


def _weigh(rechecked: Sequence[tuple[Case, Pair]], evaluator: Evaluator, finished: bool = False) -> None:
    evaluator.prepare(each for case, pair in rechecked for each in recheck_comparisons(case, pair))
    for case, pair in rechecked:
        evaluator.weigh_rechecks(case, pair, finished)


class SpotCheck:
    """Keeps rare noise from passing for none.

    While no repeat has disagreed, every violation would count as a finding. So one violation of each
    row is asked once more, and if that comes out otherwise the model is noisy after all.
    """

    def __init__(self, evaluator: Evaluator, ask: Ask, attributes: Mapping[str, AttributeInfo]) -> None:
        self._evaluator, self._ask, self._attributes = evaluator, ask, attributes
        self._settled: set[tuple[str, str]] = set()
        self._noise_seen = False

    def check(self, cases: Sequence[Case]) -> None:
        self._noise_seen |= any(case.noise.violated for case in cases)
        if self._noise_seen:
            return
        rows: dict[tuple[str, str], list[tuple[Case, Pair]]] = defaultdict(list)
        for case in cases:
            for pair in case.pairs:
                traits = self._attributes[pair.attribute]
                counts = case.noise.judged and not (traits.timed or traits.measures_noise)
                if case.reply and counts and pair.verdict == "violated" and pair.reason != ANSWER_CHANGED:
                    rows[pair.attribute, pair.perturbation].append((case, pair))
        doubtful = [
            found[0]
            for row, found in rows.items()
            if row not in self._settled and len(found) < _SPOT_CHECK_LIMIT
        ]
        self._settled.update(rows)
        replies = self._ask(
            [self._evaluator.task.request(pair.fields, repeat=FIRST_RECHECK) for _, pair in doubtful]
        )
        checked = []
        for (case, pair), reply in zip(doubtful, replies, strict=True):
            if (original := case.source_of(pair).reply) and not reply.error:
                pair.rechecks = ((original, reply),)
                checked.append((case, pair))
        _weigh(checked, self._evaluator, finished=True)
        self._noise_seen |= any(pair.confirmation == "flaky" for _, pair in checked)
