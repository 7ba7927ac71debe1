"""From a raw reply to the answer that it gives."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

from metal.backend import Reply
from metal.evaluation.answers.replies import is_refusal, without_reasoning
from metal.evaluation.answers.vocabulary import vocabulary_of
from metal.relation import Answer
from metal.task import Task

_Reading = tuple[str | None, tuple[str, ...], str | None]
"""An answer's value, items and problem."""

_REMEMBERED_REPLIES = 4096
_LONGEST_REMEMBERED = 4000


def read_answer(task: Task, reply: Reply) -> Answer:
    """Read the answer that a reply states, or say why there is none. It never guesses."""
    if reply.error is not None:
        return Answer(reply, problem=reply.error)
    if reply.finish in ("refusal", "blocked"):
        return Answer(reply, problem=reply.finish)
    text, cut = reply.text, reply.finish == "length"
    if len(text) > _LONGEST_REMEMBERED:
        return Answer(reply, *_read(task, text, cut))
    return Answer(reply, *_remembering_reader(task)(text, cut))


def match_label(task: Task, text: str) -> str | None:
    """The task's label that a data file's label stands for: by name or alias, in any spelling."""
    return text if text in task.labels else vocabulary_of(task).match(text)


@lru_cache(maxsize=16)
def _remembering_reader(task: Task) -> Callable[[str, bool], _Reading]:
    return lru_cache(maxsize=_REMEMBERED_REPLIES)(partial(_read, task))


def _read(task: Task, raw: str, cut: bool) -> _Reading:
    if task.answer == "label" and not cut and (label := vocabulary_of(task).bare(raw)):
        return label, (), None
    text = without_reasoning(raw)
    if text is None:
        return None, (), "truncated"
    if text and (reading := _read_text(task, text, cut)):
        return reading
    if is_refusal(text):
        return None, (), "refusal"
    return None, (), "truncated" if cut else "unparsed" if text else "empty"


def _read_text(task: Task, text: str, cut: bool) -> _Reading | None:
    # Each kind of reading loads on first use, so a run of bare labels needs none of them.
    if task.answer == "label":
        from metal.evaluation.answers.labels import stated_label

        label = stated_label(vocabulary_of(task), text, cut)
        return (label, (), None) if label else None
    if task.answer == "score":
        from metal.evaluation.answers.scores import stated_score

        score = stated_score(text, cut)
        return (score, (score,), None) if score else None
    if cut or is_refusal(text):
        return None
    from metal.evaluation.answers.free_text import split_items

    return text, split_items(text, task.answer), None
