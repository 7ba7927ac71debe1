"""Tells a bad input from a dead service, by whether other calls get through."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from metal.execution.retry_policy import Job, RetryPolicy

Send = Callable[[Sequence[Job]], None]
"""Sends jobs until each has a reply or a failure, or the policy is stopped or in doubt."""

_WITNESSES = 3
_WITNESS_ATTEMPTS = 2


def send_all(jobs: Sequence[Job], send: Send, policy: RetryPolicy, key_hint: str | None) -> None:
    """A request is given up only if it fails again between two calls that get through."""
    on_last_try: set[int] = set()
    while jobs and not policy.stopped:
        send(jobs)
        suspects = policy.take_suspects()
        jobs = [job for job in jobs if not (job.reply or job.failure)]
        if suspects and not _service_works(suspects, jobs, send, policy):
            policy.stop(_why_stopped(suspects[-1], None if policy.last_success else key_hint))
        again = []
        for job in suspects:
            error, job.failure = job.failure, None
            if error and (policy.stopped or id(job) in on_last_try):
                policy.give_up(job, error)
            else:
                on_last_try.add(id(job))
                job.most_attempts = 1
                again.append(job)
        jobs = [*again, *(job for job in jobs if not job.reply)]


def _service_works(suspects: Sequence[Job], waiting: Sequence[Job], send: Send, policy: RetryPolicy) -> bool:
    last_failure = max(job.started for job in suspects)
    for witness in _witnesses(waiting, policy):
        if policy.stopped or policy.last_success > last_failure:
            break
        usual, witness.most_attempts = witness.most_attempts, min(policy.retries + 1, _WITNESS_ATTEMPTS)
        send([witness])
        policy.take_suspects()
        witness.most_attempts, witness.attempts, witness.failure = usual, 0, None
    return policy.last_success > last_failure


def _witnesses(waiting: Sequence[Job], policy: RetryPolicy) -> Iterator[Job]:
    """Requests far from the failed ones cost nothing extra. One that was answered before is surer."""
    count = 1 if policy.answerable else _WITNESSES
    spread = waiting[:: -max(1, len(waiting) // count)][:count]
    yield from spread
    if request := policy.answerable:
        yield from (Job(None, request) for _ in range(_WITNESSES - len(spread)))


def _why_stopped(job: Job, key_hint: str | None) -> str:
    assert job.failure is not None
    reason = job.failure.reason
    advice = f"; check {key_hint}" if key_hint and reason == "forbidden" else ""
    return f"No call got through ({reason}){advice}: {job.failure.message.rstrip('.')}."
