"""The table of built-in kinds of answer."""

from __future__ import annotations

from metal.answers.choice_kind import Choice
from metal.answers.citations import Citing
from metal.answers.labels.label_kind import Label
from metal.answers.score_kind import Score
from metal.answers.structured.json_in_text import OrJson
from metal.answers.structured.json_kind import Json
from metal.answers.structured.tool_kind import Chat, ToolCalls
from metal.answers.text_kinds import RankedList, Sentences, Text
from metal.core.extension.answer import AnswerKind, Judging
from metal.core.task import Task
from metal.support.errors import MetalError


class CitingText(OrJson, Citing, Text):
    """Free text, compared whole."""


class CitingSentences(OrJson, Citing, Sentences):
    """Free text, compared sentence by sentence."""


_KINDS = (Label(), Score(), CitingText(), CitingSentences(), RankedList())
_STRUCTURED = (Json(), ToolCalls(), Choice(), Chat(CitingText()))
BUILT_IN = {kind.name: kind for kind in (*_KINDS, *_STRUCTURED)}


def built_in_kind(task: Task) -> AnswerKind:
    if task.answer not in BUILT_IN:
        raise MetalError(f"'{task.answer}' is no built-in kind of answer. Pass the plugin's as kind=.")
    return BUILT_IN[task.answer]


def kind_of(judging: Judging) -> AnswerKind:
    return judging.kind or built_in_kind(judging.task)
