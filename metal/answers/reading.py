"""From a raw reply to the answer that it gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from metal.answers.kinds import built_in_kind
from metal.answers.labels.vocabulary import vocabulary_of
from metal.core.extension.answer import Answer, AnswerKind
from metal.core.extension.backend import Reply
from metal.core.extension.language import Language
from metal.core.task import Task
from metal.language.english.refusals import is_refusal
from metal.support.reasoning import without_reasoning

_REMEMBERED_REPLIES = 4096
_LONGEST_REMEMBERED = 4000


def read_answer(
    task: Task,
    reply: Reply,
    fields: Mapping[str, str] | None = None,
    kind: AnswerKind | None = None,
    languages: Sequence[Language] = (),
) -> Answer:
    """Read the answer that a reply states, or say why there is none. It never guesses.

    `fields` is the input that was asked about. `kind` is needed for a plugin's kind of answer, and
    `languages` for refusals in a plugin's language.
    """
    fields = fields or {}
    if reply.error is not None or reply.finish in ("refusal", "blocked"):
        return Answer(reply, problem=reply.error or reply.finish, fields=fields)
    kind = kind or built_in_kind(task)
    if kind.reads_input or len(reply.text) > _LONGEST_REMEMBERED:
        read = _read(kind, task, reply, fields)
    else:
        read = _remembered(kind, task, reply.text, reply.finish)
    is_prose = kind.free_text and not reply.tool_calls
    if (is_prose or read.problem == "unparsed") and any(each.is_refusal(reply.text) for each in languages):
        return Answer(reply, problem="refusal", fields=fields)
    return Answer(reply, read.value, read.items, read.problem, read.data, fields, read.repaired)


def match_label(task: Task, text: str) -> str | None:
    """The task's label that a data file's label stands for: by name or alias, in any spelling."""
    return text if text in task.labels else vocabulary_of(task).match(text)


@lru_cache(maxsize=_REMEMBERED_REPLIES)
def _remembered(kind: AnswerKind, task: Task, text: str, finish: Any) -> Answer:
    return _read(kind, task, Reply(text, finish), {})


def _read(kind: AnswerKind, task: Task, reply: Reply, fields: Mapping[str, str]) -> Answer:
    text = without_reasoning(reply.text)
    if text is None:
        return Answer(reply, problem="truncated")
    if (text or reply.tool_calls) and (answer := kind.read(text, reply, task, fields)):
        return answer
    if is_refusal(text):
        return Answer(reply, problem="refusal")
    if reply.finish == "length":
        return Answer(reply, problem="truncated")
    return Answer(reply, problem="unparsed" if text or reply.tool_calls else "empty")
