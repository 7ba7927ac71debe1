"""Which of a table's columns holds each field of a task."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

from metal.core.task import Task
from metal.inputs.formats import limits
from metal.inputs.formats.grid import Table, shown
from metal.inputs.formats.headers import (
    CONTEXT_NAMES,
    CONVERSATION_NAMES,
    FIELD_NAMES,
    ID_NAMES,
    LABEL_NAMES,
    SEARCHED_ROWS,
    TEXT_NAMES,
    name_key,
)
from metal.inputs.formats.values import cell_text
from metal.inputs.labels import label_key
from metal.inputs.messages.shapes import HISTORY_KEYS, SYSTEM_KEYS
from metal.inputs.nested import Malformed, parse_cell
from metal.support.errors import MetalError, suggest

ID, LABEL, TOOLS, NAME, SYSTEM = "id", "label", "tools", "name", "system"
LANGUAGE, HISTORY = "language", "history"
_EXTRA_NAMES = {
    TOOLS: ("tools", "functions", "function", "available_tools", "tool_config"),
    NAME: ("name", *FIELD_NAMES["name"]),
    SYSTEM: SYSTEM_KEYS,
    HISTORY: HISTORY_KEYS,
    ID: ID_NAMES,
    LABEL: (
        # Beside one of these, `answer` is what an application once replied.
        *("label", "gold_label", "true_label", "expected_output", "ground_truth"),
        *(*LABEL_NAMES, "labels", "answerKey", "reference"),
    ),
    LANGUAGE: ("language", "lang", "language_code", "lang_code"),
}
_OPTION_STEMS = ("option", "choice", "answer", "response", "candidate", "ans", "ending", "op", "")
_DEEPEST = 4


def other_names(task: Task, field: str) -> tuple[str, ...]:
    """What else a field's column may be called."""
    if field == task.messages:
        return (*CONVERSATION_NAMES, "turns")
    return FIELD_NAMES.get("options" if field == task.options else field, ())


