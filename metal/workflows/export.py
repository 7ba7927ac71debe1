"""`metal report --xlsx`."""

from __future__ import annotations

from pathlib import Path

from metal.reporting.workbook import WORKBOOK, write_workbook
from metal.storage.case_file import CASES, read_cases
from metal.storage.run_folder import read_manifest, write_manifest
from metal.workflows.outcome import Outcome


def export_workbook(outcome: Outcome) -> Path:
    path = outcome.folder / WORKBOOK
    write_workbook(path, outcome.findings, read_cases(outcome.folder / CASES, outcome.info))
    # Unless the manifest lists it, the next run in this folder takes it for a user's file and stops.
    manifest = read_manifest(outcome.folder)
    if WORKBOOK not in manifest.get("files", [WORKBOOK]):
        write_manifest(outcome.folder, {**manifest, "files": [*manifest["files"], WORKBOOK]})
    return path
