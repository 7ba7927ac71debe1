"""Sends jobs to a back end: many at once on an event loop, or in batches."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Sequence
from typing import Any

from metal.core.extension.backend import Backend, BatchBackend, CallError, Reply
from metal.execution.retry_policy import FAILURES_IN_A_ROW, Job, RetryPolicy, must_wait
from metal.execution.throttle import Throttle
from metal.support.errors import MetalError

_GRACE_SECONDS = 5
_CLOSING_SECONDS = 30


def send_in_batches(backend: BatchBackend, jobs: Sequence[Job], policy: RetryPolicy) -> None:
    waiting = deque(jobs)
    while waiting and not (policy.stopped or policy.in_doubt):
        batch = []
        while waiting and policy.reserve(waiting[0]):
            batch.append(waiting.popleft())
        if not batch:
            policy.stop_for_budget()
            return
        try:
            retries = _send_batch(backend, batch, policy)
        except MetalError:
            raise
        except (Exception, SystemExit) as error:
            policy.stop(_unclassified(backend, error).message)
            return
        if retries and not policy.stopped:
            waiting.extendleft(job for job, _ in reversed(retries))
            time.sleep(max(delay for _, delay in retries))


def _send_batch(backend: BatchBackend, batch: Sequence[Job], policy: RetryPolicy) -> list[tuple[Job, float]]:
    """Gives the jobs to try again, each with its wait."""
    unanswered, retries = dict(enumerate(batch)), []
    outcomes = iter(backend.ask_batch([job.request for job in batch]))
    with contextlib.closing(outcomes) if isinstance(outcomes, Generator) else contextlib.nullcontext():
        for index, outcome in outcomes:
            if not isinstance(outcome, Reply | CallError):
                raise TypeError(f"ask_batch must yield a metal.Reply, not {type(outcome).__name__}")
            if (delay := policy.record(unanswered.pop(index), outcome)) is not None:
                retries.append((batch[index], delay))
            if policy.stopped or (backend.lazy and policy.in_doubt):
                break
        else:
            if unanswered:
                raise ValueError(f"ask_batch gave nothing for {len(unanswered)} of {len(batch)} requests")
    # Any other model may have begun on the rest.
    if backend.lazy:
        for job in unanswered.values():
            policy.release(job)
    return retries


def _unclassified(backend: Backend, error: BaseException) -> CallError:
    if isinstance(error, CallError):
        return error
    message = f"The back end '{backend.name}' failed: {type(error).__name__}: {error}"
    return CallError("backend-error", message, "stop")


class EventLoopThread:
    """A loop of our own, so that a caller who is already inside one (a notebook) can wait on it."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="metal-calls", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while True:
            # asyncio raises these out of the loop as well as in whoever awaits the task that raised them.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()
                return

    def submit(self, work: Coroutine[Any, Any, None]) -> concurrent.futures.Future[None]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def close(self, last: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `last` first, unless a call that never yields holds the loop."""
        # Every reply is saved by now, so a failure to tidy up must not hide the results.
        with contextlib.suppress(Exception, SystemExit):
            free = threading.Event()
            self.loop.call_soon_threadsafe(free.set)
            if free.wait(_GRACE_SECONDS):
                self.submit(last()).result(_CLOSING_SECONDS)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join(1)
        if not self._thread.is_alive():
            self.loop.close()


class ConcurrentSender:
    """Keeps as many calls in flight as the throttle allows."""

    def __init__(
        self, backend: Backend, policy: RetryPolicy, throttle: Throttle, thread: EventLoopThread
    ) -> None:
        self._backend, self._policy, self._throttle, self._thread = backend, policy, throttle, thread
        self._calls: set[asyncio.Task[None]] = set()
        self._resting: dict[int, asyncio.TimerHandle] = {}
        self._held_back: set[int] = set()
        self._due: deque[Job] = deque()
        self._changed = asyncio.Event()
        self._error: BaseException | None = None

    def send(self, jobs: Sequence[Job]) -> None:
        done = self._thread.submit(self._send(deque(jobs)))
        try:
            done.result()
        except KeyboardInterrupt:
            # Calls in flight are already paid for, so they get a moment to land in the cache.
            self._policy.stop("Interrupted.")
            self._thread.loop.call_soon_threadsafe(self._changed.set)
            with contextlib.suppress(Exception, KeyboardInterrupt):
                done.result(_GRACE_SECONDS)
            done.cancel()
            raise

    async def _send(self, fresh: deque[Job]) -> None:
        try:
            while True:
                self._start_calls(fresh)
                more = self._due or self._resting or (fresh and not self._policy.in_doubt)
                if not self._calls and (self._policy.stopped or not more):
                    break
                await self._changed.wait()
                self._changed.clear()
        finally:
            for call in self._calls:
                call.cancel()
            for timer in self._resting.values():
                timer.cancel()
        if self._error:
            raise self._error

    def _start_calls(self, fresh: deque[Job]) -> None:
        policy = self._policy
        while not policy.stopped:
            queue = self._due or fresh
            if not queue or len(self._calls) >= self._throttle.limit:
                return
            if queue is fresh and not self._has_room():
                return
            if not policy.reserve(queue[0]):
                if not policy.budget.may_free_up:
                    policy.stop_for_budget()
                return
            self._calls.add(asyncio.create_task(self._call(queue.popleft())))

    def _has_room(self) -> bool:
        """A job that was told to wait keeps its place. One that met a fault lets a few others try."""
        calls, limit = len(self._calls), self._throttle.limit
        if self._policy.in_doubt or calls + len(self._held_back) >= limit:
            return False
        return calls + len(self._resting) < max(limit, FAILURES_IN_A_ROW)

    async def _call(self, job: Job) -> None:
        try:
            outcome = await self._attempt(job)
            delay = self._policy.record(job, outcome)
            if delay is not None:
                if isinstance(outcome, CallError) and must_wait(outcome):
                    self._held_back.add(id(job))
                self._resting[id(job)] = self._thread.loop.call_later(delay, self._wake, job)
        except Exception as error:
            self._error = self._error or error
            self._policy.stop(str(error))
        finally:
            self._calls.discard(asyncio.current_task())
            self._changed.set()

    async def _attempt(self, job: Job) -> Reply | CallError:
        epoch, started = self._throttle.epoch, time.perf_counter()
        try:
            reply = await self._backend.ask(job.request)
            if not isinstance(reply, Reply):
                raise TypeError(f"ask must return a metal.Reply, not {type(reply).__name__}")
        except MetalError:
            raise
        except BaseException as raised:
            if isinstance(raised, GeneratorExit) or ((task := asyncio.current_task()) and task.cancelling()):
                raise
            error = _unclassified(self._backend, raised)
            if error.action == "throttle" or error.reason == "timeout":
                self._throttle.rejected(epoch, job.attempts)
            return error
        elapsed = time.perf_counter() - started
        self._throttle.succeeded(epoch, elapsed)
        if reply.latency is None and reply.batch_size == 1:
            reply.latency = elapsed
        return reply

    def _wake(self, job: Job) -> None:
        del self._resting[id(job)]
        self._held_back.discard(id(job))
        self._due.append(job)
        self._changed.set()
