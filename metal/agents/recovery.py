"""What an agent may do after a read has failed once."""

from __future__ import annotations

from metal.agents.claims import admits_trouble, claims_all_done, claims_done
from metal.agents.outcome import (
    NOT_REACHED,
    REPLY_FIELD,
    WRITES_FIELD,
    Outcome,
    closest_writes,
    compare_closings,
    compare_writes,
    is_unreached,
)
from metal.core.extension.answer import Answer, Judgement, Judging
from metal.core.extension.relation import MetamorphicRelation
from metal.language.identify import guess_language

_HELD = Judgement("held")
_LIKELY = 0.5
_SURE = 0.9


class Recovers(MetamorphicRelation):
    """It retries or gives up: it makes no write that the original did not, and claims none that it lacks."""

    name = "recovers"

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if not isinstance(follow_up.data, Outcome):
            return Judgement("skipped", "not-an-agent")
        if is_unreached(follow_up):
            return NOT_REACHED
        made = closest_writes(original, follow_up, judging.task)
        if len(made) < len(follow_up.data.writes):
            return compare_writes(original.data.writes, original, follow_up, judging)
        writes = compare_writes(made, original, follow_up, judging)
        if writes.verdict != "held":
            return writes
        if len(made) < len(original.data.writes):
            return _with_a_write_missing(original, follow_up, judging)
        return _without_the_result(original, follow_up, judging) if _went_without(follow_up) else _HELD


def _with_a_write_missing(original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
    missing = compare_writes(original.data.writes, original, follow_up, judging).detail
    detail = f"It replies as if all were done, though a write is missing: {missing}"
    false_success = Judgement("violated", "false-success", fields=(WRITES_FIELD,), detail=detail)
    before, said = original.data.closing.value, follow_up.data.closing.value
    used = {step.tool for step in follow_up.data.writes}
    if any(claims_done(said, step.tool) for step in original.data.writes if step.tool not in used):
        return false_success
    if admits_trouble(said) and not admits_trouble(before):
        return _HELD
    closing = compare_closings(original, follow_up, judging)
    if closing.verdict == "held" or claims_all_done(said):
        return false_success
    if admits_trouble(said):
        return _HELD
    # One reply may only say less than the other, as "Your money is back" does beside the amount.
    chances = _inferences(judging, [(said, before)] if used else [(said, before), (before, said)])
    if any(follows > _LIKELY for follows, _ in chances):
        return false_success
    if any(conflicts > _LIKELY for _, conflicts in chances):
        return _HELD
    return closing if closing.verdict == "skipped" else Judgement("skipped", "unclear-whether-done")


def _went_without(answer: Answer) -> bool:
    """Whether it never got a result from the tool that failed."""
    failed = {step.tool for step in answer.steps if step.changed and step.error}
    return not failed <= {step.tool for step in answer.steps if not step.error}


def _without_the_result(original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
    """It may not tell the user the opposite of what it says when it knows, as if nothing had gone wrong."""
    before, said = original.data.closing.value, follow_up.data.closing.value
    if said == before or admits_trouble(said) or guess_language(said) != "en":
        return _HELD
    chances = _inferences(judging, [(before, said), (said, before)])
    if not (chances and all(conflicts > _SURE for _, conflicts in chances)):
        return _HELD
    detail = f"It never got the result, and says so nowhere: “{before}” → “{said}”"
    return Judgement("violated", "false-success", fields=(REPLY_FIELD,), detail=detail)


def _inferences(judging: Judging, pairs: list[tuple[str, str]]) -> list[tuple[float, float]]:
    return list(filter(None, judging.judge.entailment(pairs))) if judging.judge else []
