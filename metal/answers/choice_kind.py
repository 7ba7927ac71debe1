"""Answers that are one of the input's own options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from metal.answers.labels.vocabulary import vocabulary_of
from metal.answers.options import asserted_words, named_option, stated_option, stated_part
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.paths import list_items
from metal.core.task import Task


class Choice(AnswerKind):
    """The content of the chosen option, whatever its letter; or one of the task's labels, such as a tie."""

    name = "choice"
    categorical = True
    names_fields = False

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        options, text, cut = options_of(task, fields), stated_part(text), reply.finish == "length"
        index = named_option(text, options)
        if index is None and task.labels and not cut and (label := _stated_label(text, task, options)):
            return Answer(reply, label)
        if index is None:
            index = stated_option(text, options, cut)
        return None if index is None else Answer(reply, options[index], data=index)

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


def _stated_label(text: str, task: Task, options: Sequence[str]) -> str | None:
    """The label that a reply opens or closes with, in a sentence that chooses no option."""
    labels = {word: label for label, words in task.labels.items() for word in (label, *words)}
    labels |= dict(zip(task.choices, task.labels, strict=True))
    sentences = re.split(r"(?<=[.!])\s+|\n+", text.strip())
    for sentence, rest in ((sentences[-1], sentences[-1]), (sentences[0], text)):
        found = {labels[word] for word in asserted_words(sentence, labels)}
        if len(found) == 1 and stated_option(rest, options, cut=True) is None:
            return found.pop()
    return None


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
