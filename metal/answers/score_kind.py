"""Answers that are a number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.answers.judged import entailed, foreign_language, said, settle, unparsed
from metal.answers.replies import before_next_input
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.task import Task
from metal.core.thresholds import threshold

# Keeps 0.4 - 0.3 within a tolerance of 0.1.
_ROUNDING = 1e-9


class Score(AnswerKind):
    """A number, compared within the task's tolerance."""

    name = "score"
    numeric = True
    names_fields = False
    reads_input = False

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        from metal.answers.scores import stated_score

        own = before_next_input(text, task.prompt)
        score = (own and stated_score(own, False)) or stated_score(text, reply.finish == "length")
        return Answer(reply, score, (score,)) if score else None

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        questions = [
            (answer, {number: f"The answer is {number}." for number in _candidates(answer)})
            for answer in unparsed(compared)
            if foreign_language(answer, judging.task)
        ]
        for (answer, _), numbers in zip(questions, entailed(questions, judging.judge), strict=True):
            settle(answer, numbers)
            answer.items = (answer.value,) if answer.value else ()

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        change = score_change(original, follow_up, judging)
        return verdict("score-changed" if change else "", change)


def _candidates(answer: Answer) -> list[str]:
    from metal.answers.scores import closing_numbers

    return closing_numbers(said(answer))


def score_change(original: Answer, follow_up: Answer, judging: Judging) -> float:
    """How far a numeric answer rose; 0 if it stayed within the task's tolerance."""
    change = float(follow_up.value or 0) - float(original.value or 0)
    return change if abs(change) > threshold(judging.task.thresholds, "score") + _ROUNDING else 0.0
