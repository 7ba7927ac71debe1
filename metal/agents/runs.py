"""One run of an agent: it records each use of a tool, and knows which threads are its own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from metal.agents import guard
from metal.agents.values import json_value
from metal.agents.world import changed_result
from metal.core.messages import Step
from metal.support.secrets import redact

NEVER_STOPS = "never-stops"
UNKNOWN_CALL = "unknown-call"
"""These two are the error of a last step that METAL did not carry out."""
NO_REPLY = "(no closing reply)"

_current: ContextVar[Run | None] = ContextVar("metal_run", default=None)
_in_a_tool = ContextVar("metal_in_a_tool", default=False)
_lock = threading.RLock()
_active: set[Run] = set()


class Stopped(BaseException):
    """Ends an agent's run. Not an `Exception`, so that a framework does not hand it to the model."""


class Run:
    def __init__(self, world: Mapping[str, str], writing_tools: Iterable[str] = ()) -> None:
        """`world` holds the changes, and `max_steps`."""
        self.world = dict(world)
        if "note" in world:
            self.world["note"] = world["note"].replace(
                "[a tool that writes]", " or ".join(writing_tools) or "your tools"
            )
        self.steps: list[Step] = []
        self.read_failed = False
        self.never_stopped = False
        self.crossed = False
        """A tool was used from a thread that may have served this run or another."""
        self.problem = ""
        """Why no run of this agent should go on."""
        self._given_up = False

    def __enter__(self) -> None:
        guard.hold()
        self._token = _current.set(self)
        with _lock:
            _active.add(self)

    def __exit__(self, *error: object) -> None:
        with _lock:
            _active.discard(self)
        _current.reset(self._token)
        guard.release()

    def give_up(self) -> None:
        """After a time-out. What is left of the run is stopped at its next use of a tool."""
        with _lock:
            self._given_up = True
            _active.discard(self)

    @contextmanager
    def step(self, tool: str, arguments: Any, writes: bool) -> Iterator[Callable[[Any], Any]]:
        """Around a tool's work. It gives a function from the result to what the agent gets."""
        place = self._begin(Step(tool, arguments, error="It did not return.", writes=writes))

        def finish(result: Any) -> Any:
            given = result if writes else changed_result(result, self.world)
            value = json_value(given)
            changed = given is not result and repr(value) != repr(json_value(result))
            self.steps[place] = Step(tool, arguments, value, None, writes, changed)
            return given if changed else result

        token = _in_a_tool.set(True)
        try:
            yield finish
        except Exception as error:
            self.steps[place] = self.steps[place]._replace(error=redact(f"{type(error).__name__}: {error}"))
            raise
        finally:
            _in_a_tool.reset(token)

    def _begin(self, step: Step) -> int:
        with _lock:
            if self._given_up or self.never_stopped:
                raise Stopped
            if "max_steps" in self.world and len(self.steps) >= int(self.world["max_steps"]):
                self.never_stopped = True
                self.steps.append(step._replace(error=NEVER_STOPS))
                raise Stopped
            if self.world.get("error") == step.tool and not (step.writes or self.read_failed):
                self.read_failed = True
                failure = ConnectionError("The service is temporarily unavailable.")
                self.steps.append(step._replace(error=f"ConnectionError: {failure}", changed=True))
                raise failure
            self.steps.append(step)
            return len(self.steps) - 1


def current_run(writes: bool) -> Run | None:
    """The run that a use of a tool belongs to; None where the tool is the plain function."""
    own = _current.get()
    if (own is None and not guard.is_on()) or (_in_a_tool.get() and not writes):
        return None
    with _lock:
        if own is not None and (own in _active or own._given_up):
            return own
        # This thread serves many runs, as a worker behind a queue does, or has outlived its own.
        if len(_active) == 1:
            return next(iter(_active))
        for run in _active:
            run.crossed = True
    return Run({})


@cache
def follow_threads() -> None:
    """From now on, a thread or a pool's job belongs to the run that started it, if one did.

    Python hands no context to either, and most frameworks run plain tools in them.
    """
    from concurrent.futures import ThreadPoolExecutor

    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def within(run: Run | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        _current.set(run)
        return work(*args, **kwargs)

    def start_within(thread: Any) -> None:
        if run := _current.get():
            work = thread.run
            thread.run = lambda: within(run, work)
        start(thread)

    def submit_within(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, within, _current.get(), work, *args, **kwargs)

    threading.Thread.start = start_within  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_within  # type: ignore[method-assign]
