"""`metal run` with several models: a run for each, and the table to choose one from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metal.core.sections import Section
from metal.evaluation.scorecards import score
from metal.execution.usage import public_settings
from metal.reporting.html.page import write_page
from metal.reporting.prose.first_screen import gate_sentence
from metal.reporting.prose.models import MODEL_COLUMNS, Candidate, advice, ranked, shown_table
from metal.reporting.run_files import REPORT, file_names
from metal.storage.case_file import CASES, read_cases
from metal.storage.csv_file import write_csv
from metal.storage.run_folder import RUN, RunFolder, fingerprint, slug
from metal.workflows.outcome import FinishedRun
from metal.workflows.paper_matrix import MATRIX_COLUMNS, matrix_rows, matrix_sections
from metal.workflows.single_run import Run
from metal.workflows.workspace import Workspace

_FILES = ("models.csv", "matrix.csv", REPORT)
_MEANING = (
    "The rate is the share of edits that broke an answer, and faults are those that did so again when "
    "repeated. Latency is the median reply's, and any cost the whole run's."
)


@dataclass
class Matrix:
    folder: Path
    runs: Sequence[Run]
    outcomes: Sequence[FinishedRun]
    candidates: Sequence[Candidate]
    """The best first; none if there is one model."""
    rows: Sequence[dict[str, Any]]
    """Those of `matrix.csv`; none without `--perturb-with`."""

    @property
    def exit_code(self) -> int:
        return max(outcome.exit_code for outcome in self.outcomes)

    @property
    def lead(self) -> str:
        return advice(self.candidates) if self.candidates else ""

    def sections(self) -> Iterator[Section]:
        if self.candidates:
            yield Section("Models", _MEANING, table=shown_table(self.candidates))
        if self.rows:
            yield from matrix_sections(self.rows)

    def tables(self) -> dict[str, Any]:
        return {"models": [each.row() for each in self.candidates], "matrix": self.rows}

    def show(self, workspace: Workspace) -> None:
        terminal = workspace.terminal
        if self.lead:
            terminal.say(f"{self.lead}\n", "bold")
        for section in self.sections():
            if section.table:
                terminal.table(*section.table, section.heading)
            if section.text:
                terminal.say(f"{section.text}\n", "dim")
        for outcome in self.outcomes:
            findings = outcome.findings
            terminal.say(f"{outcome.folder.name}: {findings.headline}")
            for warning in findings.warnings:
                terminal.warn(f"{outcome.folder.name}: {warning}")
            if any(gate.outcome in ("failed", "undecided") for gate in findings.gates):
                terminal.warn(f"{outcome.folder.name}: {gate_sentence(findings.gates, findings.warnings)}")
        terminal.say(f"Next: For one model's examples: metal report {self.outcomes[0].folder}")
        terminal.say(f"To send to someone: {self.folder / REPORT}")
        runs = [outcome.as_json() for outcome in self.outcomes]
        terminal.print_json(
            {"folder": self.folder, "exit_code": self.exit_code, **self.tables(), "runs": runs}
        )


def run_matrix(workspace: Workspace, runs: Sequence[Run]) -> Matrix:
    settings = workspace.settings
    identities = [run.identity() for run in runs]
    top = workspace.claim("matrix", f"{workspace.task.name}-matrix", identities, _FILES, asks=True)
    outcomes = []
    for number, (run, identity) in enumerate(zip(runs, identities, strict=True), 1):
        path = top.path / f"{number}-{slug(run.generator_name)}-on-{slug(run.model_name)}"
        files = file_names(run.attributes)
        folder = RunFolder(
            path, RUN, fingerprint(identity), files, settings.overwrite, workspace.terminal.warn
        )
        try:
            outcomes.append(run.execute(folder, measured=bool(settings.perturb_with)))
        finally:
            folder.release()
    by_rules = [outcome for run, outcome in zip(runs, outcomes, strict=True) if run.generator is None]
    candidates = ranked(list(_candidates(workspace, by_rules))) if len(by_rules) > 1 else []
    rows = matrix_rows(workspace, runs, outcomes) if settings.perturb_with else []
    matrix = Matrix(top.path, runs, outcomes, candidates, rows)
    _write(matrix, workspace.task.name)
    complete = not any(outcome.info.stopped for outcome in outcomes)
    top.finish({"settings": public_settings(settings), **matrix.tables()}, complete)
    return matrix


def _candidates(workspace: Workspace, outcomes: Sequence[FinishedRun]) -> Iterator[Candidate]:
    for outcome in outcomes:
        info = outcome.info
        cards = score(read_cases(outcome.folder / CASES, info), workspace.evaluator(info.attributes), info)
        for prompt, card in cards.items():
            yield Candidate(prompt, card, outcome.findings, info, outcome.folder.name)


def _write(matrix: Matrix, task: str) -> None:
    for (name, rows), columns in zip(matrix.tables().items(), (MODEL_COLUMNS, MATRIX_COLUMNS), strict=True):
        if rows:
            write_csv(matrix.folder / f"{name}.csv", columns, [list(row.values()) for row in rows])
    found = [
        Section(
            f"What was found in {outcome.folder.name}",
            "\n\n".join(
                [
                    outcome.findings.verdict,
                    *(finding.sentence for finding in outcome.findings.found),
                    *(f"Warning: {warning}" for warning in outcome.findings.warnings),
                ]
            ),
        )
        for outcome in matrix.outcomes
    ]
    write_page(matrix.folder / REPORT, f"Models on {task}", matrix.lead, [*matrix.sections(), *found])
