"""Telling an export of traces from other data, in JSON or in a table's rows."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any

from metal.inputs.formats.grid import Table, Wanted
from metal.inputs.formats.json_table import read_documents
from metal.inputs.traces.collector import Collector
from metal.inputs.traces.spans import are_span_columns, is_span, may_name_a_call
from metal.support.errors import MetalError

_FEWEST_ROWS = 1000


def traces_in_json(text: str, name: str, wanted: Wanted) -> Table | None:
    """Spans are taken as the parser finishes each, so whatever wraps them, and none stays in memory."""
    if not may_name_a_call(text):
        return None
    collector = Collector(name)
    try:
        _collect(text, name, collector)
    except MetalError:
        if collector.found_calls and not wanted.cut:
            raise
    return collector.table(wanted.rows) if collector.found_calls else None


def _collect(text: str, name: str, collector: Collector) -> None:
    def taken(value: dict[str, Any]) -> dict[str, Any] | None:
        if not is_span(value):
            return value
        collector.take(value)
        return None if value.keys() & {"name", "operationName"} else value  # not a span's `context`

    for _ in read_documents(text, name, decoder=json.JSONDecoder(object_hook=taken)):
        pass


def with_traces(tables: Iterator[Table], most: int | None) -> Generator[Table, None, None]:
    """`read_tables`, with conversations in place of a span a row, as in CSV, Parquet or a DataFrame."""
    latest: Table | None = None
    for table in tables:
        if not are_span_columns(table.columns):
            yield table
            continue
        earlier, latest = latest, _conversations(table)
        # A conversation may go on below the rows so far, so it counts once twice as many give the same.
        if most and earlier and len(table.rows) > _FEWEST_ROWS and earlier.rows[:most] == latest.rows[:most]:
            yield latest
            latest = None
    if latest:
        yield latest


def _conversations(table: Table) -> Table:
    if not any(map(may_name_a_call, chain(table.columns, *table.rows))):
        return table
    collector = Collector(table.name)
    for row in table.rows:
        collector.take(dict(zip(table.columns, row, strict=True)))
    return collector.table(None) if collector.found_calls else table
