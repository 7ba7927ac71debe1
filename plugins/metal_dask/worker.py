"""What runs on a worker: the model, loaded once, and the tasks that call it."""

from __future__ import annotations

import asyncio
import pickle
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

from distributed import Worker, WorkerPlugin, get_worker, secede

from metal import Backend, BatchBackend, CallError, MetalError, Reply, Request

T = TypeVar("T")
BEGUN = "metal-calls-begun"
"""The scheduler's metadata holds the tickets of each run under this."""


class ModelPlugin(WorkerPlugin):
    """The scheduler hands this to every worker, including those that join or restart later."""

    def __init__(self, name: str, pickled_backend: bytes, identity: Mapping[str, Any]) -> None:
        self.name = name
        self._pickled, self._identity = pickled_backend, dict(identity)

    def setup(self, worker: Worker) -> None:
        # Loading waits for a task's thread: here it would block the worker's heartbeat.
        self._backend: Backend | None = None
        self._loading, self._batching = threading.Lock(), threading.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run_loop, name="metal-calls", daemon=True).start()

    async def teardown(self, worker: Worker) -> None:
        backend, self._backend = self._backend, None
        try:
            if backend is not None:
                await asyncio.to_thread(self._wait_for, backend.close())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def load(self) -> Backend:
        with self._loading:
            if self._backend is None:
                backend: Backend = pickle.loads(self._pickled)
                self._check(backend.identity())
                backend.prepare()
                self._backend = backend
            return self._backend

    def takes_batches(self, concurrency: int | None) -> bool:
        backend = self.load()
        return isinstance(backend, BatchBackend) and backend.takes_batches(concurrency)

    def ask_batch(self, chunk: Sequence[tuple[int, Request]]) -> list[tuple[int, Reply | CallError]]:
        backend = self.load()
        assert isinstance(backend, BatchBackend)
        outcomes = []
        with self._batching:
            for position, outcome in backend.ask_batch([request for _, request in chunk]):
                outcomes.append((chunk[position][0], outcome))
                run_has_ended = self._backend is None
                if run_has_ended or (isinstance(outcome, CallError) and outcome.action == "stop"):
                    break
        return outcomes

    def ask_alone(self, request: Request) -> Reply | CallError:
        [(_, outcome)] = self.ask_batch([(0, request)])
        return outcome

    def ask(self, request: Request) -> Reply | CallError:
        backend = self.load()
        # The executor decides how many calls are in flight, so one that only waits gives up its thread.
        secede()  # type: ignore[no-untyped-call]
        started = time.perf_counter()
        try:
            reply = self._wait_for(backend.ask(request))
        except CallError as error:
            return error
        if reply.latency is None and reply.batch_size == 1:
            reply.latency = time.perf_counter() - started
        return reply

    def details(self) -> dict[str, Any]:
        backend = self._backend
        return dict(backend.details()) if backend else {}

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _run_loop(self) -> None:
        while True:
            # asyncio raises these out of the loop as well as in whoever awaits the task that raised them.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()
                return

    def _check(self, here: Mapping[str, Any]) -> None:
        """Replies are cached under the client's identity for the model, so they must be that model's."""
        if different := _differences(self._identity, here):
            raise MetalError(
                f"A worker's model differs from this machine's in: {', '.join(different)}. "
                "Give every machine the same code and files; if only the workers have GPUs, "
                "state --param dtype=bfloat16."
            )


def call_once(plugin: ModelPlugin, ticket: int, method: Callable[..., Any], argument: Any) -> Any:
    """dask runs a dead worker's tasks again. The run must do that itself, within its budgets."""
    plugin.load()
    worker: Any = get_worker()
    claim = _claim(worker.scheduler, [BEGUN, plugin.name, str(ticket)])
    if not asyncio.run_coroutine_threadsafe(claim, worker.loop.asyncio_loop).result():
        # A request that had its worker to itself is the likely cause, and each try costs a worker.
        action: Literal["skip", "retry"] = "skip" if method is ModelPlugin.ask_alone else "retry"
        return CallError("worker-lost", "A worker died while answering this request", action)
    return method(plugin, argument)


async def _claim(scheduler: Any, mark: list[str]) -> bool:
    """Whether no worker has begun this task before."""
    if await scheduler.get_metadata(keys=mark, default=False):
        return False
    await scheduler.set_metadata(keys=mark, value=True)
    return True


def call(plugin_name: str, method: Callable[..., Any], *arguments: Any) -> tuple[Any, Any] | Exception:
    """A task: the method's value and the model's details.

    An error is returned, because dask logs a raised one together with its prompts.
    """
    try:
        plugin = get_worker().plugins[plugin_name]
        assert isinstance(plugin, ModelPlugin)
        return method(plugin, *arguments), plugin.details()
    except (MetalError, CallError) as error:
        return error
    except (Exception, SystemExit) as error:
        return CallError(
            "backend-error", f"The model failed on a worker: {type(error).__name__}: {error}", "stop"
        )


def _differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    found = []
    for key in sorted({*first, *second}):
        one, other = first.get(key), second.get(key)
        if isinstance(one, Mapping) and isinstance(other, Mapping):
            found += _differences(one, other)
        elif one != other:
            found.append(key)
    return found
