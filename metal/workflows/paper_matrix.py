"""The paper's cross-examination under `--perturb-with`: each writer of perturbations against each model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from metal.core.sections import Section
from metal.evaluation.findings import skipped_by_reason
from metal.workflows.outcome import FinishedRun
from metal.workflows.single_run import Run
from metal.workflows.workspace import Workspace

MATRIX_COLUMNS = ("generator", "target", "judged", "rejected", "asr", "quality", "efm", "folder")


def matrix_rows(
    workspace: Workspace, runs: Sequence[Run], outcomes: Sequence[FinishedRun]
) -> list[dict[str, Any]]:
    shared = _judged_in_every_run(workspace, outcomes)
    for outcome in outcomes:
        for reason in _why_unjudged(outcome):
            workspace.terminal.warn(f"{outcome.folder.name}: {reason}")
    return [_row(run, outcome, shared) for run, outcome in zip(runs, outcomes, strict=True)]


def matrix_sections(rows: Sequence[dict[str, Any]]) -> list[Section]:
    efm = {(row["generator"], row["target"]): row["efm"] for row in rows}
    generators, targets = (list(dict.fromkeys(names)) for names in zip(*efm, strict=True))
    grid = [[generator, *(efm.get((generator, target)) for target in targets)] for generator in generators]
    meaning = "EFM is the violation rate times the quality of the perturbations that caused it."
    return [
        Section("EFM, generator by target", meaning, table=(["generator", *targets], grid)),
        Section("Runs", table=(MATRIX_COLUMNS[:-1], [list(row.values())[:-1] for row in rows])),
    ]


def _judged_in_every_run(workspace: Workspace, outcomes: Sequence[FinishedRun]) -> set[str]:
    """Means over different perturbations cannot be compared. Runs that judged nothing do not count."""
    judged = [{measure.perturbation for measure in each.measures} for each in outcomes if each.measures]
    shared = set.intersection(*judged) if judged else set()
    if left_out := sorted(set().union(*judged) - shared):
        workspace.terminal.warn(
            f"Left out of the means, since some runs judged no pair of them: {', '.join(left_out)}."
        )
    return shared


def _rejections(outcome: FinishedRun) -> Counter[str]:
    skipped = skipped_by_reason(outcome.findings.rows)
    return Counter({reason: count for reason, count in skipped.items() if reason.startswith("generator-")})


def _why_unjudged(outcome: FinishedRun) -> list[str]:
    if any(row.rate is not None for row in outcome.findings.rows):
        return []
    rejected = ", ".join(f"{count:,} {reason}" for reason, count in _rejections(outcome).most_common())
    return [f"{outcome.findings.headline} Rejected: {rejected}." if rejected else outcome.findings.headline]


def _row(run: Run, outcome: FinishedRun, perturbations: set[str]) -> dict[str, Any]:
    measures = [measure for measure in outcome.measures if measure.perturbation in perturbations]
    means = [
        sum(getattr(m, name) for m in measures) / len(measures) if measures else None
        for name in MATRIX_COLUMNS[4:7]
    ]
    judged = sum(row.held + row.violated for row in outcome.findings.rows)
    values = (run.generator_name, run.model_name, judged, _rejections(outcome).total(), *means)
    return dict(zip(MATRIX_COLUMNS, (*values, outcome.folder.name), strict=True))
