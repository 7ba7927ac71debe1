from __future__ import annotations

from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError, suggest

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
    from metal.storage.cache import DamagedCacheError, delete_cache_file, shared_cache_file

    path = shared_cache_file()
    try:
        counts = _count_after(action, path, model, yes)
    except DamagedCacheError:
        if action != "clear" or model is not None:
            raise
        _confirm("The cache is damaged. Delete it, with any replies that are still in it?", yes)
        delete_cache_file(path)
        counts = _count_after("show", path, None, yes)
    size = path.stat().st_size
    if counts:
        workspace.terminal.table(
            ("model", "replies"), [(name, f"{count:,}") for name, count in counts.items()]
        )
    workspace.terminal.say(f"{sum(counts.values()):,} replies, {size / 1e6:.1f} MB, in {path}")
    workspace.terminal.print_json({"path": str(path), "bytes": size, "replies": counts})


def _count_after(action: str, path: Path, model: str | None, yes: bool) -> dict[str, int]:
    from metal.storage.cache import ReplyCache

    with closing(ReplyCache(path)) as cache:
        counts = dict(cache.counts())
        if model is not None and model not in counts:
            raise MetalError(f"The cache has no replies of '{model}'. {suggest(model, counts)}")
        if action == "clear":
            if doomed := counts[model] if model else sum(counts.values()):
                _confirm(f"Delete {doomed:,} saved replies? Asking again may cost money.", yes)
            cache.clear(model)
            counts = dict(cache.counts())
    return counts


def _confirm(question: str, yes: bool) -> None:
    with suppress(click.Abort):
        if yes or click.confirm(question, err=True):
            return
    raise MetalError("Nothing was cleared. --yes clears without asking.")
