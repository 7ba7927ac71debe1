"""The end of every workflow that judges pairs: findings, files and an exit code."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Findings
from metal.evaluation.tally import Tally
from metal.reporting.prose.summary import exit_code, summarise
from metal.reporting.run_files import write_findings
from metal.reporting.terminal import findings_as_json, show_findings
from metal.storage.case_file import CASES, read_cases, read_shrunk
from metal.storage.codec import encode_model, encode_run_info
from metal.storage.csv_file import write_csv
from metal.storage.run_folder import RunFolder
from metal.support.errors import MetalError
from metal.workflows.workspace import Workspace

if TYPE_CHECKING:
    from metal.evaluation.measures import Measure


@dataclass
class FinishedRun:
    folder: Path
    info: RunInfo
    findings: Findings
    exit_code: int
    measures: list[Measure] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        usage = encode_model(self.info.model)
        del usage["model"]
        measures = {"measures": [measure._asdict() for measure in self.measures]} if self.measures else {}
        return {**findings_as_json(self.findings, self.folder, self.exit_code), **usage, **measures}

    def show(self, workspace: Workspace) -> None:
        if self.measures:
            header = ("perturbation", "ASR", "quality", "EFM", "Shapley")
            workspace.terminal.table(
                header, [(m.perturbation, m.asr, m.quality, m.efm, m.shapley) for m in self.measures]
            )
        show_findings(workspace.terminal, self.findings, self.folder)
        workspace.terminal.print_json(self.as_json())


def conclude(
    workspace: Workspace, folder: RunFolder, info: RunInfo, tally: Tally, measured: bool = False
) -> FinishedRun:
    findings = summarise(tally, info, folder.path, read_shrunk(folder.path))
    outcome = FinishedRun(folder.path, info, findings, exit_code(findings, tally, info))
    incomplete = outcome.exit_code == 3 and not any(gate.outcome == "undecided" for gate in findings.gates)
    write_findings(folder.path, findings, (info.stopped or findings.headline) if incomplete else None)
    verdicts = {
        name: sum(getattr(row, name) for row in findings.rows) for name in ("held", "violated", "skipped")
    }
    info.pairs = {"inputs": tally.inputs, **verdicts}
    if measured:
        outcome.measures = _write_measures(workspace, folder.path, info)
    folder.finish(encode_run_info(info), complete=not info.stopped)
    return outcome


def _write_measures(workspace: Workspace, folder: Path, info: RunInfo) -> list[Measure]:
    from metal.evaluation.measures import Measure, measure

    try:
        measures = measure(read_cases(folder / CASES, info), info, workspace.encoder)
    except MetalError as error:
        workspace.terminal.warn(
            f"The verdicts stand, but quality, EFM and Shapley values are left out. {error}"
        )
        return []
    write_csv(folder / "measures.csv", Measure._fields, measures)
    return measures
