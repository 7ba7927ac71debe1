"""A table of text cells that remembers where each row came from."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from metal.inputs.formats import limits
from metal.inputs.formats.headers import TEXT_NAMES, known_keys, name_key
from metal.support.errors import MetalError


@dataclass(frozen=True)
class Wanted:
    """What a caller wants of a file."""

    columns: Collection[str] = ()
    synonyms: Collection[str] = ()
    sheet: str | None = None
    rows: int | None = None
    encoding: str | None = None
    traces: bool = False
    """An export of traces is read as conversations, and not by its columns."""
    cut: bool = False
    """The text is only the beginning of the file."""

    @cached_property
    def known(self) -> frozenset[str]:
        """The keys of the names that tell a header from other rows."""
        return known_keys([*self.columns, *self.synonyms])

    @cached_property
    def texts(self) -> frozenset[str]:
        """The keys of the names under which an input's text is looked for."""
        return frozenset(map(name_key, (*TEXT_NAMES, *self.columns, *self.synonyms))) - {""}

    def growing(self, read: Callable[[Wanted], Table]) -> Iterator[Table]:
        """The first `rows` rows, then twice as many, and so on up to the whole table."""
        wanted = self
        while True:
            yield (table := read(wanted))
            if wanted.rows is None or len(table.rows) < wanted.rows:
                return
            wanted = replace(wanted, rows=2 * wanted.rows)


@dataclass
class Table:
    """A user's table. Every cell is text, as typed, and every row has one cell for each column."""

    name: str
    """The file, as messages name it."""
    columns: list[str]
    rows: list[list[str]]
    _positions: Sequence[int] = ()
    _unit: str = "line"
    _header_at: str = ""
    layout: str = ""
    """How the file was read, if not by columns."""
    notes: dict[str, list[int]] = field(default_factory=dict)
    """The positions of the rows that were mended, by what they had."""
    skipped: dict[str, list[int]] = field(default_factory=dict)
    """The positions of the rows that give no input, likewise."""
    warnings: list[str] = field(default_factory=list)
    encoding: str = ""
    """The text's encoding, unless that is UTF-8."""
    is_export: bool = False
    """Its rows were gathered from traces, where nobody can mend one, so a malformed row is skipped."""

    def position(self, row_index: int) -> int:
        """The number of a row's line, row or item in its file."""
        return self._positions[row_index] if self._positions else row_index + 2

    def where(self, row_index: int) -> str:
        """A row's place, to begin a message with: `reviews.csv, line 7`."""
        return f"{self.name}, {self._unit} {self.position(row_index)}"

    def places(self, positions: Sequence[int]) -> str:
        """The first few of some positions: `(lines 3, 7, 9, ...)`."""
        listed = ", ".join(map(str, positions[:5])) + (", ..." if len(positions) > 5 else "")
        return f"({self._unit}{'s' if len(positions) > 1 else ''} {listed})"

    def note(self, what: str, row_index: int) -> None:
        """Record that a row was mended."""
        self.notes.setdefault(what, []).append(self.position(row_index))

    def check_names(self, used: Sequence[str]) -> None:
        """Refuse a table that has any of these columns twice."""
        counts = Counter(map(name_key, self.columns))
        for column in reversed(used):
            if (key := name_key(column)) and counts[key] > 1:
                where = self._header_at or self.name
                raise MetalError(f"{where}: two columns are called {shown(column)}. Rename or remove one.")

    def find(self, *names: str) -> int | None:
        """The index of the first of these columns that exists, ignoring case, spaces and underscores."""
        keys = [name_key(column) for column in self.columns]
        return next((keys.index(key) for key in map(name_key, names) if key and key in keys), None)

    def number(self, row_index: int, column_index: int) -> float:
        """A cell as a finite number, which may have a decimal comma or a percent sign."""
        cell = self.rows[row_index][column_index]
        try:
            value = float(cell)
        except ValueError:
            value = self._spelled_number(cell, row_index)
        if math.isfinite(value) and "_" not in cell:
            return value
        found = f"holds {shown(cell)}" if cell.strip() else "is empty"
        column = self.columns[column_index]
        raise MetalError(f"{self.where(row_index)}: '{column}' needs a number, but {found}.")

    def _spelled_number(self, cell: str, row_index: int) -> float:
        text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-").replace("٫", ".")
        percent = text.endswith("%")
        text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", text.removesuffix("%").strip())
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            if len(self._decimal_marks) != 1:
                raise MetalError(
                    f"{self.where(row_index)}: {shown(cell)} could be {text.replace(',', '.')} or "
                    f"{text.replace(',', '')}. Write it in one of those ways."
                )
            text = text.replace(",", "." if "," in self._decimal_marks else "")
        elif re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
            text = text.replace(",", "")
        elif re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d*", text):
            text = text.replace(".", "")
        try:
            return float(text.replace(",", ".")) / (100 if percent else 1)
        except ValueError:
            return math.nan

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks in the table's numbers that cannot be thousands separators."""
        certain = re.compile(r"\s*[-+]?(?:0?([.,])\d+|\d+([.,])(?:\d{1,2}|\d{4,}))\s*%?\s*")
        matches = (certain.fullmatch(cell) for row in self.rows for cell in row)
        return {match[1] or match[2] for match in matches if match}


def make_table(
    name: str,
    header: Sequence[str],
    rows: list[list[str]],
    positions: Sequence[int],
    unit: str,
    header_at: str,
) -> Table:
    """Check what any format has read, and drop columns that have neither a name nor a value."""
    if len(header) > limits.COLUMNS:
        raise limits.too_many_columns(header_at)
    if len(rows) > limits.ROWS:
        raise limits.too_many_rows(name)
    columns = [column.strip().strip("\ufeff\u200b") for column in header]
    kept = [
        index for index, column in enumerate(columns) if column or any(row[index].strip() for row in rows)
    ]
    if len(kept) < len(columns):
        columns = [columns[index] for index in kept]
        rows = [[row[index] for index in kept] for row in rows]
    table = Table(name, columns, rows, positions, unit, header_at)
    if max(map(len, chain.from_iterable(rows)), default=0) > limits.CELL_CHARACTERS:
        longest = max(range(len(rows)), key=lambda index: max(map(len, rows[index])))
        raise limits.too_long(table.where(longest))
    return table


def shown(text: str) -> str:
    """A user's text for a message: quoted, short, and with control characters spelt out."""
    return repr(text if len(text) <= 50 else text[:47] + "...")
