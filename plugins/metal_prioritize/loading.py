"""From the options to a dataset and its folder, by way of a file or a model."""

from __future__ import annotations

from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from metal import MetalError, Task, toolkit
from metal_prioritize.asking import ask_classifier, task_with_classes
from metal_prioritize.class_prior import parse_class_prior
from metal_prioritize.dataset import Dataset, Measurements, build_dataset, true_classes
from metal_prioritize.generation import ask_generator
from metal_prioritize.options import Options
from metal_prioritize.outputs import FILES
from metal_prioritize.probs_file import read_probs, write_probs

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Pool

_KIND = "prioritize"
_PROBABILITIES = "probabilities.csv"


def load_file(session: toolkit.Session, options: Options, source: str) -> tuple[Dataset, Path]:
    settings = session.settings
    measured = read_probs(source, settings.column, settings.limit)
    if options.mucs and not measured.mutants.any():
        raise MetalError(f"--mucs needs mutants, and {source} has none in a 'mutant' column.")
    dataset = build_dataset(measured, settings.seed, session.encoder)
    prior = _prior(options, measured.task)
    training = (
        _reordered(read_probs(options.train, settings.column), measured.task) if options.train else None
    )
    pool = replace(dataset.pool, class_prior=prior, training=_training_pool(session, training, dataset))
    content = blake2b(pool.probabilities.tobytes() + "\0".join([*pool.classes, *pool.ids]).encode())
    return replace(dataset, pool=pool), session.folder(_KIND, content.hexdigest(), FILES)


def load_model(session: toolkit.Session, options: Options, probe: bool) -> tuple[Dataset, Path | None]:
    """There is no folder in a dry run, which ends at the first request."""
    task, settings = task_with_classes(session), session.settings
    prior = _prior(options, task)
    if task.answer != "label" and (options.train or options.confidence != "auto"):
        raise MetalError(
            f"--train and --confidence need classes, and the answers of '{task.name}' have none."
        )
    identity = {
        "task": [task.prompt, task.system, list(task.labels)],
        "model": session.backend.identity(),
        "inputs": sorted((record.id, record.text) for record in session.records),
        "mutants": [options.wants_mutants, options.mutants, options.steps, options.operators, settings.seed],
        "confidence": options.confidence,
    }
    folder = None if settings.dry_run else session.folder(_KIND, identity, (*FILES, _PROBABILITIES))
    if task.answer != "label":
        return ask_generator(session, options), folder
    asked = ask_classifier(session, task, options, probe and prior is None and options.confidence != "votes")
    assert folder is not None
    write_probs(folder / _PROBABILITIES, asked.pool, asked.texts)
    dataset = build_dataset(asked.pool, settings.seed, session.encoder)
    training = _training_pool(session, asked.training, dataset)
    pool = replace(dataset.pool, class_prior=prior, content_free=asked.content_free, training=training)
    return replace(dataset, pool=pool), folder


def _prior(options: Options, task: Task) -> Floats | None:
    return None if options.class_prior is None else parse_class_prior(options.class_prior, task)


def _reordered(training: Measurements, task: Task) -> Measurements:
    """The training set with its classes in the pool's order."""
    theirs = [toolkit.match_label(task, name) for name in training.task.labels]
    if len(theirs) != len(task.labels) or set(theirs) != set(task.labels):
        raise MetalError(f"--train needs the pool's classes and no others: {', '.join(task.labels)}.")
    return replace(
        training, task=task, vectors=training.vectors[:, [theirs.index(name) for name in task.labels]]
    )


def _training_pool(session: toolkit.Session, measured: Measurements | None, dataset: Dataset) -> Pool | None:
    """The labelled training inputs that are not in the pool, since those would give its labels away."""
    if measured is None:
        return None
    labelled = true_classes(measured.task, measured.records)
    if not labelled:
        raise MetalError(f"--train needs a 'label' column that holds: {', '.join(measured.task.labels)}.")
    in_pool = set(dataset.pool.texts or ())
    separate = {index for index in labelled if measured.records[index].text not in in_pool}
    if not separate:
        raise MetalError("--train needs inputs that are not in the pool. Hand back the pool's with --labels.")
    if left_out := len(measured.records) - len(separate):
        session.warn(f"{left_out:,} inputs of --train have no label or are in the pool, and were left out.")
    unused = {row: "unused" for row, owner in enumerate(measured.owners.tolist()) if owner not in separate}
    kept = replace(measured, problems={**measured.problems, **unused})
    training = build_dataset(kept, session.settings.seed, session.encoder)
    return replace(training.pool, known=true_classes(training.task, training.records))
