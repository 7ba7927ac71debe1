"""CSV with any separator, and plain text with one input a line."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from metal.inputs.formats import limits
from metal.inputs.formats.grid import Table, Wanted, make_table, shown
from metal.inputs.formats.headers import (
    SEARCHED_ROWS,
    check_header,
    count_known,
    find_header,
    is_blank,
    name_key,
)
from metal.support.errors import MetalError
from metal.support.formulas import unguard_columns

_SEPARATORS = ",;\t|"
_SEARCHED_CHARACTERS = 400_000
_LINE_END = r"\r\n|\r|\n"


class _StrayQuote(Exception):
    """A quotation mark opens a field without enclosing one, on the line with this index."""


@dataclass(frozen=True)
class _Layout:
    """How a file would be read with one separator, and how well that fits its first rows."""

    separator: str
    header: list[str]
    lines_above: int
    known_names: int
    share_fitting: float
    top: list[list[str]]
    """The rows down to the header."""

    @property
    def merit(self) -> tuple[int, bool, float, int]:
        return self.known_names, len(self.header) > 1, self.share_fitting, len(self.header)


def read_delimited(text: str, name: str, wanted: Wanted, prefer: str) -> Table:
    layout = _best_layout(text, wanted.known, prefer)
    if layout is None:
        raise MetalError(f"{name} has no header row in its first {SEARCHED_ROWS} lines.")
    check_header(layout.top, len(layout.top) - 1, wanted.columns, name)
    return _read(text, name, layout, wanted.rows)


def read_undeclared(text: str, name: str, wanted: Wanted, plain: bool) -> Table:
    """Text whose name does not give its format: a table if it has a header, else one input a line."""
    layout = _best_layout(text, wanted.known, "\t")
    expected = {"text", *map(name_key, (*wanted.columns, *wanted.synonyms))}
    if layout and _is_surely_a_header(layout, expected, plain):
        return _read(text, name, layout, wanted.rows)
    filled = ((number, line) for number, line in enumerate(re.split(_LINE_END, text), 1) if line.strip())
    lines = list(islice(filled, wanted.rows))
    table = make_table(
        name, ["text"], [[line.rstrip()] for _, line in lines], [n for n, _ in lines], "line", name
    )
    table.layout = "one input a line"
    if all("\t" in line.strip() for _, line in lines):
        table.warnings.append(f"Every line of {name} has a tab. If it is a table, put a header above it.")
    return table


def _is_surely_a_header(layout: _Layout, expected: Collection[str], plain: bool) -> bool:
    """`plain` says that the file calls itself plain text, where commas are likelier prose."""
    cells = [cell for cell in layout.header if cell.strip()]
    names_a_field = any(name_key(cell) in expected for cell in cells)
    if len(layout.header) == 1:
        return names_a_field and not layout.lines_above
    tabbed, fits = layout.separator == "\t", layout.share_fitting > 0.8
    if not tabbed and any(cell.startswith(" ") for cell in cells):  # as in "Nice shop, review"
        if plain:
            return names_a_field and layout.known_names == len(cells) and not layout.lines_above
        return fits and (names_a_field or layout.known_names >= 2)
    if layout.known_names >= 2:
        return tabbed or fits or not layout.lines_above
    if layout.lines_above or not all(re.fullmatch(r"[\w #/().?-]{0,40}", cell) for cell in cells):
        return False
    if tabbed:
        return layout.share_fitting == 1 or bool(layout.known_names)
    return names_a_field or (bool(layout.known_names) and not plain)


def _best_layout(text: str, known: Collection[str], prefer: str) -> _Layout | None:
    csv.field_size_limit(2**31 - 1)
    head = text[:_SEARCHED_CHARACTERS]
    if declared := re.match(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', head, re.IGNORECASE):
        return _layout(head[declared.end() :], declared[1], known)
    layouts = [_layout(head, mark, known) for mark in sorted(_SEPARATORS, key=lambda mark: mark != prefer)]
    best = max(filter(None, layouts), key=lambda layout: layout.merit, default=None)
    # One column shows no separator, so the file's name says by which rules it is quoted.
    return replace(best, separator=prefer) if best and len(best.header) == 1 else best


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
    return _Layout(
        separator, header, line_ends[index], names, sum(fits) / len(fits) if fits else 0, rows[: index + 1]
    )


def _read(text: str, name: str, layout: _Layout, most: int | None) -> Table:
    header_at = f"{name}, line {layout.lines_above + 1}"
    if len(layout.header) > limits.COLUMNS:
        raise limits.too_many_columns(header_at)
    # Where the header's own line ends in CR, so do the line breaks within cells. Elsewhere a CR is text.
    first_end = re.search(_LINE_END, text)
    if first_end and first_end[0] != "\n":
        text = re.sub(r"\r\r?\n|\r" if first_end[0] == "\r" else r"\r\n", "\n", text)
    source = list(islice(io.StringIO(text, newline=""), layout.lines_above, None))
    notes: dict[str, list[int]] = {}
    try:
        read = _single_column if len(layout.header) == 1 else _several_columns
        header, rows, lines = _below_header(read(source, layout), layout, most)
    except _StrayQuote as error:
        line = layout.lines_above + error.args[0] + 1
        if layout.separator != "\t":
            raise MetalError(
                f"{name}, line {line}: a quotation mark opens a field but does not close it at its end. "
                'Put the whole field in quotes, and write each quote within it twice ("").'
            ) from None
        # Many programs write TSV without any quoting.
        notes["a quotation mark that encloses no field, so all in the file are taken as text"] = [line]
        tabs = 0 if len(layout.header) == 1 else -1
        split = (each.rstrip("\r\n").split("\t", tabs) for each in source)
        header, rows, lines = _below_header(enumerate(split), layout, most)
    is_tabless = len(header) == 1 and layout.separator == "\t"  # so nothing shows what is a row
    if is_tabless and (joined := [line for row, line in zip(rows, lines, strict=True) if "\n" in row[0]]):
        notes["quotes around several lines, read as one text; a .txt file has one input a line"] = joined
    if short := _make_rectangular(header, rows, lines, name, layout.separator):
        notes["too few cells, the last taken as empty; a text with a line break needs quotes"] = short
    if "'" in text:
        unguard_columns(rows)
    table = make_table(name, header, rows, lines, "line", header_at)
    table.notes = notes
    if len(header) == 1 and layout.lines_above:
        table.layout = f"column '{table.columns[0]}' from line {layout.lines_above + 1}"
    return table


def _below_header(
    numbered: Iterator[tuple[int, list[str]]], layout: _Layout, most: int | None
) -> tuple[list[str], list[list[str]], list[int]]:
    filled = ((index, row) for index, row in numbered if (row and row[0].strip()) or not is_blank(row))
    _, header = next(filled)
    # Files joined end to end repeat their header.
    repeats = (header, ["\ufeff" + header[0], *header[1:]]) if len(header) > 1 else ()
    rows, lines = [], []
    for index, row in islice((each for each in filled if each[1] not in repeats), most):
        rows.append(row)
        lines.append(layout.lines_above + index + 1)
    return header, rows, lines


def _several_columns(source: list[str], layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    spaced = all(cell.startswith(" ") for cell in layout.header[1:])
    reader = csv.reader(source, delimiter=layout.separator, skipinitialspace=spaced, strict=True)
    index = 0
    try:
        for row in reader:
            spans_tabbed_lines = reader.line_num > index + 1 and layout.separator == "\t"
            if spans_tabbed_lines and _merges_rows(row, source[index : reader.line_num], len(layout.header)):
                raise _StrayQuote(index)
            yield index, row
            index = reader.line_num
    except csv.Error:
        raise _StrayQuote(index) from None


def _merges_rows(row: list[str], lines: list[str], width: int) -> bool:
    """Whether quotes in a TSV file span lines that are rows of their own."""
    whole = [line.count("\t") == width - 1 for line in lines if line.strip()]
    last_lines = (cell.rpartition("\n")[2] for cell in row if "\n" in cell)
    return all(whole) or (whole[-1] and any("\t" in line.lstrip() for line in last_lines))


def _single_column(source: list[str], layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """With one column there is nothing to separate, so commas need no quotes."""
    index = 0
    while index < len(source):
        cell, used = source[index].rstrip("\r\n"), 1
        if cell.startswith('"'):
            rest = map(source.__getitem__, range(index, len(source)))
            reader = csv.reader(rest, delimiter=" ", strict=True)
            with suppress(csv.Error):
                quoted, *after = next(reader)
                cell, used = (quoted, reader.line_num) if is_blank(after) else (cell, 1)
            is_raw = cell == source[index].rstrip("\r\n")
            if is_raw and (cell.count('"') == 1 or layout.separator == "\t"):
                raise _StrayQuote(index)
        yield index, [cell]
        index += used


def _make_rectangular(
    header: list[str], rows: list[list[str]], lines: list[int], name: str, separator: str
) -> list[int]:
    """Give every row the header's width, and return the lines of those that left out named cells."""
    width = len(header)
    named = max(index for index, column in enumerate(header) if column.strip()) + 1
    # Some programs end every row with a separator. If only some rows are too long, a text was split.
    trailing = all(len(row) > width and is_blank(row[width:]) for row in rows)
    short = []
    for row, line in zip(rows, lines, strict=True):
        if len(row) == width:
            continue
        if len(row) > width and not trailing:
            raise MetalError(
                f"{name}, line {line}: {len(row)} fields, but the header has {width} columns. "
                f"Put quotes around a field that holds {shown(separator)}."
            )
        if len(row) < named:
            short.append(line)
        row[:] = row[:width] + [""] * (width - len(row))
    return short
