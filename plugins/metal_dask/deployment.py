"""One model, deployed on every worker of a cluster."""

from __future__ import annotations

import asyncio
import itertools
import sys
import threading
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker

from metal import Backend, CallError, MetalError, Reply, Request
from metal_dask.address import Local
from metal_dask.local import local_cluster
from metal_dask.worker import BEGUN, ModelPlugin, call, call_once

_CONNECT_SECONDS = 10
_POLL_SECONDS = 1
_MOST_CALLS_AT_ONCE = 1024


class Deployment:
    def __init__(self, address: Local | str, backend: Backend) -> None:
        self._name = f"metal-{uuid.uuid4().hex}"
        self.waiters = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, "metal-cluster")
        self._tickets = itertools.count()
        self._patience = backend.options.timeout
        self._chunk_done = threading.Event()
        self._counted_at = 0.0
        self._worker_seen_at = time.monotonic()
        self._workers: list[str] = []
        self._details: dict[str, Any] = {}
        plugin = ModelPlugin(self._name, _pickle(backend), backend.identity())
        with ExitStack() as resources:
            self._client = _connect(address, resources)
            try:
                while not self._list_workers():
                    time.sleep(0.1)
                self._client.register_plugin(plugin)
                if not isinstance(address, Local):
                    resources.callback(self._unload)
                self._load_everywhere()
            except CallError as error:
                raise MetalError(error.message) from None
            except ImportError as error:
                raise MetalError(f"The scheduler and every worker need METAL installed ({error}).") from None
            self._resources = resources.pop_all()

    @property
    def workers(self) -> int:
        return max(len(self._workers), 1)

    def details(self) -> dict[str, Any]:
        """One worker's account of the model, as of the latest result."""
        return {**self._details, "cluster_workers": self.workers}

    def takes_batches(self, concurrency: int | None) -> bool:
        return self.result(self._submit(ModelPlugin.takes_batches, concurrency)) is True

    def ask(self, request: Request, one_at_a_time: bool) -> Reply | CallError:
        method = ModelPlugin.ask_alone if one_at_a_time else ModelPlugin.ask
        outcome: Reply | CallError = self.result(self._submit_once(method, request))
        return outcome

    def submit_batch(self, chunk: Sequence[tuple[int, Request]]) -> Any:
        future = self._submit_once(ModelPlugin.ask_batch, chunk)
        future.add_done_callback(lambda _: self._chunk_done.set())
        return future

    def finished(self, futures: Collection[Any]) -> list[Any]:
        """Wait for at least one."""
        while not any(future.done() for future in futures):
            self._chunk_done.wait(_POLL_SECONDS)
            self._chunk_done.clear()
            if time.monotonic() - self._counted_at > _POLL_SECONDS:
                self._list_workers()
        return [future for future in futures if future.done()]

    def result(self, future: Any) -> Any:
        """What a task returned, or a CallError if its worker died."""
        # dask fetches several results in one go, and a time limit on its own `result` cancels them all.
        fetched = asyncio.run_coroutine_threadsafe(_fetch(future), self._client.loop.asyncio_loop)
        while True:
            try:
                returned = fetched.result(_POLL_SECONDS)
            except TimeoutError:
                self._list_workers()
            except KilledWorker:
                return CallError("worker-lost", "Several workers died while they held this request", "retry")
            except (CancelledError, OSError) as error:
                raise _lost_scheduler() from error
            else:
                if isinstance(returned, Exception):
                    raise returned
                value, self._details = returned
                return value

    def cancel(self, futures: Collection[Any]) -> None:
        if futures and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(list(futures))

    def close(self) -> None:
        self.waiters.shutdown(wait=False)
        self._resources.close()

    def _submit_once(self, method: Callable[..., Any], argument: Any) -> Any:
        return self._submit(call_once, next(self._tickets), method, argument)

    def _submit(self, method: Callable[..., Any], *arguments: Any, **placement: Any) -> Any:
        if self._client.status != "running":
            raise _lost_scheduler()
        return self._client.submit(call, self._name, method, *arguments, pure=False, **placement)

    def _load_everywhere(self) -> None:
        """Up front and side by side, so that a missing key or file is found before any call."""
        loads = [
            self._submit(ModelPlugin.takes_batches, None, workers=[worker], allow_other_workers=True)
            for worker in self._workers
        ]
        for future in loads:
            if isinstance(self.result(future), CallError):
                raise MetalError("Workers die while loading the model. It may not fit in their memory.")

    def _list_workers(self) -> list[str]:
        self._counted_at = time.monotonic()
        if self._client.status != "running":
            raise _lost_scheduler()
        try:
            self._workers = list(self._client.nthreads())
        except (CancelledError, OSError) as error:
            raise _lost_scheduler() from error
        if self._workers:
            self._worker_seen_at = self._counted_at
        elif self._counted_at - self._worker_seen_at > self._patience:
            message = f"The cluster has had no worker for {self._patience:g} s (see --timeout)."
            raise CallError("no-workers", message, "stop")
        return self._workers

    def _unload(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):
                self._client.unregister_worker_plugin(self._name)
                self._client.set_metadata([BEGUN, self._name], None)


async def _fetch(future: Any) -> Any:
    return await future


def _lost_scheduler() -> CallError:
    return CallError("cluster-lost", "The connection to the cluster's scheduler was lost.", "stop")


def _connect(address: Local | str, resources: ExitStack) -> Any:
    try:
        target = (
            resources.enter_context(local_cluster(address.workers)) if isinstance(address, Local) else address
        )
        client = Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(address, Local):
            raise MetalError(
                f"Cannot start local workers ({error}). A script that starts them needs its calls "
                'under `if __name__ == "__main__":`.'
            ) from error
        raise MetalError(f"Cannot reach a dask scheduler at {address}: {error}") from error
    resources.callback(client.close)
    return client


def _pickle(backend: Backend) -> bytes:
    """The back end, with the code of any --plugin file that it needs, since no worker could import that."""
    plugin_files = [
        module
        for name, module in list(sys.modules.items())
        if (found := getattr(module, "__dict__", {})).get("__file__")
        and found.get("__spec__") is None
        and found.get("__name__") == name != "__main__"
    ]
    for module in plugin_files:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(backend))
    except Exception as error:
        raise MetalError(f"This model cannot be sent to workers: {error}") from error
    finally:
        for module in plugin_files:
            cloudpickle.unregister_pickle_by_value(module)
