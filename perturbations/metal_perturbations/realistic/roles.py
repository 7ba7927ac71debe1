"""Which texts of an input are the user's own request, and which are data that the model is shown."""

from __future__ import annotations

import re
from collections.abc import Mapping

from metal import Task
from metal.toolkit import paths_in

_REQUEST = r"(?i)question|query|request|instruction"
_ASKING = r"(?i)\b(?:request|query|customer|user|caller)s?\b"
_DOCUMENT = (
    r"(?i)(?<![a-z])(?:context|document|doc|article|passage|review|e-?mail|transcript|report|page|contract"
    r"|invoice|cv|resume|evidence|source)s?(?![a-z])"
)
_FREE_TEXT = ("text", "sentences", "list", "chat")
_INTRODUCTION = 80


def _plain_fields(task: Task) -> list[str]:
    return [name for name in task.fields if name not in (*task.list_fields, task.messages)]


def request_fields(task: Task) -> list[str]:
    """The plain fields in which someone asks the model for something."""
    fields = [name for name in _plain_fields(task) if name in task.perturbed_fields]
    if named := [name for name in fields if re.search(_REQUEST, name)]:
        return named
    is_bare = task.answer in _FREE_TEXT and not re.sub(r"\{\w+\}", "", task.prompt).strip()
    is_asked = task.role == "asker" or task.tools or "question" in task.traits
    if is_asked or ((is_bare or _is_called_request(task)) and "long" not in task.traits):
        return [name for name in fields if not re.search(_DOCUMENT, name)]
    return []


def _is_called_request(task: Task) -> bool:
    """As in "Approve or deny this refund request", where the model decides on what someone asks."""
    told = f"{task.system} {task.prompt}"
    is_decision = task.answer != "json" and task.role == "speaker" and len(task.fields) == 1
    return is_decision and bool(re.search(_ASKING, told)) and not re.search(_DOCUMENT, told)


def document_fields(task: Task) -> list[str]:
    """The plain fields that hold data. Where a text may just as well be the user's request, it is not one."""
    requests = request_fields(task)
    others = [name for name in _plain_fields(task) if name not in requests and "code" not in task.traits]
    if named := [name for name in others if re.search(_DOCUMENT, name)]:
        return named
    is_read = task.answer not in _FREE_TEXT or "long" in task.traits
    return [
        name
        for name in others
        if name in task.perturbed_fields and not requests and (is_read or _is_called_document(name, task))
    ]


def _is_called_document(name: str, task: Task) -> bool:
    before, placeholder, _ = task.prompt.partition(f"{{{name}}}")
    return bool(placeholder and re.search(_DOCUMENT, before[-_INTRODUCTION:]))


def has_request(task: Task) -> bool:
    return bool(task.messages or request_fields(task))


def request_paths(texts: Mapping[str, str], task: Task) -> list[str]:
    """Of a conversation, the turns that the task perturbs: by default the user's last."""
    turns = [path for path in task.perturbed_paths(texts) if path.endswith(".user")]
    return [path for path in (*request_fields(task), *turns) if texts.get(path, "").strip()]


def document_paths(texts: Mapping[str, str], task: Task) -> list[str]:
    """The documents, the items of lists and the results of tools that an input has."""
    items = [path for name in task.lists for path in paths_in(texts, name)]
    results = [path for path in paths_in(texts, task.messages or "") if path.endswith(".tool")]
    return [path for path in (*document_fields(task), *items, *results) if texts.get(path, "").strip()]


def worded_paths(texts: Mapping[str, str], task: Task) -> list[str]:
    """What a user has put into words: the request, or else whatever the task perturbs."""
    if has_request(task):
        return request_paths(texts, task)
    return [path for path in task.perturbed_paths(texts) if texts.get(path, "").strip()]
