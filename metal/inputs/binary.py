"""Excel workbooks and Parquet files."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from metal.inputs import limits
from metal.inputs.decoding import too_large
from metal.inputs.grid import Table, make_table
from metal.inputs.headers import SEARCHED_ROWS, count_known, find_header, is_blank
from metal.inputs.values import cell_text, table_of_rows
from metal.support.errors import MetalError
from metal.support.formulas import unguard_columns
from metal.support.text import well_formed


def read_parquet(data: bytes, name: str) -> Table:
    import pyarrow.parquet

    with _reading(name, "a Parquet file"):
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        if file.metadata.num_rows > limits.ROWS:
            raise limits.too_many_rows(name)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _check_unpacked_size(sum(group.total_byte_size for group in groups), name)
        content = file.read()
        columns = [column.to_pylist() for column in content.columns]
    return table_of_rows(content.column_names, zip(*columns, strict=True), name)


def read_workbook(data: bytes, name: str, known: Collection[str]) -> Table:
    """Read the visible sheet with most known column names; among equals, the one that was open."""
    import openpyxl

    with _reading(name, "an .xlsx workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions that it drops
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        choices = []
        for sheet in book.worksheets:
            head = list(islice(_sheet_rows(sheet), SEARCHED_ROWS))
            index = find_header(head, known)
            if index is not None and sheet.sheet_state == "visible":
                choices.append(((count_known(head[index], known), sheet is book.active), sheet, index))
        if not choices:
            raise MetalError(f"{name} is empty.")
        _, sheet, index = max(choices, key=lambda choice: choice[0])
        numbered = islice(enumerate(_sheet_rows(sheet), 1), index, None)
        (header_at, header), *filled = ((number, row) for number, row in numbered if not is_blank(row))
    if len(book.worksheets) > 1:
        name = f"{name}, sheet '{sheet.title}'"
    rows = [row for _, row in filled]
    width = max(map(len, [header, *rows]))
    for row in [header, *rows]:
        row.extend([""] * (width - len(row)))
    unguard_columns(rows)
    return make_table(name, header, rows, [number for number, _ in filled], "row", f"{name}, row {header_at}")


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size
    for cells in sheet.iter_rows():
        row = [_displayed(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        yield row


def _displayed(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        # Excel stores control characters as _x000D_, and a Windows line break keeps its CR.
        text = re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), value)
        return well_formed(text.replace("\r\n", "\n"))
    text = cell_text(value, "")
    if text.isdigit() and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text


def _check_unpacked_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise too_large(f"{name}, once unpacked,", limits.FILE_BYTES)


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    """On a damaged file, these libraries let almost any exception through."""
    try:
        yield
    except MetalError:
        raise
    except Exception as error:
        raise MetalError(
            f"{name} is damaged, or is not {kind} ({error}). Export it again, or as CSV."
        ) from error
