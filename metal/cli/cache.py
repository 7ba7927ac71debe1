from __future__ import annotations

from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("json", "quiet"),
    "cache",
    epilog="metal cache\nmetal cache clear --model openai:gpt-6-luna\nmetal cache clear --yes",
)
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@click.option(
    "--model", metavar="NAME", help="Clear only this model's replies, named as metal cache shows it."
)
@click.option("--yes", is_flag=True, help="Clear without asking.")
def command(workspace: Workspace, action: str, model: str | None, yes: bool) -> None:
    """Show or clear the reply cache. METAL_CACHE_DIR moves it."""
    from contextlib import closing

    from metal.storage.cache import ReplyCache, shared_cache_file
    from metal.support.errors import suggest

    path = shared_cache_file()
    with closing(ReplyCache(path)) as cache:
        counts = dict(cache.counts())
        if model is not None and model not in counts:
            raise MetalError(f"The cache has no replies of '{model}'. {suggest(model, counts)}")
        if action == "clear" and counts:
            doomed = counts[model] if model else sum(counts.values())
            if not (yes or _agrees(f"Delete {doomed:,} saved replies? Asking again may cost money.")):
                raise MetalError("Nothing was cleared. --yes clears without asking.")
            cache.clear(model)
            counts = dict(cache.counts())
    size = path.stat().st_size
    if counts:
        workspace.terminal.table(
            ("model", "replies"), [(name, f"{count:,}") for name, count in counts.items()]
        )
    workspace.terminal.say(f"{sum(counts.values()):,} replies, {size / 1e6:.1f} MB, in {path}")
    workspace.terminal.print_json({"path": str(path), "bytes": size, "replies": counts})


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        return False
