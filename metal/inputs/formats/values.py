"""Tables from typed values: parsed JSON, Parquet, spreadsheet cells and Python objects."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import islice, tee
from typing import Any

from metal.core.task import Record
from metal.inputs.formats import limits
from metal.inputs.formats.grid import Table, Wanted, make_table, shown
from metal.inputs.formats.headers import ID_NAMES, is_blank, name_key
from metal.inputs.messages.shapes import is_conversation
from metal.support.errors import MetalError
from metal.support.text import well_formed

_BLANK = "no value"


def cell_text(value: object, where: str) -> str:
    """A value as a person would type it. Missing values are empty, and nested ones are JSON."""
    if isinstance(value, str):
        return well_formed(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return str(float(value)).removesuffix(".0") if value == value else ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict | list | tuple):
        limits.check_nesting(value, where)
        return well_formed(json.dumps(value, ensure_ascii=False, default=_plain, skipkeys=True))
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays
        return cell_text(value.tolist(), where)
    return str(value)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def table_of_items(items: Iterable[tuple[int, Any]], name: str, unit: str, most: int | None = None) -> Table:
    """A table of numbered texts or mappings. Its columns are all the keys that any of them has."""
    columns: list[str] = []
    by_key: dict[str, int] = {}
    by_spelling: dict[object, int] = {}
    rows: list[list[str]] = []
    positions: list[int] = []
    blank: list[int] = []
    for position, item in items:
        where = f"{name}, {unit} {position}"
        if item is None or isinstance(item, str) or (isinstance(item, float) and math.isnan(item)):
            item = {"text": item}
        elif is_conversation(item):
            item = {"messages": item}
        elif not isinstance(item, Mapping):
            raise MetalError(
                f"{where}: expected a text or named fields, not {shown(cell_text(item, where))}."
            )
        cells: dict[int, str] = {}
        for spelling, value in item.items():
            if spelling not in by_spelling or by_spelling[spelling] in cells:
                column = cell_text(spelling, where)
                index = by_key.setdefault(name_key(column), len(columns))
                by_spelling[spelling] = len(columns) if index in cells else index
                if by_spelling[spelling] == len(columns):
                    columns.append(column)
                if len(columns) > limits.COLUMNS:
                    raise limits.too_many_columns(where)
            cells[by_spelling[spelling]] = cell_text(value, where)
        row = [cells.get(index, "") for index in range(len(columns))]
        if is_blank(row):
            blank.append(position)
            continue
        rows.append(row)
        positions.append(position)
        if len(rows) == (most or limits.ROWS + 1):
            break
    for row in rows:
        row.extend([""] * (len(columns) - len(row)))
    table = make_table(name, columns, rows, positions, unit, name)
    table.skipped = {_BLANK: blank} if blank else {}
    return table


def table_of_rows(
    header: Iterable[object], values: Iterable[Iterable[object]], name: str, most: int | None = None
) -> Table:
    """A table whose column names are given apart from its rows."""
    columns = [cell_text(column, name) for column in header]
    rows: list[list[str]] = []
    positions: list[int] = []
    blank, short = [], []
    for position, cells in enumerate(values, 1):
        where = f"{name}, row {position}"
        row = [cell_text(cell, where) for cell in cells]
        if is_blank(row):
            blank.append(position)
            continue
        if len(row) > len(columns):
            raise MetalError(f"{where}: {len(row)} values, but there are {len(columns)} columns.")
        if len(row) < len(columns):
            short.append(position)
        rows.append(row + [""] * (len(columns) - len(row)))
        positions.append(position)
        if len(rows) == most:
            break
    table = make_table(name, columns, rows, positions, "row", name)
    table.skipped = {_BLANK: blank} if blank else {}
    table.notes = {"too few values, the last taken as empty": short} if short else {}
    return table


def tables_of_objects(source: Any, wanted: Wanted) -> Generator[Table, None, None]:
    """`read_tables` for a DataFrame, a mapping of columns, or texts, mappings or Records."""
    name = "the data"
    rows: Iterator[Any]
    if hasattr(source, "itertuples"):
        if len(source) > limits.ROWS and not wanted.rows:
            raise limits.too_many_rows(name)
        if name_key(str(source.index.name)) in map(name_key, ID_NAMES) and source.index.name not in source:
            source = source.reset_index()
        header, rows = source.columns, source.itertuples(index=False, name=None)
    elif isinstance(source, Mapping) and all(isinstance(value, list | tuple) for value in source.values()):
        if len({len(value) for value in source.values()}) > 1:
            raise MetalError("The data's columns must be equally long.")
        header, rows = source, zip(*source.values(), strict=True)
    elif isinstance(source, bytes) or not isinstance(source, Iterable):
        raise MetalError(f"The data must be a path, a DataFrame or a list, not {type(source).__name__}.")
    else:
        header, rows = None, map(_as_item, [source] if isinstance(source, Mapping) else source)

    def read(wanted: Wanted) -> Table:
        nonlocal rows
        rows, again = tee(rows)  # an iterator cannot start anew
        if header is None:
            return table_of_items(enumerate(islice(again, 2 * limits.ROWS), 1), name, "item", wanted.rows)
        return table_of_rows(header, again, name, wanted.rows)

    yield from wanted.growing(read)


def _as_item(item: Any) -> Any:
    if isinstance(item, Record):
        return {"id": item.id, "label": item.label, **item.columns, **item.fields}
    return item
