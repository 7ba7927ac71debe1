from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(("basics",), "report", epilog="metal report outputs/my-run")
@click.argument("folder", metavar="RUN_DIR", type=click.Path(path_type=Path))
def command(workspace: Workspace, folder: Path) -> None:
    """Show a run's findings, and write its report.html again."""
    from metal.workflows.evaluate import report

    report(folder).show(workspace)
