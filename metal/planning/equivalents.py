"""`--equivalent COLUMN`: rows that share a value must get the answer of the first of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.core.case import Case
from metal.core.task import Record
from metal.support.errors import MetalError

EQUIVALENT = "equivalent"


def first_rows(records: Sequence[Record], column: str) -> dict[str, Record]:
    """By id, the first row with the same value, for each row that shares its value with another."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        if value := record.columns.get(column):
            groups.setdefault(value, []).append(record)
    firsts = {record.id: group[0] for group in groups.values() if len(group) > 1 for record in group}
    if not firsts:
        raise MetalError(
            f"--equivalent {column}: no two of the {len(records):,} rows that were read share a value. "
            "Give a text and its translations or paraphrases the same one."
        )
    return firsts


def drop_self_comparisons(cases: Sequence[Case], firsts: Mapping[str, Record]) -> None:
    """A first row is what the others are compared with, and no test that was skipped."""
    for case in cases:
        if (first := firsts.get(case.record.id)) and first.id == case.record.id:
            case.pairs = [pair for pair in case.pairs if pair.perturbation != EQUIVALENT]
