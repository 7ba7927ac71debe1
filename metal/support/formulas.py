"""The leading apostrophe that stops a spreadsheet from running a cell as a formula.

A text that already looks guarded gets one more apostrophe, so `unguard` undoes `guard` exactly.
"""

from __future__ import annotations

import re

_RISKY = re.compile(r"'*(?:[\t\r]|\s*[-=+@＝＋－＠])")
_NUMBER = re.compile(r"\s*[-+][\d.,]*(?:[eE][-+]?\d+)?\s*")


def guard(text: str) -> str:
    return text if text[:1].isalnum() or not _RISKY.match(text) else "'" + text


def unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _RISKY.match(cell) else cell


def unguard_columns(rows: list[list[str]]) -> None:
    """Undo the guards in a table of unknown origin, in place.

    A column with an unguarded formula was not written by `guard`, so its apostrophes are text.
    """
    for column in range(len(rows[0]) if rows else 0):
        guarded = [row for row in rows if row[column][:1] == "'" and _RISKY.match(row[column])]
        if guarded and not any(_is_bare_formula(row[column]) for row in rows):
            for row in guarded:
                row[column] = row[column][1:]


def _is_bare_formula(cell: str) -> bool:
    return cell[:1] != "'" and bool(_RISKY.match(cell)) and not _NUMBER.fullmatch(cell)
