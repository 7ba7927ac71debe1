"""Excel workbooks and Parquet files."""

from __future__ import annotations

import re
import shlex
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple

from metal.inputs.formats import limits
from metal.inputs.formats.grid import Table, Wanted, make_table
from metal.inputs.formats.headers import check_header, count_known, find_header, is_blank, name_key
from metal.inputs.formats.values import cell_text, table_of_rows
from metal.support.errors import MetalError, suggest
from metal.support.formulas import unguard_columns
from metal.support.text import well_formed

_SAMPLED_ROWS = 200


class _Sheet(NamedTuple):
    sheet: Any
    head: list[list[str]]
    header: int
    has_text: bool
    size: int


def read_parquet(stream: IO[bytes], name: str, wanted: Wanted) -> Table:
    import pyarrow.parquet

    with _reading(name, "a Parquet file"):
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        if not wanted.rows and file.metadata.num_rows > limits.ROWS:
            raise limits.too_many_rows(name)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _check_unpacked_size(sum(group.total_byte_size for group in groups), name)
        batches = file.iter_batches(min(wanted.rows or 4096, 4096), use_threads=False)
        rows = (row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))
        return table_of_rows(file.schema_arrow.names, rows, name, wanted.rows)


def read_workbook(stream: IO[bytes], name: str, wanted: Wanted) -> Table:
    from metal.inputs.formats.shared_strings import open_workbook

    with _reading(name, "an .xlsx workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions that it drops
        with zipfile.ZipFile(stream) as archive:
            _check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
        book = open_workbook(stream)
        sheet, index = _sheet_with_inputs(book, name, wanted)
        numbered = islice(enumerate(_sheet_rows(sheet), 1), index, None)
        filled_rows = ((number, row) for number, row in numbered if not is_blank(row))
        (header_at, header), *filled = islice(filled_rows, 1 + (wanted.rows or limits.ROWS + 1))
    rows = [row for _, row in filled]
    width = max(map(len, [header, *rows]))
    for row in [header, *rows]:
        row.extend([""] * (width - len(row)))
    unguard_columns(rows)
    where = f"{name}, sheet '{sheet.title}'"
    positions = [number for number, _ in filled]
    return make_table(where, header, rows, positions, "row", f"{where}, row {header_at}")


def _sheet_with_inputs(book: Any, name: str, wanted: Wanted) -> tuple[Any, int]:
    """The one sheet that could be meant, with the index of its header."""
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if wanted.sheet:
        titles = [sheet.title for sheet in book.worksheets]
        named = [title for title in titles if name_key(title) == name_key(wanted.sheet)]
        if not named:
            raise MetalError(f"{name} has no sheet '{wanted.sheet}'. {suggest(wanted.sheet, titles)}")
        sheets = [book[wanted.sheet if wanted.sheet in named else named[0]]]
    found = []
    for sheet in sheets:
        head = list(islice(_sheet_rows(sheet), _SAMPLED_ROWS))
        if (index := find_header(head, wanted.known)) is not None:
            size = sum(not is_blank(row) for row in head[index + 1 :])
            found.append(_Sheet(sheet, head, index, count_known(head[index], wanted.texts) > 0, size))
    if not found:
        raise MetalError(f"{name}, sheet '{wanted.sheet}' is empty." if wanted.sheet else f"{name} is empty.")
    filled = [each for each in found if each.size] or found[:1]
    named = [each for each in filled if each.has_text]
    # A sheet whose columns have other names is still a rival if it has more rows.
    most = max((each.size for each in named), default=0)
    possible = [each for each in filled if each.has_text or each.size > most]
    if len(possible) > 1:
        listed = " or ".join(f"'{each.sheet.title}'" for each in possible)
        example = shlex.quote(max(possible, key=lambda each: each.size).sheet.title)
        raise MetalError(
            f"The inputs of {name} could be in the sheet {listed}. Choose, as in: --sheet {example}"
        )
    [chosen] = possible
    check_header(chosen.head, chosen.header, wanted.columns, f"{name}, sheet '{chosen.sheet.title}'")
    return chosen.sheet, chosen.header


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
        raise limits.too_large(f"{name}, once unpacked,", limits.FILE_BYTES)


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
