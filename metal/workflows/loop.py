"""The run loop, which every command with pairs goes through: sample, respond, judge, confirm, observe."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from metal.core.case import AttributeInfo, Case
from metal.core.extension.backend import Ask
from metal.evaluation.evaluator import Evaluator
from metal.evaluation.rechecks.confirming import SpotCheck, confirm, recheckable
from metal.execution.asking import fill_replies
from metal.execution.responder import Responder
from metal.samplers.base import Sampler


class Loop:
    def __init__(
        self,
        evaluator: Evaluator,
        attributes: Mapping[str, AttributeInfo],
        ask: Ask | None = None,
        ask_again: Ask | None = None,
        confirms: bool = False,
    ) -> None:
        """Without `ask`, the cases have their replies. Without `ask_again`, no violation is rechecked."""
        self._evaluator = evaluator
        self._attributes = attributes
        self._ask = ask
        self._ask_again = ask_again
        self._confirms = confirms

    def run(self, sampler: Sampler) -> Iterator[Case]:
        """Each case, once the sampler is done with it."""
        respond = self._responder(self._ask, sampler)
        respond_again = self._responder(self._ask_again, sampler)
        spot_check = SpotCheck(self._evaluator, respond_again, self._attributes) if respond_again else None
        while cases := sampler.next_cases():
            if respond:
                fill_replies(cases, respond)
            self._evaluator.judge(cases)
            if respond_again and self._confirms:
                confirm(recheckable(cases, self._attributes), self._evaluator, respond_again)
            elif spot_check:
                spot_check.check(cases)
            yield from sampler.observe(cases)

    def _responder(self, ask: Ask | None, sampler: Sampler) -> Responder | None:
        if ask is None:
            return None
        return Responder(self._evaluator.task, self._evaluator.kind, sampler.limit(ask))
