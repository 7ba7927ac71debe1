"""Turns requests into an engine's jobs, and its results into replies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

from metal.backends.hf.batching import LABEL_TIE, TOKEN_TIE, Batcher, Outcomes
from metal.backends.hf.engines.engine import BatchLimits, Engine, Prompted, Result
from metal.backends.hf.labels import LabelMass, LabelTree
from metal.backends.hf.prompts import REASONING_TOKENS, Prompter
from metal.core.extension.backend import CallError, Reply, Request


@dataclass(frozen=True)
class Limits:
    prompt: int | None
    """The longest prompt, as the user or the tokenizer states it."""
    positions: int | None
    """The longest sequence that the architecture can take."""


class Runner:
    def __init__(self, engine: Engine, prompter: Prompter, budget: BatchLimits, limits: Limits) -> None:
        self.engine = engine
        self._prompter = prompter
        self._limits = limits
        self._settings = engine.settings
        self._batcher = Batcher(budget, engine.model.dtype, limits.positions)
        self._label_mass = LabelMass()

    def details(self) -> dict[str, Any]:
        return {
            "device": str(self.engine.device),
            "dtype": str(self.engine.model.dtype).removeprefix("torch."),
            "engine": self.engine.name,
            "chat_template": self._prompter.chat,
            "decode": "score" if self._settings.scores_labels else "generate",
            "batch_tokens": self._batcher.budget.tokens,
            "rechecked_ties": self._batcher.rechecked_ties,
            **self._label_mass.details(),
        }

    def answer(self, requests: Sequence[Request]) -> Outcomes:
        return self._batcher.answer(requests, self._answer)

    def _answer(self, requests: Mapping[int, Request]) -> Outcomes:
        to_score: dict[LabelTree, list[Prompted]] = {}
        to_generate: dict[int, Prompted] = {}
        for index, request in requests.items():
            try:
                if not (request.choices and self._settings.scores_labels):
                    to_generate[index] = self._job(index, request, None)
                if request.choices and (self._settings.scores_labels or request.probabilities):
                    labels = self._prompter.labels(request)
                    job = self._job(index, request, labels)
                    to_score.setdefault(labels, []).append(job)
            except CallError as error:
                to_generate.pop(index, None)
                yield index, error

        probabilities = {}
        for labels, jobs in to_score.items():
            for index, outcome in self._score(jobs, labels):
                if isinstance(outcome, CallError):
                    to_generate.pop(index, None)
                    yield index, outcome
                elif index in to_generate:
                    probabilities[index] = outcome.probabilities
                else:
                    yield index, self._label(requests[index], outcome, labels)
        for index, outcome in self._generate(list(to_generate.values()), requests):
            if isinstance(outcome, CallError):
                yield index, outcome
            else:
                reply = self._text(requests[index], outcome)
                yield index, replace(reply, probabilities=probabilities.get(index))

    def _score(self, jobs: Sequence[Prompted], labels: LabelTree) -> Iterator[tuple[int, Result | CallError]]:
        return self._batcher.run(
            jobs, lambda part, budget: self.engine.score(part, labels, budget), LABEL_TIE
        )

    def _generate(
        self, jobs: Sequence[Prompted], requests: Mapping[int, Request]
    ) -> Iterator[tuple[int, Result | CallError]]:
        """A reply that reasoned and was cut off is written again with room, unless the user set the limit."""
        again = []
        for index, outcome in self._batcher.run(jobs, self.engine.generate, TOKEN_TIE):
            if isinstance(outcome, Result) and self._needs_room(outcome):
                roomier = self._job(index, requests[index], None, REASONING_TOKENS)
                if roomier.new_tokens > outcome.job.new_tokens:
                    again.append(roomier)
                    continue
            yield index, outcome
        yield from self._batcher.run(again, self.engine.generate, TOKEN_TIE)

    def _needs_room(self, result: Result) -> bool:
        if self._settings.max_tokens or self.engine.ending.reached(result.tokens):
            return False
        return self._prompter.reasons(result.job.prompt, result.tokens)

    def _job(self, index: int, request: Request, labels: LabelTree | None, extra: int = 0) -> Prompted:
        prompt = self._prompter.encode(request, for_labels=labels is not None)
        if not prompt:
            raise CallError("empty-prompt", "The prompt has no tokens, so the model has nothing to continue.")
        wanted = labels.depth if labels else max(1, self._settings.max_tokens or request.max_tokens) + extra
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
        return Prompted(index, prompt, wanted, self._seed(prompt, request.repeat), request.repeat)

    def _seed(self, prompt: Sequence[int], repeat: int) -> int:
        if not self._settings.samples:
            return 0
        return int.from_bytes(
            blake2b(repr((self._settings.seed, repeat, prompt)).encode(), digest_size=7).digest()
        )

    def _label(self, request: Request, result: Result, labels: LabelTree) -> Reply:
        assert result.probabilities is not None
        self._label_mass.add(result.label_mass)
        best = result.probabilities.index(max(result.probabilities))
        return Reply(
            request.choices[best],
            input_tokens=len(result.job.prompt),
            output_tokens=labels.length(best),
            probabilities=result.probabilities,
            batch_size=result.batch_size,
        )

    def _text(self, request: Request, result: Result) -> Reply:
        ending, tokens = self.engine.ending, result.tokens
        written = tokens[:-1] if tokens[-1] in ending.tokens else tokens
        reply = self._prompter.read(request, result.job.prompt, written)
        for string in ending.strings:
            reply.text = reply.text.partition(string)[0].strip()
        reply.finish = "stop" if ending.reached(tokens) else "length"
        reply.input_tokens, reply.output_tokens = len(result.job.prompt), len(tokens)
        reply.batch_size = result.batch_size
        return reply
