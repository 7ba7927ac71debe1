"""Ways to give up on a plain function, which Python cannot cancel."""

from __future__ import annotations

import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

_ALARM_REPEATS_AFTER = 0.5


class Overdue(BaseException):
    """Not an `Exception`, so that a function's own error handling lets it through."""


class DaemonThreads:
    """Unlike a `ThreadPoolExecutor`'s, these threads do not keep the process alive when a call hangs."""

    def __init__(self) -> None:
        self._idle: list[queue.SimpleQueue[Any]] = []

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="metal-function", daemon=True).start()
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        inbox.put((call, future))
        return future

    def close(self) -> None:
        while self._idle:
            self._idle.pop().put(None)

    def _serve(self, inbox: queue.SimpleQueue[Any]) -> None:
        for call, future in iter(inbox.get, None):
            try:
                settle, outcome = future.set_result, call()
            except BaseException as error:
                settle, outcome = future.set_exception, error
            self._idle.append(inbox)
            settle(outcome)


@contextmanager
def time_limit(seconds: float, threads: DaemonThreads) -> Iterator[Callable[[Callable[[], Any]], Any]]:
    """Gives a way to make a call that raises `Overdue` when its time is up.

    Where a signal can interrupt it, the call stays in the caller's thread.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        yield partial(_call_in_thread, seconds, threads)
        return
    alarm, started = _Alarm(seconds, signal.getsignal(signal.SIGALRM)), time.monotonic()
    # The caller may have an alarm of its own, as pytest-timeout does.
    left, interval = signal.setitimer(signal.ITIMER_REAL, 0)
    endings = [
        n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is signal.default_int_handler
    ]
    before = {number: signal.signal(number, alarm.interrupt) for number in (signal.SIGALRM, *endings)}
    try:
        yield alarm.call
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if left:
            signal.setitimer(signal.ITIMER_REAL, max(left - (time.monotonic() - started), 0.001), interval)


def _call_in_thread(seconds: float, threads: DaemonThreads, call: Callable[[], Any]) -> Any:
    future = threads.submit(call)
    try:
        future.exception(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise Overdue from None
    return future.result()


class _Alarm:
    """A function may catch its interruption. It is then interrupted again, and its result is dropped."""

    def __init__(self, seconds: float, earlier_handler: Any) -> None:
        self._seconds, self._earlier_handler = min(seconds, 1e8), earlier_handler
        self._deadline = 0.0
        self._running = False
        self._raised: type[BaseException] | None = None

    def call(self, call: Callable[[], Any]) -> Any:
        self._raised, self._deadline = None, time.monotonic() + self._seconds
        try:
            self._running = True
            signal.setitimer(signal.ITIMER_REAL, self._seconds, _ALARM_REPEATS_AFTER)
            return call()
        finally:
            self._running = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            if self._raised:
                raise self._raised

    def interrupt(self, number: int, frame: object) -> None:
        if number != signal.SIGALRM:
            self._raised = KeyboardInterrupt
            if self._running:
                signal.setitimer(signal.ITIMER_REAL, _ALARM_REPEATS_AFTER, _ALARM_REPEATS_AFTER)
            raise KeyboardInterrupt
        if not self._raised and time.monotonic() < self._deadline and callable(self._earlier_handler):
            # The function has set an alarm of its own.
            self._earlier_handler(number, frame)
        elif self._running:
            self._raised = self._raised or Overdue
            raise self._raised
