"""From a task, its inputs and a model to a dataset of class probabilities."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from string import ascii_uppercase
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


def task_with_classes(session: toolkit.Session) -> Task:
    """The task with a label for each class. A choice's are the letters of its longest list of options."""
    task = session.task
    return max(
        (metal_mucs.with_classes(task, record.fields) for record in session.records),
        key=lambda each: len(each.labels),
    )


def ask_classifier(session: toolkit.Session, classes: Task, options: Options, probe: bool) -> Asked:
    """Ask about the pool, the training set and the probes at once, so that one estimate covers them."""
    task, records = session.task, session.records
    training = toolkit.read_records(options.train, task, session.settings.column) if options.train else []
    families = families_of(session, [*records, *training], options)
    probes = _content_free(task, len(classes.labels) - len(task.labels)) if probe else []
    inputs = [fields for family in families for fields in family]
    confidences: Sequence[Confidence]
    source, confidences = metal_mucs.ask_confidences(session, [*inputs, *probes], options.confidence)
    if task.options:
        confidences = [_widened(each, task, classes) for each in confidences]
        records, training = _lettered(session, records), _lettered(session, training)

    remaining = iter(confidences)
    answered = [list(islice(remaining, len(family))) for family in families]
    pool = _measurements(classes, source, records, answered[: len(records)])
    if all(family[0][0] is None for family in answered[: len(records)]):
        raise _nothing_usable(pool)
    probed = [vector for vector, _ in remaining if vector]
    return Asked(
        pool,
        [replace(records[0], fields=fields).text for fields in inputs[: len(pool.owners)]],
        _measurements(classes, source, training, answered[len(records) :]) if training else None,
        np.mean(probed, axis=0) if probed else None,
    )


def _content_free(task: Task, option_count: int) -> list[Mapping[str, str]]:
    """Inputs that say nothing. Their fields differ, or a pair of programs would be a perfect clone."""

    def paths(name: str) -> list[str]:
        if name == task.options:
            return [f"{name}.{number}" for number in range(1, option_count + 1)]
        if name == task.messages:
            return [f"{name}.1.user"]
        return [f"{name}.1" if name in task.lists else name]

    return [
        {
            path: _CONTENT_FREE[(turn + place) % len(_CONTENT_FREE)]
            for place, name in enumerate(task.fields)
            for path in paths(name)
        }
        for turn in range(len(_CONTENT_FREE))
    ]


def _widened(confidence: Confidence, task: Task, classes: Task) -> Confidence:
    """A choice's probabilities, with zeros for the letters that only other inputs have."""
    vector, note = confidence
    if vector is None:
        return confidence
    letters, lacking = len(vector) - len(task.labels), len(classes.labels) - len(vector)
    if lacking < 0:
        return None, "more-options-than-the-pool"
    return (*vector[:letters], *[0.0] * lacking, *vector[letters:]), note


def _lettered(session: toolkit.Session, records: Sequence[Record]) -> list[Record]:
    """A choice's inputs, with each expected answer as its letter, however the data gives it."""
    task, kind = session.task, session.get("answers", session.task.answer)

    def letter(record: Record) -> str | None:
        expected = record.label and kind.reference(record.label, task, record.fields)
        if not expected:
            # It must not pass for the letter of another input's option.
            return record.label and f"{record.label} (no option of its input)"
        return str(expected.value if expected.data is None else ascii_uppercase[expected.data])

    return [replace(record, label=letter(record)) for record in records]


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
