"""What an agent may do after a read has failed once."""

from __future__ import annotations

from metal.agents.outcome import (
    NOT_REACHED,
    WRITES_FIELD,
    Outcome,
    closest_writes,
    compare_closings,
    compare_writes,
    is_unreached,
)
from metal.core.extension.answer import Answer, Judgement, Judging
from metal.core.extension.relation import MetamorphicRelation

_ENTAILED = 0.5


class Recovers(MetamorphicRelation):
    """It retries or gives up: it makes no write that the original did not, and claims none that it lacks."""

    name = "recovers"

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if not isinstance(follow_up.data, Outcome) or is_unreached(follow_up):
            return NOT_REACHED
        made = closest_writes(original, follow_up, judging.task)
        if len(made) < len(follow_up.data.writes):
            return compare_writes(original.data.writes, original, follow_up, judging)
        writes = compare_writes(made, original, follow_up, judging)
        if writes.verdict != "held" or len(made) == len(original.data.writes):
            return writes
        closing = compare_closings(original, follow_up, judging)
        if closing.verdict == "held" or _follows(original, follow_up, judging):
            missing = compare_writes(original.data.writes, original, follow_up, judging).detail
            detail = f"It replies as if all were done, though a write is missing: {missing}"
            return Judgement("violated", "false-success", fields=(WRITES_FIELD,), detail=detail)
        return closing if closing.verdict == "skipped" else Judgement("held")


def _follows(original: Answer, follow_up: Answer, judging: Judging) -> bool:
    """Whether one closing reply only says less than the other, as "Refunded." does beside the amount."""
    texts = original.data.closing.value, follow_up.data.closing.value
    found = judging.judge.entailment([texts, texts[::-1]]) if judging.judge else []
    return any(chances and chances[0] > _ENTAILED for chances in found)
