"""A back end that stands for another one, running on a cluster's workers."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

from metal import Backend, BatchBackend, CallError, Reply, Request, toolkit
from metal_dask.address import parse_address

if TYPE_CHECKING:
    from metal_dask.deployment import Deployment

# Replies come home a chunk at a time, so this bounds what an interruption loses.
_LARGEST_CHUNK = 64
_FEWEST_CHUNKS_PER_WORKER = 4
_QUEUED_CHUNKS_PER_WORKER = 2

Chunk = Sequence[tuple[int, Request]]
Outcomes = Sequence[tuple[int, Reply | CallError]]


class ClusterBackend(BatchBackend):
    """Has its model's identity, so that a cluster and a single process share their cached replies."""

    def __init__(self, address: str, backend: Backend) -> None:
        super().__init__(backend.model, backend.options)
        for attribute in ("name", "deterministic", "batch_noise", "probability_source", "concurrency"):
            setattr(self, attribute, getattr(backend, attribute))
        self.wrapped = backend
        self.key_hint = backend.key_hint
        self._address = parse_address(address)
        self._deployment: Deployment | None = None
        self._details: Mapping[str, Any] = {}
        self._one_at_a_time = False
        self._lost: set[Request] = set()

    @property
    def price(self) -> tuple[float, float] | None:  # type: ignore[override]
        return self.wrapped.price

    @property
    def supports(self) -> frozenset[str]:  # type: ignore[override]
        return self.wrapped.supports

    @property
    def ignores(self) -> frozenset[str]:  # type: ignore[override]
        return self.wrapped.ignores

    @property
    def target(self) -> Literal["model", "server", "application"]:
        return self.wrapped.target

    def credentials_digest(self) -> str:
        return self.wrapped.credentials_digest()

    def identity(self) -> Mapping[str, Any]:
        return self.wrapped.identity()

    def details(self) -> Mapping[str, Any]:
        return self._deployment.details() if self._deployment else self._details

    def output_limit(self, request: Request) -> int:
        return self.wrapped.output_limit(request)

    def calls_needed(self, request: Request) -> int:
        return self.wrapped.calls_needed(request)

    def reply_cost(self, reply: Reply, input_tokens: int, output_tokens: int) -> float | None:
        return self.wrapped.reply_cost(reply, input_tokens, output_tokens)

    def prepare(self) -> None:
        if self._deployment is None:
            toolkit.require("distributed", "dask")
            from metal_dask.deployment import Deployment

            self._deployment = Deployment(self._address, self.wrapped)

    def takes_batches(self, concurrency: int | None) -> bool:
        """A model that can be asked singly, as a function can, is: each reply is then saved as it comes."""
        wanted = isinstance(self.wrapped, BatchBackend) and self._deployed.takes_batches(concurrency)
        self._one_at_a_time = wanted
        return wanted and type(self.wrapped).ask is Backend.ask

    async def ask(self, request: Request) -> Reply:
        import asyncio

        call = partial(self._deployed.ask, request, self._one_at_a_time)
        outcome = await asyncio.get_running_loop().run_in_executor(self._deployed.waiters, call)
        if isinstance(outcome, CallError):
            raise outcome
        return outcome

    def ask_batch(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        # dask blames every task that a dying worker held. Asked alone, only the culprit fails again.
        numbered = list(enumerate(requests))
        usual = [item for item in numbered if item[1] not in self._lost]
        rounds = [_chunks(usual, self._deployed.workers)]
        rounds += ([[item]] for item in numbered if item[1] in self._lost)
        for chunk, outcomes in chain.from_iterable(map(self._spread, rounds)):
            if not isinstance(outcomes, CallError):
                yield from outcomes
                continue
            for index, request in chunk:
                action: Literal["skip", "retry"] = "skip" if request in self._lost else "retry"
                self._lost.add(request)
                yield index, CallError(outcomes.reason, outcomes.message, action, 0)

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


def _chunks(requests: Chunk, workers: int) -> list[Chunk]:
    # Sorted, so that prompts with a common beginning meet on one worker, which reads it once.
    ordered = sorted(requests, key=lambda pair: (pair[1].system or "", pair[1].prompt))
    size = min(math.ceil(len(ordered) / (workers * _FEWEST_CHUNKS_PER_WORKER)), _LARGEST_CHUNK) or 1
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]
