"""Ways to give up on a plain function, which Python cannot cancel."""

from __future__ import annotations

import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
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


def call_within(seconds: float, call: Callable[[], Any], threads: DaemonThreads) -> Any:
    """Raises `Overdue`. Where a signal can interrupt it, the call stays in the caller's thread."""
    if threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer"):
        return _call_with_alarm(seconds, call)
    future = threads.submit(call)
    try:
        future.exception(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise Overdue from None
    return future.result()


def _call_with_alarm(seconds: float, call: Callable[[], Any]) -> Any:
    running, overdue = True, False

    def interrupt(*_: object) -> None:
        nonlocal overdue
        if running:
            overdue = True
            raise Overdue

    handler, started = signal.signal(signal.SIGALRM, interrupt), time.monotonic()
    left, interval = signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8), _ALARM_REPEATS_AFTER)
    try:
        result = call()
    finally:
        running = False
        # The caller may have an alarm of its own, as pytest-timeout does.
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if left:
            signal.setitimer(signal.ITIMER_REAL, max(left - (time.monotonic() - started), 0.001), interval)
    if overdue:
        raise Overdue
    return result
