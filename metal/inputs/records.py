"""A task's inputs, from a file or from Python objects."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from metal.core.settings import Settings
from metal.core.task import Record, Task
from metal.inputs.columns import ID, LABEL, LANGUAGE, TOOLS, Columns, other_names
from metal.inputs.describing import Describer, named_columns, no_such_column
from metal.inputs.formats.grid import Table, Wanted
from metal.inputs.formats.headers import SEARCHED_ROWS, TEXT_NAMES
from metal.inputs.formats.table import read_tables
from metal.inputs.formats.values import tables_of_objects
from metal.inputs.labels import label_key, label_words, read_mapping, unmapped_warning
from metal.inputs.nested import Unusable
from metal.inputs.option_labels import counted_from_one
from metal.inputs.rows import RowReader
from metal.inputs.traces.exports import with_traces
from metal.support.errors import MetalError

MODEL_WRITTEN = "model_written"
"""The column in which `metal generate` names the model that wrote an input."""
_ANY_TEXT = Task("text", "{text}", answer="text")
_SLOT = r"\{+ *([^{}\n]{1,100}?) *\}+"


@dataclass
class _Reading:
    table: Table
    columns: Columns
    records: list[Record] = field(default_factory=list)


def read_records(
    source: str | Path | Iterable[Any], task: Task | None, column: Sequence[str] = ()
) -> list[Record]:
    """Read a task's inputs from a file, `-`, a DataFrame, or strings, mappings or Records.

    `column` holds `NAME` for the main text, or `FIELD=NAME`, where FIELD may also be `id` or
    `label` and an empty NAME means none. Without a task there is one field, `text`. Rows without
    a text are left out. Lists, conversations and tools become paths, such as `passages.2`.
    """
    settings = Settings(column=(column,) if isinstance(column, str) else tuple(column))
    return load_records(source, task or _ANY_TEXT, settings)[0]


def load_records(source: Any, task: Task, settings: Settings) -> tuple[list[Record], dict[str, Any]]:
    """A run's inputs, and facts on them for `run.json`: a one-line `summary`, and `warnings`."""
    mapping = read_mapping(settings.label, task)
    if isinstance(source, Sequence) and source and all(map(_holds_paths, source)):
        records = list(source[: settings.limit])
        for name, option in named_columns(settings).items():
            if not any(name in record.columns for record in records):
                raise no_such_column(option, name, "the data", list(records[0].columns))
        facts: dict[str, Any] = {"summary": f"the data: {_rows(len(records))} used", "warnings": []}
    else:
        reading = _read(source, task, settings)
        records, facts = reading.records, _facts(reading, task, settings.limit)
        if task.sample and source is task.sample:
            facts["summary"] = facts["summary"].replace(str(task.sample), "the task's sample", 1)
    if mapping:
        if not any(record.label for record in records):
            raise MetalError(
                "--label is given, but the data has no labels. Name them with --column label=NAME."
            )
        labels = (record.label and mapping.get(label_key(record.label), record.label) for record in records)
        records = [
            replace(record, label=label or None) for record, label in zip(records, labels, strict=True)
        ]
    if warning := unmapped_warning({record.label for record in records if record.label}, task):
        facts["warnings"].append(warning)
    return records, facts


def _holds_paths(item: Any) -> bool:
    return isinstance(item, Record) and any(re.match(r"@|[^.]+\.\d", path) for path in item.fields)


def _read(source: Any, task: Task, settings: Settings) -> _Reading:
    named = [*task.fields, *settings.column, *(argument.partition("=")[2] for argument in settings.column)]
    others = [other for name in task.fields for other in other_names(task, name)]
    names_columns = any(argument.rpartition("=")[2] for argument in settings.column)
    wanted = Wanted(named, others, settings.sheet, settings.limit, settings.encoding, not names_columns)
    is_file = isinstance(source, str | os.PathLike)
    if is_file:
        tables = read_tables(source if isinstance(source, str) else Path(source), wanted)
    else:
        tables = tables_of_objects(source, wanted)
    required = [name for name in task.fields if name not in task.optional]
    with closing(tables):
        for table in with_traces(tables, settings.limit) if wanted.traces else tables:
            unnamed = not is_file and len(table.columns) == 1 == len(required) and not settings.column
            if unnamed and table.find(ID, LABEL) is None:
                table.columns = list(required)
            reading = _read_rows(table, task, settings)
            if len(reading.records) == settings.limit:
                break
    if not reading.records:
        raise _no_inputs(table)
    return reading


def _no_inputs(table: Table) -> MetalError:
    return MetalError(f"{table.name} has no inputs. {' '.join(_skips(table))}")


