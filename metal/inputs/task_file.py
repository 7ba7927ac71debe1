"""Tasks as TOML files and as JSON values. The keys are the fields of `Task`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from metal.core.task import Task
from metal.core.thresholds import THRESHOLDS
from metal.inputs.toml_file import read_toml
from metal.support.errors import MetalError, suggest
from metal.support.schema import Invalid, annotations_of, checked

_KEYS = annotations_of(Task)
_BUILT_IN_ANSWERS = ("label", "score", "text", "sentences", "list")
_PLACEHOLDER = r"\{([^\W\d]\w*)\}"
_MISNAMED = {
    **dict.fromkeys(("template", "instruction", "instructions", "user"), "prompt"),
    **dict.fromkeys(("classes", "categories", "choices"), "labels"),
    **dict.fromkeys(("data", "inputs", "dataset", "file"), "sample"),
    **dict.fromkeys(("type", "kind", "output"), "answer"),
    "system_prompt": "system",
    "columns": "fields",
}


class _TaskError(Exception):
    """What is wrong with a task, without the place where it was written."""


def load_task(path: str | Path) -> Task:
    """Read a task file. Its name defaults to the file's, and `sample` is relative to the file."""
    path = Path(path)
    data = read_toml(path)
    if list(data) == ["task"] and isinstance(data["task"], dict):
        data = data["task"]
    task = task_from_data({"name": path.stem, **data}, str(path), typed=True)
    return dataclasses.replace(task, sample=(path.parent / task.sample).absolute()) if task.sample else task


def task_to_data(task: Task) -> dict[str, Any]:
    """A task as JSON values, without its sample's path."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(inner) for key, inner in value.items()}
        return list(value) if isinstance(value, tuple | list) else value

    return {key: plain(getattr(task, key)) for key in _KEYS if key != "sample"}


def check_task(task: Task) -> Task:
    """A task from Python, checked as a file's is. Its prompt need not show every field."""
    return task_from_data({key: getattr(task, key) for key in _KEYS}, f"The task '{task.name}'")


def task_from_data(data: Mapping[str, Any], where: str, typed: bool = False) -> Task:
    """Check and build a task. `where` begins any message, and `typed` also looks for a person's slips."""
    try:
        values = _read_keys(data, typed)
        values.setdefault("name", "task")
        values["answer"] = values.get("answer", "label" if values.get("labels") else "text").lower()
        conversation = [values["messages"]] if "messages" in values else []
        shown = _placeholders(values.get("prompt", ""))
        values.setdefault("fields", tuple(dict.fromkeys([*conversation, *shown])))
        task = Task(**values)
        if typed:
            _check_prompts(task)
            if task.labels and task.answer in _BUILT_IN_ANSWERS[1:]:
                raise _TaskError(f"answer is '{task.answer}', with labels. Did you mean answer = \"label\"?")
            _check_spelling([task.answer], _BUILT_IN_ANSWERS, "kind of answer")
            _check_spelling(task.traits, ("short", "long", "code", "polarity", "question"), "trait")
            _check_spelling(task.thresholds, THRESHOLDS, "threshold")
        _check_fields(task)
        _check_labels(task)
    except (_TaskError, Invalid) as error:
        raise MetalError(f"{where}: {error}") from None
    return task


def _read_keys(data: Mapping[str, Any], typed: bool) -> dict[str, Any]:
    values = {}
    for spelling, value in data.items():
        key = spelling.replace("-", "_")
        if key not in _KEYS:
            hint = f"Did you mean '{_MISNAMED[key]}'?" if key in _MISNAMED else suggest(key, _KEYS)
            raise _TaskError(f"unknown key '{spelling}'. {hint}")
        if key in values:
            raise _TaskError(f"'{key}' is given twice.")
        for name, inner in value.items() if typed and isinstance(value, Mapping) else ():
            if _is_misplaced(name, inner, key) or (name == "prompt" and name not in data):
                raise _misplaced(name, key)
        if value is not None:
            values[key] = checked(Task, key, value)
    if typed and "messages" not in values and not values.get("prompt", "").strip():
        raise _TaskError('there is no prompt. Add one, such as: prompt = "Summarise this: {text}"')
    return values


