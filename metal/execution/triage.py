"""Tells a bad input from a dead service, by whether other calls get through."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from metal.execution.ledger import Job, Ledger

Send = Callable[[Sequence[Job]], None]
"""Sends jobs until each has a reply or a failure, or the ledger is stopped or in doubt."""

_WITNESSES = 3
_WITNESS_ATTEMPTS = 2


def send_all(jobs: Sequence[Job], send: Send, ledger: Ledger, key_hint: str | None) -> None:
    """A request is given up only if it fails again between two calls that get through."""
    on_last_try: set[int] = set()
    while jobs and not ledger.stopped:
        send(jobs)
        suspects = ledger.take_suspects()
        jobs = [job for job in jobs if not (job.reply or job.failure)]
        if suspects and not _service_works(suspects, jobs, send, ledger):
            ledger.stop(_why_stopped(suspects[-1], None if ledger.last_success else key_hint))
        again = []
        for job in suspects:
            error, job.failure = job.failure, None
            if error and (ledger.stopped or id(job) in on_last_try):
                ledger.give_up(job, error)
            else:
                on_last_try.add(id(job))
                job.most_attempts = 1
                again.append(job)
        jobs = [*again, *(job for job in jobs if not job.reply)]


def _service_works(suspects: Sequence[Job], waiting: Sequence[Job], send: Send, ledger: Ledger) -> bool:
    last_failure = max(job.started for job in suspects)
    for witness in _witnesses(waiting, ledger):
        if ledger.stopped or ledger.last_success > last_failure:
            break
        usual, witness.most_attempts = witness.most_attempts, min(ledger.retries + 1, _WITNESS_ATTEMPTS)
        send([witness])
        ledger.take_suspects()
        witness.most_attempts, witness.attempts, witness.failure = usual, 0, None
    return ledger.last_success > last_failure


def _witnesses(waiting: Sequence[Job], ledger: Ledger) -> Iterator[Job]:
    """Requests far from the failed ones cost nothing extra. One that was answered before is surer."""
    count = 1 if ledger.answerable else _WITNESSES
    spread = waiting[:: -max(1, len(waiting) // count)][:count]
    yield from spread
    if request := ledger.answerable:
        yield from (Job(None, request) for _ in range(_WITNESSES - len(spread)))


def _why_stopped(job: Job, key_hint: str | None) -> str:
    assert job.failure is not None
    reason = job.failure.reason
    advice = f"; check {key_hint}" if key_hint and reason == "forbidden" else ""
    return f"No call got through ({reason}){advice}: {job.failure.message.rstrip('.')}."
