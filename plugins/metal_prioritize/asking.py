"""From a task, its inputs and a model to a dataset of class probabilities."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

import metal_mucs
from metal import IncompleteError, Record, Task, toolkit
from metal_prioritize.dataset import Measurements
from metal_prioritize.options import Options

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats

Family = Sequence[Mapping[str, str]]
"""An input's fields, followed by those of its mutants."""
Confidence = tuple[tuple[float, ...] | None, str]

_CONTENT_FREE = ("N/A", "[MASK]", "...")
_MUTANTS = 10


@dataclass(frozen=True)
class Asked:
    pool: Measurements
    texts: Sequence[str]
    """One for each row of `pool`."""
    training: Measurements | None
    content_free: Floats | None


def families_of(session: toolkit.Session, records: Sequence[Record], options: Options) -> list[Family]:
    inputs = [record.fields for record in records]
    if not options.wants_mutants:
        return [[fields] for fields in inputs]
    count = options.mutants or _MUTANTS
    mutants = metal_mucs.make_mutants(session, inputs, count, options.steps, options.operators)
    if unchanged := sum(not each for each in mutants):
        session.warn(
            f"No operator applies to {unchanged:,} of {len(inputs):,} inputs, so they have no mutants."
        )
    return [[fields, *each] for fields, each in zip(inputs, mutants, strict=True)]


def ask_classifier(session: toolkit.Session, options: Options, probe: bool) -> Asked:
    """Ask about the pool, the training set and the probes at once, so that one estimate covers them."""
    task, records = session.task, session.records
    training = toolkit.read_records(options.train, task, session.settings.column) if options.train else []
    families = families_of(session, [*records, *training], options)
    probes = _content_free(task) if probe else []
    inputs = [fields for family in families for fields in family]
    source, confidences = metal_mucs.ask_confidences(session, [*inputs, *probes], options.confidence)

    remaining = iter(confidences)
    answered = [list(islice(remaining, len(family))) for family in families]
    pool = _measurements(task, source, records, answered[: len(records)])
    if all(family[0][0] is None for family in answered[: len(records)]):
        raise _nothing_usable(pool)
    probed = [vector for vector, _ in remaining if vector]
    return Asked(
        pool,
        [replace(records[0], fields=fields).text for fields in inputs[: len(pool.owners)]],
        _measurements(task, source, training, answered[len(records) :]) if training else None,
        np.mean(probed, axis=0) if probed else None,
    )


def _content_free(task: Task) -> list[Mapping[str, str]]:
    """Inputs that say nothing. Their fields differ, or a pair of programs would be a perfect clone."""
    return [
        {name: _CONTENT_FREE[(turn + place) % len(_CONTENT_FREE)] for place, name in enumerate(task.fields)}
        for turn in range(len(_CONTENT_FREE))
    ]


def _measurements(
    task: Task, source: str, records: Sequence[Record], families: Sequence[Sequence[Confidence]]
) -> Measurements:
    rows = [confidence for family in families for confidence in family]
    return Measurements(
        task,
        source,
        records,
        owners=np.repeat(np.arange(len(families)), [len(family) for family in families]),
        mutants=np.concatenate([np.arange(len(family)) for family in families]),
        vectors=np.array([vector or [np.nan] * len(task.labels) for vector, _ in rows]),
        problems={row: note for row, (vector, note) in enumerate(rows) if vector is None},
        repairs=Counter(note for vector, note in rows if vector and note),
    )


def _nothing_usable(pool: Measurements) -> IncompleteError:
    reasons = Counter(pool.problems.values())
    message = f"No reply gave class probabilities ({tally(reasons)})."
    if "no-probabilities" in reasons:
        message += " If the model can only name a label, use --confidence votes."
    return IncompleteError(message)


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common(5))
