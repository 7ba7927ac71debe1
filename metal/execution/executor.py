"""The way to a model: every call goes through the cache, the budget and the retry policy here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from metal.backends.chat_format import with_schema_in_prompt
from metal.core.extension.backend import DRY_RUN, NOT_ASKED, Backend, BatchBackend, Reply, Request
from metal.execution.budget import Budget
from metal.execution.details import Details
from metal.execution.retry_policy import Job, Progress, RetryPolicy
from metal.execution.throttle import Throttle
from metal.execution.triage import send_all
from metal.storage.cache import ReplyCache
from metal.storage.codec import key_maker
from metal.support.errors import MetalError, blaming

if TYPE_CHECKING:
    from metal.execution.dispatch import EventLoopThread

# A server queues what it cannot serve at once, and that wait would pass for the model's latency.
_CONCURRENCY_WHEN_TIMED = 4


class Executor:
    """Asks each distinct request once, from the cache if it can, within the budget."""

    def __init__(
        self,
        backend: Backend,
        label: str,
        cache: ReplyCache,
        budget: Budget,
        progress: Progress,
        retries: int,
        concurrency: int | None,
        dry_run: bool,
    ) -> None:
        if budget.max_cost is not None and backend.price is None and not dry_run:
            raise MetalError(f"--max-cost needs the price of {label}. Give it as --price INPUT,OUTPUT.")
        self.backend = backend
        self.label = label
        self.policy = RetryPolicy(backend, label, cache, budget, progress, retries)
        self._cache = cache
        self._progress = progress
        self._dry_run = dry_run
        self._key = key_maker(backend.identity())
        self.details = Details(backend, label, cache, self._key)
        self._concurrency = concurrency or backend.concurrency
        self._throttle = Throttle(self._concurrency)
        self._prepared = False
        self._thread: EventLoopThread | None = None

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """A reply for each request. Once the run is stopped, those not in the cache are `not-asked`."""
        requests = [self._sendable(request) for request in requests]
        timed_apart = self.backend.deterministic or self.backend.batch_noise
        keys = [self._key(request, request.alone and timed_apart) for request in requests]
        distinct = dict(zip(keys, requests, strict=True))
        replies = self._cache.get(list(distinct))
        jobs = {key: Job(key, request) for key, request in distinct.items() if key not in replies}
        # These come last, so that a small budget is not spent on the same empty replies at every resume.
        for key in [key for key, reply in replies.items() if self.policy.is_stale(key, distinct[key], reply)]:
            del replies[key]
            jobs[key] = Job(key, distinct[key], replaces_cached=True)
        if self._dry_run:
            self.policy.count_estimate(replies, ((key, job.request) for key, job in jobs.items()))
        else:
            for key, reply in replies.items():
                self.policy.count_cached(key, distinct[key], reply)
            self.details.recall([distinct[key] for key in replies])
            self._progress.expect(len(distinct))
            self._progress.advance(len(replies))
            if jobs and not self.policy.stopped:
                self._send(list(jobs.values()))
        not_asked = Reply(DRY_RUN if self._dry_run else "", error=NOT_ASKED)
        replies.update((key, job.reply or not_asked) for key, job in jobs.items())
        return [replies[key] for key in keys]

    def ask_if_affordable(self, requests: Sequence[Request]) -> list[Reply]:
        """For calls that a run can do without: running out of budget on them does not stop it."""
        with self.policy.optional():
            return self.ask(requests)

    def close(self) -> None:
        if self._prepared:
            self._loop_thread().close(self.backend.close)
            self._prepared, self._thread = False, None

    def _sendable(self, request: Request) -> Request:
        """A back end is never sent less than was meant."""
        if request.world:
            # An agent with tools of its own takes its steps itself. A model meets the world only in results.
            own_tools = "world" in self.backend.supports
            request = replace(request, tools=(), continuation=()) if own_tools else replace(request, world=())
        if (request.history or request.continuation) and "history" not in self.backend.supports:
            raise MetalError(
                f"{self.label} cannot take a conversation: its back end does not support history."
            )
        if request.tools and "tools" not in self.backend.supports:
            raise MetalError(f"{self.label} cannot take tools: its back end does not support them.")
        if request.schema and "schema" not in self.backend.supports:
            return with_schema_in_prompt(request)
        return request

    def _send(self, jobs: Sequence[Job]) -> None:
        from metal.execution.dispatch import ConcurrentSender, send_in_batches

        self._prepare()
        backend, policy = self.backend, self.policy
        # Before any is paid for. Requests differ in what a back end must take only by their turns.
        for job in {(bool(j.request.history), bool(j.request.continuation)): j for j in jobs}.values():
            backend.check(job.request)
        in_batches = isinstance(backend, BatchBackend) and backend.takes_batches(self._concurrency)
        timed = self._concurrency is None and any(job.request.alone for job in jobs)
        throttle = Throttle(_CONCURRENCY_WHEN_TIMED) if timed else self._throttle

        def send(some: Sequence[Job]) -> None:
            if in_batches and isinstance(backend, BatchBackend):
                send_in_batches(backend, some, policy)
            else:
                ConcurrentSender(backend, policy, throttle, self._loop_thread()).send(some)

        send_all(jobs, send, policy, backend.key_hint)
        self.details.save([job.request for job in jobs if job.reply and not job.reply.error])

    def _prepare(self) -> None:
        if self._prepared:
            return
        with blaming(f"Cannot start {self.label}"):
            self.backend.prepare()
        self._prepared = True

    def _loop_thread(self) -> EventLoopThread:
        from metal.execution.dispatch import EventLoopThread

        self._thread = self._thread or EventLoopThread()
        return self._thread
