from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("task", "perturb", "model", "judging", "rechecks", "output", "basics"),
    "replay",
    ignored_in_config=("perturb", "fail_above", "gates"),
    epilog="""
    metal replay regressions.jsonl --llm gpt
    metal replay outputs/my-run --only 17 --perturb typo --llm local
    """,
)
@click.argument("source", metavar="SUITE.jsonl|RUN_DIR", type=click.Path(path_type=Path))
@click.option("--only", metavar="ID", multiple=True, help="Replay just this input's violations.")
def command(workspace: Workspace, source: Path, only: tuple[str, ...]) -> int:
    """Ask saved violations again, text for text. Exits 1 if any still breaks.

    --task replays them under another prompt.
    """
    from metal.workflows.suite import replay

    outcome = replay(workspace, source, only)
    if outcome is None:
        workspace.show_estimate()
        return 0
    outcome.show(workspace)
    return outcome.exit_code
