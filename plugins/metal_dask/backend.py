"""A back end that stands for another one, running on a cluster's workers."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from metal import Backend, BatchBackend, CallError, Reply, Request, toolkit
from metal_dask.address import parse_address

if TYPE_CHECKING:
    from metal_dask.deployment import Deployment

# Replies come home a chunk at a time, so this bounds what an interruption loses.
_LARGEST_CHUNK = 64
_FEWEST_CHUNKS_PER_WORKER = 4
_QUEUED_CHUNKS_PER_WORKER = 2
_MOST_CALLS_AT_ONCE = 1024

Chunk = Sequence[tuple[int, Request]]
Outcomes = Sequence[tuple[int, Reply | CallError]]


class ClusterBackend(BatchBackend):
    """Has its model's identity, so that a cluster and a single process share their cached replies."""

    def __init__(self, address: str, backend: Backend) -> None:
        super().__init__(backend.model, backend.options)
        for attribute in ("name", "deterministic", "probability_source", "price", "concurrency"):
            setattr(self, attribute, getattr(backend, attribute))
        self._address = parse_address(address)
        self._backend = backend
        self._deployment: Deployment | None = None
        self._details: Mapping[str, Any] = {}
        self._waiters = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, "metal-cluster")

    @property
    def supports(self) -> frozenset[str]:  # type: ignore[override]
        return self._backend.supports

    @property
    def ignores(self) -> frozenset[str]:  # type: ignore[override]
        return self._backend.ignores

    def identity(self) -> Mapping[str, Any]:
        return self._backend.identity()

    def details(self) -> Mapping[str, Any]:
        return self._deployment.details() if self._deployment else self._details

    def output_limit(self, request: Request) -> int:
        return self._backend.output_limit(request)

    def prepare(self) -> None:
        if self._deployment is None:
            toolkit.require("distributed", "dask")
            from metal_dask.deployment import Deployment

            self._deployment = Deployment(self._address, self._backend)

    def takes_batches(self, concurrency: int | None) -> bool:
        return isinstance(self._backend, BatchBackend) and self._deployed.takes_batches(concurrency)

    async def ask(self, request: Request) -> Reply:
        import asyncio

        outcome = await asyncio.get_running_loop().run_in_executor(self._waiters, self._deployed.ask, request)
        if isinstance(outcome, CallError):
            raise outcome
        return outcome

    def ask_batch(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        suspects: list[Chunk] = []
        for chunk, outcomes in self._spread(_chunks(requests, self._deployed.workers)):
            if isinstance(outcomes, CallError):
                suspects.append(chunk)
            else:
                yield from outcomes
        # dask blames every task that a dying worker held. Alone, and halved, only the culprit fails again.
        while suspects:
            [(chunk, outcomes)] = self._spread([suspects.pop()])
            if not isinstance(outcomes, CallError):
                yield from outcomes
            elif len(chunk) > 1:
                suspects += chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]
            else:
                yield chunk[0][0], CallError(outcomes.reason, outcomes.message)

    def _spread(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Chunk, Outcomes | CallError]]:
        deployment, waiting = self._deployed, deque(chunks)
        running: dict[Any, Chunk] = {}
        try:
            while waiting or running:
                while waiting and len(running) < deployment.workers * _QUEUED_CHUNKS_PER_WORKER:
                    chunk = waiting.popleft()
                    running[deployment.submit_batch(chunk)] = chunk
                for future in deployment.finished(running):
                    yield running.pop(future), deployment.result(future)
        finally:
            deployment.cancel(running)

    async def close(self) -> None:
        import asyncio

        if self._deployment is not None:
            self._details = self._deployment.details()
            deployment, self._deployment = self._deployment, None
            await asyncio.to_thread(deployment.close)

    @property
    def _deployed(self) -> Deployment:
        assert self._deployment is not None, "prepare() comes first"
        return self._deployment


def _chunks(requests: Sequence[Request], workers: int) -> list[Chunk]:
    # Sorted, so that prompts with a common beginning meet on one worker, which reads it once.
    ordered = sorted(enumerate(requests), key=lambda pair: (pair[1].system or "", pair[1].prompt))
    size = min(math.ceil(len(ordered) / (workers * _FEWEST_CHUNKS_PER_WORKER)), _LARGEST_CHUNK) or 1
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]
