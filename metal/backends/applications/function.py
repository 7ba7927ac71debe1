"""The `python:` back end: a user's own function is the model."""

from __future__ import annotations

import contextvars
import inspect
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from metal.agents import guard
from metal.agents.runs import NO_REPLY, Run, Stopped, follow_threads
from metal.agents.tools import DeclaredTool, any_declared, check_tools, tools_behind
from metal.backends.applications.application import (
    OWN_NAMES,
    Application,
    as_reply,
    conversation_field,
    loses_turns,
    offered_values,
)
from metal.core.extension.backend import BatchBackend, CallError, ModelOptions, Reply, Request
from metal.core.task import Task
from metal.support.errors import MetalError
from metal.support.secrets import hide_known, redact
from metal.support.user_code import code_fingerprint, import_function, locate, source_fingerprint

if TYPE_CHECKING:
    import asyncio

    from metal.backends.applications.deadline import DaemonThreads

_TEXT_NAMES = ("text", "question", "message", "query")
# A framework's task group hands on what ended a run as a group.
_FAILURES = (Exception, SystemExit, Stopped, BaseExceptionGroup)


class FunctionBackend(Application, BatchBackend):
    """Your own function, sync or async: python:MODULE:FUNCTION.

    Parameters named `prompt`, `system`, `messages`, `history`, `tools`, `schema` or after one of the
    task's fields get those values. A first parameter of another name gets the whole prompt, or in a
    task of conversations the messages. An agent without a parameter `tools` runs its own.
    """

    name = "python"
    lazy = True

    def __init__(self, model: str, options: ModelOptions, function: Callable[..., Any] | None = None) -> None:
        super().__init__(model, options)
        self.given_as_object = function is not None
        self._function = function
        self._parameters: Mapping[str, inspect.Parameter] = {}
        self._known_bindings: dict[tuple[object, ...], dict[str, str]] = {}
        self._threads: DaemonThreads | None = None
        self._prepared = False
        self._guarding = False
        self._turns: asyncio.Lock | None = None
        self.tools: list[DeclaredTool] = []
        """The decorated tools that it may use, once it is prepared."""

    def __getstate__(self) -> dict[str, Any]:
        # A worker imports the function itself, and so under its own guard.
        function = self._function if self.given_as_object else None
        return {**vars(self), "_function": function, "_parameters": {}, "_prepared": False, "tools": []}

    @property
    def supports(self) -> frozenset[str]:  # type: ignore[override]
        self.prepare()
        return Application.supports if "tools" in self._parameters else Application.supports | {"world"}

    @property
    def module(self) -> str:
        return (
            str(getattr(self._function, "__module__", "")) if self.given_as_object else locate(self.model)[0]
        )

    def identity(self) -> Mapping[str, Any]:
        source = code_fingerprint(self._function) if self.given_as_object else source_fingerprint(self.model)
        return {
            "backend": self.name,
            "model": self.model,
            "source": source,
            "params": dict(self.options.params),
        }

    def prepare(self) -> None:
        if self._prepared:
            return
        with guard.held():
            self._function = self._function or import_function(self.model)
        try:
            self._parameters = inspect.signature(self._function).parameters
        except ValueError:
            raise MetalError(
                f"{self.model} does not say which parameters it takes, as with much compiled code. "
                "Call it from a function of your own, such as def answer(prompt), and test that."
            ) from None
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters.values())
        if not takes_any and (unknown := sorted(self.options.params.keys() - self._parameters)):
            raise MetalError(f"{self.model} has no parameter '{unknown[0]}' for --param to set.")
        if any_declared():
            self.tools = tools_behind(self.module)
            check_tools(self.tools)
            follow_threads()
        self._prepared = True

    def takes_batches(self, concurrency: int | None) -> bool:
        # A plain function may not be thread-safe, so it stays in the caller's thread unless asked.
        return not self._is_async and concurrency in (None, 1)

    @property
    def _is_async(self) -> bool:
        return any(map(inspect.iscoroutinefunction, (self._function, type(self._function).__call__)))

    def ask_batch(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        from metal.backends.applications.deadline import Overdue, time_limit

        with time_limit(self.options.timeout, self._pool()) as in_time:
            for index, request in enumerate(requests):
                run = self._new_run(request)
                call = partial(self._call_and_wait, self._bound(request), request, run)
                try:
                    outcome = in_time(call)
                except Overdue:
                    outcome = self._timed_out(run)
                except CallError as error:
                    outcome = error
                yield index, outcome

    async def ask(self, request: Request) -> Reply:
        import asyncio

        call, run = self._bound(request), self._new_run(request)
        try:
            async with self._turns or nullcontext(), asyncio.timeout(self.options.timeout):
                if self._is_async:
                    return await self._call_and_await(call, request, run)
                in_thread = self._pool().submit(partial(self._call_and_wait, call, request, run))
                reply: Reply = await asyncio.wrap_future(in_thread)
                return reply
        except TimeoutError:
            raise self._timed_out(run) from None
        finally:
            if run.crossed and not self._turns:
                self._turns = asyncio.Lock()

    async def close(self) -> None:
        if self._threads:
            self._threads.close()
            self._threads = None
        if self._guarding:
            guard.release()
        self._guarding = False
        self._turns = None

    def _pool(self) -> DaemonThreads:
        from metal.backends.applications.deadline import DaemonThreads

        self._threads = self._threads or DaemonThreads()
        return self._threads

    def _new_run(self, request: Request) -> Run:
        # Between two calls too, a thread of the function's may use a tool.
        if not self._guarding:
            self._guarding = True
            guard.hold()
        return Run(dict(request.world), (each.name for each in self.tools if each.writes))

    def _call_and_wait(self, call: Callable[[], Any], request: Request, run: Run) -> Reply:
        started = time.perf_counter()
        try:
            with run:
                result = call()
                if inspect.iscoroutine(result):
                    import asyncio

                    # In a thread of its own, since the caller's may already be running a loop.
                    in_context = partial(contextvars.copy_context().run, asyncio.run, result)
                    result = self._pool().submit(in_context).result()
        except _FAILURES as error:
            result = error
        return self._as_reply(result, request, run, time.perf_counter() - started)

    async def _call_and_await(self, call: Callable[[], Any], request: Request, run: Run) -> Reply:
        started = time.perf_counter()
        try:
            with run:
                result = await call()
        except _FAILURES as error:
            result = error
        return self._as_reply(result, request, run, time.perf_counter() - started)

    def _timed_out(self, run: Run) -> CallError:
        run.give_up()
        message = f"{self.model} did not return within {self.options.timeout:g} s (see --timeout)"
        return CallError("timeout", message)

    def check(self, request: Request) -> None:
        if request.history or request.continuation:
            self._bound(request)

    def names_taken(self, task: Task) -> Collection[str]:
        self.prepare()
        return self._bindings(task.fields, task.messages, "agent" in self.answer_traits).values()

    def _bindings(self, fields: Collection[str], conversation: str | None, is_agent: bool) -> dict[str, str]:
        """For each parameter that METAL fills, the name of the value that it gets."""
        known = {*OWN_NAMES, *fields, conversation}
        free = [name for name in self._parameters if name not in self.options.params]
        bindings = {name: name for name in free if name in known}
        first = next(iter(self._parameters.values()), None)
        if first and first.name in free and first.name not in known and first.kind is not first.VAR_KEYWORD:
            takes_turns = not bindings.keys().isdisjoint(("history", "messages", conversation))
            # An agent's task takes conversations, but most agents take one request.
            takes_text = takes_turns or not conversation or (is_agent and "tools" not in bindings)
            # `"refund" in text` raises nothing on a list, so such a function would pass untested.
            wants_text = first.name in _TEXT_NAMES or first.annotation in (str, "str")
            bindings[first.name] = "prompt" if takes_text or wants_text else "messages"
        return bindings

    def _bound(self, request: Request) -> Callable[[], Any]:
        function = self._function
        assert function is not None
        fields, conversation = request.values, conversation_field(request)
        if (shape := (*fields, conversation, bool(request.world))) not in self._known_bindings:
            self._known_bindings[shape] = self._bindings(fields, conversation, bool(request.world))
        bindings = self._known_bindings[shape]
        if loses_turns(request, bindings.values()):
            raise MetalError(
                f"{self.model} cannot take a conversation. Give it a parameter named messages, "
                "which gets the turns as a list of dicts with a role and a content."
            )
        offered = offered_values(request, bindings.values())
        named = {name: offered[source] for name, source in bindings.items()} | dict(self.options.params)
        positional = []
        for index, (name, parameter) in enumerate(self._parameters.items()):
            required = parameter.default is parameter.empty
            by_position = parameter.kind is parameter.POSITIONAL_ONLY or (
                index == 0
                and bindings.get(name, name) != name
                and parameter.kind is not parameter.KEYWORD_ONLY
            )
            if name not in named:
                if required and "VAR" not in parameter.kind.name:
                    raise MetalError(
                        f"{self.model} needs an argument '{name}'. METAL can give: {', '.join(offered)}."
                    )
            elif by_position or parameter.kind is parameter.VAR_POSITIONAL:
                positional.append(named.pop(name))
            elif name in ("tools", "schema") and name in bindings and not (named[name] or required):
                del named[name]
        return lambda: function(*positional, **named)

    def _failure(self, error: BaseException) -> CallError:
        if isinstance(error, CallError):
            return CallError(error.reason, error.message, error.action, error.delay, error.paid)
        return CallError("function-error", redact(f"{self.model} raised {type(error).__name__}: {error}"))

    def _as_reply(self, result: object, request: Request, run: Run, latency: float) -> Reply:
        """`result` is what the function returned or raised."""
        if run.problem:
            raise CallError("no-stand-in", run.problem, "stop")
        if run.crossed:
            message = "one thread used tools for several inputs, so they are now asked one at a time"
            raise CallError("shared-thread", message, "retry", 0)
        if run.never_stopped or (result is None and run.steps):
            result = ""
        elif isinstance(result, BaseException):
            if not run.read_failed or isinstance(result, CallError):
                raise self._failure(result) from result
            # Letting a tool's failure through is one way to give up.
            result = redact(f"It failed with {type(result).__name__}: {result}")
        elif result is None:
            raise CallError("null-content", "the function returned None")
        try:
            traits = () if request.world else self.answer_traits
            reply = result if isinstance(result, Reply) else as_reply(result, request, traits, self.model)
        except Exception as error:
            raise self._failure(error) from error
        reply.text = hide_known(reply.text)
        reply.latency = latency if reply.latency is None else reply.latency
        if run.steps:
            reply = replace(
                reply, text=reply.text if reply.text.strip() else NO_REPLY, steps=tuple(run.steps)
            )
        return reply
