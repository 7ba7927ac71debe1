from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import BASICS, session_command

if TYPE_CHECKING:
    from metal.session import Session


@session_command(BASICS, "report", epilog="metal report outputs/my-run")
@click.argument("folder", metavar="RUN_DIR", type=click.Path(path_type=Path))
def command(session: Session, folder: Path) -> None:
    """Show a run's findings, and write its report.html again."""
    from metal.workflows.stored import report

    report(folder).show(session)
