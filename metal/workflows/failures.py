"""Why a run stopped, and which inputs its failed calls were about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.execution.executor import Executor
from metal.support.formatting import counted

_CALLS_FAILED = "Some calls were rate-limited on every attempt."
_JUDGE_FAILED = "judge-failed"
_INPUTS_NAMED = 10
_INPUTS_STORED = 1000


def why_stopped(executors: Sequence[Executor], info: RunInfo) -> str | None:
    for policy in (executor.policy for executor in executors):
        if policy.stopped and not (info.sampling.ends_with_budget and policy.out_of_budget):
            return policy.stopped
        if policy.left_to_retry:
            return _CALLS_FAILED
    return None


class Failures:
    def __init__(self, executors: Sequence[Executor]) -> None:
        self._executors = executors
        self._inputs: dict[str, list[str]] = defaultdict(list)

    def add(self, case: Case) -> None:
        """Note why calls about this input failed, in any round and to any model."""
        reasons = {pair.reason for pair in case.pairs if pair.reason == _JUDGE_FAILED}
        if known := {why for each in self._executors for why in each.policy.first_failures}:
            pairs = [side for pair in (*case.pairs, *case.hidden) for side in (pair, pair.source) if side]
            replies = (case.reply, *case.repeats, *(pair.reply for pair in pairs))
            skips = (
                (p.follow_up.skip or "").removeprefix("quoted-").removeprefix("generator-") for p in pairs
            )
            reasons |= known & {*(reply.error for reply in replies if reply), *skips}
        for reason in reasons:
            self._inputs[reason].append(case.record.id)

    def record(self, info: RunInfo, judges: Sequence[Executor]) -> None:
        # A stored run is judged again, so what its judge failed on no longer holds.
        messages = {why: message for why, message in info.failures.items() if why != _JUDGE_FAILED}
        info.failed_inputs.pop(_JUDGE_FAILED, None)
        for executor in self._executors:
            failed = executor.policy.first_failures.items()
            messages.update((why, message) for why, message in failed if message not in (info.stopped or ""))
        for judge in judges:
            if judge.policy.first_failures:
                messages[_JUDGE_FAILED] = " ".join(judge.policy.first_failures.values())
        info.stopped = info.stopped or why_stopped(judges, info)
        # In a run that was stopped, the inputs are not to blame.
        if not info.stopped:
            for reason, ids in self._inputs.items():
                info.failed_inputs[reason] = {"count": len(ids), "ids": ids[:_INPUTS_STORED]}
                messages[reason] = f"{_named(ids)}. {messages.get(reason, '')}"
        info.failures = messages


def _named(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _INPUTS_NAMED:,} more" if len(ids) > _INPUTS_NAMED else ""
    listed = f"{'id' if len(ids) == 1 else 'ids'} {', '.join(ids[:_INPUTS_NAMED])}{more}"
    return f"{counted(len(ids), 'input')} ({listed})"
