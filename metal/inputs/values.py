"""Tables from typed values: parsed JSON, Parquet, spreadsheet cells and Python objects."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable, Mapping
from typing import Any

from metal.inputs import limits
from metal.inputs.grid import Table, make_table, shown
from metal.inputs.headers import is_blank, name_key
from metal.support.errors import MetalError
from metal.support.text import well_formed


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


def table_of_items(items: Iterable[tuple[int, Any]], name: str, unit: str) -> Table:
    """A table of numbered texts or mappings. Its columns are all the keys that any of them has."""
    columns: list[str] = []
    by_key: dict[str, int] = {}
    by_spelling: dict[object, int] = {}
    rows: list[list[str]] = []
    positions: list[int] = []
    for position, item in items:
        where = f"{name}, {unit} {position}"
        if item is None or isinstance(item, str):
            item = {"text": item}
        elif not isinstance(item, Mapping):
            raise MetalError(
                f"{where}: expected a text or named fields, not {shown(cell_text(item, where))}."
            )
        cells: dict[int, str] = {}
        for spelling, value in item.items():
            if spelling not in by_spelling:
                column = cell_text(spelling, where)
                by_spelling[spelling] = by_key.setdefault(name_key(column), len(columns))
                if len(by_key) > len(columns):
                    columns.append(column)
                if len(columns) > limits.COLUMNS:
                    raise limits.too_many_columns(where)
            if by_spelling[spelling] in cells:
                raise MetalError(
                    f"{where}: two fields are called {shown(str(spelling))}. Rename or remove one."
                )
            cells[by_spelling[spelling]] = cell_text(value, where)
        row = [cells.get(index, "") for index in range(len(columns))]
        if not is_blank(row):
            rows.append(row)
            positions.append(position)
            if len(rows) > limits.ROWS:
                raise limits.too_many_rows(name)
    for row in rows:
        row.extend([""] * (len(columns) - len(row)))
    return make_table(name, columns, rows, positions, unit, name)


def table_of_rows(header: Iterable[object], values: Iterable[Iterable[object]], name: str) -> Table:
    """A table whose column names are given apart from its rows."""
    columns = [cell_text(column, name) for column in header]
    rows: list[list[str]] = []
    positions: list[int] = []
    for position, cells in enumerate(values, 1):
        where = f"{name}, row {position}"
        row = [cell_text(cell, where) for cell in cells]
        if is_blank(row):
            continue
        if len(row) != len(columns):
            raise MetalError(f"{where}: {len(row)} values, but there are {len(columns)} columns.")
        rows.append(row)
        positions.append(position)
    return make_table(name, columns, rows, positions, "row", name)
