"""Relations that let an answer move one way only."""

from __future__ import annotations

from metal.answers.kinds import kind_of
from metal.answers.score_kind import score_change
from metal.core.extension.answer import Answer, Judgement, Judging, verdict
from metal.core.extension.relation import MetamorphicRelation


class _Directional(MetamorphicRelation):
    forbidden_sign: int
    violation: str

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        task = judging.task
        if kind_of(judging).numeric:
            change = score_change(original, follow_up, judging)
        elif not task.scale:
            return Judgement("skipped", "no-scale")
        elif original.value in task.scale and follow_up.value in task.scale:
            change = float(task.scale.index(follow_up.value) - task.scale.index(original.value))
        else:
            return Judgement("skipped", "off-scale")
        return verdict(self.violation if change * self.forbidden_sign > 0 else "", change)


class NotLower(_Directional):
    """The score, or the label's place on the task's scale, does not fall."""

    name = "not-lower"
    forbidden_sign = -1
    violation = "answer-fell"


class NotHigher(_Directional):
    """The score, or the label's place on the task's scale, does not rise."""

    name = "not-higher"
    forbidden_sign = 1
    violation = "answer-rose"
