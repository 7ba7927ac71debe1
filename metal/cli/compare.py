from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("judge", "judge_base_url", "judge_key_env", "encoder", "output", "basics"),
    "compare",
    epilog="""
    metal compare outputs/last-week outputs/today
    metal compare outputs/baseline outputs/candidate --fail-changed 5% --fail-above 2%
    """,
)
@click.argument("folders", metavar="RUN_DIR RUN_DIR...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--fail-above",
    metavar="RISE",
    help="Exit 1 if a rate rises, or accuracy falls, by more than this, beyond chance; 0 for any.",
)
@click.option(
    "--fail-changed",
    metavar="RATE",
    help="Exit 1 if more answers to the unedited inputs changed, beyond noise.",
)
def command(
    workspace: Workspace, folders: tuple[Path, ...], fail_above: str | None, fail_changed: str | None
) -> int:
    """Test a new prompt or model against a baseline, which is the first run: answers, then pairs."""
    from metal.core.settings import checked_rate
    from metal.reporting.comparison_report import FILES, comparison_as_json, show_comparison, write_comparison
    from metal.storage.run_folder import read_manifest
    from metal.workflows.compare import compare_runs

    if len(folders) < 2:
        raise MetalError("Name at least two run folders: the baseline, then the runs to set against it.")
    if workspace.settings.out and Path(workspace.settings.out).resolve() in map(Path.resolve, folders):
        raise MetalError("--out cannot be one of the runs that are compared.")
    limits = [
        checked_rate(flag, value)
        for flag, value in (("fail-above", fail_above), ("fail-changed", fail_changed))
    ]
    identities = [read_manifest(folder).get("identity") for folder in folders]
    out = workspace.claim("compare", "compare", identities, FILES).path
    runs = compare_runs(workspace, folders, out / "changes.csv", *limits)
    write_comparison(out, folders[0], runs)
    facts = {"baseline": str(folders[0]), "runs": comparison_as_json(runs)}
    workspace.finish(facts)
    show_comparison(workspace.terminal, out, folders[0], runs)
    outcomes = {gate.outcome for run in runs for gate in run.gates}
    incomplete = bool(outcomes) and any(run.info.stopped for run in runs)
    code = 3 if incomplete else 1 if "failed" in outcomes else 3 if "undecided" in outcomes else 0
    workspace.terminal.print_json({"folder": str(out), "exit_code": code, **facts})
    return code
