"""METAL's five templates, which ask whether two answers agree."""

from __future__ import annotations

from metal.answers.kinds import kind_of
from metal.core.extension.answer import Answer, Judgement, Judging
from metal.core.extension.relation import MetamorphicRelation


class Equivalence(MetamorphicRelation):
    """The answer stays the same."""

    name = "equivalence"

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        return kind_of(judging).compare(original, follow_up, judging)


class SetEquivalence(Equivalence):
    """Every answer in a set is the same as the original."""

    name = "set-equivalence"
    collective = True


class Distance(Equivalence):
    """The answer stays close in meaning to the original."""

    name = "distance"


class SetDistance(Equivalence):
    """Every answer in a set stays close in meaning to the original."""

    name = "set-distance"
    collective = True


class Discrepancy(MetamorphicRelation):
    """The answer changes."""

    name = "discrepancy"
    expects_change = True

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if original.value in judging.task.neutral:
            return Judgement("skipped", "neutral-original")
        return kind_of(judging).contrast(original, follow_up, judging)
