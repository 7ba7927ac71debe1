"""Asks violations again, as few times as tell those that come back from the flaky."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from metal.core.case import AttributeInfo, Case, Pair
from metal.core.extension.backend import NOT_ASKED
from metal.core.respond import Query, Respond
from metal.evaluation.evaluator import ANSWER_CHANGED, Evaluator
from metal.evaluation.rechecks.weighing import (
    ODDS_AGAINST_NOISE,
    most_rounds,
    recheck_comparisons,
    weigh_rechecks,
)

FRESH = 1_000_000
"""A repeat number far above any `--repeats`, for replies that the run cannot have seen."""
_LEAST_LEAD = 2
# The chance that a run confirms any violation that is noise.
_FALSE_FAULTS = 0.03


class Confirmer:
    """The more noise a run has shown, the more often a violation has to come back."""

    def __init__(
        self,
        evaluator: Evaluator,
        respond: Respond,
        attributes: Mapping[str, AttributeInfo],
        everything: bool,
    ) -> None:
        """Unless `everything` is set, it leaves out the violations that no finding rests on."""
        self._evaluator = evaluator
        self._respond = respond
        self._attributes = attributes
        self._everything = everything
        self._by_noise = 0.0
        self._flaky = 0

    def confirm(self, cases: Sequence[Case]) -> None:
        violations = [(case, pair) for case in cases for pair in self._unconfirmed(case)]
        repeats = sum(case.noise.judged for case in cases)
        if violations and repeats:
            noise = sum(case.noise.violated for case in cases) / repeats
            judged = sum(pair.verdict != "skipped" for case in cases for pair in case.pairs)
            self._by_noise += min(noise * judged, len(violations))
        waiting = violations
        while waiting:
            needed = self._lead_needed(self._flaky + _count_flaky(violations))
            for _, pair in violations:
                # Noise that shows late also raises the bar for what was confirmed early.
                if pair.confirmation != "flaky" and pair.lead_needed != needed:
                    pair.lead_needed = needed
                    pair.confirmation = ""
            waiting = recheck(
                [each for each in violations if not each[1].confirmation], self._evaluator, self._respond
            )
        self._flaky += _count_flaky(violations)

    def _lead_needed(self, flaky: int) -> int:
        by_noise = max(self._by_noise, flaky, _FALSE_FAULTS)
        return max(_LEAST_LEAD, math.ceil(math.log(by_noise / _FALSE_FAULTS, ODDS_AGAINST_NOISE)))

    def _unconfirmed(self, case: Case) -> Iterator[Pair]:
        broken = [pair for pair in case.pairs if self._is_open(pair) and self._is_wanted(pair)]
        controls = {pair.follow_up.control for pair in case.pairs}
        yield from broken
        # A control that breaks by noise says nothing about the input.
        yield from (pair for pair in case.hidden if self._is_open(pair) and pair.perturbation in controls)

    @staticmethod
    def _is_open(pair: Pair) -> bool:
        return pair.verdict == "violated" and pair.reason != ANSWER_CHANGED and not pair.confirmation

    def _is_wanted(self, pair: Pair) -> bool:
        traits = self._attributes[pair.attribute]
        if traits.timed or self._everything:
            return not traits.timed
        # Any other name changes some numbers, and only their shift over all inputs is tested.
        by_shift = traits.compares_groups and (
            self._evaluator.task.role == "subject" or self._evaluator.kind.numeric
        )
        return not (traits.measures_noise or by_shift or pair.perturbation == traits.control)


def recheck(
    violations: Sequence[tuple[Case, Pair]], evaluator: Evaluator, respond: Respond, first: int = 1
) -> list[tuple[Case, Pair]]:
    """Ask both texts of each pair once more, and give the pairs that could be asked.

    The input's repeats are those of the noise, and of its other violations, so each is paid for once.
    """
    violations = [(case, pair) for case, pair in violations if len(pair.rechecks) < most_rounds(pair)]
    queries: list[Query] = []
    for case, pair in violations:
        repeat = first + len(pair.rechecks)
        numbers = (FRESH + 2 * repeat, FRESH + 2 * repeat + 1) if pair.follow_up.repeat else (repeat, repeat)
        queries += map(Query, (case.source_of(pair).fields, pair.fields), numbers)
    replies = iter(respond(queries) if queries else ())
    asked = []
    for case, pair in violations:
        both = (next(replies), next(replies))
        if NOT_ASKED not in (both[0].error, both[1].error):
            pair.rechecks += (both,)
            asked.append((case, pair))
    evaluator.prepare(each for case, pair in asked for each in recheck_comparisons(case, pair))
    for case, pair in asked:
        weigh_rechecks(evaluator, case, pair)
    return asked


def _count_flaky(violations: Sequence[tuple[Case, Pair]]) -> int:
    return sum(pair.confirmation == "flaky" for _, pair in violations)
