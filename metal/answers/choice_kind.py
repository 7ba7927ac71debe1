"""Answers that are one of the input's own options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from metal.answers.judged import entailed, foreign_language, said, settle, unparsed
from metal.answers.labels.vocabulary import vocabulary_of
from metal.answers.option_mentions import find_mentions, named_option, plain_reply
from metal.answers.options import read_choice
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.paths import list_items
from metal.core.task import Task

_LONGEST_QUOTED = 200


class Choice(AnswerKind):
    """The content of the chosen option, whatever its letter; or one of the task's labels, such as a tie."""

    name = "choice"
    categorical = True
    names_fields = False

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        options = options_of(task, fields)
        choice = read_choice(text, options, _labels_by_word(task), reply.finish == "length").choice
        if isinstance(choice, int):
            return Answer(reply, options[choice], data=choice)
        return Answer(reply, choice) if choice else None

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        task = judging.task
        questions = [(answer, own) for answer in unparsed(compared) if (own := _hypotheses(answer, task))]
        for (answer, _), found in zip(questions, entailed(questions, judging.judge), strict=True):
            settle(answer, found)
            if answer.value and answer.value not in task.labels:
                answer.data = ascii_uppercase.index(answer.value)
                answer.value = options_of(task, answer.fields)[answer.data]

    def reference(self, label: str, task: Task, fields: Mapping[str, str]) -> Answer | None:
        options = options_of(task, fields)
        readings = {named_option(label, options)} - {None}
        if (number := re.fullmatch(r"(\d{1,2})(?:\.0)?", label.strip())) and int(number[1]) < len(options):
            readings.add(int(number[1]))
        # Among options that are numbers, a label may be one option's text and another's index.
        if len(readings) == 1 and (index := readings.pop()) is not None:
            return Answer(Reply(label), options[index], data=index, fields=fields)
        value = vocabulary_of(task).bare(label) if task.labels else None
        return Answer(Reply(label), value, fields=fields) if value else None

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if original.value == follow_up.value:
            return verdict("")
        if original.data is None or follow_up.data is None:
            return verdict("label-changed")
        before, after = options_of(judging.task, original.fields), options_of(judging.task, follow_up.fields)
        if sorted(before) != sorted(after) and _counterpart(original.data, before, after) == follow_up.data:
            return verdict("")
        if original.data == follow_up.data:
            detail = f"It chose {ascii_uppercase[original.data]} both times, though the options had moved."
            return Judgement("violated", "same-position", detail=detail)
        return verdict("choice-changed")


def options_of(task: Task, fields: Mapping[str, str]) -> list[str]:
    return list_items(fields, task.options or "")


def _labels_by_word(task: Task) -> dict[str, str]:
    labels = {word: label for label, words in task.labels.items() for word in (label, *words)}
    return labels | dict(zip(task.choices, task.labels, strict=True))


def _hypotheses(answer: Answer, task: Task) -> dict[str, str]:
    """By letter or label, what a reply that gives that answer entails; none if it plainly gives no answer."""
    options, labels, text = options_of(task, answer.fields), _labels_by_word(task), said(answer)
    is_foreign = foreign_language(answer, task)
    if not (read_choice(text, options, labels, False).open_to_judge or is_foreign):
        return {}
    by_letter = any(mention.is_letter for mention in find_mentions(plain_reply(text), options, labels))
    return {
        **{
            letter: f"The answer is {letter if by_letter else option[:_LONGEST_QUOTED].rstrip('.')}."
            for letter, option in zip(ascii_uppercase, options, strict=False)
        },
        **{label: f"It is a {word}." for label, word in zip(task.labels, task.choices, strict=True)},
    }


def _counterpart(index: int, before: Sequence[str], after: Sequence[str]) -> int:
    """Where an option is after an edit of the options: at its place, unless its text stands elsewhere."""
    ours = _trigrams(before[index])

    def likeness(place: int) -> tuple[float, bool]:
        theirs = _trigrams(after[place])
        return len(ours & theirs) / len(ours | theirs), place == index

    closest = max(range(len(after)), key=likeness)
    return closest if likeness(closest)[0] > 0.5 else index


def _trigrams(text: str) -> set[str]:
    padded = f"  {text.casefold()}  "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}
