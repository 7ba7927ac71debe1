"""Runs T5 and its descendants without padding, and without projecting the prompt for each decoder layer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from metal.backends.hf.engines.decoding import Cache, Chooser, decode, has_special_rules
from metal.backends.hf.engines.engine import (
    BatchLimits,
    Prompted,
    Result,
    batches,
    by_length,
    edge_scores,
    scored,
)
from metal.backends.hf.engines.linear import linear_then_gelu
from metal.backends.hf.engines.plain import PlainEngine
from metal.backends.hf.labels import LabelTree

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""Takes a layer's number and its queries, keys and values, each by row, token, head and feature."""

# The decoder reads few tokens a prompt, so it takes the output of several encoder passes at once.
_ENCODER_PASSES = 4


class T5Engine(PlainEngine):
    name = "t5"

    @staticmethod
    def suits(model: Any) -> bool:
        # In float16, transformers clamps T5's activations and keeps some layers in float32.
        return model.config.model_type in ("t5", "mt5") and model.dtype != torch.float16

    @torch.inference_mode()
    def score(self, jobs: Sequence[Prompted], labels: LabelTree, budget: BatchLimits) -> Iterator[Result]:
        stems = labels.stems
        tokens = self.tensor([(self.reply_opening + stem)[-1] for stem in stems])
        depths = self.tensor([len(stem) for stem in stems])
        visible = self.tensor([[stem[: len(other)] == other for other in stems] for stem in stems])
        bias = self._position_bias(self.model.decoder, int(depths.max()) + 1)[:, :, depths[:, None], depths]
        bias = bias.masked_fill(visible == 0, -torch.inf)

        def attend(_: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            return _attention(query, key, value, bias)

        size = _ENCODER_PASSES * budget.tokens
        for batch in batches(
            by_length(jobs), lambda job: max(len(job.prompt), _ENCODER_PASSES * len(stems)), size
        ):
            logits = self._decode(tokens.expand(len(batch), -1), attend, *self._encode(batch, budget))
            for job, scores in zip(batch, edge_scores(logits, labels), strict=True):
                yield scored(job, scores, labels, len(batch))

    @torch.inference_mode()
    def generate(self, jobs: Sequence[Prompted], budget: BatchLimits) -> Iterator[Result]:
        if has_special_rules(self.model):
            yield from super().generate(jobs, budget)
            return
        for batch in self.generation_batches(jobs, budget):
            cache = Cache(len(batch), max(job.new_tokens for job in batch))
            cache["encoded"], cache["padding"] = self._encode(batch, budget)
            logits = self._step(self.tensor(self.reply_opening * len(batch)), cache)
            cache.length += 1
            yield from decode(Chooser(self, batch), logits, cache, self._step)

    def _step(self, tokens: Tensor, cache: Cache) -> Tensor:
        first = self.model.decoder.block[0].layer[0].SelfAttention
        bias = first.compute_bias(1, cache.length + 1, past_seen_tokens=cache.length).contiguous()

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            keys, values = cache.append(layer, key.transpose(1, 2), value.transpose(1, 2))
            return _attention(query, keys.transpose(1, 2), values.transpose(1, 2), bias)

        return self._decode(tokens[:, None], attend, cache["encoded"], cache["padding"])[:, 0]

    def _encode(self, batch: Sequence[Prompted], budget: BatchLimits) -> tuple[Tensor, Tensor]:
        """The prompts' states, padded on the right, and the attention bias that hides the padding."""
        lengths = self.tensor([len(job.prompt) for job in batch])
        real = self.tensor(range(int(lengths.max()))) < lengths[:, None]
        bias = self._position_bias(self.model.encoder, real.shape[1])
        encoded = bias.new_zeros(*real.shape, self.config.d_model)
        rows = {job.index: row for row, job in enumerate(batch)}
        for part in batches(by_length(batch), lambda job: len(job.prompt), budget.tokens):
            states = torch.split(self._encode_end_to_end(part, bias), [len(job.prompt) for job in part])
            for job, state in zip(part, states, strict=True):
                encoded[rows[job.index], : len(state)] = state
        return encoded, bias.new_zeros(real.shape).masked_fill(~real, -torch.inf)[:, None]

    def _encode_end_to_end(self, jobs: Sequence[Prompted], bias: Tensor) -> Tensor:
        """Lays the prompts in one row. Only attention parts them, taking those of one length together."""
        runs = []
        start = 0
        for length, run in groupby(len(job.prompt) for job in jobs):
            end = start + sum(run)
            runs.append((slice(start, end), length, bias[:, :, :length, :length].contiguous()))
            start = end

        def attend(_: int, *projections: Tensor) -> Tensor:
            outputs = []
            for span, length, own_bias in runs:
                query, key, value = (
                    whole[0, span].view(-1, length, *whole.shape[2:]) for whole in projections
                )
                outputs.append(_attention(query, key, value, own_bias).flatten(0, 1))
            return torch.cat(outputs)[None]

        encoder = self.model.encoder
        states = encoder.embed_tokens(self.tensor([[token for job in jobs for token in job.prompt]]))
        for number, block in enumerate(encoder.block):
            states += self._self_attention(block.layer[0], states, number, attend)
            states += self._feed_forward(block.layer[1], states)
        return _normalise(encoder.final_layer_norm, states)[0]

    def _decode(self, tokens: Tensor, attend: Attend, encoded: Tensor, padding: Tensor) -> Tensor:
        decoder = self.model.decoder
        states = decoder.embed_tokens(tokens)
        for number, block in enumerate(decoder.block):
            states += self._self_attention(block.layer[0], states, number, attend)
            states += self._cross_attention(block.layer[1], states, encoded, padding)
            states += self._feed_forward(block.layer[2], states)
        states = _normalise(decoder.final_layer_norm, states)
        if getattr(self.config, "scale_decoder_outputs", False):
            states *= self.config.d_model**-0.5
        logits: Tensor = self.model.lm_head(states)
        return logits

    def _self_attention(self, layer: Any, states: Tensor, number: int, attend: Attend) -> Tensor:
        attention, states = layer.SelfAttention, _normalise(layer.layer_norm, states)
        heads = (self.config.num_heads, self.config.d_kv)
        projections = (
            project(states).unflatten(-1, heads) for project in (attention.q, attention.k, attention.v)
        )
        output: Tensor = attention.o(attend(number, *projections).flatten(2))
        return output

    def _cross_attention(self, layer: Any, states: Tensor, encoded: Tensor, padding: Tensor) -> Tensor:
        """Applies K and V to the few queries, not the prompt E: q(EK)' = (qK')E' and p(EV) = (pE)V."""
        attention = layer.EncDecAttention
        heads = (self.config.num_heads, self.config.d_kv)
        query = attention.q(_normalise(layer.layer_norm, states)).view(-1, *heads)
        folded = torch.bmm(query.transpose(0, 1), attention.k.weight.view(*heads, -1))
        folded = folded.transpose(0, 1).reshape(len(states), -1, encoded.shape[-1])
        weights = torch.baddbmm(padding, folded, encoded.transpose(1, 2)).softmax(-1)
        mixed = torch.bmm(weights, encoded).view(len(query), heads[0], -1)
        values = torch.bmm(mixed.transpose(0, 1), attention.v.weight.view(*heads, -1).transpose(1, 2))
        output: Tensor = attention.o(values.transpose(0, 1).reshape(*states.shape[:2], -1))
        return output

    def _feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        dense, states = layer.DenseReluDense, _normalise(layer.layer_norm, states)
        gated = self.config.is_gated_act
        first = dense.wi_0 if gated else dense.wi
        fused = self.config.dense_act_fn == "gelu_new"
        hidden = linear_then_gelu(first, states) if fused else dense.act(first(states))
        if gated:
            hidden *= dense.wi_1(states)
        output: Tensor = dense.wo(hidden)
        return output

    @staticmethod
    def _position_bias(stack: Any, length: int) -> Tensor:
        bias: Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(length, length)
        return bias.contiguous()


def _normalise(norm: Any, states: Tensor) -> Tensor:
    return functional.rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0).transpose(1, 2)
