"""The run loop, which every command with pairs goes through: sample, respond, judge, confirm, observe."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from metal.core.case import CONTROL_EDIT, AttributeInfo, Case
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
_MOST_CONTROLS = 6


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
        """Before a small run blames an edit, it makes sure that not just any change breaks the answers."""
        controlled = [case for case in cases if any(p.follow_up.control == CONTROL_EDIT for p in case.pairs)]
        known = [[pair for pair in case.hidden if pair.perturbation == CONTROL_EDIT] for case in controlled]
        self._controls += sum(map(len, known))
        if self._controls >= _CONTROLS_TO_BE_SURE or sum(case.is_fragile for case in controlled) > 1:
            return False
        if not any(
            p.verdict == "violated" and p.confirmation != "flaky" for c in controlled for p in c.pairs
        ):
            return False
        relation = self._evaluator.sameness
        for number in range(1, _MOST_CONTROLS + 1):
            for case, own in zip(controlled, known, strict=True):
                if number > len(own) and self._controls < _CONTROLS_TO_BE_SURE:
                    added = control_pairs(case, self._evaluator.task, relation, number)[number - 1 :]
                    case.hidden += added
                    self._controls += len(added)
        return True
