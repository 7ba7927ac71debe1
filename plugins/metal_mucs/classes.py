"""The classes among which a model chooses: a task's labels, or the letters of an input's options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase

from metal import Task, toolkit


def with_classes(task: Task, fields: Mapping[str, str]) -> Task:
    """The task with a label for each class of this input, in the order of `Request.choices`."""
    if task.options is None:
        return task
    return _lettered(task, len(toolkit.list_items(fields, task.options)))


@lru_cache(maxsize=64)
def _lettered(task: Task, count: int) -> Task:
    return replace(task, answer="label", labels={**dict.fromkeys(ascii_uppercase[:count], ()), **task.labels})