def _misplaced(key: str, table: str) -> _TaskError:
    return _TaskError(f"'{key}' stands below [{table}], which makes it part of that table. Move it above.")


def _is_misplaced(name: str, value: object, table: str) -> bool:
    """Whether an entry of a table is one of the task's own keys. A label may share a key's name."""
    if name not in _KEYS or table in ("label_words", "examples"):
        return False
    if table == "labels" and name not in ("fields", "aliases", "perturb", "traits", "scale"):
        return name != "neutral" and not isinstance(value, list)
    return True


def _placeholders(prompt: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(_PLACEHOLDER, prompt)))


def _check_fields(task: Task) -> None:
    if len(set(task.fields)) < len(task.fields):
        raise _TaskError("'fields' has a name twice.")
    for key in ("optional", "perturb"):
        _check_among(getattr(task, key), task.fields, key, "field")
    if set(task.fields) <= set(task.optional):
        raise _TaskError("every field is optional, but an input needs one that is not.")


def _check_prompts(task: Task) -> None:
    doubled = re.search(r"\{\{\s*(\w+)\s*\}\}", task.prompt)
    if doubled and (not task.fields or doubled[1] in task.fields):
        raise _TaskError(f"the prompt has {doubled[0]}. Write {{{doubled[1]}}}, with single braces.")
    if not task.fields:
        raise _TaskError("the prompt has no place for the input. Put {text} where it belongs.")
    required = [name for name in task.fields if name not in task.optional]
    for key, prompt, names in (
        ("prompt", task.prompt, task.fields),
        ("short_prompt", task.short_prompt, required),
    ):
        for name in names:
            if prompt and f"{{{name}}}" not in prompt:
                stray = [f"{{{other}}}" for other in _placeholders(prompt) if other not in task.fields]
                hint = f" Did you mean it where you wrote {stray[0]}?" if stray else ""
                raise _TaskError(f"'{key}' has no {{{name}}}, so the model would never see that field.{hint}")
    for name in task.fields:
        if task.system and f"{{{name}}}" in task.system:
            raise _TaskError(f"'system' is sent as it stands, so {{{name}}} belongs in 'prompt'.")


def _check_spelling(names: Iterable[str], built_in: Iterable[str], kind: str) -> None:
    """A plugin may bring names of its own, so only near misses are mistakes."""
    for name in names:
        if name not in built_in and (hint := suggest(name, built_in, list_all=False)):
            raise _TaskError(f"unknown {kind} '{name}'. {hint}")


def _check_labels(task: Task) -> None:
    if task.answer == "label" and len(task.labels) < 2:
        raise _TaskError(
            'a task that answers with a label needs two or more, such as: labels = ["yes", "no"]'
        )
    for key in ("label_words", "neutral", "scale", "examples"):
        _check_among(getattr(task, key), task.labels, key, "label")
    owners: dict[str, str] = {}
    for label, aliases in task.labels.items():
        for word in (label, task.label_words.get(label, label), *aliases):
            owner = owners.setdefault(" ".join(re.split(r"(?<=\w)[\s_-]+(?=\w)", word.casefold())), label)
            if owner != label:
                raise _TaskError(
                    f"'{word}' would mean both '{owner}' and '{label}'. Keep it for one of them."
                )


def _check_among(names: Iterable[str], known: Iterable[str], key: str, kind: str) -> None:
    for name in names:
        if name not in known:
            if name in _KEYS and key in ("label_words", "examples"):
                raise _misplaced(name, key)
            raise _TaskError(f"'{key}' names '{name}', which is not a {kind}. {suggest(name, known)}")
