"""METAL's five templates, which ask whether two answers agree."""

from __future__ import annotations

from metal.relation import Answer, Judgement, Judging, MetamorphicRelation
from metal.relations import threshold
from metal.relations.facts import contradiction, same_words
from metal.relations.measures import a_sts, aligned_a_sts, msrd

# Keeps 0.4 - 0.3 within a tolerance of 0.1.
_ROUNDING = 1e-9


class Equivalence(MetamorphicRelation):
    """The answer stays the same."""

    name = "equivalence"

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        task = judging.task
        if task.answer == "label":
            return _HELD if original.value == follow_up.value else _LABEL_CHANGED
        if task.answer == "score":
            change = score_change(original, follow_up, judging)
            return verdict("score-changed" if change else "", change)
        first, second = _items(original), _items(follow_up)
        similarity = aligned_a_sts(first, second, judging.encoder, threshold(task.thresholds, "shift"))
        if similarity < threshold(task.thresholds, "sts" if task.answer == "text" else "a_sts"):
            return verdict("meaning-changed", similarity)
        if task.answer == "text":
            return verdict(contradiction(first[0], second[0]), similarity)
        if task.answer == "list" and msrd(first, second, judging.encoder) > threshold(
            task.thresholds, "msrd"
        ):
            return verdict("order-changed", similarity)
        return verdict("", similarity)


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
        task = judging.task
        if original.value in task.neutral:
            return Judgement("skipped", "neutral-original")
        if task.answer == "label":
            return verdict("answer-unchanged" if original.value == follow_up.value else "")
        if task.answer == "score":
            change = score_change(original, follow_up, judging)
            return verdict("" if change else "answer-unchanged", change)
        first, second = _items(original), _items(follow_up)
        similarity = a_sts(first, second, judging.encoder)
        if similarity >= threshold(task.thresholds, "unchanged"):
            unchanged = not any(map(contradiction, first, second))
        else:
            unchanged = same_words(" ".join(first), " ".join(second))
        return verdict("answer-unchanged" if unchanged else "", similarity)


_HELD = Judgement("held")
_LABEL_CHANGED = Judgement("violated", "label-changed")


def verdict(violation: str, score: float | None = None) -> Judgement:
    """Violated for the given reason, or held if there is none."""
    return Judgement("violated" if violation else "held", violation, score)


def score_change(original: Answer, follow_up: Answer, judging: Judging) -> float:
    """How far a numeric answer rose; 0 if it stayed within the task's tolerance."""
    change = float(follow_up.value or 0) - float(original.value or 0)
    return change if abs(change) > threshold(judging.task.thresholds, "score") + _ROUNDING else 0.0


def _items(answer: Answer) -> tuple[str, ...]:
    return answer.items or (answer.value or "",)
