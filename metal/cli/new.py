from __future__ import annotations

from typing import TYPE_CHECKING

import click

from metal.cli.options import session_command

if TYPE_CHECKING:
    from metal.session import Session


@session_command(
    ("json", "quiet"),
    "new",
    epilog="metal new perturbation shout\nmetal new task triage\nmetal new plugin metal-slang",
)
@click.argument("kind", type=click.Choice(["perturbation", "task", "plugin"]))
@click.argument("name")
def command(session: Session, kind: str, name: str) -> None:
    """Write a perturbation, a task or an installable plugin that runs at once."""
    from metal.scaffold import scaffold

    files, next_steps = scaffold(kind, name)
    session.say("".join(f"Wrote {file}\n" for file in files) + f"\nTry it:\n{next_steps}")
    session.print_json({"files": files, "next": next_steps})
