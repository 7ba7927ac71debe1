"""Sends jobs to a back end: many at once on an event loop, or in batches."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import threading
import time
from collections import deque
from collections.abc import Coroutine, Sequence
from typing import Any

from metal.core.backend import Backend, BatchBackend, CallError, Reply
from metal.execution.ledger import Job, Ledger
from metal.execution.throttle import Throttle
from metal.support.errors import MetalError

_GRACE_SECONDS = 5


def send_in_batches(backend: BatchBackend, jobs: Sequence[Job], ledger: Ledger) -> None:
    waiting = deque(jobs)
    while waiting and not ledger.stopped:
        batch = []
        while waiting and ledger.reserve(waiting[0]):
            batch.append(waiting.popleft())
        if not batch:
            ledger.stop_for_budget()
            return
        longest_delay = 0.0
        try:
            for index, outcome in backend.ask_batch([job.request for job in batch]):
                delay = ledger.record(batch[index], outcome)
                if delay is not None:
                    waiting.append(batch[index])
                    longest_delay = max(longest_delay, delay)
                if ledger.stopped:
                    return
        except MetalError:
            raise
        except Exception as error:
            ledger.stop(_unclassified(backend, error).message)
        time.sleep(longest_delay)


def _unclassified(backend: Backend, error: BaseException) -> CallError:
    if isinstance(error, CallError):
        return error
    message = f"The back end '{backend.name}' failed: {type(error).__name__}: {error}"
    return CallError("backend-error", message, "stop")


class EventLoopThread:
    """A loop of our own, so that a caller who is already inside one (a notebook) can wait on it."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="metal-calls", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, None]) -> concurrent.futures.Future[None]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join(_GRACE_SECONDS)
        if not self._thread.is_alive():
            self.loop.close()


class ConcurrentSender:
    """Keeps as many calls in flight as the throttle allows."""

    def __init__(self, backend: Backend, ledger: Ledger, throttle: Throttle, thread: EventLoopThread) -> None:
        self._backend, self._ledger, self._throttle, self._thread = backend, ledger, throttle, thread
        self._calls: set[asyncio.Task[None]] = set()
        self._resting: dict[int, asyncio.TimerHandle] = {}
        self._due: deque[Job] = deque()
        self._changed = asyncio.Event()
        self._error: BaseException | None = None

    def send(self, jobs: Sequence[Job]) -> None:
        done = self._thread.submit(self._send(deque(jobs)))
        try:
            done.result()
        except KeyboardInterrupt:
            # Calls in flight are already paid for, so they get a moment to land in the cache.
            self._ledger.stop("Interrupted.")
            self._thread.loop.call_soon_threadsafe(self._changed.set)
            with contextlib.suppress(Exception, KeyboardInterrupt):
                done.result(_GRACE_SECONDS)
            done.cancel()
            raise

    async def _send(self, fresh: deque[Job]) -> None:
        try:
            while True:
                self._start_calls(fresh)
                if not self._calls and (self._ledger.stopped or not (fresh or self._due or self._resting)):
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
        ledger = self._ledger
        while not ledger.stopped:
            # A job that waits to be retried keeps its place, or fresh ones would hit the same limit.
            queue, busy = (self._due, 0) if self._due else (fresh, len(self._resting))
            if not queue or busy + len(self._calls) >= self._throttle.limit:
                return
            if not ledger.reserve(queue[0]):
                if not ledger.budget.may_free_up:
                    ledger.stop_for_budget()
                return
            self._calls.add(asyncio.create_task(self._call(queue.popleft())))

    async def _call(self, job: Job) -> None:
        try:
            delay = self._ledger.record(job, await self._attempt(job))
            if delay is not None:
                self._resting[id(job)] = self._thread.loop.call_later(delay, self._wake, job)
        except Exception as error:
            self._error = self._error or error
            self._ledger.stop(str(error))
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
        except Exception as raised:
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
        self._due.append(job)
        self._changed.set()
