from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("output", "basics"),
    "compare",
    epilog="""
    metal compare outputs/last-week outputs/today
    metal compare outputs/baseline outputs/candidate --fail-above 2%
    """,
)
@click.argument("folders", metavar="RUN_DIR RUN_DIR...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--fail-above",
    metavar="RISE",
    help="Exit 1 if a rate rises by more than this, beyond noise; 0 for any rise.",
)
def command(workspace: Workspace, folders: tuple[Path, ...], fail_above: str | None) -> int:
    """Set runs side by side, pair by pair. The first is the baseline."""
    from metal.core.settings import checked_settings
    from metal.reporting.comparison_report import FILES, comparison_as_json, show_comparison, write_comparison
    from metal.storage.run_folder import read_manifest
    from metal.workflows.compare import compare_runs

    if len(folders) < 2:
        raise MetalError("Name at least two run folders: the baseline, then the runs to set against it.")
    if workspace.settings.out and Path(workspace.settings.out).resolve() in map(Path.resolve, folders):
        raise MetalError("--out cannot be one of the runs that are compared.")
    limit = checked_settings({"fail_above": fail_above}).get("fail_above")
    identities = [read_manifest(folder).get("identity") for folder in folders]
    out = workspace.claim("compare", "compare", identities, FILES).path
    runs = compare_runs(folders, out / "changes.csv", limit)
    write_comparison(out, folders[0], runs)
    facts = {"baseline": str(folders[0]), "runs": comparison_as_json(runs)}
    workspace.finish(facts)
    show_comparison(workspace.terminal, out, folders[0], runs)
    failed = any(gate.outcome == "failed" for run in runs for gate in run.gates)
    code = 3 if limit is not None and any(run.info.stopped for run in runs) else int(failed)
    workspace.terminal.print_json({"folder": str(out), "exit_code": code, **facts})
    return code
