"""What happens to each attempt: it is paid for, then saved, retried, doubted or given up."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from metal.core.extension.backend import Backend, CallError, Reply, Request, cost_of
from metal.core.run_info import Usage
from metal.execution.budget import Budget, estimate_input_tokens, tokens_of
from metal.execution.key_set import KeySet
from metal.storage.cache import ReplyCache
from metal.support.secrets import redact

EMPTY_REPLY = "empty-reply"
FAILURES_IN_A_ROW = 8
"""After this many, the service is in doubt."""
_FIRST_DELAY = 0.25
_LONGEST_BACK_OFF = 8.0
_LONGEST_WAIT = 120.0
_UNREACHABLE_ATTEMPTS = 4
_MOST_NEGOTIATIONS = 16
# The back end has changed what it sends, so the next attempt is no retry of the same call.
_NEGOTIATED = ("thinking", "rejected-parameter")
# Errors after which the provider may still bill the call.
_BILLED = ("null-content", "timeout", "worker-lost")
# Not worth a back-off, yet a broken service gives them as well as a bad input does.
_DOUBTFUL = ("forbidden", "not-found", "timeout", "worker-lost")


class Progress(Protocol):
    def expect(self, count: int) -> None: ...
    def advance(self, count: int) -> None: ...
    def retrying(self, reason: str, message: str, delay: float) -> None: ...


@dataclass(slots=True)
class Job:
    key: bytes | None
    """None for a request that has its reply, and is asked again only to see whether the service works."""
    request: Request
    reply: Reply | None = None
    failure: CallError | None = None
    """Set while it is not known whether the request or the service is at fault."""
    replaces_cached: bool = False
    most_attempts: int | None = None
    attempts: int = 0
    negotiations: int = 0
    held: float = 0.0
    started: int = 0
    """The place of its latest attempt among all of the model's."""


def is_empty(reply: Reply) -> bool:
    return not (reply.text.strip() or reply.tool_calls or reply.probabilities)


