"""`metal report --xlsx`."""

from __future__ import annotations

from pathlib import Path

from metal.reporting.workbook import WORKBOOK, write_workbook
from metal.storage.case_file import CASES, read_cases
from metal.workflows.outcome import Outcome


def export_workbook(outcome: Outcome) -> Path:
    path = outcome.folder / WORKBOOK
    write_workbook(path, outcome.findings, read_cases(outcome.folder / CASES, outcome.info))
    return path
