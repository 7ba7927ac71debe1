from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("basics",), "report", epilog="metal report outputs/my-run\nmetal report outputs/my-run --xlsx"
)
@click.argument("folder", metavar="RUN_DIR", type=click.Path(path_type=Path))
@click.option("--xlsx", is_flag=True, help="Also write report.xlsx, one workbook of the whole run.")
def command(workspace: Workspace, folder: Path, xlsx: bool) -> None:
    """Show what run, prioritize or adaptive found, and write its report.html again."""
    from metal.storage.run_folder import RUN, read_manifest
    from metal.workflows.evaluate import export_workbook, report
    from metal.workflows.session import session_of

    manifest = read_manifest(folder)
    kind = str(manifest.get("kind"))
    if kind != RUN and workspace.registry.find("reporters", kind):
        if xlsx:
            raise MetalError(
                f"--xlsx is for the folders of 'metal run', and {folder} is from 'metal {kind}'."
            )
        session_of(workspace).report(folder)
        workspace.terminal.print_json({"folder": str(folder), **manifest})
        return
    outcome = report(folder, workspace.terminal.warn)
    outcome.show(workspace)
    if xlsx:
        workspace.terminal.say(f"Workbook: {export_workbook(outcome, workspace.terminal.warn)}")
