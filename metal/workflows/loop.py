"""The run loop, which every command with pairs goes through: sample, respond, judge, confirm, observe."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from metal.core.case import CONTROL_EDIT, AttributeInfo, Case, Pair
from metal.core.extension.backend import Ask
from metal.evaluation.evaluator import Evaluator
from metal.evaluation.judging_ahead import judging_ahead
from metal.evaluation.rechecks.confirming import Confirmer
from metal.execution.asking import fill_replies
from metal.execution.responder import Responder
from metal.planning.controls import control_pairs
from metal.samplers.base import Sampler

# Fewer unbroken control edits than this do not show that a model is steady under any small change.
_CONTROLS_TO_BE_SURE = 50
_MOST_CONTROLS = 8
# Once an edit has broken this many inputs, its rate decides.
_MOST_SUSPECTS = 8


class Loop:
    def __init__(
        self,
        evaluator: Evaluator,
        attributes: Mapping[str, AttributeInfo],
        ask: Ask | None = None,
        ask_more: Ask | None = None,
        confirms: bool = False,
        confirms_all: bool = False,
        ahead: Evaluator | None = None,
    ) -> None:
        """Without `ask`, the cases have their replies. `ask_more` is for calls that a run can do without.

        `ahead` is a second evaluator with the same judge, which may work while calls are in flight.
        """
        self._evaluator = evaluator
        self._attributes = attributes
        self._ask = ask
        self._ask_more = ask_more
        self._confirms = confirms
        self._confirms_all = confirms_all
        self._ahead = ahead
        self._controls = 0
        self._suspects: Counter[str] = Counter()
        self._confirmer: Confirmer | None = None

    def run(self, sampler: Sampler) -> Iterator[Case]:
        """Each case, once the sampler is done with it."""
        respond = self._responder(self._ask, sampler)
        respond_more = self._responder(self._ask_more, sampler)
        # A plugin's search runs the loop for each batch, and the noise of its earlier batches still counts.
        if respond_more and self._confirms and not self._confirmer:
            self._confirmer = Confirmer(self._evaluator, respond_more, self._attributes, self._confirms_all)
        confirmer = self._confirmer
        while cases := sampler.next_cases():
            if respond:
                for part in judging_ahead(cases, self._ahead):
                    fill_replies(part, respond)
            self._evaluator.judge(cases)
            if confirmer:
                confirmer.confirm(cases)
            if respond_more and not sampler.sampling.biased and self._add_controls(cases):
                fill_replies(cases, respond_more)
                self._evaluator.judge(cases, learns=False)
                if confirmer:
                    confirmer.confirm(cases)
            yield from sampler.observe(cases)

    def _responder(self, ask: Ask | None, sampler: Sampler) -> Responder | None:
        if ask is None:
            return None
        return Responder(self._evaluator.task, self._evaluator.kind, sampler.limit(ask))

    def _add_controls(self, cases: Sequence[Case]) -> bool:
        """Before a run blames an edit, it makes sure that not just any change breaks the answers."""
        controlled = [case for case in cases if _needs_controls(case)]
        before = self._controls = self._controls + sum(len(_controls_of(case)) for case in controlled)
        # An input whose answer is a toss of a coin survives three controls one time in eight.
        for case in controlled:
            edits = set() if case.is_fragile else _breaking_edits(case)
            if any(self._suspects[name] < _MOST_SUSPECTS for name in edits):
                self._suspects.update(edits)
                self._raise_controls(case, _MOST_CONTROLS)
        if any(map(_breaking_edits, controlled)) and sum(case.is_fragile for case in controlled) <= 1:
            for count, case in product(range(1, _MOST_CONTROLS + 1), controlled):
                if self._controls >= _CONTROLS_TO_BE_SURE:
                    break
                self._raise_controls(case, count)
        return self._controls > before

    def _raise_controls(self, case: Case, count: int) -> None:
        wanted = control_pairs(case, self._evaluator.task, self._evaluator.sameness, count)
        added = wanted[len(_controls_of(case)) :]
        case.hidden += added
        self._controls += len(added)


def _needs_controls(case: Case) -> bool:
    return any(pair.follow_up.control == CONTROL_EDIT for pair in case.pairs)


def _controls_of(case: Case) -> list[Pair]:
    return [pair for pair in case.hidden if pair.perturbation == CONTROL_EDIT]


def _breaking_edits(case: Case) -> set[str]:
    return {p.perturbation for p in case.pairs if p.verdict == "violated" and p.confirmation != "flaky"}
