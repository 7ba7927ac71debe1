"""METAL's own CSV files: UTF-8, written atomically, and safe to open in a spreadsheet."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from metal.support.errors import MetalError
from metal.support.files import atomic_write
from metal.support.formulas import guard, unguard

_REMEMBERED_CELLS = 4096
_LONGEST_CELL = 2**31 - 1


class _Cells(dict[object, str]):
    """Each value's CSV form. Most cells repeat one from a nearby row, and cost one look-up."""

    def __missing__(self, value: object) -> str:
        if isinstance(value, str):
            cell = guard(value)
            if '"' in cell:
                cell = '"' + cell.replace('"', '""') + '"'
            elif "," in cell or "\n" in cell or "\r" in cell:
                cell = f'"{cell}"'
        elif value is None:
            cell = ""
        elif type(value) is int:  # numbers are not remembered, because 1, 1.0 and True are one key
            return str(value)
        else:
            return self._other(value)
        if len(self) >= _REMEMBERED_CELLS:
            self.clear()
        self[value] = cell
        return cell

    def _other(self, value: object) -> str:
        if isinstance(value, float):
            return f"{value:.10g}" if value == value else ""
        if isinstance(value, bool):
            return "true" if value else "false"
        if hasattr(value, "item"):  # a NumPy scalar
            return self[value.item()]
        return self[str(value)]


@contextmanager
def open_csv(path: str | Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Write a CSV file row by row, through the function that this yields.

    None and NaN are empty cells, floats have ten significant digits, and a text that a spreadsheet
    would run as a formula gets a leading apostrophe.
    """
    cell = _Cells().__getitem__
    with atomic_write(path) as file:

        def write(row: Iterable[object]) -> None:
            file.write((",".join(map(cell, row)) or '""') + "\n")

        write(header)
        yield write


def write_csv(path: str | Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a whole CSV file atomically, with formulas neutralised and None as an empty cell."""
    with open_csv(path, header) as write:
        for row in rows:
            write(row)


def read_own_csv(path: str | Path) -> Iterator[dict[str, str]]:
    """Stream the rows of a file that `open_csv` wrote, with each text exactly as it was given."""
    csv.field_size_limit(_LONGEST_CELL)
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, strict=True)
            header = [unguard(name) for name in next(reader, [])]
            for row in filter(None, reader):
                if len(row) != len(header):
                    raise csv.Error(f"{len(row)} cells under {len(header)} columns")
                cells = [unguard(cell) if cell[:1] == "'" else cell for cell in row]
                yield dict(zip(header, cells, strict=False))
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise MetalError(f"{path} is no longer UTF-8. Was it saved again by another program?") from error
    except csv.Error as error:
        raise MetalError(f"{path}, line {reader.line_num}: the file is damaged ({error}).") from error
