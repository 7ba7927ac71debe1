"""The loop that every workflow with pairs goes through: plan, ask, judge, recheck, count, write."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from metal.core.backend import Backend
from metal.core.case import Case, Pair, Shrunk
from metal.core.run_info import RunInfo
from metal.core.settings import Settings
from metal.evaluation.analyses import start_tally
from metal.evaluation.confirming import FIRST_RECHECK, SpotCheck, confirm, recheck
from metal.evaluation.evaluator import ANSWER_CHANGED, Evaluator
from metal.evaluation.gates import apply_gates, degenerate_reason
from metal.evaluation.shrinking import Shrinker, can_shrink
from metal.evaluation.significance import is_noise_free, test_significance
from metal.evaluation.tally import Tally
from metal.evaluation.wording import counted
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
_CASES_PER_BATCH = 500
_SETTLING_PASSES = 3
_RECHECKS_PER_PASS = 4
_RECHECKED_PER_ROW = 20
_CALLS_FAILED = "Some calls were rate-limited on every attempt."
_JUDGE_FAILED = "judge-failed"
_INPUTS_NAMED = 10
_INPUTS_STORED = 1000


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
    tally: Tally | None = None,
) -> Outcome:
    """Take the planned cases, chunk by chunk, to a finished folder. Without models, nothing is asked.

    A plan that depends on the verdicts so far brings the tally that it reads.
    """
    settings, evaluator, tally = (
        workspace.settings,
        workspace.evaluator(info.attributes),
        tally or start_tally(info),
    )
    spot_check = models and SpotCheck(evaluator, models.target.ask_if_affordable, info.attributes)
    # A stored run is judged again, so what its judge failed on no longer holds.
    info.failures = {why: message for why, message in info.failures.items() if why != _JUDGE_FAILED}
    info.facts.get("failed_inputs", {}).pop(_JUDGE_FAILED, None)
    failed_inputs: dict[str, list[str]] = defaultdict(list)
    with case_writer(folder.path, info) as write:
        for cases in plan:
            if models and info.sampling != "adaptive":
                fill_replies(cases, info.task, models.target.ask)
            evaluator.judge(cases)
            if models and settings.confirm:
                confirm(_violations(cases, info), evaluator, models.target.ask)
            elif models and spot_check and not models.target.backend.deterministic:
                spot_check.check(cases)
            for case in cases:
                write(case, tally.add(case))
                for reason in _failures_of(case, models):
                    failed_inputs[reason].append(case.record.id)
        if models:
            _keep_complete_run(models, folder, info)
    if models:
        _record_facts(info, models, settings)
        tally = _settle_gates(tally, evaluator, models.target, folder, info)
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
        if ledger.first_failures:
            info.failures = {**info.failures, _JUDGE_FAILED: " ".join(ledger.first_failures.values())}
    _name_failed_inputs(info, failed_inputs)
    workspace.terminal.progress.pause()
    return conclude(workspace, folder, info, tally, measured)


def noise_repeats(workspace: Workspace, spec: Any, inputs: int, timed: bool) -> int:
    if workspace.settings.noise_repeats is not None:
        return workspace.settings.noise_repeats
    if not workspace.models.backend(spec).deterministic:
        return default_noise_repeats(inputs)
    # Its answers never vary, but its latency does, which matters once there is a bound on it.
    return int(timed and "latency" in workspace.task.thresholds)


def _violations(cases: Iterable[Case], info: RunInfo) -> list[tuple[Case, Pair]]:
    """Those that asking again can confirm."""
    return [
        (case, pair)
        for case in cases
        for pair in case.pairs
        if pair.verdict == "violated"
        and pair.reason != ANSWER_CHANGED
        and not info.attributes[pair.attribute].timed
    ]


def _settle_gates(
    tally: Tally, evaluator: Evaluator, model: Executor, folder: RunFolder, info: RunInfo
) -> Tally:
    """While a row is over its gate but may be noise, ask its violations again, as far as the budget goes."""
    for attempt in range(_SETTLING_PASSES):
        gated = any(info.limit(*key) is not None for key in tally.rows)
        if not gated or info.stopped or info.sampling == "adaptive" or is_noise_free(tally, info):
            break
        rows = test_significance(tally, info)
        faults = [fault for analysis in tally.analyses for fault in analysis.finish(rows).faults]
        gates = apply_gates(rows, faults, degenerate_reason(tally, info), info)
        quota = Counter(
            {(g.attribute, g.name): _RECHECKED_PER_ROW for g in gates if g.outcome == "undecided"}
        )
        if not quota or any(gate.outcome == "failed" for gate in gates):
            break
        first, tally = FIRST_RECHECK * (3 + attempt), start_tally(info)
        stored = read_cases(folder.path / CASES, info)
        with case_writer(folder.path, info) as write:
            while cases := list(islice(stored, _CASES_PER_BATCH)):
                chosen = []
                for case, pair in _violations(cases, info):
                    quota[pair.attribute, pair.perturbation] -= 1
                    if quota[pair.attribute, pair.perturbation] >= 0:
                        chosen.append((case, pair))
                recheck(
                    chosen,
                    evaluator,
                    model.ask_if_affordable,
                    range(first, first + 2 * _RECHECKS_PER_PASS, 2),
                )
                for case in cases:
                    write(case, tally.add(case))
    return tally


def _shrink(shrinker: Shrinker, cases: Iterable[Case], info: RunInfo) -> Iterator[Shrunk]:
    violations = (
        (case, pair)
        for case in cases
        for pair in case.pairs
        if can_shrink(pair)
        and pair.reason != ANSWER_CHANGED
        and info.attributes[pair.attribute].edits_are_the_test
    )
    while batch := list(islice(violations, _VIOLATIONS_PER_BATCH)):
        yield from shrinker.shrink(batch)


def _failures_of(case: Case, models: Models | None) -> set[str]:
    """The reasons for which calls about this input failed, in any round and to any model."""
    judging = {pair.reason for pair in case.pairs if pair.reason == _JUDGE_FAILED}
    known = {why for each in (models.executors if models else ()) for why in each.ledger.first_failures}
    if not known:
        return judging
    pairs = [side for pair in (*case.pairs, *case.hidden) for side in (pair, pair.source) if side]
    replies = (case.reply, *case.repeats, *(pair.reply for pair in pairs))
    skips = ((pair.follow_up.skip or "").removeprefix("quoted-").removeprefix("generator-") for pair in pairs)
    return judging | (known & {*(reply.error for reply in replies if reply), *skips})


def _name_failed_inputs(info: RunInfo, failed: Mapping[str, Sequence[str]]) -> None:
    """In a run that was stopped, the inputs are not to blame."""
    if info.stopped or not failed:
        return
    info.facts["failed_inputs"] = info.facts.get("failed_inputs", {}) | {
        reason: {"count": len(ids), "ids": ids[:_INPUTS_STORED]} for reason, ids in failed.items()
    }
    messages = dict(info.failures)
    for reason, ids in failed.items():
        more = f" and {len(ids) - _INPUTS_NAMED:,} more" if len(ids) > _INPUTS_NAMED else ""
        named = f"{'id' if len(ids) == 1 else 'ids'} {', '.join(ids[:_INPUTS_NAMED])}{more}"
        messages[reason] = f"{counted(len(ids), 'input')} ({named}). {messages.get(reason, '')}"
    info.failures = messages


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
