from __future__ import annotations

from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace

_COLUMNS = ("input_id", "perturbation", "variant", "input", "perturbed_input")


@workspace_command(
    (
        *("perturb", "check", "judge", "inputs", "profile", "variants", "seed", "language", "basics"),
        *("writer", "base_url", "key_env", "max_calls", "max_cost"),
    ),
    "perturb",
    ignored_in_config=("data", "qa", "perturb_with"),
    epilog="""
    metal perturb --perturb typo,synonym "The soup was cold and the waiter was rude."
    metal perturb --perturb all --data reviews.csv --variants 3 --out perturbed.csv
    metal perturb --task choice --perturb shuffle-options --limit 1
    metal perturb --perturb paraphrase,translate:de --writer gpt "Can I return this after 40 days?"
    """,
)
@click.argument("text", required=False)
@click.option("--out", metavar="FILE.csv", type=click.Path(), help="Write the results to this file.")
def command(workspace: Workspace, text: str | None, out: str | None) -> None:
    """Show what perturbations do to a text, a file or a task's sample, without asking the model."""
    from metal.storage.csv_file import write_csv
    from metal.workflows.preview import preview

    settings, terminal = workspace.settings, workspace.terminal
    if (settings.data is not None) if text is not None else not (settings.data or settings.task):
        raise MetalError("Give either a text or --data FILE.")
    rows = preview(workspace, text)
    if out:
        _refuse_other_files(out)
        write_csv(out, _COLUMNS, (row[: len(_COLUMNS)] for row in rows))
        workspace.show_reading()
        terminal.say(f"Wrote {out}")
        terminal.print_json({"file": out})
    elif settings.json:
        terminal.print_json([row._asdict() for row in rows])
    else:
        shown, indent = None, "  " if text is None else ""
        for row in rows:
            if text is None and row.input_id != shown:
                terminal.say(f"{row.input_id}: {row.input}")
                shown = row.input_id
            terminal.say(
                f"{indent}{row.perturbation:18} {row.perturbed_input or f'(does not apply: {row.reason})'}"
            )


def _refuse_other_files(out: str) -> None:
    from pathlib import Path

    path = Path(out)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.readline(200).strip() != ",".join(_COLUMNS).encode():
                raise MetalError(f"{out} was not written by metal perturb. Choose another --out.")
