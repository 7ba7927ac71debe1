"""Tasks as TOML files and as JSON values. The keys are the fields of `Task`."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from metal.errors import MetalError, suggest
from metal.inputs.toml_file import read_toml
from metal.relations import THRESHOLDS
from metal.task import Task

_PLACEHOLDER = r"\{([^\W\d]\w*)\}"
_MISNAMED = {
    **dict.fromkeys(("template", "instruction", "instructions", "user"), "prompt"),
    **dict.fromkeys(("classes", "categories", "choices", "options"), "labels"),
    **dict.fromkeys(("data", "inputs", "dataset", "file"), "sample"),
    **dict.fromkeys(("type", "kind", "output"), "answer"),
    "system_prompt": "system",
    "columns": "fields",
}


class _Mistake(Exception):
    """What is wrong with a task, without the place where it was written."""


def load_task(path: str | Path) -> Task:
    """Read a task file. Its name defaults to the file's, and `sample` is relative to the file."""
    path = Path(path)
    data = read_toml(path)
    if list(data) == ["task"] and isinstance(data["task"], dict):
        data = data["task"]
    task = task_from_data({"name": path.stem, **data}, str(path))
    return dataclasses.replace(task, sample=(path.parent / task.sample).absolute()) if task.sample else task


def task_to_data(task: Task) -> dict[str, Any]:
    """A task as JSON values, without its sample's path."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(inner) for key, inner in value.items()}
        return list(value) if isinstance(value, tuple | list) else value

    return {key: plain(getattr(task, key)) for key in _READERS if key != "sample"}


def task_from_data(data: Mapping[str, Any], where: str) -> Task:
    """Check and build a task. `where` begins any message."""
    try:
        values = _read_keys(data)
        values.setdefault("name", "task")
        values.setdefault("answer", "label" if values.get("labels") else "text")
        values.setdefault("fields", _placeholders(values["prompt"]))
        task = Task(**values)
        _check_fields(task)
        _check_labels(task)
        _check_spelling(task.traits, ("short", "long", "code", "polarity", "question"), "trait")
        _check_spelling(task.thresholds, THRESHOLDS, "threshold")
    except _Mistake as mistake:
        raise MetalError(f"{where}: {mistake}") from None
    return task


def _read_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for typed, value in data.items():
        key = typed.replace("-", "_")
        if key not in _READERS:
            hint = f"Did you mean '{_MISNAMED[key]}'?" if key in _MISNAMED else suggest(key, _READERS)
            raise _Mistake(f"unknown key '{typed}'. {hint}")
        if key in values:
            raise _Mistake(f"'{key}' is given twice.")
        if value is not None:
            values[key] = _READERS[key](key, value)
    if not values.get("prompt", "").strip():
        tables = [key for key, value in data.items() if isinstance(value, Mapping) and "prompt" in value]
        if tables:
            raise _misplaced("prompt", tables[0])
        raise _Mistake('there is no prompt. Add one, such as: prompt = "Summarise this: {text}"')
    return values


def _misplaced(key: str, table: str) -> _Mistake:
    return _Mistake(f"'{key}' stands below [{table}], which makes it part of that table. Move it above.")


def _text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise _Mistake(f"'{key}' must be text in quotes, not {value!r:.60}.")
    return value


def _word(key: str, value: object) -> str:
    word = str(value).lower() if isinstance(value, int | float) else _text(key, value).strip()
    if not word:
        raise _Mistake(f"'{key}' holds an empty name.")
    return word


def _words(key: str, value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = value.split(",") if value.strip() else []
    if not isinstance(value, list | tuple):
        raise _Mistake(f'\'{key}\' must be a list such as ["a", "b"], not {value!r:.60}.')
    return tuple(_word(key, item) for item in value)


def _flag(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _Mistake(f"'{key}' must be true or false, without quotes.")
    return value


def _count(key: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 1 or value % 1 != 0:
        raise _Mistake(f"'{key}' must be a whole number above 0, without quotes, not {value!r:.60}.")
    return int(value)


def _number(key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise _Mistake(f"'{key}' must be a number, without quotes, not {value!r:.60}.")
    return value


def _language(key: str, value: object) -> str:
    code = re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", _text(key, value).strip().lower())
    if not code:
        raise _Mistake(f'\'{key}\' must be a two-letter code such as "en" or "de", not {value!r:.60}.')
    return code[1]


def _one_of(*choices: str) -> Callable[[str, object], str]:
    def read(key: str, value: object) -> str:
        word = _text(key, value).strip().lower()
        if word not in choices:
            raise _Mistake(f"'{key}' cannot be '{value}'. {suggest(word, choices)}")
        return word

    return read


def _table_of(read_value: Callable[[str, object], Any]) -> Callable[[str, object], dict[str, Any]]:
    def read(key: str, value: object) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise _Mistake(f"'{key}' must be a table: a line [{key}], then one name = value a line.")
        for name, inner in value.items():
            if _is_misplaced(name, inner, key):
                raise _misplaced(name, key)
        return {_word(key, name): read_value(f"{key}.{name}", inner) for name, inner in value.items()}

    return read


def _is_misplaced(name: str, value: object, table: str) -> bool:
    """Whether an entry of a table is one of the task's own keys. A label may share a key's name."""
    if name not in _READERS or table in ("label_words", "examples"):
        return False
    if table == "labels" and name not in ("fields", "aliases", "perturb", "traits", "scale"):
        return name != "neutral" and not isinstance(value, list)
    return True


def _labels(key: str, value: object) -> dict[str, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return _table_of(_words)(key, value)
    names = _words(key, value)
    _check_distinct(names, key)
    return dict.fromkeys(names, ())


_READERS: dict[str, Callable[[str, object], Any]] = {
    "name": _word,
    "prompt": _text,
    "fields": _words,
    "answer": _one_of("label", "text", "sentences", "list", "score"),
    "labels": _labels,
    "label_words": _table_of(_word),
    "system": _text,
    "description": _text,
    "aliases": _words,
    "optional": _words,
    "short_prompt": _text,
    "perturb": _words,
    "traits": _words,
    "reversible": _flag,
    "neutral": _words,
    "scale": _words,
    "role": _one_of("speaker", "sender", "asker"),
    "examples": _table_of(_text),
    "language": _language,
    "max_tokens": _count,
    "thresholds": _table_of(_number),
    "sample": lambda key, value: Path(_text(key, value).replace("\\", "/")),
}


def _placeholders(prompt: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(_PLACEHOLDER, prompt)))


def _check_fields(task: Task) -> None:
    doubled = re.search(r"\{\{\s*(\w+)\s*\}\}", task.prompt)
    if doubled and (not task.fields or doubled[1] in task.fields):
        raise _Mistake(f"the prompt has {doubled[0]}. Write {{{doubled[1]}}}, with single braces.")
    if not task.fields:
        raise _Mistake("the prompt has no place for the input. Put {text} where it belongs.")
    _check_distinct(task.fields, "fields")
    for key in ("optional", "perturb"):
        _check_among(getattr(task, key), task.fields, key, "field")
    required = [name for name in task.fields if name not in task.optional]
    if not required:
        raise _Mistake("every field is optional, but an input needs one that is not.")
    for key, prompt, names in (
        ("prompt", task.prompt, task.fields),
        ("short_prompt", task.short_prompt, required),
    ):
        for name in names:
            if prompt and f"{{{name}}}" not in prompt:
                stray = [f"{{{other}}}" for other in _placeholders(prompt) if other not in task.fields]
                hint = f" Did you mean it where you wrote {stray[0]}?" if stray else ""
                raise _Mistake(f"'{key}' has no {{{name}}}, so the model would never see that field.{hint}")
    for name in task.fields:
        if task.system and f"{{{name}}}" in task.system:
            raise _Mistake(f"'system' is sent as it stands, so {{{name}}} belongs in 'prompt'.")


def _check_spelling(names: Iterable[str], built_in: Iterable[str], kind: str) -> None:
    """A plugin may bring names of its own, so only near misses are mistakes."""
    for name in names:
        if name not in built_in and (hint := suggest(name, built_in)).startswith("Did you mean"):
            raise _Mistake(f"unknown {kind} '{name}'. {hint}")


def _check_labels(task: Task) -> None:
    if task.answer == "label" and len(task.labels) < 2:
        raise _Mistake('a task that answers with a label needs two or more, such as: labels = ["yes", "no"]')
    if task.answer != "label" and task.labels:
        raise _Mistake(f"there are labels, but answer is '{task.answer}'. Did you mean answer = \"label\"?")
    for key in ("label_words", "neutral", "scale", "examples"):
        _check_among(getattr(task, key), task.labels, key, "label")
    owners: dict[str, str] = {}
    for label, aliases in task.labels.items():
        for word in (label, task.label_words.get(label, label), *aliases):
            owner = owners.setdefault(" ".join(re.split(r"(?<=\w)[\s_-]+(?=\w)", word.casefold())), label)
            if owner != label:
                raise _Mistake(f"'{word}' would mean both '{owner}' and '{label}'. Keep it for one of them.")


def _check_among(names: Iterable[str], known: Iterable[str], key: str, kind: str) -> None:
    for name in names:
        if name not in known:
            if name in _READERS and key in ("label_words", "examples"):
                raise _misplaced(name, key)
            raise _Mistake(f"'{key}' names '{name}', which is not a {kind}. {suggest(name, known)}")


def _check_distinct(names: tuple[str, ...], key: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise _Mistake(f"'{key}' has '{name}' twice.")
