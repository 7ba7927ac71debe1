"""Regression suites: a run's violations, saved as they were asked and replayed on any model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from metal.core.case import Case, Pair, make_pair
from metal.core.run_info import RunInfo
from metal.core.task import Task
from metal.execution.asking import fill_replies
from metal.reporting.run_files import file_names
from metal.storage.case_file import CASES, case_line, read_cases
from metal.storage.codec import task_identity
from metal.storage.run_folder import RUN, read_run_info
from metal.storage.suite_file import read_suite_info, write_suite
from metal.support.errors import MetalError
from metal.workflows.outcome import Outcome
from metal.workflows.pipeline import Models, execute, noise_repeats
from metal.workflows.workspace import Workspace

_ONE_ANSWER = 0.7


def save_suite(folder: Path, path: Path) -> int:
    """Gives the number of violations saved. Those known to be flaky are left out."""
    info = read_run_info(folder)
    if path.is_file() and path.stat().st_size:
        read_suite_info(path)
    cases = list(_violations(read_cases(folder / CASES, info), info))
    if not cases:
        raise MetalError(f"The run in {folder} has no violation to save.")
    origin = replace(
        info, facts={"model": {"name": info.model, "deterministic": info.deterministic}, "settings": {}}
    )
    write_suite(path, origin, cases)
    return sum(pair.verdict == "violated" for case in cases for pair in case.pairs)


def replay(workspace: Workspace, source: Path, only: Collection[str]) -> Outcome | None:
    """Ask the stored texts again. Unless a limit is set, any that still violates fails the gate."""
    if "llm" not in workspace.given:
        raise MetalError("Name the model to replay on with --llm.")
    stored = read_run_info(source) if source.is_dir() else read_suite_info(source)
    recorded = (
        read_cases(source / CASES, stored) if source.is_dir() else read_cases(source, stored, header_lines=1)
    )
    settings = workspace.settings
    workspace = workspace.with_settings(
        task=settings.task or stored.task, fail_above=settings.fail_above or 0.0
    )
    if workspace.task.fields != stored.task.fields:
        raise MetalError(
            f"The task '{workspace.task.name}' needs the suite's fields: {', '.join(stored.task.fields)}."
        )
    wanted = (case for case in recorded if not only or case.record.id in only)
    violations = list(_violations(wanted, stored, workspace.settings.perturb, keep_flaky=bool(only)))
    if not violations:
        raise MetalError(f"{source} has no such violation to replay.")
    spec = workspace.only_model
    timed = frozenset(name for name, attribute in stored.attributes.items() if attribute.timed)
    repeats = noise_repeats(workspace, spec, len(violations), bool(timed))
    cases = [_unasked(case, workspace.task, repeats, timed) for case in violations]
    if workspace.settings.dry_run:
        fill_replies(cases, workspace.task, workspace.executor(spec).ask)
        return None
    used = {pair.attribute for case in cases for pair in case.pairs}
    attributes = {name: traits for name, traits in stored.attributes.items() if name in used}
    info = replace(workspace.run_info(attributes), sampling="replayed")
    # The inputs of a suite were picked for their violations, and may well all share one answer.
    [(_, commonest)] = Counter(case.answer for case in violations).most_common(1)
    info.facts["one_answer_is_usual"] = commonest > _ONE_ANSWER * len(violations)
    identity = [
        list(map(case_line, cases)),
        task_identity(workspace.task),
        workspace.models.backend(spec).identity(),
    ]
    folder = workspace.claim(RUN, f"replay-{workspace.task.name}", identity, file_names(attributes))
    return execute(workspace, [cases], Models(spec, workspace.executor(spec)), folder, info)


def _unasked(case: Case, task: Task, repeats: int, timed: frozenset[str]) -> Case:
    pairs, hidden = (
        [make_pair(p.attribute, p.follow_up, case.record, task) for p in each]
        for each in (case.pairs, case.hidden)
    )
    return Case(case.record, pairs, repeats, timed, hidden=hidden)


def _violations(
    cases: Iterable[Case], info: RunInfo, perturbations: Collection[str] = (), keep_flaky: bool = False
) -> Iterator[Case]:
    """Each case with only its violated pairs, and the control that they are weighed against."""
    for case in cases:
        kept = [
            pair
            for pair in case.pairs
            if pair.verdict == "violated"
            and (keep_flaky or pair.confirmation != "flaky")
            and (pair.perturbation in perturbations if perturbations else not _is_control(pair, info))
        ]
        attributes = {pair.attribute for pair in kept}
        controls = [
            p for p in case.pairs if p.attribute in attributes and _is_control(p, info) and p not in kept
        ]
        if kept:
            yield replace(case, pairs=controls + kept)


def _is_control(pair: Pair, info: RunInfo) -> bool:
    return pair.perturbation == info.attributes[pair.attribute].control
