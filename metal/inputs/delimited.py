"""CSV with any separator, and plain text with one input a line."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from metal.inputs import limits
from metal.inputs.grid import Table, make_table, shown
from metal.inputs.headers import SEARCHED_ROWS, count_known, find_header, is_blank, name_key
from metal.support.errors import MetalError
from metal.support.formulas import unguard_columns

_SEPARATORS = ",;\t|"
_SEARCHED_CHARACTERS = 400_000
_LINE_END = r"\r\n|\r|\n"


@dataclass(frozen=True)
class _Layout:
    """How a file would be read with one separator, and how well that fits its first rows."""

    separator: str
    header: list[str]
    lines_above: int
    known_names: int
    share_fitting: float

    @property
    def merit(self) -> tuple[int, bool, float, int]:
        return self.known_names, len(self.header) > 1, self.share_fitting, len(self.header)


def read_delimited(text: str, name: str, known: Collection[str], prefer: str) -> Table:
    layout = _best_layout(text, known, prefer)
    if layout is None:
        raise MetalError(f"{name} has no header row in its first {SEARCHED_ROWS} lines.")
    return _read(text, name, layout)


def read_undeclared(text: str, name: str, known: Collection[str], expected: Collection[str]) -> Table:
    """Text whose name does not give its format: a table if it has a header, else one input a line."""
    layout = _best_layout(text, known, "\t")
    if layout and _is_surely_a_header(layout, {"text", *map(name_key, expected)}):
        return _read(text, name, layout)
    _check_row_count(text, name, "\t")
    lines = [(number, line) for number, line in enumerate(re.split(_LINE_END, text), 1) if line.strip()]
    return make_table(
        name, ["text"], [[line.rstrip()] for _, line in lines], [n for n, _ in lines], "line", name
    )


def _is_surely_a_header(layout: _Layout, expected: Collection[str]) -> bool:
    if layout.known_names >= 2:
        return True
    if layout.lines_above:
        return False
    # "Hello, review, goodbye" is prose; a header has no spaces after commas, or its rows agree.
    spaced = any(cell.startswith(" ") for cell in layout.header)
    names = all(re.fullmatch(r"[\w #/()-]{0,40}", cell) for cell in layout.header)
    if len(layout.header) == 1:
        return name_key(layout.header[0]) in expected
    tabbed = layout.separator == "\t" and layout.share_fitting == 1
    return names and (tabbed or (bool(layout.known_names) and (layout.share_fitting == 1 or not spaced)))


def _best_layout(text: str, known: Collection[str], prefer: str) -> _Layout | None:
    csv.field_size_limit(2**31 - 1)
    head = text[:_SEARCHED_CHARACTERS]
    if declared := re.match(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', head, re.IGNORECASE):
        return _layout(head[declared.end() :], declared[1], known)
    layouts = [_layout(head, mark, known) for mark in sorted(_SEPARATORS, key=lambda mark: mark != prefer)]
    return max(filter(None, layouts), key=lambda layout: layout.merit, default=None)


def _layout(head: str, separator: str, known: Collection[str]) -> _Layout | None:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    rows, line_ends = [], [0]
    for row in islice(reader, SEARCHED_ROWS):
        rows.append([] if row and row[0].startswith("# ") and not count_known(row, known) else row)
        line_ends.append(reader.line_num)
    index = find_header(rows, known)
    if index is None:
        return None
    header = rows[index]
    fits = [len(row) == len(header) for row in rows[index + 1 :] if not is_blank(row)]
    names = count_known([cell.strip(' "') for cell in header], known)
    return _Layout(separator, header, line_ends[index], names, sum(fits) / len(fits) if fits else 0)


def _read(text: str, name: str, layout: _Layout) -> Table:
    if len(layout.header) > limits.COLUMNS:
        raise limits.too_many_columns(f"{name}, line {layout.lines_above + 1}")
    _check_row_count(text, name, layout.separator)
    # Where the header's own line ends in CR, so do the line breaks within cells. Elsewhere a CR is text.
    first_end = re.search(_LINE_END, text)
    if first_end and first_end[0] != "\n":
        text = re.sub(r"\r\r?\n|\r" if first_end[0] == "\r" else r"\r\n", "\n", text)
    if len(layout.header) == 1:
        rows, lines = _single_column(text, name, layout)
    else:
        rows, lines = _several_columns(text, name, layout)
    header, header_line = rows.pop(0), lines.pop(0)
    if len(header) > 1:
        rows, lines = _rectangular(header, rows, lines, name, layout.separator)
    if "'" in text:
        unguard_columns(rows)
    return make_table(name, header, rows, lines, "line", f"{name}, line {header_line}")


def _check_row_count(text: str, name: str, separator: str) -> None:
    """Refuse an endless file before its rows fill the memory."""
    most = limits.ROWS + SEARCHED_ROWS
    if max(text.count("\n"), text.count("\r")) > most:
        rows = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        if next(islice(rows, most, None), None):
            raise limits.too_many_rows(name)


def _several_columns(text: str, name: str, layout: _Layout) -> tuple[list[list[str]], list[int]]:
    spaced = all(cell.startswith(" ") for cell in layout.header[1:])
    source = islice(io.StringIO(text, newline=""), layout.lines_above, None)
    reader = csv.reader(source, delimiter=layout.separator, skipinitialspace=spaced, strict=True)
    rows: list[list[str]] = []
    lines: list[int] = []
    line = layout.lines_above + 1
    try:
        for row in reader:
            if (row and row[0].strip()) or not is_blank(row):
                rows.append(row)
                lines.append(line)
            line = layout.lines_above + reader.line_num + 1
    except csv.Error as error:
        raise _quote_error(f"{name}, line {line}") from error
    return rows, lines


def _single_column(text: str, name: str, layout: _Layout) -> tuple[list[list[str]], list[int]]:
    """With one column there is nothing to separate, so commas need no quotes."""
    source = list(islice(io.StringIO(text, newline=""), layout.lines_above, None))
    rows: list[list[str]] = []
    lines: list[int] = []
    index = 0
    while index < len(source):
        cell, used = source[index].rstrip("\r\n"), 1
        if cell.startswith('"'):
            rest = map(source.__getitem__, range(index, len(source)))
            reader = csv.reader(rest, delimiter=" ", strict=True)
            with suppress(csv.Error):
                quoted, *after = next(reader)
                cell, used = (quoted, reader.line_num) if is_blank(after) else (cell, 1)
            if used == 1 and source[index].count('"') == 1:
                raise _quote_error(f"{name}, line {layout.lines_above + index + 1}")
        if cell.strip():
            rows.append([cell])
            lines.append(layout.lines_above + index + 1)
        index += used
    return rows, lines


def _quote_error(where: str) -> MetalError:
    return MetalError(
        f"{where}: a quotation mark opens a field but does not close it at its end. "
        'Put the whole field in quotes, and write each quote within it twice ("").'
    )


def _rectangular(
    header: list[str], rows: list[list[str]], lines: list[int], name: str, separator: str
) -> tuple[list[list[str]], list[int]]:
    width = len(header)
    named = max(index for index, column in enumerate(header) if column.strip()) + 1
    # Some programs end every row with a separator. If only some rows are too long, a text was split.
    trailing = all(len(row) > width and is_blank(row[width:]) for row in rows)
    for row, line in zip(rows, lines, strict=True):
        if len(row) == width:
            continue
        if len(row) < named or (len(row) > width and not trailing):
            advice = (
                f"Put quotes around a field that holds {shown(separator)}."
                if len(row) > width
                else "Is a field missing, or has a text a line break without quotes around it?"
            )
            fields = "1 field" if len(row) == 1 else f"{len(row)} fields"
            raise MetalError(f"{name}, line {line}: {fields}, but the header has {width} columns. {advice}")
        row[:] = row[:width] + [""] * (width - len(row))
    # Files joined end to end repeat their header.
    repeats = (header, ["\ufeff" + header[0], *header[1:]])
    kept = [index for index, row in enumerate(rows) if row not in repeats]
    return [rows[index] for index in kept], [lines[index] for index in kept]
