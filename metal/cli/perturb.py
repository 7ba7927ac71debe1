from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace

_COLUMNS = ("input_id", "perturbation", "variant", "input", "perturbed_input")


@workspace_command(
    ("perturb", "inputs", "profile", "variants", "seed", "language", "basics"),
    "perturb",
    ignored_in_config=("data", "qa"),
    epilog="""
    metal perturb --perturb typo,synonym "The soup was cold and the waiter was rude."
    metal perturb --perturb all --data reviews.csv --variants 3 --out perturbed.csv
    """,
)
@click.argument("text", required=False)
@click.option("--out", metavar="FILE.csv", type=click.Path(), help="Write the results to this file.")
def command(workspace: Workspace, text: str | None, out: str | None) -> None:
    """Show what perturbations do to a text or a file, without asking a model."""
    from metal.storage.csv_file import write_csv

    if (text is None) == (workspace.settings.data is None):
        raise MetalError("Give either a text or --data FILE.")
    rows = _rows(workspace, text)
    if out:
        _refuse_other_files(out)
        write_csv(out, _COLUMNS, rows)
        workspace.terminal.say(f"Wrote {out}")
        workspace.terminal.print_json({"file": out})
    elif workspace.settings.json:
        workspace.terminal.print_json([dict(zip(_COLUMNS, row, strict=True)) for row in rows])
    else:
        shown = None
        for input_id, name, _, original, changed in rows:
            if text is None and input_id != shown:
                workspace.terminal.say(f"{input_id}: {original}")
                shown = input_id
            workspace.terminal.say(f"{'  ' * (text is None)}{name:18} {changed or '(does not apply)'}")


def _rows(workspace: Workspace, text: str | None) -> Iterator[tuple[str, str, int, str, str]]:
    from metal.core.task import Record, Task
    from metal.plugin_host.selection import select_perturbations

    named = workspace.settings.task
    perturbations = select_perturbations(
        workspace.settings.perturb, named and workspace.task, workspace.registry
    )
    workspace = workspace.with_settings(task=named or Task("text", "{text}", answer="text"))
    records = workspace.records if text is None else [Record("1", {workspace.task.perturbed_fields[0]: text})]
    planner, applied = workspace.planner(perturbations), set()
    for chunk in planner.chunks(records):
        for case in planner.plan(chunk):
            for pair in case.pairs:
                changed = "" if pair.follow_up.skip else pair.perturbed_input
                applied.update([pair.perturbation] if changed else [])
                yield case.record.id, pair.perturbation, pair.follow_up.variant, case.record.text, changed
    if text is None and (idle := [p.name for p in perturbations if p.name not in applied]):
        workspace.terminal.warn(f"These applied to no input: {', '.join(idle)}.")


def _refuse_other_files(out: str) -> None:
    from pathlib import Path

    path = Path(out)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.readline(200).strip() != ",".join(_COLUMNS).encode():
                raise MetalError(f"{out} was not written by metal perturb. Choose another --out.")
