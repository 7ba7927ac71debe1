from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("basics",), "report", epilog="metal report outputs/my-run\nmetal report outputs/my-run --xlsx"
)
@click.argument("folder", metavar="RUN_DIR", type=click.Path(path_type=Path))
@click.option("--xlsx", is_flag=True, help="Also write report.xlsx, one workbook of the whole run.")
def command(workspace: Workspace, folder: Path, xlsx: bool) -> None:
    """Show a run's findings, and write its report.html again."""
    from metal.workflows.evaluate import report

    outcome = report(folder, workspace.terminal.warn)
    outcome.show(workspace)
    if xlsx:
        from metal.workflows.export import export_workbook

        workspace.terminal.say(f"Workbook: {export_workbook(outcome, workspace.terminal.warn)}")
