"""Gets every job through an engine, whatever memory and rounding do to a batch."""

from __future__ import annotations

import gc
import math
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from metal.backends.hf.engines.engine import BatchLimits, Prompted, Result
from metal.core.extension.backend import CallError, Reply, Request

Start = Callable[[Sequence[Prompted], BatchLimits], Iterator[Result]]
Outcomes = Iterator[tuple[int, Reply | CallError]]

# A batch shifts log-probabilities by rounding. In float32, a choice that was closer than this is made
# again alone. In half precision such ties are too many for that, and are measured as noise.
LABEL_TIE = 1e-3
TOKEN_TIE = 1e-4
_SMALLEST_BATCH = 16
_FILLER = -1
_MOST_WIDENING = 16


class Batcher:
    def __init__(self, budget: BatchLimits, dtype: torch.dtype, positions: int | None) -> None:
        self.budget = budget
        self.rechecked_ties = 0
        self._noisy = dtype != torch.float32
        self._positions = positions

    def answer(
        self, requests: Sequence[Request], answer: Callable[[Mapping[int, Request]], Outcomes]
    ) -> Outcomes:
        """Answers the requests together, except that a timed one is run alone."""
        together = {index: request for index, request in enumerate(requests) if not request.alone}
        yield from answer(together)
        for index, request in enumerate(requests):
            if not request.alone:
                continue
            measures_noise = self._noisy and request.repeat > 0
            start = time.perf_counter()
            [(_, outcome)] = answer({index: replace(request, repeat=0) if measures_noise else request})
            latency = time.perf_counter() - start
            if measures_noise:
                # Alone, it would only copy the original, while untimed follow-ups come from batches.
                [(_, outcome)] = answer({index: request})
            if isinstance(outcome, Reply):
                outcome.latency = latency
            yield index, outcome

    def run(
        self, jobs: Sequence[Prompted], start: Start, tie: float
    ) -> Iterator[tuple[int, Result | CallError]]:
        if not self._noisy:
            yield from self._run(jobs, start, tie)
            return
        for repeat in sorted({job.repeat for job in jobs}):
            group = [job for job in jobs if job.repeat == repeat]
            for part in self._reshaped(group, repeat) if repeat else [group]:
                yield from (item for item in self._run(part, start, 0.0) if item[0] != _FILLER)

    def _reshaped(self, jobs: list[Prompted], repeat: int) -> Iterator[list[Prompted]]:
        """Other company and another width for each repeat, since the same batch would round the same way."""
        rng = random.Random(repeat)
        rng.shuffle(jobs)
        for part in filter(None, (jobs[::2], jobs[1::2])):
            longest = max(part, key=lambda job: job.length)
            room = math.inf if self._positions is None else self._positions - longest.length
            extra = int(max(0, min(rng.randint(1, _MOST_WIDENING), room)))
            tokens = (*rng.choices(longest.prompt, k=extra), *longest.prompt)
            yield [*part, Prompted(_FILLER, tokens, min(longest.new_tokens, 1))]

    def _run(
        self, jobs: Sequence[Prompted], start: Start, tie: float
    ) -> Iterator[tuple[int, Result | CallError]]:
        """Every job's outcome, with smaller batches when memory runs out and near-ties settled alone."""
        pending = {job.index: job for job in jobs}
        alone: list[Prompted] = []
        budget = self.budget
        while pending:
            try:
                for result in start(list(pending.values()), budget):
                    job = pending.pop(result.job.index)
                    if len(jobs) > 1 and result.margin < tie:
                        self.rechecked_ties += 1
                        alone.append(job)
                    else:
                        yield job.index, _checked(result)
                    # Not sooner: one prompt that fits in no budget must not slow all later ones.
                    self.budget = budget
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
            else:
                break
            _free_memory()
            if budget.tokens > _SMALLEST_BATCH:
                budget = budget.halved()
            elif len(jobs) > 1:
                alone += pending.values()
                break
            else:
                message = f"Memory ran out on a prompt of {len(jobs[0].prompt)} tokens, even alone."
                yield jobs[0].index, CallError("out-of-memory", message)
                break
        for job in alone:
            yield from self._run([job], start, tie)


def _checked(result: Result) -> Result | CallError:
    if math.isnan(result.margin):
        return CallError("overflow", "The model's scores are not numbers. Try --param dtype=float32.")
    return result


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA's allocator has an exception of its own.
    worded = re.search(
        "out of memory|allocate memory|not enough memory|bad_alloc|Invalid buffer size", str(error)
    )
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or worded is not None


def _free_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.mps.is_available():
        torch.mps.empty_cache()
