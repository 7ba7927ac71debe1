"""Answers one request with a loaded GGUF model: by scoring its labels, or by generating."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

from metal.backends.hf.labels import LabelMass, Tokens
from metal.backends.hf.prompts import REASONING_TOKENS, Prompter
from metal.backends.llamacpp.context import Context, Scores
from metal.backends.llamacpp.loading import load, precision
from metal.backends.llamacpp.settings import LlamaSettings
from metal.backends.llamacpp.tokenizer import GgufTokenizer
from metal.core.extension.backend import CallError, Reply, Request


class Runner:
    def __init__(self, path: Path, settings: LlamaSettings) -> None:
        self._settings, self._decoding = settings, settings.decoding
        self._llama = load(path, settings)
        tokenizer = GgufTokenizer(self._llama)
        self._end_tokens = tokenizer.end_tokens
        self._prompter = Prompter(tokenizer, causal=True, thinking=self._decoding.thinking)
        self._trained_length = int(llama_cpp.llama_model_n_ctx_train(self._llama.model))
        self._length = min(settings.n_ctx, self._trained_length or settings.n_ctx)
        self._scores_labels = self._decoding.scores_labels
        self._label_mass = LabelMass()
        self.context = Context(self._llama, settings.block_tokens)

    def details(self) -> dict[str, Any]:
        offloads = llama_cpp.llama_supports_gpu_offload() and self._settings.n_gpu_layers != 0
        return {
            "device": "gpu" if offloads else "cpu",
            "dtype": precision(self._llama),
            "context_tokens": self._length,
            "chat_template": self._prompter.chat,
            "decode": "score" if self._scores_labels else "generate",
            "llama_cpp_python": llama_cpp.__version__,
            **self._label_mass.details(),
        }

    def answer(self, request: Request) -> Reply:
        if request.alone:
            # Otherwise its time would depend on how much it shares with the prompt before it.
            self.context.forget()
        started = time.perf_counter()
        if request.choices and self._scores_labels:
            reply = self._score(request)
        else:
            reply = self._generate(request)
            if request.choices and request.probabilities:
                reply.probabilities = self._score(request).probabilities
        reply.latency = time.perf_counter() - started if request.alone else None
        return reply

    def close(self) -> None:
        self._llama.close()

    def _score(self, request: Request) -> Reply:
        labels = self._prompter.labels(request)
        prompt = self._encode(request, labels.depth, for_labels=True)
        # The stems are sorted, so the empty one is first and each later one extends what was just read.
        rows = [self.context.after(stem) if stem else self.context.begin(prompt) for stem in labels.stems]
        scores = [_checked(rows[stem][token]) for stem, token in labels.edges]
        probabilities = labels.probabilities(scores)
        if self._scores_labels:
            self._label_mass.add(labels.mass(scores))
        best = probabilities.index(max(probabilities))
        return Reply(
            request.choices[best],
            input_tokens=len(prompt),
            output_tokens=labels.length(best),
            probabilities=probabilities,
        )

    def _generate(self, request: Request) -> Reply:
        prompt = self._encode(request, 1, for_labels=False)
        room = self._length - len(prompt)
        limit = max(self._decoding.max_tokens or request.max_tokens, 1)
        most = min(limit, room)
        generator = np.random.default_rng([self._decoding.seed, request.repeat, *prompt])
        tokens: Tokens = ()
        ended = False
        while len(tokens) < most:
            scores = self.context.after(tokens) if tokens else self.context.begin(prompt)
            _checked(scores.max())
            token = self._sample(scores, generator) if self._decoding.samples else int(scores.argmax())
            if ended := token in self._end_tokens:
                break
            tokens += (token,)
            may_extend = len(tokens) == limit and not self._decoding.max_tokens
            if may_extend and self._prompter.reasons(prompt, tokens):
                most = min(limit + REASONING_TOKENS, room)
        reply = self._prompter.read(request, prompt, tokens)
        reply.finish = "stop" if ended else "length"
        reply.input_tokens, reply.output_tokens = len(prompt), len(tokens) + ended
        return reply

    def _sample(self, scores: Scores, generator: np.random.Generator) -> int:
        likeliest = np.argsort(-scores, kind="stable")[: self._decoding.top_k or None]
        weights = np.exp((scores[likeliest] - scores.max()) / self._decoding.temperature)
        cumulative = np.cumsum(weights / weights.sum())
        nucleus = cumulative[: np.searchsorted(cumulative, self._decoding.top_p) + 1]
        return int(likeliest[np.searchsorted(nucleus, generator.random() * nucleus[-1])])

    def _encode(self, request: Request, room: int, *, for_labels: bool) -> Tokens:
        prompt = self._prompter.encode(request, for_labels=for_labels)
        if not prompt:
            raise CallError("empty-prompt", "The prompt has no tokens.")
        if len(prompt) + room > self._length:
            message = (
                f"The prompt has {len(prompt)} tokens, and the context holds {self._length} with the reply."
            )
            if self._length < self._trained_length:
                message += f" --param n_ctx=N raises that, up to {self._trained_length}."
            raise CallError("too-long", message)
        return prompt


def _checked(score: float) -> float:
    if math.isnan(score):
        raise CallError("overflow", "The model's scores are not numbers. The GGUF file may be damaged.")
    return float(score)
