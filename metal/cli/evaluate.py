from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("task", "judging", "output", "basics"),
    "evaluate",
    ignored_in_config=("task",),
    epilog="""
    metal evaluate outputs/my-run
    metal evaluate outputs/my-run --task stricter.toml --out outputs/stricter
    metal evaluate recorded.csv --task sentiment
    """,
)
@click.argument("source", metavar="RUN_DIR|ORIGINAL_METAL.csv", type=click.Path(path_type=Path))
@click.option(
    "--no-measures", is_flag=True, help="Leave out quality, EFM and Shapley, which need the encoder."
)
def command(workspace: Workspace, source: Path, no_measures: bool) -> int:
    """Judge saved replies again, for free, and compute METAL's measures.

    A run's folder is updated in place. With another task or threshold, the result gets a new one.
    """
    from metal.workflows.evaluate import evaluate

    outcome = evaluate(workspace, source, measured=not no_measures)
    outcome.show(workspace)
    return outcome.exit_code
