"""Turns requests into an engine's jobs, and its results into replies."""

from __future__ import annotations

import gc
import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import torch

from metal.backends.hf.engine import Budget, Engine, Job, Result
from metal.backends.hf.labels import LabelTree
from metal.backends.hf.prompts import Prompter
from metal.core.backend import CallError, Reply, Request

# A batch shifts log-probabilities by rounding, so a choice that was closer than this is made again
# alone. In half precision nearly every long text has such a tie, so only labels are checked there.
_LABEL_TIE = {torch.float32: 1e-3, torch.float16: 0.05, torch.bfloat16: 0.25}
_TOKEN_TIE = {torch.float32: 1e-4}
_SMALLEST_BATCH = 16


@dataclass(frozen=True)
class Limits:
    prompt: int | None
    """The longest prompt, as the user or the tokenizer states it."""
    positions: int | None
    """The longest sequence that the architecture can take."""


class Runner:
    def __init__(self, engine: Engine, prompter: Prompter, budget: Budget, limits: Limits) -> None:
        self.engine = engine
        self._prompter = prompter
        self._budget = budget
        self._limits = limits
        self._settings = engine.settings
        self._scores_labels = self._settings.decode == "score" and not self._settings.samples
        self._rechecked_ties = 0

    def details(self) -> dict[str, Any]:
        return {
            "device": str(self.engine.device),
            "dtype": str(self.engine.model.dtype).removeprefix("torch."),
            "engine": self.engine.name,
            "chat_template": self._prompter.chat,
            "decode": "score" if self._scores_labels else "generate",
            "batch_tokens": self._budget.tokens,
            "rechecked_ties": self._rechecked_ties,
        }

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        together = {index: request for index, request in enumerate(requests) if not request.alone}
        yield from self._answer(together)
        for index, request in enumerate(requests):
            if request.alone:
                start = time.perf_counter()
                [(_, outcome)] = self._answer({index: request})
                if isinstance(outcome, Reply):
                    outcome.latency = time.perf_counter() - start
                yield index, outcome

    def _answer(self, requests: dict[int, Request]) -> Iterator[tuple[int, Reply | CallError]]:
        to_score: dict[LabelTree, list[Job]] = {}
        to_generate: dict[int, Job] = {}
        for index, request in requests.items():
            try:
                if not (request.choices and self._scores_labels):
                    to_generate[index] = self._job(index, request, None)
                if request.choices and (self._scores_labels or request.probabilities):
                    labels = self._prompter.labels(request)
                    job = self._job(index, request, labels)
                    to_score.setdefault(labels, []).append(job)
            except CallError as error:
                to_generate.pop(index, None)
                yield index, error

        probabilities = {}
        for labels, jobs in to_score.items():
            for index, outcome in self._run(jobs, labels):
                if isinstance(outcome, CallError):
                    to_generate.pop(index, None)
                    yield index, outcome
                elif index in to_generate:
                    probabilities[index] = outcome.probabilities
                else:
                    yield index, self._reply(requests[index], outcome)
        for index, outcome in self._run(list(to_generate.values()), None):
            if isinstance(outcome, CallError):
                yield index, outcome
            else:
                reply = self._reply(requests[index], outcome)
                yield index, replace(reply, probabilities=probabilities.get(index))

    def _job(self, index: int, request: Request, labels: LabelTree | None) -> Job:
        prompt = self._prompter.encode(request, for_labels=labels is not None)
        if not prompt:
            raise CallError("empty-prompt", "The prompt has no tokens, so the model has nothing to continue.")
        wanted = labels.depth if labels else max(1, self._settings.max_tokens or request.max_tokens)
        limits = self._limits
        if limits.positions is not None:
            separate = bool(self.engine.reply_opening)
            room = limits.positions - (len(self.engine.reply_opening) if separate else len(prompt))
            if len(prompt) > limits.positions or room < (wanted if labels else 1):
                share = "" if separate else " with its reply"
                message = (
                    f"The prompt has {len(prompt)} tokens, and this model takes {limits.positions}{share}."
                )
                raise CallError("too-long", message)
            wanted = min(wanted, room)
        if limits.prompt is not None and len(prompt) > limits.prompt:
            message = f"The prompt has {len(prompt)} tokens, and the limit is {limits.prompt}."
            raise CallError("too-long", f"{message} --param max_input_tokens=N raises it.")
        return Job(index, prompt, wanted, self._seed(prompt, request.repeat))

    def _seed(self, prompt: Sequence[int], repeat: int) -> int:
        if not self._settings.samples:
            return 0
        return int.from_bytes(
            blake2b(repr((self._settings.seed, repeat, prompt)).encode(), digest_size=7).digest()
        )

    def _run(self, jobs: Sequence[Job], labels: LabelTree | None) -> Iterator[tuple[int, Result | CallError]]:
        """Every job's outcome, with smaller batches when memory runs out and near-ties settled alone."""
        tie = (_LABEL_TIE if labels else _TOKEN_TIE).get(self.engine.model.dtype, 0.0)
        pending = {job.index: job for job in jobs}
        alone: list[Job] = []
        budget = self._budget
        while pending:
            try:
                for result in self._start(list(pending.values()), labels, budget):
                    job = pending.pop(result.job.index)
                    if len(jobs) > 1 and result.margin < tie:
                        self._rechecked_ties += 1
                        alone.append(job)
                    else:
                        yield job.index, _checked(result)
                    # Not sooner: one prompt that fits in no budget must not slow all later ones.
                    self._budget = budget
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
            yield from self._run([job], labels)

    def _start(self, jobs: Sequence[Job], labels: LabelTree | None, budget: Budget) -> Iterator[Result]:
        return self.engine.score(jobs, labels, budget) if labels else self.engine.generate(jobs, budget)

    def _reply(self, request: Request, result: Result) -> Reply:
        reply = Reply(input_tokens=len(result.job.prompt), batch_size=result.batch_size)
        if result.probabilities:
            reply.text = request.choices[result.probabilities.index(max(result.probabilities))]
            reply.probabilities = result.probabilities
            reply.output_tokens = self._prompter.labels(request).length(request.choices.index(reply.text))
        else:
            ended = result.tokens[-1] in self.engine.end_tokens
            reply.text = self._prompter.decode(result.tokens[:-1] if ended else result.tokens)
            reply.finish = "stop" if ended else "length"
            reply.output_tokens = len(result.tokens)
        return reply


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
