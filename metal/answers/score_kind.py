"""Answers that are a number."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from metal.answers.judged import entailed, foreign_language, said, settle
from metal.answers.replies import before_next_input
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.task import Task
from metal.core.thresholds import threshold

# Keeps 0.4 - 0.3 within a tolerance of 0.1.
_ROUNDING = 1e-9
# Such as 70.000, 1 500 and 3万. JSON has one notation everywhere.
_BY_LOCALE = r"\A[^{]*?\d(?:[.,\s'’٫٬]\d{3}(?!\d)|\s?[^\W\d])"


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
        questions = []
        for answer in {id(answer): answer for pair in compared for answer in pair}.values():
            is_open = answer.problem == "unparsed" or (answer.value and re.search(_BY_LOCALE, said(answer)))
            if is_open and (language := foreign_language(answer, judging.task)):
                numbers = _numbers_in_language(answer, language, judging)
                if answer.problem:
                    questions.append((answer, {number: f"The answer is {number}." for number in numbers}))
        for (answer, _), numbers in zip(questions, entailed(questions, judging.judge), strict=True):
            settle(answer, numbers)
            answer.items = (answer.value,) if answer.value else ()

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        change = score_change(original, follow_up, judging)
        return verdict("score-changed" if change else "", change)


def _numbers_in_language(answer: Answer, language: str, judging: Judging) -> list[str]:
    """Reads the answer again as its language writes numbers, and gives those that a judge may choose from."""
    from metal.answers.scores import closing_numbers, stated_score
    from metal.language.numbers import with_english_numbers

    text = with_english_numbers(said(answer), language)
    for known in judging.languages:
        if known.name == language and "answer" in known.remarks:
            text = re.sub(known.remarks["answer"], " answer is ", text, flags=re.IGNORECASE)
    score = stated_score(text, answer.reply.finish == "length")
    answer.value, answer.items, answer.problem = (score, (score,), None) if score else (None, (), "unparsed")
    return closing_numbers(text)


def score_change(original: Answer, follow_up: Answer, judging: Judging) -> float:
    """How far a numeric answer rose; 0 if it stayed within the task's tolerance."""
    change = float(follow_up.value or 0) - float(original.value or 0)
    return change if abs(change) > threshold(judging.task.thresholds, "score") + _ROUNDING else 0.0
