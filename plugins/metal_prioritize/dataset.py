"""A pool together with what no prioritiser may see: its labels, and where it came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from string import ascii_uppercase
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import metal_mucs
from metal import Record, Task, toolkit
from metal_prioritize.prioritizer import Pool

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Flags, Floats, Indices


class Rejection(NamedTuple):
    id: str
    mutant: int
    reason: str


@dataclass(frozen=True)
class Measurements:
    """Class probabilities as a --probs file holds them: a row for each input and each mutant."""

    task: Task
    source: str
    records: Sequence[Record]
    owners: Indices
    """Each row's place in `records`."""
    mutants: Indices
    """Each row's mutant number; 0 is the original."""
    vectors: Floats
    problems: Mapping[int, str]
    """Why each row without a usable vector has none."""
    repairs: Counter[str]


@dataclass(frozen=True)
class Dataset:
    pool: Pool
    task: Task
    source: str
    """Where the probabilities came from."""
    records: Sequence[Record]
    """In the pool's order, as are `answers` and the keys of `faults`."""
    answers: Sequence[str]
    faults: Mapping[int, bool]
    """For each input with a label: whether the model's answer is wrong."""
    rejected: Sequence[Rejection] = ()
    repairs: Counter[str] = field(default_factory=Counter)
    strange_labels: Counter[str] = field(default_factory=Counter)
    """Labels that name no class, and so count as missing."""


def shuffled(records: Sequence[Record], seed: int) -> list[int]:
    """An order that depends on the seed and the ids alone."""
    keys = [blake2b(f"{seed}\0{record.id}".encode(), digest_size=8).digest() for record in records]
    return sorted(range(len(records)), key=keys.__getitem__)


def true_classes(task: Task, records: Sequence[Record]) -> dict[int, int]:
    """The class of each record whose label names one."""
    places = {label: place for place, label in enumerate(task.labels)}
    spellings = {record.label for record in records}
    matches = {typed: toolkit.match_label(task, typed) for typed in spellings if typed}
    return {
        row: places[label] for row, each in enumerate(records) if (label := matches.get(each.label or ""))
    }


def build_dataset(measured: Measurements, seed: int, encoder: toolkit.Encoder | None) -> Dataset:
    """Smooth and shuffle. An input whose own vector was rejected has no answer to rank, and is left out."""
    usable = np.ones(len(measured.owners), dtype=bool)
    usable[list(measured.problems)] = False
    original_row = np.full(len(measured.records), -1)
    originals = np.flatnonzero(usable & (measured.mutants == 0))
    original_row[measured.owners[originals]] = originals
    order = np.array(shuffled(measured.records, seed), dtype=np.intp)
    order = order[original_row[order] >= 0]
    place = np.full(len(measured.records), -1)
    place[order] = np.arange(len(order))

    probabilities = original = measured.vectors[original_row[order]]
    votes = None
    mutants = np.flatnonzero(usable & (measured.mutants > 0) & (place[measured.owners] >= 0))
    if len(mutants):
        # Summing in the mutants' own order keeps rounding, and so ties, independent of the file's.
        mutants = mutants[measured.mutants[mutants].argsort()]
        probabilities, votes = metal_mucs.smooth(
            original, measured.vectors[mutants], place[measured.owners[mutants]]
        )
    # Every method shares these, so none may change them.
    probabilities.flags.writeable = original.flags.writeable = False

    records = [measured.records[index] for index in order.tolist()]
    texts = [record.text for record in records]
    pool = Pool(
        ids=[record.id for record in records],
        classes=tuple(measured.task.labels),
        probabilities=probabilities,
        original=original,
        votes=votes,
        texts=texts if any(texts) else None,
        encoder=encoder,
        seed=seed,
        offered=_offered(measured.task, records),
    )
    predicted, truth = pool.predicted.tolist(), true_classes(measured.task, records)
    return Dataset(
        pool,
        measured.task,
        measured.source,
        records,
        answers=[pool.classes[index] for index in predicted],
        faults={row: predicted[row] != right for row, right in truth.items()},
        rejected=[
            Rejection(measured.records[measured.owners[row]].id, int(measured.mutants[row]), reason)
            for row, reason in sorted(measured.problems.items())
        ],
        repairs=measured.repairs,
        strange_labels=Counter(
            repr(each.label[:30]) for row, each in enumerate(records) if each.label and row not in truth
        ),
    )


def _offered(task: Task, records: Sequence[Record]) -> Flags | None:
    if task.options is None:
        return None
    counts = np.array([len(toolkit.list_items(record.fields, task.options)) for record in records])
    places = np.array([ascii_uppercase.find(name) if len(name) == 1 else -1 for name in task.labels])
    offered: Flags = places < counts[:, None]
    return None if offered.all() else offered
