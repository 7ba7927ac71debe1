"""How much input METAL takes. Each limit is far above real use, and stops a wrong file early."""

from __future__ import annotations

from typing import IO

from metal.support.errors import MetalError

FILE_BYTES = 2**30
SETTINGS_BYTES = 10 * 2**20
ROWS = 5_000_000
COLUMNS = 20_000
CELL_CHARACTERS = 5_000_000
NESTING = 64
_ROWS_ABOVE_A_HEADER = 50


def check_row_count(stream: IO[bytes], name: str, is_json: bool) -> None:
    """Refuse an endless text file before its rows fill the memory."""
    rows, in_quotes = 0, False
    while block := (stream.read(2**20) + stream.readline(2**20)).replace(b"\0", b""):
        if is_json:
            rows += block.count(b"\n{")
        else:
            parts = block.split(b'"')
            rows += sum(map(bool, b'"'.join(parts[in_quotes::2]).splitlines()))
            in_quotes ^= len(parts) % 2 == 0
        if rows > ROWS + _ROWS_ABOVE_A_HEADER:
            raise too_many_rows(name)


def too_large(name: str, limit: int) -> MetalError:
    return MetalError(f"{name} is larger than the limit of {limit // 2**20:,} MiB.")


def too_many_rows(name: str) -> MetalError:
    return MetalError(f"{name} has more rows than the limit of {ROWS:,}. Split it, or use --limit.")


def too_many_columns(where: str) -> MetalError:
    return MetalError(f"{where}: there are more columns than the limit of {COLUMNS:,}.")


def too_long(where: str) -> MetalError:
    return MetalError(f"{where}: a field is longer than the limit of {CELL_CHARACTERS:,} characters.")


def too_deep(where: str) -> MetalError:
    return MetalError(f"{where}: values are nested deeper than the limit of {NESTING} levels.")


def check_nesting(value: object, where: str) -> None:
    if is_too_deep(value):
        raise too_deep(where)


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return False
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
    return True
