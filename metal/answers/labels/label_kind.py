"""Answers that are one of the task's labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.answers.judged import foreign_language, unparsed
from metal.answers.labels.vocabulary import vocabulary_of
from metal.answers.replies import before_next_input
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.task import Task

_HELD, _CHANGED = verdict(""), verdict("label-changed")


class Label(AnswerKind):
    """One of the task's labels."""

    name = "label"
    categorical = True
    names_fields = False
    reads_input = False

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        vocabulary, cut = vocabulary_of(task), reply.finish == "length"
        label = None if cut else vocabulary.bare(text)
        if label is None:
            # Its rules are slow to compile, and a run of bare labels needs none of them.
            from metal.answers.labels.stated import stated_label

            # A model that runs on invents the next input, and answers that too.
            own = before_next_input(text, task.prompt)
            label = (own and stated_label(vocabulary, own, False)) or stated_label(vocabulary, text, cut)
        return Answer(reply, label) if label else None

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        if answers := unparsed(compared):
            from metal.answers.labels.open_labels import read_foreign_labels, read_open_labels

            read_foreign_labels([each for each in answers if foreign_language(each, judging.task)], judging)
            if judging.judge:
                read_open_labels([each for each in answers if each.data is None], judging.task, judging.judge)

    def reference(self, label: str, task: Task, fields: Mapping[str, str]) -> Answer | None:
        value = label if label in task.labels else vocabulary_of(task).match(label)
        return Answer(Reply(label), value, fields=fields) if value else None

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        return _HELD if original.value == follow_up.value else _CHANGED
