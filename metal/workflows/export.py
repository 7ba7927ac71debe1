"""`metal report --xlsx`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from metal.reporting.workbook import WORKBOOK, write_workbook
from metal.storage.case_file import CASES, read_cases
from metal.storage.run_folder import rewriting
from metal.workflows.outcome import FinishedRun


def export_workbook(outcome: FinishedRun, warn: Callable[[str], None]) -> Path:
    with rewriting(outcome.folder, WORKBOOK, warn) as path:
        write_workbook(path, outcome.findings, lambda: read_cases(outcome.folder / CASES, outcome.info))
    return path
