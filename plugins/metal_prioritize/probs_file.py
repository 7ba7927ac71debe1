"""--probs files: `id`, a `p_CLASS` column a class, and optionally `text`, `label` and `mutant`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from metal import MetalError, Record, Task, toolkit
from metal_prioritize.dataset import Measurements

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices

_SUM_TOLERANCE = 1e-3
_NAMES = {"id": ("id", "inputID"), "text": ("text", "input"), "label": ("label",), "mutant": ("mutant",)}


def read_probs(source: str, column: Sequence[str] = (), limit: int | None = None) -> Measurements:
    """`column` holds `NAME` for the text, or `ROLE=NAME` for any of id, text, label and mutant."""
    table = toolkit.read_table(source, ["mutant"])
    classes = {
        match[1]: at
        for at, name in enumerate(table.columns)
        if (match := re.fullmatch(r"[pP]_\s*(.+)", name))
    }
    if len(classes) < 2:
        raise MetalError(
            f"{table.name} needs a p_CLASS column for each of at least two classes, such as p_yes and p_no. "
            f"It has: {', '.join(map(repr, table.columns[:12]))}."
        )
    if not table.rows:
        raise MetalError(f"{table.name} has no inputs, only a header.")
    records, owners, mutants = _inputs(table, _roles(table, column))
    records = records[:limit]
    rows = np.flatnonzero(owners < len(records))
    owners, mutants, vectors = owners[rows], mutants[rows], _numbers(table, rows.tolist(), classes.values())

    problems = _problems(vectors)
    originals = np.flatnonzero(mutants == 0).tolist()
    if all(row in problems for row in originals):
        first = int(rows[originals[0]])
        cells = ", ".join(repr(table.rows[first][at][:20]) for at in classes.values())
        reason = problems[originals[0]]
        raise MetalError(
            f"{table.where(first)}: {cells} cannot be probabilities ({reason}), and no other input has any."
            + (" Logits and log probabilities need a softmax first." if reason == "negative" else "")
        )
    vectors[list(problems)] = 1 / len(classes)
    totals = vectors.sum(axis=1, keepdims=True)
    repairs = +Counter(renormalised=int((abs(totals - 1) > _SUM_TOLERANCE).sum()))
    task = Task("probs", "{text}", labels=dict.fromkeys(classes, ()))
    return Measurements(task, "file", records, owners, mutants, vectors / totals, problems, repairs)


def write_probs(path: Path, measured: Measurements, texts: Sequence[str]) -> None:
    """Save what a model gave, with each row's text, in the form that `read_probs` takes."""
    classes = measured.task.labels
    rows = []
    for row, (owner, mutant) in enumerate(
        zip(measured.owners.tolist(), measured.mutants.tolist(), strict=True)
    ):
        record = measured.records[owner]
        label = record.label and (toolkit.match_label(measured.task, record.label) or record.label)
        # As text, because floats are written with ten digits and that could make or break a tie.
        vector = (
            [""] * len(classes) if row in measured.problems else map(repr, measured.vectors[row].tolist())
        )
        rows.append([record.id, mutant, texts[row], label, *vector])
    toolkit.write_csv(path, ["id", "mutant", "text", "label", *(f"p_{name}" for name in classes)], rows)


def _roles(table: toolkit.Table, wishes: Sequence[str]) -> dict[str, int | None]:
    roles = {role: table.find(*names) for role, names in _NAMES.items()}
    for wish in wishes:
        role, name = wish.split("=", 1) if "=" in wish else ("text", wish)
        if role not in roles:
            raise MetalError(f"--column {wish}: there is no field '{role}'. {toolkit.suggest(role, roles)}")
        roles[role] = table.find(name)
        if roles[role] is None and name.strip():
            raise MetalError(f"{table.name} has no column '{name}'. {toolkit.suggest(name, table.columns)}")
    if roles["id"] is None and roles["mutant"] is not None:
        raise MetalError(f"{table.name} needs an 'id' column, to say which input each mutant belongs to.")
    return roles


def _inputs(table: toolkit.Table, roles: dict[str, int | None]) -> tuple[list[Record], Indices, Indices]:
    """The originals; and for each row, its original's place among them and its mutant number."""
    id_at, text_at, label_at, mutant_at = (roles[role] for role in _NAMES)
    records: list[Record] = []
    places: dict[str, int] = {}
    rows: dict[tuple[str, int], int] = {}
    for row, cells in enumerate(table.rows):
        id = str(row + 1) if id_at is None else cells[id_at].strip()
        if not id:
            raise MetalError(f"{table.where(row)}: the id is empty.")
        mutant = 0 if mutant_at is None else _mutant_number(table, row, mutant_at)
        if (earlier := rows.setdefault((id, mutant), row)) != row:
            raise MetalError(
                f"{table.where(row)}: the id {id[:50]!r} is a duplicate of {table.where(earlier)}. "
                "Make the ids unique, or number an input's rows in a 'mutant' column, from 0."
            )
        if mutant == 0:
            places[id] = len(records)
            label = None if label_at is None else cells[label_at].strip() or None
            records.append(Record(id, {} if text_at is None else {"text": cells[text_at]}, label))
    for (id, _), row in rows.items():
        if id not in places:
            raise MetalError(f"{table.where(row)}: the id {id[:50]!r} has no original, a row with mutant 0.")
    return records, np.array([places[id] for id, _ in rows]), np.array([mutant for _, mutant in rows])


def _mutant_number(table: toolkit.Table, row: int, at: int) -> int:
    number = table.number(row, at) if table.rows[row][at].strip() else 0.0
    if not (0 <= number < 2**31 and number.is_integer()):
        raise MetalError(f"{table.where(row)}: 'mutant' is a whole number from 0, not {number:g}.")
    return int(number)


def _numbers(table: toolkit.Table, rows: Sequence[int], columns: Collection[int]) -> Floats:
    """The cells as numbers, with NaN for any that is not one."""
    numbers = np.full((len(rows), len(columns)), np.nan)
    for place, row in enumerate(rows):
        with suppress(MetalError):
            numbers[place] = [table.number(row, at) for at in columns]
    return numbers


def _problems(vectors: Floats) -> dict[int, str]:
    with np.errstate(over="ignore"):
        totals = vectors.sum(axis=1)
        sums = np.nansum(vectors[:-1], axis=0)
    ends_in_sums = len(vectors) > 2 and totals[-1] > 1.5 and np.allclose(vectors[-1], sums, rtol=0.01)
    kinds = {
        "totals-row": (np.arange(len(vectors)) == len(vectors) - 1) & ends_in_sums,
        "all-zero": totals == 0,
        "negative": (vectors < 0).any(axis=1),
        "not-a-number": ~np.isfinite(totals),
    }
    return {row: reason for reason, rows in kinds.items() for row in np.flatnonzero(rows).tolist()}
