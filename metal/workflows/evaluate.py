"""Works on saved replies, without a model: `metal evaluate` and `metal report`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from metal.core.case import AttributeInfo, Case
from metal.core.run_info import KindInfo, ModelInfo, RunInfo
from metal.plugin_host.judges import stored_judge
from metal.reporting.analyses import start_tally
from metal.reporting.prose.summary import exit_code, summarise
from metal.reporting.run_files import REPORT, file_names, write_run_report, write_shrunk
from metal.samplers.base import Sampler
from metal.storage.case_file import CASES, read_cases, read_shrunk
from metal.storage.codec import task_identity
from metal.storage.run_folder import RUN, RunFolder, read_manifest, read_run_info, rewriting
from metal.support.errors import MetalError, without_exits
from metal.support.secrets import public
from metal.workflows.outcome import FinishedRun
from metal.workflows.pipeline import execute
from metal.workflows.workspace import Workspace

_CASES_PER_CHUNK = 500


@without_exits()
def evaluate(workspace: Workspace, source: Path, measured: bool) -> FinishedRun:
    if not source.exists():
        raise MetalError(f"There is no run folder or file {source}.")
    workspace, folder, info, cases = (_stored_run if source.is_dir() else _original_run)(workspace, source)
    workspace.check_gate_names([*info.attributes, *info.settings.get("perturb", ())])
    for name in workspace.given.keys() & {"fail_above", "gates", "encoder"}:
        info.settings[name] = public(getattr(workspace.settings, name))
    if source.is_dir() and (shrunk := list(read_shrunk(source))):
        write_shrunk(folder.path, shrunk)
    stream = iter(cases)
    chunks = iter(lambda: list(islice(stream, _CASES_PER_CHUNK)), [])
    return execute(workspace, Sampler(chunks, info.sampling), None, folder, info, measured)


def report(folder: Path, warn: Callable[[str], None]) -> FinishedRun:
    """Count the stored verdicts. Nothing is judged again, so no plugin or encoder is needed."""
    info = read_run_info(folder)
    tally = start_tally(info)
    for case in read_cases(folder / CASES, info):
        tally.add(case)
    findings = summarise(tally, info, folder, read_shrunk(folder))
    with rewriting(folder, REPORT, warn):
        write_run_report(folder, findings)
    return FinishedRun(folder, info, findings, exit_code(findings, tally, info))


def judged_as_stored(workspace: Workspace, info: RunInfo, task: Any = None) -> Workspace:
    """With a stored run's task, judge and encoder, unless the user names others."""
    judge = stored_judge(workspace.settings, info.judge)
    encoder = workspace.settings.encoder or info.settings.get("encoder")
    # A folder may come from someone else, so it does not get to name code to import.
    if workspace.settings.encoder is None and str(encoder).startswith("python:"):
        raise MetalError(f"The run was judged with the encoder {encoder}. Name one with --encoder.")
    if not task and info.task.tool_module and not info.task.tools:
        raise MetalError(f"The run's tools are in {info.task.tool_module}. Name its task with --task.")
    return workspace.with_settings(task=task or info.task, encoder=encoder, judge=judge)


def _stored_run(workspace: Workspace, source: Path) -> tuple[Workspace, RunFolder, RunInfo, Iterable[Case]]:
    info = read_run_info(source)
    as_stored = task_identity(info.task)
    workspace = judged_as_stored(workspace, info, workspace.settings.task)
    if (workspace.task.fields, workspace.kind.categorical) != (info.task.fields, info.kind.categorical):
        raise MetalError(
            f"The task '{workspace.task.name}' has other fields or another kind of answer than "
            f"'{info.task.name}', which the run in {source} asked."
        )
    # The replies answer the stored prompt, whichever task now reads them.
    info.task = replace(workspace.task, prompt=info.task.prompt, short_prompt=info.task.short_prompt)
    info.kind = KindInfo.of(workspace.kind)
    out, files = workspace.settings.out, file_names(info.attributes)
    identity = read_manifest(source)["identity"]
    if task_identity(info.task) == as_stored or (out and Path(out).resolve() == source.resolve()):
        folder = workspace.hold(
            RunFolder(
                Path(out or source),
                RUN,
                identity,
                files,
                workspace.settings.overwrite,
                workspace.terminal.warn,
            )
        )
    else:
        folder = workspace.claim(
            RUN, f"{source.resolve().name}-again", [identity, task_identity(info.task)], files
        )
    return workspace, folder, info, read_cases(source / CASES, info)


def _original_run(workspace: Workspace, source: Path) -> tuple[Workspace, RunFolder, RunInfo, Iterable[Case]]:
    from metal.workflows.original_run import read_original_run, task_in_file_name

    named = workspace.settings.task or task_in_file_name(source, workspace.registry.all("tasks"))
    task, cases = read_original_run(source, workspace.with_settings(task=named).task, workspace.registry)
    workspace = workspace.with_settings(task=task)
    names = dict.fromkeys(pair.attribute for case in cases for pair in case.pairs)
    attributes = {name: AttributeInfo.of(workspace.registry.get("attributes", name)) for name in names}
    info = workspace.run_info(attributes, ModelInfo(source.stem, spec="MODEL"))
    info.settings = {}
    identity = [hashlib.sha256(source.read_bytes()).hexdigest(), task_identity(workspace.task)]
    return workspace, workspace.claim(RUN, source.stem, identity, file_names(attributes)), info, cases


def export_workbook(outcome: FinishedRun, warn: Callable[[str], None]) -> Path:
    from metal.reporting.workbook import WORKBOOK, write_workbook

    with rewriting(outcome.folder, WORKBOOK, warn) as path:
        write_workbook(path, outcome.findings, lambda: read_cases(outcome.folder / CASES, outcome.info))
    return path
