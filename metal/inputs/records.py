"""From a table's columns to a task's inputs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from metal.core.settings import Settings
from metal.core.task import Record, Task
from metal.inputs import limits
from metal.inputs.grid import Table, shown
from metal.inputs.headers import FIELD_NAMES, ID_NAMES, LABEL_NAMES, TEXT_NAMES, name_key
from metal.inputs.table import read_table
from metal.support.errors import MetalError, suggest

_ID, _LABEL = "id", "label"


def read_records(
    source: str | Path | Iterable[Any], task: Task | None, column: Sequence[str] = ()
) -> list[Record]:
    """Read a task's inputs from a file, `-`, a DataFrame, or strings, mappings or Records.

    `column` holds `NAME` for the main text, or `FIELD=NAME`, where FIELD may also be `id` or
    `label` and an empty NAME means none. Without a task there is one field, `text`.
    """
    fields = task.fields if task else ("text",)
    required = [name for name in fields if not task or name not in task.optional]
    column_args = [column] if isinstance(column, str) else column
    if isinstance(source, str | os.PathLike):
        named = [*fields, *column_args, *(argument.partition("=")[2] for argument in column_args)]
        others = [other for name in fields for other in FIELD_NAMES.get(name, ())]
        table = read_table(source if isinstance(source, str) else Path(source), named + others)
    else:
        table = _table_of_objects(source)
        if len(table.columns) == 1 == len(required) and not column_args and table.find(_ID, _LABEL) is None:
            table.columns = list(required)
    if not table.rows and not (table.columns and table.find(*fields, *TEXT_NAMES) is None):
        raise MetalError(f"{table.name} has no inputs{', only a header' if table.columns else ''}.")
    return _records(table, _match_columns(table, fields, required, column_args), fields, required)


def load_records(source: Any, task: Task, settings: Settings) -> tuple[list[Record], dict[str, Any]]:
    """A run's inputs, and facts on them for `run.json`: a one-line `summary`, and `warnings`."""
    return read_records(source, task, settings.column)[: settings.limit], {}


def _table_of_objects(source: Any) -> Table:
    from metal.inputs.values import table_of_items, table_of_rows

    name = "the data"
    if hasattr(source, "itertuples"):
        if len(source) > limits.ROWS:
            raise limits.too_many_rows(name)
        if name_key(str(source.index.name)) in map(name_key, ID_NAMES):
            source = source.reset_index(allow_duplicates=False) if source.index.name not in source else source
        return table_of_rows(source.columns, source.itertuples(index=False, name=None), name)
    if isinstance(source, Mapping):
        if all(isinstance(value, list | tuple) for value in source.values()):
            if len({len(value) for value in source.values()}) > 1:
                raise MetalError("The data's columns must be equally long.")
            return table_of_rows(source, zip(*source.values(), strict=True), name)
        source = [source]
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise MetalError(f"The data must be a path, a DataFrame or a list, not {type(source).__name__}.")
    items = (
        {_ID: item.id, _LABEL: item.label, **item.fields} if isinstance(item, Record) else item
        for item in islice(source, 2 * limits.ROWS)
    )
    return table_of_items(enumerate(items, 1), name, "item")


def _match_columns(
    table: Table, fields: Sequence[str], required: Sequence[str], column_args: Sequence[str]
) -> dict[str, int | None]:
    """The column of each field, of the id and of the label. No column is found for two of them."""
    chosen = _named_columns(table, fields, required, column_args)

    def choose(role: str, names: Iterable[str]) -> None:
        for index in map(table.find, names):
            if role not in chosen and index is not None and index not in chosen.values():
                chosen[role] = index

    for name in fields:
        choose(name, [name])
    for name in fields:
        choose(name, FIELD_NAMES.get(name, ()))
    missing = [name for name in required if chosen.get(name) is None]
    if len(required) == 1 and missing:
        choose(missing[0], TEXT_NAMES[:3])
        likely = [name for name in TEXT_NAMES if table.find(name) not in (None, *chosen.values())]
        if len(likely) > 1 and missing[0] not in chosen:
            raise MetalError(
                f"{table.name}: the columns '{likely[0]}' and '{likely[1]}' could each be the "
                f"{missing[0]}. Choose one, for example with --column {likely[0]}."
            )
        choose(missing[0], likely)
    for name in missing:
        if chosen.get(name) is None:
            raise _no_column(table, name, "NAME" if len(required) == 1 else f"{name}=NAME")
    choose(_ID, ID_NAMES)
    choose(_LABEL, LABEL_NAMES)
    return chosen


