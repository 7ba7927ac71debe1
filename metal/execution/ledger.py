"""What happens to each attempt: it is paid for, then saved, retried or given up."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from metal.core.backend import Backend, CallError, Reply, Request
from metal.execution.budget import Budget, Usage, cost_of, estimate_input_tokens, tokens_of
from metal.storage.cache import ReplyCache
from metal.support.secrets import redact

_FIRST_DELAY = 0.25
_LONGEST_BACK_OFF = 8.0
_LONGEST_WAIT = 120.0
_GIVE_UPS_IN_A_ROW = 8
_UNREACHABLE_ATTEMPTS = 4
# Errors after which the provider may still bill the call.
_BILLED = ("null-content", "timeout")


class Progress(Protocol):
    def expect(self, count: int) -> None: ...
    def advance(self, count: int) -> None: ...
    def retrying(self, reason: str, message: str, delay: float) -> None: ...


@dataclass(slots=True)
class Job:
    key: bytes
    request: Request
    reply: Reply | None = None
    attempts: int = 0
    held: float = 0.0
    successes_at_start: int = 0


class Ledger:
    """One model's accounts, and the retry policy for concurrent and batched calls alike."""

    def __init__(
        self,
        backend: Backend,
        model: str,
        cache: ReplyCache,
        budget: Budget,
        progress: Progress,
        retries: int,
    ) -> None:
        self._backend, self._model, self._price, self._cache = backend, model, backend.price, cache
        self._progress, self._retries = progress, retries
        self.budget = budget
        self.stopped: str | None = None
        self.out_of_budget = False
        self._successes = 0
        self._give_ups_in_a_row = 0
        self._jitter = random.Random()
        self.reset()

    def reset(self) -> None:
        """Open new accounts, for a model that serves several runs of one command."""
        self.usage = Usage(cost=None if self._price is None else 0.0)
        self._counted: set[bytes] = set()
        self.first_failures: dict[str, str] = {}
        self.left_to_retry = False
        """Some request ran out of attempts, and running again may yet get its reply."""

    def stop(self, cause: str) -> None:
        self.stopped = self.stopped or redact(cause)

    def stop_for_budget(self) -> None:
        self.out_of_budget = not self.stopped
        self.stop(self.budget.exhausted_message)

    @contextmanager
    def optional(self) -> Iterator[None]:
        """Within this, a spent budget leaves requests unasked without stopping the run."""
        was_stopped = self.stopped
        yield
        if self.out_of_budget and not was_stopped:
            self.stopped, self.out_of_budget = None, False

    def reserve(self, job: Job) -> bool:
        held = self.budget.reserve(job.request, self._backend)
        if held is None:
            return False
        job.held = held
        if job.attempts == 0:
            job.successes_at_start = self._successes
        job.attempts += 1
        return True

    def count_cached(self, key: bytes, request: Request, reply: Reply) -> None:
        if key not in self._counted:
            self.usage.cached += 1
            self._count(key, request, reply)

    def count_estimate(self, cached: Collection[bytes], jobs: Iterable[Job]) -> None:
        """For a dry run: only the calls still to be made have tokens and a cost."""
        self.usage.cached += sum(key not in self._counted for key in cached)
        self._counted.update(cached)
        for job in jobs:
            if job.key not in self._counted:
                self._counted.add(job.key)
                self.usage.calls += 1
                self.usage.add(
                    estimate_input_tokens(job.request), self._backend.output_limit(job.request), self._price
                )

    def _count(self, key: bytes, request: Request, reply: Reply) -> float:
        """Add a reply to the totals, and give its cost."""
        self._counted.add(key)
        tokens = tokens_of(request, reply)
        self.usage.replies += 1
        self.usage.largest_batch = max(self.usage.largest_batch, reply.batch_size)
        self.usage.add(*tokens, self._price)
        return cost_of(self._price, *tokens) if self._price else 0.0

    def record(self, job: Job, outcome: Reply | CallError) -> float | None:
        """Take an attempt's outcome. Gives the seconds to wait if the job should be tried again."""
        self.usage.calls += 1
        if isinstance(outcome, Reply) and outcome.error:
            outcome = CallError(outcome.error, outcome.text)
        if isinstance(outcome, CallError):
            self.budget.settle(job.held, job.held if outcome.reason in _BILLED else 0.0)
            return self._failed(job, outcome)
        outcome.latency = outcome.latency and round(outcome.latency, 6)
        self._cache.put(job.key, self._model, outcome)
        self.budget.settle(job.held, self._count(job.key, job.request, outcome))
        job.reply = outcome
        self._successes += 1
        self._give_ups_in_a_row = 0
        self._progress.advance(1)
        return None

    def _failed(self, job: Job, error: CallError) -> float | None:
        message = redact(error.message)
        if error.action == "stop":
            self.stop(message)
        elif error.action != "skip" and not self.stopped:
            if error.delay and error.delay > _LONGEST_WAIT:
                self.stop(f"The provider asks for a wait of {error.delay:.0f} s: {message}")
            elif job.attempts < self._most_attempts(error):
                delay = self._delay(job, error)
                self.usage.retries[error.reason] += 1
                self._progress.retrying(error.reason, message, delay)
                return delay
            else:
                self._give_up(job, error)
        job.reply = Reply(message, error=error.reason)
        self.usage.failures[error.reason] += 1
        self.first_failures.setdefault(error.reason, message)
        self._progress.advance(1)
        return None

    def _most_attempts(self, error: CallError) -> int:
        if error.reason == "connection" and not self._successes:
            return min(self._retries + 1, _UNREACHABLE_ATTEMPTS)
        # A rate limit passes by itself, so it is worth more patience than a fault.
        return self._retries * (2 if error.action == "throttle" else 1) + 1

    def _delay(self, job: Job, error: CallError) -> float:
        back_off = min(_FIRST_DELAY * 2.0 ** (job.attempts - 1), _LONGEST_BACK_OFF)
        if error.delay is not None:
            return error.delay + back_off * self._jitter.uniform(0, 0.25)
        return back_off * self._jitter.uniform(0.5, 1)

    def _give_up(self, job: Job, error: CallError) -> None:
        """Stop the run if the endpoint, rather than this one request, is what fails."""
        self.left_to_retry = True
        self._give_ups_in_a_row += 1
        nothing_gets_through = job.successes_at_start == self._successes
        about_the_endpoint = error.action == "throttle" or error.reason == "connection"
        if nothing_gets_through and (about_the_endpoint or self._give_ups_in_a_row >= _GIVE_UPS_IN_A_ROW):
            self.stop(f"No call got through in {job.attempts} attempts ({error.reason}): {error.message}")
