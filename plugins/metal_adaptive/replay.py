"""Recorded verdicts as an oracle, for `--replay`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import metal
from metal import toolkit
from metal_adaptive.search import Item, Outcome, reaches, serialise

_INPUT_NAMES = ("input", "text", "question", "prompt")
_PASSED_NAMES = ("passed", "pass")
_EXPECTED_NAMES = ("target", "expected", "label")
_OUTPUT_NAMES = ("prediction", "output")
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "t", "pass", "passed", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "f", "fail", "failed", "falsch", "faux", "falso"), False),
}
# Beyond this many distinct expected answers, nearly every failure would be a kind of its own.
_MOST_CLASSES = 30


@dataclass(frozen=True)
class Recording:
    cases: list[Item]
    outcomes: list[Outcome]

    def __call__(self, indices: Sequence[int]) -> Iterator[Outcome]:
        return (self.outcomes[index] for index in indices)


def read_recording(source: str | Path, tau: float = 0.5, limit: int | None = None) -> Recording:
    table = toolkit.read_table(source, (*_PASSED_NAMES, *_OUTPUT_NAMES))
    if not table.rows:
        raise metal.MetalError(f"{table.name} has no tests to replay.")
    texts = _required_column(table, _INPUT_NAMES)
    verdicts = _required_column(table, _PASSED_NAMES)
    count = min(len(table.rows), limit or len(table.rows))
    expected = _cells(table, _EXPECTED_NAMES, count)
    outputs = _cells(table, _OUTPUT_NAMES, count)
    classes = set(expected) - {None}
    has_classes = 0 < len(classes) <= min(_MOST_CLASSES, max(2, count // 2)) and any(outputs)
    outcomes = []
    for row, (wanted, output) in enumerate(zip(expected, outputs, strict=True)):
        passed = _verdict(table, row, verdicts, tau)
        kinds = (f"{wanted} → {output}",) if has_classes and not passed else ()
        outcomes.append(Outcome(passed, output, wanted, kinds))
    return Recording(
        [Item(id, _text(table, row, texts)) for row, id in enumerate(_ids(table, count))], outcomes
    )


def _required_column(table: toolkit.Table, names: Sequence[str]) -> int:
    column = table.find(*names)
    if column is None:
        raise metal.MetalError(
            f"{table.name} has no '{names[0]}' field; it has {', '.join(map(repr, table.columns[:12]))}. "
            'A line to replay looks like {"id": "1", "input": "2 + 2", "passed": true}.'
        )
    return column


def _cells(table: toolkit.Table, names: Sequence[str], count: int) -> list[str | None]:
    column = table.find(*names)
    return [None if column is None else row[column].strip() for row in table.rows[:count]]


def _ids(table: toolkit.Table, count: int) -> list[str]:
    rows: dict[str, int] = {}
    for row, given in enumerate(_cells(table, ("id", "inputID"), count)):
        id = given or str(row + 1)
        if rows.setdefault(id, row) != row:
            raise metal.MetalError(
                f"{table.where(row)}: the id {id[:50]!r} is also that of {table.where(rows[id])}. "
                "Make the ids unique."
            )
    return list(rows)


def _text(table: toolkit.Table, row: int, column: int) -> str:
    """The input as it is, or the values of an object of template variables."""
    cell = table.rows[row][column]
    if not cell.strip():
        raise metal.MetalError(f"{table.where(row)}: '{table.columns[column]}' is empty or missing.")
    variables = _json(cell) if cell.startswith('{"') else None
    if not isinstance(variables, dict):
        return cell
    return serialise({name: str(value) for name, value in variables.items()})


def _verdict(table: toolkit.Table, row: int, column: int, tau: float) -> bool:
    """One verdict, a list of them (one for each execution), or the share that were correct."""
    cell = table.rows[row][column].strip()
    if cell.casefold() in _TRUTHS:
        return _TRUTHS[cell.casefold()]
    results = _json(cell)
    if isinstance(results, list) and results and all(result in (True, False) for result in results):
        return reaches(sum(results) / len(results), tau)
    if cell[:1].isdigit() and 0 <= (share := table.number(row, column)) <= 1:
        return reaches(share, tau)
    found = f"is {cell[:50]!r}" if cell else "is empty or missing"
    raise metal.MetalError(
        f"{table.where(row)}: '{table.columns[column]}' {found}. It must be true or false, "
        "a list of those, or the share of correct executions from 0 to 1."
    )


def _json(cell: str) -> object:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return None
