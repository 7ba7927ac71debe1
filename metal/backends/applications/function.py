"""The `python:` back end: a user's own function is the model."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from metal.backends.applications.application import (
    OWN_NAMES,
    Application,
    as_reply,
    conversation_field,
    loses_turns,
    offered_values,
)
from metal.backends.applications.user_code import code_fingerprint, import_function, source_fingerprint
from metal.core.extension.backend import BatchBackend, CallError, ModelOptions, Reply, Request
from metal.core.task import Task
from metal.support.errors import MetalError
from metal.support.secrets import hide_known, redact

if TYPE_CHECKING:
    from metal.backends.applications.deadline import DaemonThreads


class FunctionBackend(Application, BatchBackend):
    """Your own function, sync or async: python:MODULE:FUNCTION.

    Parameters named `prompt`, `system`, `messages`, `history`, `tools`, `schema` or after one of the
    task's fields get those values. A first parameter of another name gets the whole prompt, or in a
    task of conversations the messages.
    """

    name = "python"
    lazy = True

    def __init__(self, model: str, options: ModelOptions, function: Callable[..., Any] | None = None) -> None:
        super().__init__(model, options)
        self.given_as_object = function is not None
        self._function = function
        self._parameters: Mapping[str, inspect.Parameter] = {}
        self._known_bindings: dict[tuple[str | None, ...], dict[str, str]] = {}
        self._threads: DaemonThreads | None = None

    def identity(self) -> Mapping[str, Any]:
        source = code_fingerprint(self._function) if self.given_as_object else source_fingerprint(self.model)
        return {
            "backend": self.name,
            "model": self.model,
            "source": source,
            "params": dict(self.options.params),
        }

    def prepare(self) -> None:
        self._function = self._function or import_function(self.model)
        self._parameters = inspect.signature(self._function).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters.values())
        if not takes_any and (unknown := sorted(self.options.params.keys() - self._parameters)):
            raise MetalError(f"{self.model} has no parameter '{unknown[0]}' for --param to set.")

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
                call = partial(self._call_and_wait, self._bound(request), request)
                try:
                    outcome = in_time(call)
                except Overdue:
                    outcome = self._timed_out()
                except CallError as error:
                    outcome = error
                yield index, outcome

    async def ask(self, request: Request) -> Reply:
        import asyncio

        call, started = self._bound(request), time.perf_counter()
        limit = asyncio.timeout(self.options.timeout)
        try:
            async with limit:
                if not self._is_async:
                    in_thread = self._pool().submit(partial(self._call_and_wait, call, request))
                    reply: Reply = await asyncio.wrap_future(in_thread)
                    return reply
                result = await call()
            return self._as_reply(result, request, time.perf_counter() - started)
        except (Exception, SystemExit) as error:
            raise (self._timed_out() if limit.expired() else self._failure(error)) from error

    async def close(self) -> None:
        if self._threads:
            self._threads.close()
            self._threads = None

    def _pool(self) -> DaemonThreads:
        from metal.backends.applications.deadline import DaemonThreads

        self._threads = self._threads or DaemonThreads()
        return self._threads

    def _call_and_wait(self, call: Callable[[], Any], request: Request) -> Reply:
        started = time.perf_counter()
        try:
            result = call()
            if inspect.iscoroutine(result):
                import asyncio

                # In a thread of its own, since the caller's may already be running a loop.
                result = self._pool().submit(partial(asyncio.run, result)).result()
            return self._as_reply(result, request, time.perf_counter() - started)
        except (Exception, SystemExit) as error:
            raise self._failure(error) from error

    def _timed_out(self) -> CallError:
        message = f"{self.model} did not return within {self.options.timeout:g} s (see --timeout)"
        return CallError("timeout", message)

    def check(self, request: Request) -> None:
        if request.history or request.continuation:
            self._bound(request)

    def names_taken(self, task: Task) -> Collection[str]:
        self.prepare()
        return self._bindings(task.fields, task.messages).values()

    def _bindings(self, fields: Collection[str], conversation: str | None) -> dict[str, str]:
        """For each parameter that METAL fills, the name of the value that it gets."""
        known = {*OWN_NAMES, *fields, conversation}
        free = [name for name in self._parameters if name not in self.options.params]
        bindings = {name: name for name in free if name in known}
        first = next(iter(self._parameters.values()), None)
        if first and first.name in free and first.name not in known and first.kind is not first.VAR_KEYWORD:
            takes_turns = not bindings.keys().isdisjoint(("history", "messages", conversation))
            bindings[first.name] = "messages" if conversation and not takes_turns else "prompt"
        return bindings

    def _bound(self, request: Request) -> Callable[[], Any]:
        function = self._function
        assert function is not None
        fields, conversation = request.values, conversation_field(request)
        if (shape := (*fields, conversation)) not in self._known_bindings:
            self._known_bindings[shape] = self._bindings(fields, conversation)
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

    def _as_reply(self, result: object, request: Request, latency: float) -> Reply:
        if result is None:
            raise CallError("null-content", "the function returned None")
        reply = (
            result if isinstance(result, Reply) else as_reply(result, request, self.answer_traits, self.model)
        )
        reply.text = hide_known(reply.text)
        reply.latency = latency if reply.latency is None else reply.latency
        return reply
