from __future__ import annotations

from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("json", "quiet"),
    "new",
    epilog="metal new perturbation shout\nmetal new task triage\nmetal new plugin metal-slang",
)
@click.argument("kind", type=click.Choice(["perturbation", "task", "plugin"]))
@click.argument("name")
def command(workspace: Workspace, kind: str, name: str) -> None:
    """Write a perturbation, a task or an installable plugin that runs at once."""
    from metal.cli.scaffold import scaffold

    files, next_steps = scaffold(kind, name)
    workspace.terminal.say("".join(f"Wrote {file}\n" for file in files) + f"\nTry it:\n{next_steps}")
    workspace.terminal.print_json({"files": files, "next": next_steps})