class Columns:
    """The columns of each role: a field of the task, or `id`, `label`, `language`, `tools` and so on.

    A role has one column, or several if it is a list. The keys of a column of objects are added to the
    table as columns of their own, such as `data.text`.
    """

    def __init__(self, table: Table, task: Task, arguments: Sequence[str], groups: str | None = None) -> None:
        """`groups` names a column that only groups the rows, and so is not their text or their id."""
        self._table, self._task = table, task
        self._groups = table.find(groups or "")
        self._required = [name for name in task.fields if name not in task.optional]
        wanted = {
            TOOLS: task.tools or task.answer == "tool-call" or task.messages,
            NAME: task.role == "subject",
            SYSTEM: task.messages,
            HISTORY: task.messages,
        }
        self._extras = [role for role in _EXTRA_NAMES if wanted.get(role, True) and role not in task.fields]
        self.objects: set[int] = set()
        self._keys = [name_key(column) for column in table.columns]
        self._unfold()
        self.of: dict[str, list[int]] = {}
        self._take_named(arguments)
        self.named = set(self.of)
        self._find_fields()
        for role in self._extras:
            self._take(role, _EXTRA_NAMES[role])
        if LANGUAGE not in self.of and (index := table.find(*_EXTRA_NAMES[LANGUAGE])) is not None:
            self.of[LANGUAGE] = [index] if index in self.of.get(LABEL, ()) else []

    def find(self, name: str) -> int | None:
        """The column of this name, or else of this role, or else the one nested key of this name."""
        if (index := self._table.find(name)) is not None:
            return index
        nested = [index for index, key in enumerate(self._keys) if key == name_key(name)]
        found = self.of.get(name) or nested
        return found[0] if len(found) == 1 else None

    def unused(self, *names: str) -> str | None:
        """The first of these columns that holds something, and that no role has."""
        found = (index for name in names for index in self._free(name) if self._is_filled(index))
        return next((self._table.columns[index] for index in found), None)

    def unused_context(self) -> str | None:
        """A context that the model would not get, unless it gets another or was told to get none."""
        keys = set(map(name_key, CONTEXT_NAMES))
        for field in self._task.fields:
            names = [field, *(self._keys[index] for index in self.of.get(field, ()))]
            if field in self.of and keys & set(map(name_key, names)):
                return None
        return self.unused(*CONTEXT_NAMES)

    def holding(self, labels: Collection[str]) -> str | None:
        """An unused column that holds several of these labels, and nothing else."""
        for index, key in enumerate(self._keys):
            values = {label_key(row[index][:100]) for row in self._table.rows[:SEARCHED_ROWS]} - {""}
            if len(values) > 1 and values.issubset(labels) and self.unused(key):
                return self._table.columns[index]
        return None

    def _unfold(self) -> None:
        table = self._table
        for index, column in enumerate(table.columns):  # which grows, so that deeper objects follow
            sample = [row[index] for row in table.rows[:SEARCHED_ROWS] if row[index]]
            if column.count(".") >= _DEEPEST or not sample or not all(map(_as_object, sample)):
                continue
            self.objects.add(index)
            values = [_as_object(row[index]) for row in table.rows]
            keys = list(dict.fromkeys(key for value in values[:SEARCHED_ROWS] for key in value))
            for key in keys[: max(0, limits.COLUMNS // 100 - len(self.objects))]:
                table.columns.append(f"{column}.{key}")
                self._keys.append(name_key(str(key)))
                for row, value in zip(table.rows, values, strict=True):
                    row.append(cell_text(value.get(key), table.name))

    def _is_filled(self, index: int) -> bool:
        return any(row[index].strip() not in ("", "[]") for row in self._table.rows)

    def _free(self, name: str) -> list[int]:
        """The columns of this name that no role has yet, leaving out any that lie deeper than another."""
        key, columns = name_key(name), self._table.columns
        taken = [index for indexes in self.of.values() for index in indexes]
        within = tuple(f"{columns[index]}." for index in taken if index in self.objects)
        found = [
            index
            for index, column in enumerate(columns)
            if key == self._keys[index] and index not in taken and not column.startswith(within)
        ]
        least = min((columns[index].count(".") for index in found), default=0)
        return [index for index in found if columns[index].count(".") == least]

    def _take(self, role: str, names: Iterable[str]) -> None:
        """Give a role the first of these columns that holds anything, or else the first."""
        if role in self.of:
            return
        found = [indexes for name in names if (indexes := self._candidates(role, name))]
        best = next((indexes for indexes in found if any(map(self._is_filled, indexes))), None)
        if best and any(row[index] != row[best[0]] for index in best[1:] for row in self._table.rows):
            raise self._ambiguous(role, best)
        if found:
            self.of[role] = (best or found[0])[:1]

    def _candidates(self, role: str, name: str) -> list[int]:
        found = self._free(name)
        if role == ID or (role in self._task.fields and name != role):
            found = [index for index in found if index != self._groups]
        if role in (ID, LABEL, NAME, LANGUAGE) and role in self._extras:
            # `user.id` is not the row's id.
            homes = {self._table.columns[i].rpartition(".")[0] for at in self.of.values() for i in at}
            if role == LANGUAGE:
                homes.update(("metadata", "meta"))
            return [i for i in found if self._table.columns[i].rpartition(".")[0] in ("", *homes)]
        if role in (*self._task.list_fields, self._task.messages, TOOLS, SYSTEM):
            return found
        return [index for index in found if index not in self.objects]

    def _take_named(self, arguments: Sequence[str]) -> None:
        table = self._table
        roles = {name_key(role): role for role in (*self._extras, *self._task.fields)}
        for argument in sorted(arguments, key=lambda argument: "=" not in argument):
            role, equals, name = argument.partition("=")
            if not equals or (argument.strip() in table.columns):
                free = [field for field in self._required if field not in self.of]
                missing = (
                    field for field in free if table.find(field, *other_names(self._task, field)) is None
                )
                role, name = next(missing, (free or self._required)[0]), argument
            if name_key(role) not in roles:
                raise MetalError(
                    f"--column {argument}: the task has no field '{role}'. {suggest(role, roles.values())}"
                )
            role = roles[name_key(role)]
            if role in self.of and role not in self._task.list_fields:
                raise MetalError(
                    f"--column gives '{role}' twice. Use FIELD=NAME to say which column is which."
                )
            table.check_names([name])
            index = table.find(name)
            if index is None and name.strip():
                raise MetalError(f"{table.name} has no column '{name}'. {suggest(name, table.columns[:50])}")
            self.of.setdefault(role, []).extend([] if index is None else [index])

    def _find_fields(self) -> None:
        task = self._task
        for name in task.fields:
            if any(map(self._is_filled, self._free(name))):
                self._take(name, [name])
        for name in task.fields:
            self._take(name, [name, *other_names(task, name)])
        for name in task.list_fields:
            if name not in self.of and (numbered := self._numbered(name)):
                self.of[name] = numbered
        texts = [name for name in self._required if name not in task.list_fields]
        if len(texts) == 1 and texts[0] not in self.of:
            self._find_main_text(texts[0])
        for name in task.fields:
            # Beside other fields, an object under a field's own name is that field, as JSON.
            if name not in self.of and [name] != texts and (whole := self._free(name)):
                self.of[name] = whole[:1]
        for name in self._required:
            if not self.of.get(name):
                raise self._no_column(name)

    def _find_main_text(self, role: str) -> None:
        self._take(role, TEXT_NAMES[:3])
        likely = [index for name in TEXT_NAMES for index in self._candidates(role, name)]
        if len(likely) > 1 and role not in self.of:
            raise self._ambiguous(role, likely)
        self._take(role, (*TEXT_NAMES, *CONVERSATION_NAMES, "resume", "résumé", "cv"))

    def _numbered(self, field: str) -> list[int]:
        """A list's items in columns of their own: `option_a`, `option_b`, or `passage1`, `passage2`."""
        names = (field, *other_names(self._task, field))
        stems = [*names, *(f"{name}." for name in names), *(name.removesuffix("s") for name in names)]
        for stem in (*stems, *(_OPTION_STEMS if field == self._task.options else ())):
            for marks in (range(100), range(1, 100), ascii_lowercase):
                found: list[int] = []
                for mark in marks:
                    if (index := self._table.find(f"{stem}{mark}")) is None:
                        break
                    found.append(index)
                if len(found) > 1:
                    return found
        return []

    def _option(self, role: str, column: str) -> str:
        return f"--column {column}" if self._required == [role] else f"--column {role}={column}"

    def _ambiguous(self, role: str, indexes: Sequence[int]) -> MetalError:
        first, second = (self._table.columns[index] for index in indexes[:2])
        self._table.check_names([second])
        return MetalError(
            f"{self._table.name}: the columns '{first}' and '{second}' could each be the {role}. "
            f"Choose one, for example with {self._option(role, first)}."
        )

    def _no_column(self, field: str) -> MetalError:
        table = self._table
        leaves = [index for index in range(len(table.columns)) if index not in self.objects]
        listed = ", ".join(shown(table.columns[i]) for i in leaves[:12]) + (
            ", ..." if len(leaves) > 12 else ""
        )
        message = f"{table.name} has no '{field}' column; it has {listed}. "
        message += f"Name the right one with {self._option(field, 'NAME')}"
        if self.objects and leaves:
            sample = table.rows[:SEARCHED_ROWS]
            wordiest = max(reversed(leaves), key=lambda index: sum(row[index].count(" ") for row in sample))
            message += f", such as {self._option(field, table.columns[wordiest])}."
            if (whole := table.find(field, *TEXT_NAMES)) in self.objects and whole is not None:
                message += f" With {self._option(field, table.columns[whole])}, the JSON itself is the text."
            return MetalError(message)
        if len(table.columns) == 1 or any(re.search(r"\S\s+\S+\s+\S", name) for name in table.columns):
            message += (
                f". If the first line is already an input, put a header line above it, such as: {field}"
            )
            return MetalError(message)
        return MetalError(message + ".")


def _as_object(cell: str) -> dict[Any, Any]:
    if cell[:1] == "{":
        with suppress(Malformed):
            if isinstance(value := parse_cell(cell), dict):
                return value
    return {}
