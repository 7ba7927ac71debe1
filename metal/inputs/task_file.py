"""Tasks as TOML files and as JSON values. The keys are the fields of `Task`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from metal.core.task import Task
from metal.inputs.formats import limits
from metal.inputs.formats.decoding import decode, read_file, unfenced
from metal.inputs.formats.json_table import read_documents
from metal.inputs.nested import Malformed
from metal.inputs.schemas import check_schema, check_tools, read_schema, read_tools
from metal.inputs.task_checks import TaskError, check_consistency, check_slips, misplaced, placeholders
from metal.inputs.toml_file import read_toml
from metal.support.errors import MetalError, suggest
from metal.support.schema import Invalid, annotations_of, checked

_KEYS = annotations_of(Task)
_PYTHON = "python:"
_MISNAMED = {
    **dict.fromkeys(("template", "instruction", "instructions", "user"), "prompt"),
    **dict.fromkeys(("classes", "categories", "choices"), "labels"),
    **dict.fromkeys(("data", "inputs", "dataset", "file"), "sample"),
    **dict.fromkeys(("type", "kind", "output"), "answer"),
    "system_prompt": "system",
    "columns": "fields",
    "response_format": "schema",
    "functions": "tools",
}


def load_task(path: str | Path) -> Task:
    """Read a task file. Its name defaults to the file's, and the files that it names are relative to it."""
    path = Path(path)
    data = read_toml(path)
    if list(data) == ["task"] and isinstance(data["task"], dict):
        data = data["task"]
    data = _with_files_read({"name": path.stem, **data}, path.parent)
    task = task_from_data(data, str(path), typed=True)
    return dataclasses.replace(task, sample=(path.parent / task.sample).absolute()) if task.sample else task


def task_to_data(task: Task) -> dict[str, Any]:
    """A task as JSON values, without its sample's path."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(inner) for key, inner in value.items()}
        return list(value) if isinstance(value, tuple | list) else value

    return {key: plain(getattr(task, key)) for key in _KEYS if key != "sample"}


def check_task(task: Task) -> Task:
    """A task, checked before it is run. A prompt from Python need not show every field."""
    where = f"The task '{task.name}'"
    data = _with_files_read({key: getattr(task, key) for key in _KEYS}, Path())
    task = task_from_data(data, where, trusted=True)
    if task.tool_module and not task.tools:
        from metal.agents.toolbox import Toolbox

        task = dataclasses.replace(task, tools=read_tools(Toolbox(task.tool_module).schemas()))
    for key, check in (("schema", check_schema), ("tools", check_tools)):
        try:
            if value := getattr(task, key):
                check(value)
        except Malformed as error:
            raise MetalError(f"{where}: '{key}' {error}.") from None
    return task


def task_from_data(data: Mapping[str, Any], where: str, typed: bool = False, trusted: bool = False) -> Task:
    """Check and build a task. `where` begins any message, and `typed` also looks for a person's slips.

    No file is read here, and only a typed or trusted task keeps its `sample`: a stored one may be anyone's.
    """
    try:
        values = _read_keys(data, typed)
        if not (typed or trusted):
            values.pop("sample", None)
        values.setdefault("name", "task")
        values["answer"] = (
            values.get("answer", _implied_answer(values)).lower().replace("tool_call", "tool-call")
        )
        conversation = [values["messages"]] if "messages" in values else []
        values.setdefault(
            "fields", tuple(dict.fromkeys([*conversation, *placeholders(values.get("prompt", ""))]))
        )
        task = Task(**values)
        if typed:
            check_slips(task)
        check_consistency(task)
    except (TaskError, Invalid) as error:
        raise MetalError(f"{where}: {error}") from None
    return task


def _implied_answer(values: Mapping[str, Any]) -> str:
    for key, answer in (
        ("options", "choice"),
        ("labels", "label"),
        ("schema", "json"),
        ("tool_module", "agent"),
        ("writes", "agent"),
        ("tools", "tool-call"),
    ):
        if values.get(key):
            return answer
    return "text"


def _with_files_read(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Replace a `schema` or `tools` that is a file's name, JSON text or a pydantic model by its value."""
    if isinstance(tools := data.get("tools"), str) and tools.startswith(_PYTHON):
        # The module is imported only once the task is run.
        module = tools.removeprefix(_PYTHON).strip().replace("\\", "/")
        beside = folder / f"{module.removesuffix('.py')}.py"
        data["tool_module"] = beside.as_posix() if folder != Path() and beside.is_file() else module
        del data["tools"]
    for key in ("schema", "tools"):
        value = data.get(key)
        if hasattr(value, "model_json_schema") and value is not None:
            data[key] = value.model_json_schema()
        elif isinstance(value, str | os.PathLike):
            text, name = str(value), f"The task's '{key}'"
            if not text.lstrip().startswith(("{", "[")):
                path = folder / text.replace("\\", "/")
                text, name = unfenced(decode(read_file(path, limits.SETTINGS_BYTES), str(path))[0]), str(path)
            documents = [document for _, document in read_documents(text, name)]
            if not documents:
                raise MetalError(f"{name} is empty.")
            limits.check_nesting(documents, name)
            data[key] = documents[0] if len(documents) == 1 else documents
    return data


def _read_keys(data: Mapping[str, Any], typed: bool) -> dict[str, Any]:
    values = {}
    for spelling, value in data.items():
        key = spelling.replace("-", "_")
        if key not in _KEYS:
            hint = f"Did you mean '{_MISNAMED[key]}'?" if key in _MISNAMED else suggest(key, _KEYS)
            raise TaskError(f"unknown key '{spelling}'. {hint}")
        if key in values:
            raise TaskError(f"'{key}' is given twice.")
        for name, inner in value.items() if typed and isinstance(value, Mapping) else ():
            if _is_misplaced(name, inner, key) or (name == "prompt" and name not in data):
                raise misplaced(name, key)
        if value is not None:
            try:
                values[key] = _READERS.get(key, lambda value: value)(checked(Task, key, value))
            except Malformed as error:
                raise TaskError(f"'{key}' {error}.") from None
    if typed and "messages" not in values and not values.get("prompt", "").strip():
        if not values.get("system") or "fields" in values:
            raise TaskError('there is no prompt. Add one, such as: prompt = "Summarise this: {text}"')
        # With a system prompt alone, an input is what a user asks.
        values = {"role": "asker", **values, "prompt": "{text}"}
    return values


def _is_misplaced(name: str, value: object, table: str) -> bool:
    """Whether an entry of a table is one of the task's own keys. A label may share a key's name."""
    if name not in _KEYS or table in ("label_words", "examples", "compare", "tools"):
        return False
    if table == "schema":
        return name not in ("name", "description", "examples", "schema")
    if table == "labels" and name not in ("fields", "aliases", "perturb", "traits", "scale"):
        return name != "neutral" and not isinstance(value, list)
    return True


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `total.sum = 0.01`, without quotes, as a table within the table."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat.update({f"{key}.{path}": rule for path, rule in _dotted(value).items()})
        else:
            flat[key] = value.strip().lower() if isinstance(value, str) else value
    return flat


_READERS: dict[str, Callable[[Any], Any]] = {"schema": read_schema, "tools": read_tools, "compare": _dotted}