class RetryPolicy:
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
        self._backend, self._model, self._cache = backend, model, cache
        self._progress, self.retries = progress, retries
        self.budget = budget
        self.stopped: str | None = None
        self.out_of_budget = False
        self.answerable: Request | None = None
        """A request that the model has answered, in this run or an earlier one."""
        self.last_success = 0
        """The latest `Job.started` of the attempts that got through; 0 if none has."""
        self._started = self._failures_in_a_row = 0
        self._suspects: list[Job] = []
        self._jitter = random.Random()
        self.reset()

    def reset(self) -> None:
        """Open new accounts, for a model that serves several runs of one command."""
        self.usage = Usage()
        self._counted = KeySet()
        self.first_failures: dict[str, str] = {}
        self.gave_up = False
        """Some requests failed on every attempt, while others got through."""
        self.left_to_retry = False
        """The run is incomplete, and running it again should get what is missing."""

    @property
    def in_doubt(self) -> bool:
        """No new request should be sent until it is known whether the service works."""
        return bool(self._suspects) and self._failures_in_a_row >= FAILURES_IN_A_ROW

    def take_suspects(self) -> list[Job]:
        """The jobs that have got a `failure` since this was last called."""
        suspects, self._suspects, self._failures_in_a_row = self._suspects, [], 0
        return suspects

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
        self._started += 1
        job.held, job.started = held, self._started
        job.attempts += 1
        return True

    def release(self, job: Job) -> None:
        """Undo `reserve` for a call that was never made."""
        self.budget.release(job.held, self._backend.calls_needed(job.request))
        job.attempts -= 1

    def is_stale(self, key: bytes, request: Request, cached: Reply) -> bool:
        """An empty reply from an earlier run may be an outage's, or a thinking model's that had no room."""
        if not is_empty(cached) or self._backend.deterministic or key in self._counted:
            return False
        had_no_room = cached.finish == "length" and (cached.output_tokens or 0) <= request.max_tokens
        return cached.finish == "stop" or had_no_room

    def count_cached(self, key: bytes, request: Request, reply: Reply) -> None:
        if key not in self._counted:
            self.usage.cached += 1
            self._pay(request, reply)
            self._count(key, request, reply)

    def count_estimate(self, cached: Collection[bytes], missing: Iterable[tuple[bytes, Request]]) -> None:
        """For a dry run: only the calls still to be made have tokens and a cost."""
        price = self._backend.price
        self.usage.add(0, 0, price and 0.0)
        for key in cached:
            if key not in self._counted:
                self._counted.add(key)
                self.usage.cached += 1
        for key, request in missing:
            if key not in self._counted:
                self._counted.add(key)
                self.usage.calls += self._backend.calls_needed(request)
                tokens = estimate_input_tokens(request), self._backend.output_limit(request)
                self.usage.add(*tokens, price and cost_of(price, *tokens))

    def record(self, job: Job, outcome: Reply | CallError) -> float | None:
        """Take an attempt's outcome. Gives the seconds to wait if the job should be tried again."""
        self.usage.calls += self._backend.calls_needed(job.request)
        if isinstance(outcome, Reply) and outcome.error:
            outcome = CallError(outcome.error, outcome.text)
        elif isinstance(outcome, Reply) and self._may_be_outage(outcome):
            outcome = CallError(EMPTY_REPLY, "The model's replies have become empty.", paid=outcome)
        if isinstance(outcome, CallError):
            unreported = job.held if outcome.reason in _BILLED else 0.0
            self.budget.settle(job.held, self._pay(job.request, outcome.paid) if outcome.paid else unreported)
            return self._failed(job, outcome)
        self._save(job, outcome)
        self.budget.settle(job.held, self._pay(job.request, outcome))
        self.last_success, self._failures_in_a_row = max(self.last_success, job.started), 0
        return None

    def give_up(self, job: Job, error: CallError) -> None:
        """Settle a suspect. Unless the run has stopped, the fault is the request's own."""
        if self.stopped:
            self._save_failure(job, error)
        elif error.reason == EMPTY_REPLY and error.paid:
            self._save(job, error.paid)
        else:
            self.gave_up = True
            # A rate limit is no fault of the input's.
            self.left_to_retry |= error.reason == "rate-limit"
            self._save_failure(job, error)

    def _may_be_outage(self, reply: Reply) -> bool:
        if not is_empty(reply) or reply.finish != "stop":
            return False
        return self.answerable is not None and not self._backend.deterministic

    def _pay(self, request: Request, reply: Reply) -> float:
        tokens = tokens_of(request, reply)
        cost = self._backend.reply_cost(reply, *tokens)
        self.usage.add(*tokens, cost)
        return cost or 0.0

    def _count(self, key: bytes, request: Request, reply: Reply) -> None:
        self._counted.add(key)
        self.usage.replies += 1
        self.usage.largest_batch = max(self.usage.largest_batch, reply.batch_size)
        if not is_empty(reply):
            self.answerable = request

    def _save(self, job: Job, reply: Reply) -> None:
        job.reply = reply
        if job.key is not None:
            reply.latency = reply.latency and round(reply.latency, 6)
            self._cache.put(job.key, self._model, reply, job.replaces_cached)
            self._count(job.key, job.request, reply)
            self._progress.advance(1)

    def _save_failure(self, job: Job, error: CallError) -> None:
        job.reply = Reply(redact(error.message), error=error.reason)
        if job.key is not None:
            self.usage.failures[error.reason] += 1
            self.first_failures.setdefault(error.reason, job.reply.text)
            self._progress.advance(1)

    def _failed(self, job: Job, error: CallError) -> float | None:
        retry = error.action in ("retry", "throttle")
        if error.reason in ("bad-key", "forbidden"):
            self._cache.note_refusal()
        if error.action == "stop":
            self.stop(error.message)
        elif retry and error.delay and error.delay > _LONGEST_WAIT:
            self.stop(f"The provider asks for a wait of {error.delay:.0f} s: {error.message}")
        if retry and error.reason in _NEGOTIATED and job.negotiations < _MOST_NEGOTIATIONS:
            job.negotiations += 1
            job.attempts -= 1
        else:
            self._failures_in_a_row += 1
        if self.stopped or not (retry or self._is_doubtful(error)):
            self._save_failure(job, error)
        elif retry and job.attempts < self._most_attempts(job, error):
            delay = self._delay(job, error)
            self.usage.retries[error.reason] += 1
            self._progress.retrying(error.reason, redact(error.message), delay)
            return delay
        else:
            job.failure = error
            self._suspects.append(job)
        return None

    def _is_doubtful(self, error: CallError) -> bool:
        if error.reason == "bad-request":
            return self.answerable is None and self._failures_in_a_row >= FAILURES_IN_A_ROW
        return error.reason in (EMPTY_REPLY, *_DOUBTFUL)

    def _most_attempts(self, job: Job, error: CallError) -> int:
        if job.most_attempts:
            return job.most_attempts
        if error.reason == "connection" and not self.last_success:
            return min(self.retries + 1, _UNREACHABLE_ATTEMPTS)
        # A rate limit passes by itself, so it is worth more patience than a fault.
        return self.retries * (2 if must_wait(error) else 1) + 1

    def _delay(self, job: Job, error: CallError) -> float:
        back_off = min(_FIRST_DELAY * 2.0 ** (job.attempts - 1), _LONGEST_BACK_OFF)
        if error.delay is not None:
            return error.delay + back_off * self._jitter.uniform(0, 0.25)
        return back_off * self._jitter.uniform(0.5, 1)


def must_wait(error: CallError) -> bool:
    """Whether any other request would meet the same error. A 503 may come from one input alone."""
    return (error.action == "throttle" and error.reason != "server-error") or bool(error.delay)
