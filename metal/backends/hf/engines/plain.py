"""Runs any model in padded batches, through transformers' ordinary calls."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from metal.backends.hf.engines.decoding import Chooser
from metal.backends.hf.engines.engine import (
    BatchLimits,
    Engine,
    Prompted,
    Result,
    batches,
    by_length,
    edge_scores,
    groups,
    scored,
)
from metal.backends.hf.labels import LabelTree, Tokens
from metal.backends.hf.quiet import quietly


class PlainEngine(Engine):
    name = "plain"

    @cached_property
    def batch_blind_length(self) -> float:
        """Up to this length, transformers treats a sequence the same whatever shares its batch.

        Beyond it, LongRoPE picks frequencies by the longest row, and Llama 4 and Doge go by the column.
        """
        limits = [getattr(self.config, "keep_window_size", None)]
        if getattr(self.config, "attn_temperature_tuning", False):
            limits.append(self.config.floor_scale - 1)
        rope = getattr(self.config, "rope_parameters", None) or {}
        if rope.get("rope_type") in ("dynamic", "longrope"):
            limits.append(rope.get("original_max_position_embeddings", self.config.max_position_embeddings))
        return float(min(filter(None, limits), default=math.inf))

    @torch.inference_mode()
    def score(self, jobs: Sequence[Prompted], labels: LabelTree, budget: BatchLimits) -> Iterator[Result]:
        # Reading the longest stems gives the logits after every shorter one on the way.
        stems = labels.stems
        leaves = [stem for stem in stems if not any(other[:-1] == stem for other in stems if other)]
        leaf_of = [
            next(row for row, leaf in enumerate(leaves) if leaf[: len(stem)] == stem) for stem in stems
        ]
        read = self._read_replies if self.reply_opening else self._read_continuations
        for group in groups(jobs, lambda job: len(job.prompt) if job.length > self.batch_blind_length else 0):
            for batch in batches(by_length(group), lambda job: job.length * len(leaves), budget.tokens):
                with quietly():
                    logits = torch.unflatten(read(batch, leaves), 0, (len(batch), len(leaves)))
                logits = logits[:, leaf_of, [len(stem) for stem in stems]]
                for job, scores in zip(batch, edge_scores(logits, labels), strict=True):
                    yield scored(job, scores, labels, len(batch))

    def _read_replies(self, batch: Sequence[Prompted], leaves: Sequence[Tokens]) -> Tensor:
        """Logits by row (a job and a leaf), number of the leaf's tokens read, and token."""
        prompts, mask = self._pad([job.prompt for job in batch])
        encoded = self.model.get_encoder()(input_ids=prompts, attention_mask=mask)
        encoded.last_hidden_state = encoded.last_hidden_state.repeat_interleave(len(leaves), 0)
        replies, _ = self._pad([self.reply_opening + leaf for _ in batch for leaf in leaves])
        logits: Tensor = self.model(
            encoder_outputs=encoded,
            attention_mask=mask.repeat_interleave(len(leaves), 0),
            decoder_input_ids=replies,
            use_cache=False,
        ).logits
        return logits[:, len(self.reply_opening) - 1 :]

    def _read_continuations(self, batch: Sequence[Prompted], leaves: Sequence[Tokens]) -> Tensor:
        """As `_read_replies`. Padding on the right cannot reach the tokens before it, in any architecture."""
        tokens, mask = self._pad([job.prompt + leaf for job in batch for leaf in leaves])
        width = tokens.shape[1]
        options = {}
        if "logits_to_keep" in inspect.signature(self.model.forward).parameters:
            options["logits_to_keep"] = width - min(len(job.prompt) for job in batch) + 1
        logits: Tensor = self.model(input_ids=tokens, attention_mask=mask, use_cache=False, **options).logits
        ends = self.tensor([len(job.prompt) - 1 for job in batch for _ in leaves])
        columns = ends[:, None] + self.tensor(range(max(map(len, leaves)) + 1)) - (width - logits.shape[1])
        return logits[self.tensor(range(len(tokens)))[:, None], columns]

    @torch.inference_mode()
    def generate(self, jobs: Sequence[Prompted], budget: BatchLimits) -> Iterator[Result]:
        # With a forced last token, or a decoder that takes no positions, a batch must be uniform.
        uniform = self.model.generation_config.forced_eos_token_id is not None
        positioned = self.reply_opening or "position_ids" in inspect.signature(self.model.forward).parameters
        # Or one row's steps could take another's columns past the length that is blind to the batch.
        uniform = uniform or self.batch_blind_length < math.inf

        def kind(job: Prompted) -> tuple[int, int]:
            may_pad = positioned and job.length <= self.batch_blind_length
            return job.new_tokens if uniform else 0, 0 if may_pad else len(job.prompt)

        for group in groups(jobs, kind):
            for cached in self.generation_batches(group, budget):
                for batch in batches(by_length(cached), lambda job: len(job.prompt), 4 * budget.tokens):
                    yield from self._generate(batch)

    def _generate(self, batch: Sequence[Prompted]) -> list[Result]:
        chooser = Chooser(self, batch)

        def choose(_: Tensor, scores: Tensor) -> Tensor:
            chosen = chooser.choose(scores)
            chooser.settle()
            return torch.full_like(scores, -torch.inf).scatter(1, chosen[:, None], 0.0)

        def finished(*_: object, **__: object) -> Tensor:
            return self.tensor(chooser.finished).bool()

        prompts, mask = self._pad([job.prompt for job in batch], left=not self.reply_opening)
        with quietly():
            self.model.generate(
                input_ids=prompts,
                attention_mask=mask,
                max_new_tokens=max(job.new_tokens for job in batch),
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
                repetition_penalty=1.0,  # The chooser applies it, without counting the padding.
                logits_processor=[choose],
                stopping_criteria=[finished],
            )
        return [chooser.result(row) for row in chooser.rows]

    def _pad(self, rows: Sequence[Tokens], *, left: bool = False) -> tuple[Tensor, Tensor]:
        width = max(map(len, rows))
        padded = [
            (-1,) * (width - len(row)) + row if left else row + (-1,) * (width - len(row)) for row in rows
        ]
        tokens = self.tensor(padded)
        return tokens.clamp(min=0), (tokens >= 0).long()
