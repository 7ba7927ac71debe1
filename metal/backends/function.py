"""The `python:` back end: a user's own function is the model."""

from __future__ import annotations

import inspect
import json
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from metal.backends.user_code import code_fingerprint, import_function, source_fingerprint
from metal.core.backend import BatchBackend, CallError, ModelOptions, Reply, Request
from metal.support.errors import MetalError
from metal.support.secrets import redact

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_MOST_THREADS = 1024


class FunctionBackend(BatchBackend):
    """Your own function, sync or async: python:MODULE:FUNCTION.

    Parameters named `prompt`, `system` or after one of the task's fields get those values. If there
    is no such parameter, the first one gets the whole prompt.
    """

    name = "python"

    def __init__(self, model: str, options: ModelOptions, function: Callable[..., Any] | None = None) -> None:
        super().__init__(model, options)
        self.given_as_object = function is not None
        self._function = function
        self._parameters: Mapping[str, inspect.Parameter] = {}
        self._threads: ThreadPoolExecutor | None = None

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
        for index, request in enumerate(requests):
            try:
                yield index, self._call_and_wait(request)
            except CallError as error:
                yield index, error

    async def ask(self, request: Request) -> Reply:
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        if not self._is_async:
            self._threads = self._threads or ThreadPoolExecutor(_MOST_THREADS)
            return await asyncio.get_running_loop().run_in_executor(
                self._threads, self._call_and_wait, request
            )
        call, started = self._bound(request), time.perf_counter()
        try:
            async with asyncio.timeout(self.options.timeout):
                result = await call()
        except TimeoutError:
            raise CallError("timeout", f"{self.model} timed out", "retry") from None
        except (Exception, SystemExit) as error:
            raise self._failure(error) from error
        return _as_reply(result, time.perf_counter() - started)

    async def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
            self._threads = None

    def _call_and_wait(self, request: Request) -> Reply:
        call, started = self._bound(request), time.perf_counter()
        try:
            result = call()
            if inspect.iscoroutine(result):
                result = _run_to_its_end(result)
        except (Exception, SystemExit) as error:
            raise self._failure(error) from error
        return _as_reply(result, time.perf_counter() - started)

    def _bound(self, request: Request) -> Callable[[], Any]:
        function, parameters = self._function, self._parameters
        assert function is not None
        offered = {"prompt": request.prompt, **dict(request.fields)}
        named: dict[str, Any] = {name: value for name, value in offered.items() if name in parameters}
        if "system" in parameters:
            named["system"] = request.system
        named.update(self.options.params)
        positional = []
        for index, (name, parameter) in enumerate(parameters.items()):
            if index == 0 and name not in named and parameter.kind is not parameter.VAR_KEYWORD:
                positional.append(request.prompt)
            elif parameter.kind is parameter.POSITIONAL_ONLY and name in named:
                positional.append(named.pop(name))
            elif (
                name not in named
                and parameter.default is parameter.empty
                and "VAR" not in parameter.kind.name
            ):
                raise MetalError(
                    f"{self.model} needs an argument '{name}'. METAL can give: {', '.join(offered)}, system."
                )
        return lambda: function(*positional, **named)

    def _failure(self, error: BaseException) -> CallError:
        if isinstance(error, CallError):
            return CallError(error.reason, error.message, error.action, error.delay)
        return CallError("function-error", redact(f"{self.model} raised {type(error).__name__}: {error}"))


def _run_to_its_end(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """In a thread of its own, since the caller's may already be running a loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def _as_reply(result: object, latency: float) -> Reply:
    if isinstance(result, Reply):
        result.latency = latency if result.latency is None else result.latency
        return result
    if result is None:
        raise CallError("null-content", "the function returned None")
    if isinstance(result, dict | list):
        result = json.dumps(result, ensure_ascii=False, default=str)
    return Reply(str(result), latency=latency)
