"""The one reader for users' tables, in every format."""

from __future__ import annotations

import codecs
import io
import sys
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from metal.inputs.formats import limits
from metal.inputs.formats.decoding import decode, open_file, read_stream, unfenced
from metal.inputs.formats.delimited import read_delimited, read_undeclared
from metal.inputs.formats.grid import Table, Wanted
from metal.support.errors import MetalError

_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_JSON = (".json", ".jsonl", ".ndjson")
_FIRST_BYTES = 2**18


def read_table(source: str | Path, expected: Collection[str] = ()) -> Table:
    """Read CSV, TSV, JSON, JSON Lines, xlsx, Parquet or plain text; `-` is standard input.

    `expected` names columns that the caller will look for, which helps to tell the header from a
    title above it. Raises `MetalError`, with file and line, for what cannot be read with certainty.
    """
    [table] = read_tables(source, Wanted(expected))
    table.check_names(table.columns)
    return table


def read_tables(source: str | Path, wanted: Wanted) -> Generator[Table, None, None]:
    """The first `wanted.rows` rows, then twice as many, and so on up to the whole table."""
    with _opened(source) as (stream, name, suffix):
        data = stream.read(_FIRST_BYTES)
        if wanted.sheet and not data.startswith(b"PK\x03\x04"):
            raise MetalError(f"--sheet is for an .xlsx workbook, but {name} is not one.")
        binary = data.startswith((b"PK\x03\x04", b"PAR1"))
        if not stream.seekable() and (binary or not wanted.rows):
            stream = io.BytesIO(read_stream(stream, name, limits.FILE_BYTES, data))
        if binary:
            from metal.inputs.formats.binary import read_parquet, read_workbook

            read = read_parquet if data.startswith(b"PAR1") else read_workbook
            yield from wanted.growing(lambda wanted: read(stream, name, wanted))
        elif wanted.rows:
            yield from wanted.growing(_Beginning(stream, data, name, suffix).read)
        else:
            stream.seek(0)
            limits.check_row_count(stream, name, is_json=suffix in _JSON)
            stream.seek(0)
            yield _read_text(read_stream(stream, name, limits.FILE_BYTES), name, suffix, wanted)


@contextmanager
def _opened(source: str | Path) -> Iterator[tuple[IO[bytes], str, str]]:
    if source != "-":
        path = Path(source).expanduser() if str(source).startswith("~/") else Path(source)
        with open_file(path, limits.FILE_BYTES) as file:
            yield file, str(source), path.suffix.lower()
    elif sys.stdin is None or sys.stdin.closed:
        yield io.BytesIO(), "standard input", ""
    else:
        buffer = getattr(sys.stdin, "buffer", None)
        yield buffer or io.BytesIO(sys.stdin.read().encode(errors="replace")), "standard input", ""


class _Beginning:
    """Reads no more of a text file than its first rows need."""

    def __init__(self, stream: IO[bytes], data: bytes, name: str, suffix: str) -> None:
        self._stream, self._data, self._name, self._suffix = stream, data, name, suffix

    def read(self, wanted: Wanted) -> Table:
        """A part may end within a row, so rows count only once a longer part gives the same."""
        earlier = None
        while more := self._stream.read(len(self._data)):
            part = self._data if 0 in self._data[:100] else self._data.rstrip(bytes(range(128, 256)))
            self._data += more
            if len(self._data) > limits.FILE_BYTES:
                raise limits.too_large(self._name, limits.FILE_BYTES)
            try:
                table = _read_text(part, self._name, self._suffix, replace(wanted, cut=True))
            except MetalError:
                continue
            if len(table.rows) == wanted.rows and table.rows == earlier:
                return table
            earlier = table.rows
        return _read_text(self._data, self._name, self._suffix, wanted)


def _read_text(data: bytes, name: str, suffix: str, wanted: Wanted) -> Table:
    text, encoding = decode(data, name, wanted.encoding)
    del data
    table = _parse(text, name, suffix, wanted)
    if codecs.lookup(encoding).name not in ("ascii", "utf-8", "utf-8-sig"):
        table.encoding = encoding
    return table


def _parse(text: str, name: str, suffix: str, wanted: Wanted) -> Table:
    text = unfenced(text)
    if not text or text.isspace():
        raise MetalError(f"{name} is empty.")
    if suffix in (".xlsx", ".xlsm", ".parquet"):
        raise MetalError(
            f"{name} holds text, though its name ends in {suffix}. Rename it, or export it again."
        )
    start = text[:1000].lstrip()
    if start[:15].lower().startswith(("<!doctype html", "<html", "<?xml")):
        raise MetalError(f"{name} is a web page or XML, not a table. Export the data as CSV.")
    if suffix in _JSON or start.startswith(("{", "[")):
        from metal.inputs.formats.json_table import read_json, starts_like_json
        from metal.inputs.traces.exports import traces_in_json

        if suffix in _JSON or starts_like_json(start):
            traces = traces_in_json(text, name, wanted) if wanted.traces else None
            return traces or read_json(text, name, wanted, in_lines=suffix in _JSON[1:])
    if suffix in _DELIMITED:
        return read_delimited(text, name, wanted, prefer="," if suffix == ".csv" else "\t")
    return read_undeclared(text, name, wanted, plain=suffix == ".txt")
