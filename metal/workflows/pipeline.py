"""The loop that every workflow with pairs goes through: plan, ask, judge, recheck, count, write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from metal.core.backend import Backend
from metal.core.case import Case, Shrunk
from metal.core.run_info import RunInfo
from metal.core.settings import Settings
from metal.evaluation.confirming import SpotCheck, confirm
from metal.evaluation.shrinking import Shrinker, can_shrink
from metal.evaluation.significance import is_noise_free
from metal.evaluation.tally import Tally
from metal.execution.asking import fill_replies
from metal.execution.executor import Executor
from metal.execution.usage import model_facts, public_settings
from metal.planning.planner import default_noise_repeats
from metal.reporting.run_files import case_writer, write_shrunk
from metal.storage.case_file import CASES, read_cases
from metal.storage.run_folder import RunFolder
from metal.support.errors import IncompleteError
from metal.workflows.outcome import Outcome, conclude
from metal.workflows.workspace import Workspace

_VIOLATIONS_PER_BATCH = 2000
_CALLS_FAILED = "Some calls failed on every attempt."


@dataclass(frozen=True)
class Models:
    """The models of one run, by role."""

    spec: Any
    """What `--llm` says of the target."""
    target: Executor
    generator: Executor | None = None

    @property
    def executors(self) -> list[Executor]:
        return [self.target, self.generator] if self.generator else [self.target]


def execute(
    workspace: Workspace,
    plan: Iterable[Sequence[Case]],
    models: Models | None,
    folder: RunFolder,
    info: RunInfo,
    measured: bool = False,
) -> Outcome:
    """Take the planned cases, chunk by chunk, to a finished folder. Without models, nothing is asked."""
    settings, evaluator, tally = workspace.settings, workspace.evaluator(info.attributes), Tally(info)
    spot_check = models and SpotCheck(evaluator, models.target.ask_if_affordable, info.attributes)
    with case_writer(folder.path, info) as write:
        for cases in plan:
            if models and info.sampling != "adaptive":
                fill_replies(cases, info.task, models.target.ask)
            evaluator.judge(cases)
            if models and settings.confirm:
                violations = [(c.record, p) for c in cases for p in c.pairs if p.verdict == "violated"]
                untimed = [(r, p) for r, p in violations if not info.attributes[p.attribute].timed]
                confirm(untimed, evaluator, models.target.ask)
            elif models and spot_check and not models.target.backend.deterministic:
                spot_check.check(cases)
            for case in cases:
                write(case, tally.add(case))
        if models:
            _keep_complete_run(models, folder, info)
    if models:
        _record_facts(info, models, settings)
    if models and settings.shrink and not info.stopped:
        shrinker = Shrinker(
            evaluator, models.target.ask, settings.shrink_calls, not is_noise_free(tally, info)
        )
        write_shrunk(folder.path, _shrink(shrinker, read_cases(folder.path / CASES, info), info))
        _record_facts(info, models, settings)
    info.facts["judge"] = dict(workspace.judge.facts())
    for ledger in (judge.ledger for judge in workspace.models.judges):
        info.stopped = info.stopped or ledger.stopped or (_CALLS_FAILED if ledger.left_to_retry else None)
    workspace.terminal.progress.pause()
    return conclude(workspace, folder, info, tally, measured)


def noise_repeats(workspace: Workspace, spec: Any, inputs: int, timed: bool) -> int:
    if workspace.settings.noise_repeats is not None:
        return workspace.settings.noise_repeats
    if not workspace.models.backend(spec).deterministic:
        return default_noise_repeats(inputs)
    # Its answers never vary, but its latency does, which matters once there is a bound on it.
    return int(timed and "latency" in workspace.task.thresholds)


def _shrink(shrinker: Shrinker, cases: Iterable[Case], info: RunInfo) -> Iterator[Shrunk]:
    violations = (
        (case, pair)
        for case in cases
        for pair in case.pairs
        if can_shrink(pair) and info.attributes[pair.attribute].edits_are_the_test
    )
    while batch := list(islice(violations, _VIOLATIONS_PER_BATCH)):
        yield from shrinker.shrink(batch)


def _why_stopped(models: Models, info: RunInfo) -> str | None:
    for ledger in (executor.ledger for executor in models.executors):
        # An adaptive run is meant to end with its budget.
        if ledger.stopped and not (info.sampling == "adaptive" and ledger.out_of_budget):
            return ledger.stopped
        if ledger.left_to_retry:
            return _CALLS_FAILED
    return None


def _keep_complete_run(models: Models, folder: RunFolder, info: RunInfo) -> None:
    """Results are never replaced with less."""
    stopped, ledger = _why_stopped(models, info), models.target.ledger
    if stopped and folder.was_complete:
        raise IncompleteError(f"{stopped} The earlier results in {folder.path} are left as they were.")
    if ledger.stopped and not ledger.usage.replies:
        raise IncompleteError(f"{stopped or ledger.stopped} The same command resumes the run.")


def _record_facts(info: RunInfo, models: Models, settings: Settings) -> None:
    shown = public_settings(settings)
    info.stopped = _why_stopped(models, info)
    failures = {k: v for executor in models.executors for k, v in executor.ledger.first_failures.items()}
    info.failures = {why: message for why, message in failures.items() if message not in (info.stopped or "")}
    info.facts.update(settings=shown, seed=settings.seed, **model_facts(models.target))
    typed = shown["llm"][settings.llm.index(models.spec)]
    info.facts["model"]["spec"] = models.target.label if isinstance(models.spec, Backend) else typed
    if models.generator:
        info.facts["generator"] = model_facts(models.generator)
