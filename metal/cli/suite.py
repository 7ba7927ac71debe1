from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(("basics",), "suite", epilog="metal suite outputs/my-run --out regressions.jsonl")
@click.argument("folder", metavar="RUN_DIR", type=click.Path(path_type=Path))
@click.option(
    "--out", metavar="FILE.jsonl", type=click.Path(path_type=Path), default="suite.jsonl", show_default=True
)
def command(workspace: Workspace, folder: Path, out: Path) -> None:
    """Save a run's violations as a regression suite for metal replay."""
    from metal.support.formatting import counted
    from metal.workflows.suite import save_suite

    saved = save_suite(folder, out)
    workspace.terminal.say(f"Saved {counted(saved, 'violation')} in {out}.")
    workspace.terminal.print_json({"file": str(out), "violations": saved})
