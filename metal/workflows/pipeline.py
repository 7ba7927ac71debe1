"""Takes a sampler's cases through the run loop to a finished folder: count, settle, shrink, conclude."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from metal.core.case import Case, Pair, Shrunk
from metal.core.extension.backend import Backend
from metal.core.extension.perturbation import Perturbation
from metal.core.run_info import PerturbationInfo, RunInfo
from metal.evaluation.evaluator import ANSWER_CHANGED, Evaluator
from metal.evaluation.rechecks.shrinking import Shrinker, can_shrink
from metal.evaluation.statistics.noise import is_noise_free
from metal.evaluation.statistics.rows import conclude_rows
from metal.evaluation.tally import Tally
from metal.execution.executor import Executor
from metal.execution.responder import Allowance
from metal.execution.usage import model_info, public_settings
from metal.planning.planner import default_noise_repeats
from metal.reporting.analyses import start_tally
from metal.reporting.prose.examples import examples_in_turn
from metal.reporting.run_files import case_writer, write_shrunk
from metal.samplers.base import Sampler
from metal.storage.case_file import CASES, read_cases
from metal.storage.run_folder import RunFolder
from metal.support.errors import IncompleteError
from metal.workflows.failures import Failures, why_stopped
from metal.workflows.loop import Loop
from metal.workflows.outcome import FinishedRun, conclude
from metal.workflows.workspace import Workspace

_VIOLATIONS_PER_BATCH = 2000
_CALLS_TO_SHRINK_ALL = 2000
_CALLS_TO_SHRINK_EXAMPLES = 60


@dataclass(frozen=True)
class Models:
    """The models of one run, by role."""

    spec: Any
    """What `--llm` says of the target."""
    target: Executor
    generator: Executor | None = None
    """What `--perturb-with` names."""
    writer: Executor | None = None

    @property
    def executors(self) -> list[Executor]:
        return list(dict.fromkeys(filter(None, (self.target, self.generator, self.writer))))


def execute(
    workspace: Workspace,
    sampler: Sampler,
    models: Models | None,
    folder: RunFolder,
    info: RunInfo,
    measured: bool = False,
) -> FinishedRun:
    """Without models, nothing is asked."""
    info.sampling = sampler.sampling
    info.rules = {rule.name: rule.description for rule in workspace.judging.rules} or info.rules
    catalogue = [*workspace.registry.all("perturbations"), *workspace.settings.perturb]
    known = {
        p.name: PerturbationInfo(p.description, p.family) for p in catalogue if isinstance(p, Perturbation)
    }
    info.perturbations = {**known, **info.perturbations}
    evaluator = workspace.evaluator(info.attributes)
    failures = Failures(models.executors if models else ())

    def judged() -> Iterator[Case]:
        for case in _loop(workspace, evaluator, models, info).run(sampler):
            failures.add(case)
            yield case
        if models:
            _keep_complete_run(models, folder, info)

    tally = _count_and_write(judged(), folder, info)
    info.format_version = None
    info.perturbations = {
        name: info.perturbations[name] for _, name in tally.rows if name in info.perturbations
    }
    info.reviews = workspace.reviews.counts()
    info.left_out = evaluator.volatile.left_out()
    if models:
        info.stopped = why_stopped(models.executors, info)
        if not info.stopped:
            write_shrunk(folder.path, _shrink(workspace, tally, evaluator, models.target, folder, info))
        _describe_models(workspace, models, info)
    info.judge = dict(workspace.judge.facts())
    failures.record(info, workspace.models.judges)
    workspace.terminal.progress.pause()
    return conclude(workspace, folder, info, tally, measured)


def noise_repeats(workspace: Workspace, spec: Any, inputs: int, timed: bool) -> int:
    if workspace.settings.noise_repeats is not None:
        return workspace.settings.noise_repeats
    if not workspace.models.backend(spec).deterministic:
        return default_noise_repeats(inputs)
    # Its answers never vary, but its latency does, which matters once there is a bound on it.
    return int(timed and "latency" in workspace.task.thresholds)


def _loop(workspace: Workspace, evaluator: Evaluator, models: Models | None, info: RunInfo) -> Loop:
    if models is None:
        return Loop(evaluator, info.attributes)
    settings = workspace.settings
    target = models.target
    is_noisy = not target.backend.deterministic
    # A local model needs the cores itself, and a model that judges shares the budget.
    judges_ahead = is_noisy and info.kind.needs_judge and workspace.judge.works_ahead
    return Loop(
        evaluator,
        info.attributes,
        target.ask,
        target.ask if settings.confirm else target.ask_if_affordable,
        confirms=settings.confirm or (is_noisy and not settings.no_confirm),
        confirms_all=settings.confirm,
        ahead=workspace.evaluator(info.attributes) if judges_ahead else None,
    )


def _count_and_write(cases: Iterable[Case], folder: RunFolder, info: RunInfo) -> Tally:
    tally = start_tally(info)
    with case_writer(folder.path, info) as write:
        for case in cases:
            write(case, tally.add(case))
    return tally


def _shrink(
    workspace: Workspace,
    tally: Tally,
    evaluator: Evaluator,
    model: Executor,
    folder: RunFolder,
    info: RunInfo,
) -> Iterator[Shrunk]:
    """Every violation under `--shrink`, and otherwise the examples of each finding while a few calls last."""
    settings = workspace.settings
    usual_calls = _CALLS_TO_SHRINK_ALL if settings.shrink else _CALLS_TO_SHRINK_EXAMPLES
    allowance = Allowance(usual_calls if settings.shrink_calls is None else settings.shrink_calls)
    respond = workspace.responder(allowance.limit(model.ask if settings.shrink else model.ask_if_affordable))
    shrinker = Shrinker(evaluator, respond, lambda: allowance.left, noisy=not is_noise_free(tally, info))
    candidates: Iterable[tuple[Case, Pair]]
    if settings.shrink:
        candidates = ((case, pair) for case in read_cases(folder.path / CASES, info) for pair in case.pairs)
    else:
        candidates = examples_in_turn(conclude_rows(tally, info), tally, info)
    violations = (
        (case, pair)
        for case, pair in candidates
        if can_shrink(pair)
        and pair.reason != ANSWER_CHANGED
        and info.attributes[pair.attribute].edits_are_the_test
    )
    while batch := list(islice(violations, _VIOLATIONS_PER_BATCH)):
        yield from (
            shrunk for shrunk in shrinker.shrink(batch) if settings.shrink or shrunk.status == "minimal"
        )


def _keep_complete_run(models: Models, folder: RunFolder, info: RunInfo) -> None:
    """Results are never replaced with less."""
    stopped = why_stopped(models.executors, info)
    policy = models.target.policy
    if stopped and folder.was_complete:
        raise IncompleteError(f"{stopped} The earlier results in {folder.path} are left as they were.")
    if policy.stopped and not policy.usage.replies:
        raise IncompleteError(f"{stopped or policy.stopped} The same command resumes the run.")


def _describe_models(workspace: Workspace, models: Models, info: RunInfo) -> None:
    settings = workspace.settings
    info.stopped = why_stopped(models.executors, info)
    typed = public_settings(settings)["llm"][settings.llm.index(models.spec)]
    spec = models.target.label if isinstance(models.spec, Backend) else typed
    info.model = replace(model_info(models.target), spec=spec)
    if writer := models.generator or models.writer:
        info.writer = model_info(writer)
