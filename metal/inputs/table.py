"""The one reader for users' tables, in every format."""

from __future__ import annotations

import sys
from collections.abc import Collection
from pathlib import Path

from metal.inputs import limits
from metal.inputs.decoding import decode, read_file, read_stream, unfenced
from metal.inputs.delimited import read_delimited, read_undeclared
from metal.inputs.grid import Table
from metal.inputs.headers import known_keys
from metal.support.errors import MetalError

_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_JSON = (".json", ".jsonl", ".ndjson")


def read_table(source: str | Path, expected: Collection[str] = ()) -> Table:
    """Read CSV, TSV, JSON, JSON Lines, xlsx, Parquet or plain text; `-` is standard input.

    `expected` names columns that the caller will look for, which helps to tell the header from a
    title above it. Raises `MetalError`, with file and line, for what cannot be read with certainty.
    """
    if source == "-":
        name, suffix, data = "standard input", "", _read_stdin()
    else:
        path = Path(source).expanduser() if str(source).startswith("~/") else Path(source)
        name, suffix, data = str(source), path.suffix.lower(), read_file(path, limits.FILE_BYTES)
    known = known_keys(expected)
    if data.startswith((b"PK\x03\x04", b"PAR1")):
        from metal.inputs.binary import read_parquet, read_workbook

        return read_parquet(data, name) if data.startswith(b"PAR1") else read_workbook(data, name, known)
    text = unfenced(decode(data, name))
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
        from metal.inputs.json_table import read_json, starts_like_json

        if suffix in _JSON or starts_like_json(start):
            return read_json(text, name, known)
    if suffix in _DELIMITED:
        return read_delimited(text, name, known, prefer="," if suffix == ".csv" else "\t")
    return read_undeclared(text, name, known, expected)


def _read_stdin() -> bytes:
    if sys.stdin is None or sys.stdin.closed:
        return b""
    if not hasattr(sys.stdin, "buffer"):
        return sys.stdin.read().encode(errors="replace")
    return read_stream(sys.stdin.buffer, "standard input", limits.FILE_BYTES)