def _read_rows(table: Table, task: Task, settings: Settings) -> _Reading:
    if not table.rows and table.is_export:
        raise _no_inputs(table)
    if not table.rows and not (table.columns and table.find(*task.fields, *TEXT_NAMES) is None):
        raise MetalError(f"{table.name} has no inputs{', only a header' if table.columns else ''}.")
    reading = _Reading(table, Columns(table, task, settings.column, settings.equivalent))
    _check_task_fits(table, task, reading.columns)
    reader = RowReader(table, task, reading.columns)
    describer = Describer(table, task, reading.columns, settings)
    given = [reader.extra(ID, index) for index in range(len(table.rows))]
    taken = set(given)
    by_id: dict[str, list[tuple[dict[str, str], str | None]]] = {}
    for index, id in enumerate(given):
        try:
            content = reader.read(index)
            if id and content in by_id.get(id, ())[:SEARCHED_ROWS]:
                raise Unusable("the same id and content as an earlier row")
        except Unusable as reason:
            table.skipped.setdefault(str(reason), []).append(table.position(index))
            continue
        if not id:
            id = _free_id(str(index + 1), taken)
        elif id in by_id:
            by_id[id].append(content)
            id = _free_id(f"{id}-{len(by_id[id])}", taken)
            table.note("an id that an earlier row has, to which -2, -3 and so on is added", index)
        else:
            by_id[id] = [content]
        reading.records.append(Record(id, *content, describer.read(index)))
        if len(reading.records) == settings.limit:
            break
    if task.options:
        reading.records[:] = counted_from_one(reading.records, task.options)
    return reading


def _free_id(id: str, taken: set[str]) -> str:
    while id in taken:
        id = "row-" + id
    taken.add(id)
    return id


def _check_task_fits(table: Table, task: Task, columns: Columns) -> None:
    if task.answer == "tool-call" and not task.tools and not columns.of.get(TOOLS):
        raise MetalError(f"The task has no 'tools', and {table.name} has no 'tools' column. Give either.")
    for slot in re.finditer(_SLOT, task.prompt):
        # In a format such as `Answer: {category}`, a lone word was left out of `fields` on purpose.
        if not slot[0][1:-1].isidentifier() and (column := columns.unused(slot[1])):
            fields = ", ".join(f'"{name}"' for name in dict.fromkeys([*task.fields, slot[1]]))
            raise MetalError(
                f"The prompt's {slot[0]} would reach the model unfilled, though {table.name} has the column "
                f"'{column}'. Add this to the task: fields = [{fields}]"
                + ("" if slot[0] == f"{{{slot[1]}}}" else f", and write {{{slot[1]}}} in the prompt.")
            )
    if column := columns.unused(*re.findall(_SLOT, task.system or "")):
        table.warnings.append(
            f"'system' is sent as it stands, so the column '{column}' is not filled into it."
        )


def _facts(reading: _Reading, task: Task, limit: int | None) -> dict[str, Any]:
    table, columns = reading.table, reading.columns
    used = {role: [table.columns[index] for index in indexes] for role, indexes in columns.of.items()}
    names = [f"'{name}'" for role in (*task.fields, TOOLS) for name in used.get(role, ())]
    source = table.layout or f"column{'s' if len(names) > 1 else ''} {', '.join(dict.fromkeys(names))}"
    if used.get(LABEL) and LABEL not in task.fields:
        source += f", labels from '{used[LABEL][0]}'"
    if any(LANGUAGE in record.columns for record in reading.records):
        source += f", languages from '{used[LANGUAGE][0]}'"
    if table.encoding:
        source += f", read as {table.encoding}"
    skipped = {position for positions in table.skipped.values() for position in positions}
    counts = f"{_rows(len(reading.records))} used, {len(skipped):,} skipped"
    if len(reading.records) == limit:
        counts += f", up to --limit {limit}"
    warnings = [*table.warnings, *_skips(table)]
    for note, positions in table.notes.items():
        if at := [position for position in positions if position not in skipped]:
            warnings.append(f"{table.name}: {_rows(len(at))} with {note} {table.places(at)}.")
    if context := columns.unused_context():
        warnings.append(
            f"{table.name} has '{context}', which the task '{task.name}' does not send to the model. "
            "To send it, use a task with a field for it, such as rag."
        )
    if task.messages and (column := columns.unused("previous_response_id")):
        warnings.append(
            f"{table.name} has '{column}'. The turns that the service kept under it are not sent."
        )
    if task.labels and LABEL not in columns.of and (column := columns.holding(label_words(task))):
        warnings.append(
            f"'{column}' holds labels. If they are the expected answers, add: --column 'label={column}'"
        )
    facts = {
        "summary": f"{table.name}, {source}: {counts}",
        "columns": used,
        "used": len(reading.records),
        "skipped": len(skipped),
        "warnings": warnings,
    }
    if (index := table.find(MODEL_WRITTEN)) is not None:
        facts[MODEL_WRITTEN] = next((row[index] for row in table.rows if row[index].strip()), None)
    return facts


def _skips(table: Table) -> Iterator[str]:
    for reason, positions in table.skipped.items():
        yield f"Skipped {_rows(len(positions))} of {table.name} with {reason} {table.places(positions)}."


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
