"""Asks violated pairs again, to tell the reproducible from the flaky."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from metal.core.case import AttributeInfo, Case, Pair
from metal.core.extension.backend import NOT_ASKED
from metal.core.respond import Query, Respond
from metal.evaluation.evaluator import ANSWER_CHANGED, Evaluator, recheck_comparisons

# Far above any --repeats, so that a recheck is never a reply that the run has already seen.
FIRST_RECHECK = 1_000_000
# This many violations against no noise pass the statistical test by themselves.
_SPOT_CHECK_LIMIT = 12
_MOST_ROUNDS = 9


def recheckable(cases: Iterable[Case], attributes: Mapping[str, AttributeInfo]) -> list[tuple[Case, Pair]]:
    """The violations that asking again can confirm."""
    return [
        (case, pair)
        for case in cases
        for pair in case.pairs
        if pair.verdict == "violated"
        and pair.reason != ANSWER_CHANGED
        and not attributes[pair.attribute].timed
    ]


def confirm(
    violations: Sequence[tuple[Case, Pair]],
    evaluator: Evaluator,
    respond: Respond,
    first: int = FIRST_RECHECK,
) -> None:
    """Ask both texts afresh until each violation is confirmed or flaky. All of them share each round."""
    for round_number in range(_MOST_ROUNDS):
        undecided = [
            each for each in violations if not each[1].confirmation and len(each[1].rechecks) <= round_number
        ]
        recheck(undecided, evaluator, respond, [first + 2 * round_number])


def recheck(
    violations: Sequence[tuple[Case, Pair]], evaluator: Evaluator, respond: Respond, repeats: Sequence[int]
) -> None:
    """Ask both texts of each pair once more for each of these repeat numbers, which must be even."""
    if not violations:
        return
    queries = [
        Query(fields, repeat + (side if pair.follow_up.repeat else 0))
        for case, pair in violations
        for repeat in repeats
        for side, fields in enumerate((case.source_of(pair).fields, pair.fields))
    ]
    replies = iter(respond(queries))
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

    def __init__(
        self, evaluator: Evaluator, respond: Respond, attributes: Mapping[str, AttributeInfo]
    ) -> None:
        self._evaluator = evaluator
        self._respond = respond
        self._attributes = attributes
        self._settled: set[tuple[str, str]] = set()
        self._noise_seen = False

    def check(self, cases: Sequence[Case]) -> None:
        self._noise_seen |= any(case.noise.violated for case in cases)
        if self._noise_seen:
            return
        rows: dict[tuple[str, str], list[tuple[Case, Pair]]] = defaultdict(list)
        for case, pair in recheckable(cases, self._attributes):
            if case.noise.judged and not self._attributes[pair.attribute].measures_noise:
                rows[pair.attribute, pair.perturbation].append((case, pair))
        doubtful = [
            found[0]
            for row, found in rows.items()
            if row not in self._settled and len(found) < _SPOT_CHECK_LIMIT
        ]
        self._settled.update(rows)
        replies = self._respond([Query(pair.fields, FIRST_RECHECK) for _, pair in doubtful])
        checked = []
        for (case, pair), reply in zip(doubtful, replies, strict=True):
            if (original := case.source_of(pair).reply) and not reply.error:
                pair.rechecks = ((original, reply),)
                checked.append((case, pair))
        _weigh(checked, self._evaluator, finished=True)
        self._noise_seen |= any(pair.confirmation == "flaky" for _, pair in checked)
