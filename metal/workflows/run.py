"""`metal run`: one run, or a matrix of them."""

from __future__ import annotations

from metal.support.errors import MetalError, without_exits
from metal.workflows.matrix import Matrix, run_matrix
from metal.workflows.outcome import FinishedRun
from metal.workflows.single_run import Run
from metal.workflows.workspace import Workspace


@without_exits()
def run(workspace: Workspace) -> FinishedRun | Matrix | None:
    """A dry run has no outcome: its estimate is the usage of the workspace's models."""
    runs = _runs(workspace)
    if workspace.settings.dry_run:
        for run in runs:
            run.estimate()
        return None
    return runs[0].execute(runs[0].claim_folder()) if len(runs) == 1 else run_matrix(workspace, runs)


def _runs(workspace: Workspace) -> list[Run]:
    """One run, or the matrix of them with the rule-based catalogue as its first row."""
    targets, generators = workspace.settings.llm, workspace.settings.perturb_with
    if not targets:
        raise MetalError("Name a model with --llm.")
    if workspace.settings.strategy and generators:
        raise MetalError(
            "--strategy does not go with --perturb-with: writing the follow-ups would use up the budget."
        )
    if len(targets) == 1 and len(generators) <= 1:
        return [Run(workspace, targets[0], *generators)]
    if workspace.settings.strategy:
        raise MetalError("--strategy takes one model.")
    runs = [Run(workspace, target, generator) for generator in (None, *generators) for target in targets]
    return list({(id(run.generator), id(run.target)): run for run in runs}.values())
