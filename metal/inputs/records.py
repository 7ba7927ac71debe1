"""A task's inputs, from a file or from Python objects."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from metal.core.settings import Settings
from metal.core.task import Record, Task
from metal.inputs import limits
from metal.inputs.columns import ID, LABEL, TOOLS, Columns, other_names
from metal.inputs.grid import Table
from metal.inputs.headers import CONTEXT_NAMES, ID_NAMES, TEXT_NAMES, name_key
from metal.inputs.nested import Unusable
from metal.inputs.rows import RowReader
from metal.inputs.table import read_table
from metal.support.errors import MetalError

_ANY_TEXT = Task("text", "{text}", answer="text")


def read_records(
    source: str | Path | Iterable[Any], task: Task | None, column: Sequence[str] = ()
) -> list[Record]:
    """Read a task's inputs from a file, `-`, a DataFrame, or strings, mappings or Records.

    `column` holds `NAME` for the main text, or `FIELD=NAME`, where FIELD may also be `id` or
    `label` and an empty NAME means none. Without a task there is one field, `text`. Rows without
    a text are left out. Lists, conversations and tools become paths, such as `passages.2`.
    """
    return _read(source, task or _ANY_TEXT, [column] if isinstance(column, str) else column)[0]


def load_records(source: Any, task: Task, settings: Settings) -> tuple[list[Record], dict[str, Any]]:
    """A run's inputs, and facts on them for `run.json`: a one-line `summary`, and `warnings`."""
    records, warnings = _read(source, task, settings.column)
    return records[: settings.limit], {"warnings": warnings}


def _read(source: Any, task: Task, arguments: Sequence[str]) -> tuple[list[Record], list[str]]:
    required = [name for name in task.fields if name not in task.optional]
    if isinstance(source, str | os.PathLike):
        named = [*task.fields, *arguments, *(argument.partition("=")[2] for argument in arguments)]
        others = [other for name in task.fields for other in other_names(task, name)]
        table = read_table(source if isinstance(source, str) else Path(source), named + others)
    else:
        if isinstance(source, Sequence) and any(map(_holds_paths, source)):
            return list(source), []
        table = _table_of_objects(source)
        if len(table.columns) == 1 == len(required) and not arguments and table.find(ID, LABEL) is None:
            table.columns = list(required)
    if not table.rows and not (table.columns and table.find(*task.fields, *TEXT_NAMES) is None):
        raise MetalError(f"{table.name} has no inputs{', only a header' if table.columns else ''}.")
    columns = Columns(table, task, arguments)
    if task.answer == "tool-call" and not task.tools and not columns.of.get(TOOLS):
        raise MetalError(f"The task has no 'tools', and {table.name} has no 'tools' column. Give either.")
    notes: dict[str, list[int]] = {}
    reader = RowReader(table, task, columns, lambda note, index: notes.setdefault(note, []).append(index))
    records = []
    given = [reader.extra(ID, index) for index in range(len(table.rows))]
    for index, id in enumerate(_unique_ids(given)):
        try:
            records.append(Record(id, *reader.read(index)))
        except Unusable as reason:
            notes.setdefault(str(reason), []).append(index)
    warnings = [f"{table.where(at[0])}: {note} ({len(at)} rows)." for note, at in notes.items()]
    if not records:
        raise MetalError(warnings[0])
    if context := columns.unused(*CONTEXT_NAMES):
        warnings.append(f"{table.name} has '{context}', which the task '{task.name}' does not send.")
    return records, warnings


def _unique_ids(given: Sequence[str]) -> list[str]:
    """A missing id is the row's number, and the second `7` is `7-2`."""
    taken, seen, ids = set(given), Counter[str](), []
    for number, id in enumerate(given, 1):
        seen[id] += 1
        if not id or seen[id] > 1:
            id = f"{id}-{seen[id]}" if id else str(number)
            while id in taken:
                id = "row-" + id
            taken.add(id)
        ids.append(id)
    return ids


def _holds_paths(item: Any) -> bool:
    return isinstance(item, Record) and any(re.match(r"@|[^.]+\.\d", path) for path in item.fields)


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
        {ID: item.id, LABEL: item.label, **item.fields} if isinstance(item, Record) else item
        for item in islice(source, 2 * limits.ROWS)
    )
    return table_of_items(enumerate(items, 1), name, "item")
