from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError, suggest

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace

_PLUMBING = ("commands", "extension_points", "reporters")
_DETAILS = {
    "tasks": ("answer", "labels"),
    "perturbations": ("expects", "groups", "suits", "languages"),
    "backends": ("aliases",),
}


@workspace_command(
    ("basics",), "list", epilog="metal list\nmetal list perturbations --plugin shout.py\nmetal list plugins"
)
@click.argument("kind", required=False)
def command(workspace: Workspace, kind: str | None) -> None:
    """Show what is available.

    KIND is tasks, perturbations, personas, relations, attributes, backends, prioritizers, plugins, or
    another kind that a plugin adds.
    """
    kinds = [name for name in workspace.registry.kinds if name not in _PLUMBING]
    if kind is None:
        names = {name: [item.name for item in workspace.registry.all(name)] for name in kinds}
        names["plugins"] = workspace.registry.plugins
        workspace.terminal.table(
            ("kind", "names"), [(name, ", ".join(found)) for name, found in names.items()]
        )
        workspace.terminal.print_json(names)
        return
    if kind not in (*kinds, "plugins"):
        raise MetalError(f"Cannot list '{kind}'. {suggest(kind, [*kinds, 'plugins'])}")
    rows = (
        _plugins(workspace)
        if kind == "plugins"
        else [_entry(kind, item) for item in workspace.registry.all(kind)]
    )
    if rows:
        cells = [[", ".join(v) if isinstance(v, list) else v for v in row.values()] for row in rows]
        workspace.terminal.table(list(rows[0]), cells)
    workspace.terminal.print_json(rows)


def _entry(kind: str, item: Any) -> dict[str, Any]:
    details = {name: getattr(item, name) for name in _DETAILS.get(kind, ())}
    description = getattr(item, "description", None)
    if description is None:
        description = (item.__doc__ or "").strip().partition("\n")[0]
    listed = {name: value if isinstance(value, str) else list(value) for name, value in details.items()}
    return {"name": item.name, **listed, "description": description}


def _plugins(workspace: Workspace) -> list[dict[str, Any]]:
    registry = workspace.registry
    offered = {kind: [offer.plugin for offer in registry.offers(kind)] for kind in registry.kinds}
    return [
        {
            "name": name,
            "offers": [f"{kind} ({by.count(name)})" for kind, by in offered.items() if name in by],
            "problem": registry.broken.get(name, ""),
        }
        for name in dict.fromkeys([*registry.plugins, *registry.broken])
    ]
