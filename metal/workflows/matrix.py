"""`metal run` with several models: each generator of perturbations against each target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metal.errors import MetalError
from metal.evaluation.findings import skipped_by_reason
from metal.reporting.csv_file import write_csv
from metal.reporting.run_files import REPORT, file_names
from metal.reporting.run_folder import RunFolder, fingerprint, slug
from metal.reporting.usage import public_settings
from metal.run_info import KIND
from metal.session import Session
from metal.workflows.outcome import Outcome
from metal.workflows.run import Run

_COLUMNS = ("generator", "target", "judged", "rejected", "asr", "quality", "efm", "folder")


def plan_runs(session: Session) -> list[Run]:
    """One run, or the matrix of them with the rule-based catalogue as its first row."""
    targets, generators = session.settings.llm, session.settings.perturb_with
    if not targets:
        raise MetalError("Name a model with --llm.")
    if session.settings.strategy and generators:
        raise MetalError(
            "--strategy does not go with --perturb-with: writing the follow-ups would use up the budget."
        )
    if len(targets) == 1 and len(generators) <= 1:
        return [Run(session, targets[0], *generators)]
    if session.settings.strategy:
        raise MetalError("--strategy takes one model.")
    runs = [Run(session, target, generator) for generator in (None, *generators) for target in targets]
    return list({(id(run.generator), id(run.target)): run for run in runs}.values())


@dataclass
class Matrix:
    folder: Path
    outcomes: list[Outcome]
    rows: list[dict[str, Any]]

    @property
    def exit_code(self) -> int:
        return max(outcome.exit_code for outcome in self.outcomes)

    def grid(self) -> tuple[list[str], list[list[Any]]]:
        efm = {(row["generator"], row["target"]): row["efm"] for row in self.rows}
        generators, targets = (list(dict.fromkeys(names)) for names in zip(*efm, strict=True))
        return ["generator", *targets], [[g, *(efm.get((g, t)) for t in targets)] for g in generators]

    def show(self, session: Session) -> None:
        session.table(_COLUMNS[:-1], [[row[name] for name in _COLUMNS[:-1]] for row in self.rows])
        session.table(*self.grid(), title="EFM, generator by target")
        for outcome in self.outcomes:
            failed = [gate for gate in outcome.findings.gates if gate.outcome == "failed"]
            for warning in (
                *_why_unjudged(outcome),
                *outcome.findings.warnings,
                *(f"Gate failed: {g.name}: {g.message}" for g in failed),
            ):
                session.warn(f"{outcome.folder.name}: {warning}")
        session.say(f"Report: {self.folder / REPORT}")
        runs = [outcome.as_json() for outcome in self.outcomes]
        session.print_json(
            {"folder": self.folder, "exit_code": self.exit_code, "matrix": self.rows, "runs": runs}
        )


def cross_examine(session: Session, runs: Sequence[Run]) -> Matrix:
    from metal.reporting.page import Section, write_page

    identities = [run.identity() for run in runs]
    top = session._claim("matrix", f"{session.task.name}-matrix", identities, ("matrix.csv", REPORT))
    matrix = Matrix(top.path, [], [])
    for number, (run, identity) in enumerate(zip(runs, identities, strict=True), 1):
        path = top.path / f"{number}-{slug(run.generator_name)}-on-{slug(run.model_name)}"
        folder = RunFolder(
            path, KIND, fingerprint(identity), file_names(run.attributes), session.settings.overwrite
        )
        try:
            matrix.outcomes.append(run.carry_out(folder, measured=True))
        finally:
            folder.release()
    shared = _judged_in_every_run(session, matrix.outcomes)
    matrix.rows = [_row(run, outcome, shared) for run, outcome in zip(runs, matrix.outcomes, strict=True)]
    table = [list(row.values()) for row in matrix.rows]
    write_csv(top.path / "matrix.csv", _COLUMNS, table)
    lead = "EFM is the violation rate times the quality of the perturbations that caused it."
    sections = [
        Section("EFM, generator by target", table=matrix.grid()),
        Section("Runs", table=(_COLUMNS, table)),
    ]
    write_page(top.path / REPORT, f"Cross-examination on {session.task.name}", lead, sections)
    complete = not any(outcome.info.stopped for outcome in matrix.outcomes)
    top.finish({"settings": public_settings(session.settings), "matrix": matrix.rows}, complete)
    return matrix


def _judged_in_every_run(session: Session, outcomes: Sequence[Outcome]) -> set[str]:
    """Means over different perturbations cannot be compared. Runs that judged nothing do not count."""
    judged = [{measure.perturbation for measure in each.measures} for each in outcomes if each.measures]
    shared = set.intersection(*judged) if judged else set()
    if left_out := sorted(set().union(*judged) - shared):
        session.warn(f"Left out of the means, since some runs judged no pair of them: {', '.join(left_out)}.")
    return shared


def _rejections(outcome: Outcome) -> Counter[str]:
    skipped = skipped_by_reason(outcome.findings.rows)
    return Counter({reason: count for reason, count in skipped.items() if reason.startswith("generator-")})


def _why_unjudged(outcome: Outcome) -> list[str]:
    if any(row.rate is not None for row in outcome.findings.rows):
        return []
    rejected = ", ".join(f"{count:,} {reason}" for reason, count in _rejections(outcome).most_common())
    return [outcome.findings.headline + f" Rejected: {rejected}." * bool(rejected)]


def _row(run: Run, outcome: Outcome, perturbations: set[str]) -> dict[str, Any]:
    measures = [measure for measure in outcome.measures if measure.perturbation in perturbations]
    means = [
        sum(getattr(m, name) for m in measures) / len(measures) if measures else None
        for name in _COLUMNS[4:7]
    ]
    judged = sum(row.held + row.violated for row in outcome.findings.rows)
    values = (run.generator_name, run.model_name, judged, _rejections(outcome).total(), *means)
    return dict(zip(_COLUMNS, (*values, outcome.folder.name), strict=True))


def run_everything(session: Session) -> Outcome | Matrix | None:
    """What `metal run` does. A dry run leaves its estimate in the session's executors."""
    runs = plan_runs(session)
    if session.settings.dry_run:
        for run in runs:
            run.estimate()
        return None
    return runs[0].carry_out(runs[0].claim_folder()) if len(runs) == 1 else cross_examine(session, runs)
