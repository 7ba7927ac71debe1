from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace

_MOST = 10_000


@workspace_command(
    ("task", "writer", "language", "model", "basics"),
    "generate",
    ignored_in_config=("data", "strategy"),
    epilog="""
    metal generate --task shop.toml --writer gpt --count 40 --out inputs.csv
    metal run --task shop.toml --llm gpt --data inputs.csv --by rule
    """,
)
@click.option(
    "--count", metavar="N", type=click.IntRange(1, _MOST), default=40, help="How many. Default: 40."
)
@click.option("--out", metavar="FILE", type=click.Path(), required=True, help="A new .csv or .jsonl file.")
def command(workspace: Workspace, count: int, out: str) -> None:
    """Have a model write inputs from a task's prompt and tools, where you have no data."""
    from shlex import quote

    from metal.support.formatting import counted
    from metal.workflows.generate import generate

    rows = generate(workspace, count, Path(out))
    if rows is None:
        workspace.show_estimate(rechecks=False)
        return
    rules = len({row["rule"] for row in rows})
    terminal = workspace.terminal
    terminal.say(f"Wrote {counted(len(rows), 'model-written input')} for {counted(rules, 'rule')} to {out}.")
    terminal.say("Read them, and delete those that no user would send. Then, with your model as --llm:")
    terminal.say(f"  metal run --task {quote(str(workspace.settings.task))} --data {quote(out)} --by rule")
    terminal.print_json({"file": out, "inputs": len(rows), "rules": rules})