def _named_columns(
    table: Table, fields: Sequence[str], required: Sequence[str], column_args: Sequence[str]
) -> dict[str, int | None]:
    roles = {name_key(role): role for role in (_ID, _LABEL, *fields)}
    chosen: dict[str, int | None] = {}
    for argument in sorted(column_args, key=lambda argument: "=" not in argument):
        role, equals, name = argument.partition("=")
        if not equals or (argument.strip() in table.columns):
            free = [field for field in required if field not in chosen]
            role, name = (
                next((field for field in free if table.find(field) is None), (free or required)[0]),
                argument,
            )
        if name_key(role) not in roles:
            raise MetalError(
                f"--column {argument}: the task has no field '{role}'. {suggest(role, roles.values())}"
            )
        role = roles[name_key(role)]
        if role in chosen:
            raise MetalError(f"--column gives '{role}' twice. Use FIELD=NAME to say which column is which.")
        chosen[role] = table.find(name)
        if chosen[role] is None and name.strip():
            raise MetalError(f"{table.name} has no column '{name}'. {suggest(name, table.columns[:50])}")
    return chosen


def _no_column(table: Table, field: str, option: str) -> MetalError:
    listed = ", ".join(map(shown, table.columns[:12])) + (", ..." if len(table.columns) > 12 else "")
    message = (
        f"{table.name} has no '{field}' column; it has {listed}. Name the right one with --column {option}."
    )
    if len(table.columns) == 1 or any(len(name.split()) > 2 for name in table.columns):
        message += f" If the first line is already an input, put a header line above it, such as: {field}"
    return MetalError(message)


def _records(
    table: Table, columns: Mapping[str, int | None], fields: Sequence[str], required: Sequence[str]
) -> list[Record]:
    for at in (index for name in required if (index := columns[name]) is not None):
        empty = [index for index, row in enumerate(table.rows) if not row[at].strip()]
        if empty:
            more = f", as it is in {len(empty) - 1:,} more" if len(empty) > 1 else ""
            raise MetalError(
                f"{table.where(empty[0])}: '{table.columns[at]}' is empty in this row{more}. "
                "Fill it in or remove the row."
            )
    places = [(name, columns.get(name)) for name in fields]
    label_at = None if _LABEL in fields else columns.get(_LABEL)
    return [
        Record(
            id,
            {name: "" if at is None or row[at].isspace() else row[at] for name, at in places},
            None if label_at is None else row[label_at].strip() or None,
        )
        for id, row in zip(_ids(table, columns.get(_ID)), table.rows, strict=True)
    ]


def _ids(table: Table, at: int | None) -> list[str]:
    if at is None:
        return [str(number) for number in range(1, len(table.rows) + 1)]
    given = [row[at].strip() for row in table.rows]
    first: dict[str, int] = {}
    for index, id in enumerate(given):
        if id and first.setdefault(id, index) != index:
            earlier = table.where(first[id]).removeprefix(f"{table.name}, ")
            raise MetalError(
                f"{table.where(index)}: the id {shown(id)} is a duplicate of {earlier}. "
                "Make the ids unique, or number the rows instead with --column id="
            )
    for index, id in enumerate(given):
        if not id:
            given[index] = str(index + 1)
            while given[index] in first:
                given[index] = "row-" + given[index]
    return given
