"""`metal run` with several models: each generator of perturbations against each target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metal.core.sections import Section
from metal.evaluation.findings import skipped_by_reason
from metal.execution.usage import public_settings
from metal.reporting.page import write_page
from metal.reporting.run_files import REPORT, file_names
from metal.storage.csv_file import write_csv
from metal.storage.run_folder import RUN, RunFolder, fingerprint, slug
from metal.workflows.outcome import FinishedRun
from metal.workflows.single_run import Run
from metal.workflows.workspace import Workspace

_COLUMNS = ("generator", "target", "judged", "rejected", "asr", "quality", "efm", "folder")


@dataclass
class Matrix:
    folder: Path
    outcomes: list[FinishedRun]
    rows: list[dict[str, Any]]

    @property
    def exit_code(self) -> int:
        return max(outcome.exit_code for outcome in self.outcomes)

    def grid(self) -> tuple[list[str], list[list[Any]]]:
        efm = {(row["generator"], row["target"]): row["efm"] for row in self.rows}
        generators, targets = (list(dict.fromkeys(names)) for names in zip(*efm, strict=True))
        return ["generator", *targets], [[g, *(efm.get((g, t)) for t in targets)] for g in generators]

    def show(self, workspace: Workspace) -> None:
        workspace.terminal.table(_COLUMNS[:-1], [[row[name] for name in _COLUMNS[:-1]] for row in self.rows])
        workspace.terminal.table(*self.grid(), title="EFM, generator by target")
        for outcome in self.outcomes:
            failed = [gate for gate in outcome.findings.gates if gate.outcome == "failed"]
            for warning in (
                *_why_unjudged(outcome),
                *outcome.findings.warnings,
                *(f"Gate failed: {g.name}: {g.message}" for g in failed),
            ):
                workspace.terminal.warn(f"{outcome.folder.name}: {warning}")
        workspace.terminal.say(f"Report: {self.folder / REPORT}")
        runs = [outcome.as_json() for outcome in self.outcomes]
        workspace.terminal.print_json(
            {"folder": self.folder, "exit_code": self.exit_code, "matrix": self.rows, "runs": runs}
        )


def run_matrix(workspace: Workspace, runs: Sequence[Run]) -> Matrix:
    identities = [run.identity() for run in runs]
    top = workspace.claim(
        "matrix", f"{workspace.task.name}-matrix", identities, ("matrix.csv", REPORT), asks=True
    )
    matrix = Matrix(top.path, [], [])
    for number, (run, identity) in enumerate(zip(runs, identities, strict=True), 1):
        path = top.path / f"{number}-{slug(run.generator_name)}-on-{slug(run.model_name)}"
        folder = RunFolder(
            path,
            RUN,
            fingerprint(identity),
            file_names(run.attributes),
            workspace.settings.overwrite,
            workspace.terminal.warn,
        )
        try:
            matrix.outcomes.append(run.execute(folder, measured=True))
        finally:
            folder.release()
    shared = _judged_in_every_run(workspace, matrix.outcomes)
    matrix.rows = [_row(run, outcome, shared) for run, outcome in zip(runs, matrix.outcomes, strict=True)]
    table = [list(row.values()) for row in matrix.rows]
    write_csv(top.path / "matrix.csv", _COLUMNS, table)
    lead = "EFM is the violation rate times the quality of the perturbations that caused it."
    sections = [
        Section("EFM, generator by target", table=matrix.grid()),
        Section("Runs", table=(_COLUMNS, table)),
    ]
    write_page(top.path / REPORT, f"Cross-examination on {workspace.task.name}", lead, sections)
    complete = not any(outcome.info.stopped for outcome in matrix.outcomes)
    top.finish({"settings": public_settings(workspace.settings), "matrix": matrix.rows}, complete)
    return matrix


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
        for name in _COLUMNS[4:7]
    ]
    judged = sum(row.held + row.violated for row in outcome.findings.rows)
    values = (run.generator_name, run.model_name, judged, _rejections(outcome).total(), *means)
    return dict(zip(_COLUMNS, (*values, outcome.folder.name), strict=True))
