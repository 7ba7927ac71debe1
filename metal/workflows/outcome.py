"""The end of every workflow that judges pairs: findings, files and an exit code."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metal.errors import MetalError
from metal.evaluation.findings import Findings
from metal.evaluation.summary import exit_code, summarise
from metal.evaluation.tally import Tally
from metal.reporting.case_file import CASES, read_cases
from metal.reporting.csv_file import write_csv
from metal.reporting.run_files import read_shrunk, write_findings
from metal.reporting.run_folder import RunFolder
from metal.reporting.terminal import findings_as_json, show_findings
from metal.run_info import RunInfo
from metal.session import Session

if TYPE_CHECKING:
    from metal.evaluation.measures import Measure


@dataclass
class Outcome:
    folder: Path
    info: RunInfo
    findings: Findings
    exit_code: int
    measures: list[Measure] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        usage: dict[str, Any] = {
            name: self.info.facts[name] for name in ("counts", "tokens", "cost") if name in self.info.facts
        }
        measures = {"measures": [measure._asdict() for measure in self.measures]} if self.measures else {}
        return {**findings_as_json(self.findings, self.folder, self.exit_code), **usage, **measures}

    def show(self, session: Session) -> None:
        if self.measures:
            header = ("perturbation", "ASR", "quality", "EFM", "Shapley")
            session.table(
                header, [(m.perturbation, m.asr, m.quality, m.efm, m.shapley) for m in self.measures]
            )
        show_findings(session._terminal, self.findings, self.folder)
        session.print_json(self.as_json())


def conclude(
    session: Session, folder: RunFolder, info: RunInfo, tally: Tally, measured: bool = False
) -> Outcome:
    findings = summarise(tally, info, folder.path, read_shrunk(folder.path))
    outcome = Outcome(folder.path, info, findings, exit_code(findings, tally, info))
    write_findings(
        folder.path, findings, (info.stopped or findings.headline) if outcome.exit_code == 3 else None
    )
    verdicts = {
        name: sum(getattr(row, name) for row in findings.rows) for name in ("held", "violated", "skipped")
    }
    info.facts["pairs"] = {"inputs": tally.inputs, **verdicts}
    if measured:
        outcome.measures = _write_measures(session, folder.path, info)
    folder.finish(info.to_data(), complete=not info.stopped)
    return outcome


def _write_measures(session: Session, folder: Path, info: RunInfo) -> list[Measure]:
    from metal.evaluation.measures import Measure, measure

    try:
        measures = measure(read_cases(folder / CASES), info, session.encoder)
    except MetalError as error:
        session.warn(f"The verdicts stand, but quality, EFM and Shapley values are left out. {error}")
        return []
    write_csv(folder / "measures.csv", Measure._fields, measures)
    return measures
