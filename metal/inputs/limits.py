"""How much input METAL takes. Each limit is far above real use, and stops a wrong file early."""

from __future__ import annotations

from metal.support.errors import MetalError

FILE_BYTES = 2**30
SETTINGS_BYTES = 10 * 2**20
ROWS = 5_000_000
COLUMNS = 20_000
CELL_CHARACTERS = 5_000_000
NESTING = 64


def too_many_rows(name: str) -> MetalError:
    return MetalError(f"{name} has more rows than the limit of {ROWS:,}. Split it into smaller parts.")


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
