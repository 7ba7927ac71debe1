"""A run's CSV files, and its facts for run.json and --json."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from metal import MetalError, toolkit
from metal_prioritize.evaluation import Evaluation, SmoothingTest, confidences
from metal_prioritize.measures import BINS, Coverage, bin_of, mean_or_none
from metal_prioritize.outcome import Prioritization
from metal_prioritize.sheets import label_choices

FILES = (
    *("ranking.csv", "trc.csv", "calibration.csv", "smoothing.csv"),
    *("faults.csv", "rejected.csv", "report.html"),
)
"""Sheets are not among them, so that --overwrite never removes one."""

_CALIBRATION = ("accuracy", "mean_confidence", "ece", "diversity", "correlation")

_EXAMPLES = 25
_CHARACTERS_KEPT = 1000

_Content = tuple[Sequence[str], Iterable[Sequence[object]]]


def write_files(outcome: Prioritization) -> None:
    contents = dict(_contents(outcome))
    for name in FILES:
        path = outcome.folder / name
        if name in contents:
            toolkit.write_csv(path, *contents[name])
        elif path.suffix == ".csv":
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise MetalError(f"Cannot remove {path}, which is out of date: {error.strerror}.") from error


def _contents(outcome: Prioritization) -> Iterator[tuple[str, _Content]]:
    dataset, evaluation, labels = outcome.dataset, outcome.evaluation, outcome.feedback.labels
    yield "ranking.csv", (("method", "rank", "id", "score", "predicted"), _ranking_rows(outcome))
    if dataset.rejected:
        yield "rejected.csv", (("id", "mutant", "reason"), dataset.rejected)
    if labels:
        faults = [
            (dataset.records[row].id, dataset.records[row].text, dataset.answers[row], labels[row])
            for row in outcome.feedback.faults(dataset)
        ]
        yield "faults.csv", (("id", "text", "predicted", "label"), faults)
    if evaluation:
        points = [(each.method, each.mucs, *point) for each in evaluation.qualities for point in each.curve]
        yield "trc.csv", (("method", "mucs", *Coverage._fields), points)
        calibrations = [list(row.values()) for row in _calibrations(evaluation)]
        yield "calibration.csv", (("mucs", *_CALIBRATION), calibrations)
        if evaluation.smoothing:
            yield "smoothing.csv", (SmoothingTest._fields, evaluation.smoothing)


def _ranking_rows(outcome: Prioritization) -> Iterator[Sequence[object]]:
    ids, answers = outcome.dataset.pool.ids, outcome.dataset.answers
    for method, (order, scores) in outcome.rankings.items():
        for rank, (row, score) in enumerate(zip(order.tolist(), scores[order].tolist(), strict=True), 1):
            yield method, rank, ids[row], score, answers[row]


def _calibrations(evaluation: Evaluation) -> list[dict[str, object]]:
    return [
        {"mucs": mucs, **{name: getattr(calibration, name) for name in _CALIBRATION}}
        for mucs, calibration in evaluation.calibrations.items()
    ]


def facts_of(outcome: Prioritization) -> dict[str, Any]:
    dataset, feedback, evaluation = outcome.dataset, outcome.feedback, outcome.evaluation
    pool = dataset.pool
    facts: dict[str, Any] = {
        "inputs": len(pool),
        "classes": pool.classes,
        "probability_source": dataset.source,
        "mutants": 0 if pool.votes is None else int(pool.votes.sum()),
        "repaired": dict(dataset.repairs),
        "rejected": dict(Counter(each.reason for each in dataset.rejected)),
        "class_prior": None if pool.class_prior is None else pool.class_prior.tolist(),
        "content_free": None if pool.content_free is None else pool.content_free.tolist(),
        "methods": list(outcome.rankings),
        "not_applicable": dict(outcome.obstacles),
        "training_labels": _training_labels(outcome),
        "handed_back": {
            "labels": len(feedback.labels),
            "faults": len(feedback.faults(dataset)),
            "blank": feedback.blank,
        },
        "sheet": outcome.sheet and str(outcome.sheet),
        "sheet_rows": outcome.sheet_rows,
        "sheet_labels": list(label_choices(dataset.task).labels),
        "task": None if dataset.source == "file" else dataset.task.name,
        "all_alike": len(pool) > 1 and bool((pool.probabilities == pool.probabilities[0]).all()),
        **_examples(outcome),
        "histograms": _histograms(outcome),
        "evaluation": None,
    }
    if evaluation:
        facts["evaluation"] = {
            "labelled": evaluation.labelled,
            "faults": evaluation.faults,
            "random_mean_trc": mean_or_none(evaluation.random_trcs),
            "methods": [
                {
                    "method": each.method,
                    "mucs": each.mucs,
                    "mean_trc": each.mean_trc,
                    "trc_at_10": each.curve[0].trc,
                    "auroc": each.auroc,
                }
                for each in evaluation.qualities
            ],
            "calibration": _calibrations(evaluation),
            "smoothing": [test._asdict() for test in evaluation.smoothing],
        }
    return facts


def _examples(outcome: Prioritization) -> dict[str, list[dict[str, Any]]]:
    """The first answers that are known to be wrong, and the first that nobody has labelled."""
    dataset, labels = outcome.dataset, outcome.feedback.labels
    order, scores = outcome.rankings[outcome.lead_method]
    handed_back = set(outcome.feedback.faults(dataset))
    found: dict[str, list[dict[str, Any]]] = {"wrong": [], "suspects": []}
    for rank, row in enumerate(order.tolist(), 1):
        is_wrong = row in handed_back if row in labels else dataset.faults.get(row)
        listed = found["wrong" if is_wrong else "suspects"]
        if is_wrong is False or len(listed) == _EXAMPLES:
            continue
        record, task = dataset.records[row], dataset.task
        texts = {
            "text": task.request(record.fields).prompt if task.messages else record.text,
            "predicted": dataset.answers[row],
            "label": (dataset.pool.classes and labels.get(row)) or record.label or "",
        }
        cut = {
            name: text[:_CHARACTERS_KEPT] + "…" * (len(text) > _CHARACTERS_KEPT)
            for name, text in texts.items()
        }
        listed.append({"rank": rank, "id": record.id, "score": round(float(scores[row]), 6), **cut})
    return found


def _histograms(outcome: Prioritization) -> list[dict[str, Any]]:
    """How many right, wrong and unlabelled answers fall into each bin of the top probability."""
    pool, faults = outcome.dataset.pool, outcome.dataset.faults
    groups: dict[str, list[int]] = {"right": [], "wrong": [], "unlabelled": []}
    for row in range(len(pool)):
        groups["unlabelled" if row not in faults else "wrong" if faults[row] else "right"].append(row)
    return [
        {
            "mucs": mucs,
            "counts": {
                name: np.bincount(bin_of(confidence[rows]), minlength=BINS).tolist()
                for name, rows in groups.items()
                if rows
            },
        }
        for mucs, confidence in confidences(pool).items()
    ]


def _training_labels(outcome: Prioritization) -> int:
    """How many labels TestRank consumed."""
    training = outcome.dataset.pool.training
    if "testrank" not in outcome.rankings:
        return 0
    return len(outcome.feedback.labels if training is None else training.known)
