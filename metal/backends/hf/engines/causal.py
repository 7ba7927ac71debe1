"""Runs a causal model over a prefix tree of its prompts: no padding, and no prefix read twice.

Only attention needs to know of the tree, so it is swapped through transformers' attention interface,
and the rest of the architecture runs as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from metal.backends.hf.engines.decoding import Cache, Chooser, decode, has_special_rules
from metal.backends.hf.engines.engine import BatchLimits, Prompted, Result, scored
from metal.backends.hf.engines.plain import PlainEngine
from metal.backends.hf.engines.prefix_tree import Pass, passes
from metal.backends.hf.labels import LabelTree, Tokens

Attend = Callable[[int, Tensor, Tensor, Tensor, float | None], Tensor]
"""Takes a layer's number; its queries, keys and values by row, head, token and feature; and a scale."""

_ATTENTION = "metal_prefix_tree"
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
_BLOCKS_PER_PASS = 32


def _attention(
    _module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, **options: Any
) -> tuple[Tensor, None]:
    if options.get("softcap") or options.get("s_aux") is not None:
        raise NotImplementedError("attention with capped scores or sinks")
    layer = next(options["metal_layers"])
    return options["metal_attend"](layer, query, key, value, options.get("scaling")), None


AttentionInterface.register(_ATTENTION, _attention)


class PrefixTreeEngine(PlainEngine):
    name = "prefix-tree"

    @staticmethod
    def suits(model: Any) -> bool:
        config = model.config.get_text_config()
        return (
            not model.config.is_encoder_decoder
            and model.is_backend_compatible()
            and set(getattr(config, "layer_types", None) or ()) <= _ATTENTION_LAYERS
        )

    @torch.inference_mode()
    def score(self, jobs: Sequence[Prompted], labels: LabelTree, budget: BatchLimits) -> Iterator[Result]:
        near, far = self._split_by_reach(jobs)
        near.sort(key=lambda job: job.prompt)
        tokens = self.tensor([token for _, token in labels.edges])
        stem_count, answered = len(labels.stems), 0
        # A row for each stem read so far, with the log-probability of every edge's token after it.
        rows: list[list[float]] = []
        for _, logits, _ in self._read((job.prompt + stem for job in near for stem in labels.stems), budget):
            rows += logits.float().log_softmax(-1)[:, tokens].tolist()
            ready = len(rows) // stem_count
            for place, job in enumerate(near[answered : answered + ready]):
                scores = [
                    rows[place * stem_count + stem][edge] for edge, (stem, _) in enumerate(labels.edges)
                ]
                yield scored(job, scores, labels, ready)
            del rows[: ready * stem_count]
            answered += ready
        yield from super().score(far, labels, budget)

    @torch.inference_mode()
    def generate(self, jobs: Sequence[Prompted], budget: BatchLimits) -> Iterator[Result]:
        near, far = ([], jobs) if has_special_rules(self.model) else self._split_by_reach(jobs)
        for batch in self.generation_batches(near, budget):
            batch.sort(key=lambda job: job.prompt)
            yield from decode(Chooser(self, batch), *self._start(batch, budget), self._step)
        yield from super().generate(far, budget)

    def _split_by_reach(self, jobs: Sequence[Prompted]) -> tuple[list[Prompted], list[Prompted]]:
        """Past a sliding window, or where positions are rescaled by length, transformers must do the work."""
        limits = [getattr(self.config, name, None) for name in ("sliding_window", "attention_chunk_size")]
        reach = min([self.batch_blind_length, *filter(None, limits)])
        return [job for job in jobs if job.length <= reach], [job for job in jobs if job.length > reach]

    def _read(
        self, sequences: Iterable[Tokens], budget: BatchLimits
    ) -> Iterator[tuple[Pass, Tensor, dict[int, Tensor]]]:
        """Each pass, the logits after each sequence that ends in it, and each layer's keys and values."""
        stored: dict[int, Tensor] = {}
        size = budget.tokens
        if getattr(self.config, "attn_temperature_tuning", False):
            # Llama 4 scales a query by its column in the pass, which is harmless only in a short one.
            size = int(min(size, self.batch_blind_length))
        for current in passes(sequences, size):
            # Small blocks waste less on masked pairs, but each one gathers all of its ancestors.
            block_size = max(1, size // _BLOCKS_PER_PASS, min(max(current.positions), size) // 8)
            block_size = min(block_size, len(current.tokens))
            attend = self._tree_attention(current, stored, block_size)
            wanted = self.tensor([node - len(current.carried) for node in current.finals] or [0])
            logits = self._forward(
                self.tensor([current.tokens]), self.tensor([current.positions]), attend, wanted
            )
            yield current, logits[0, : len(current.finals)], stored

    def _tree_attention(self, current: Pass, stored: dict[int, Tensor], block_size: int) -> Attend:
        """Attention in blocks of nodes, each of which sees only itself and its first node's ancestors.

        The blocks are padded to one shape, so that a layer needs a single call.
        """
        length, first = len(current.tokens), len(current.carried)
        ends = torch.tensor(current.ends)
        nodes = torch.arange(first, first + length + -length % block_size).clamp(max=len(ends) - 1)
        nodes = nodes.view(-1, block_size)
        sees = (torch.arange(len(ends)) <= nodes[:, -1:]) & (ends > nodes[:, :1])
        # What fills a row up is not seen by the block, so the test below hides it too.
        seen = sees.byte().argsort(dim=1, descending=True, stable=True)[:, : int(sees.sum(1).max())]
        nodes, seen, ends = (tensor.to(self.device) for tensor in (nodes, seen, ends))
        visible = (seen[:, None] <= nodes[:, :, None]) & (nodes[:, :, None] < ends[seen][:, None])
        carried, places, columns = self.tensor(current.carried), (nodes - first).flatten(), seen.flatten()

        @lru_cache
        def mask(group: int) -> Tensor:
            return torch.where(visible, 0.0, -torch.inf).to(self.model.dtype).repeat(1, group, 1)[:, None]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
            both = torch.cat((key, value))
            if first:
                both = torch.cat((stored[layer].index_select(2, carried), both), 2)
            stored[layer] = both
            # Each by block, head, token and feature. Heads that share keys go in as so many more tokens.
            keys, values = torch.unflatten(both.index_select(2, columns), 2, seen.shape).transpose(1, 2)
            heads, group = key.shape[1], query.shape[1] // key.shape[1]
            queries = query[0].index_select(1, places).view(heads, group, *nodes.shape, -1)
            queries = queries.permute(2, 0, 1, 3, 4).flatten(2, 3)
            output = scaled_dot_product_attention(queries, keys, values, mask(group), scale=scale)
            output = torch.unflatten(output, 2, (group, block_size)).permute(0, 3, 1, 2, 4)
            return output.reshape(1, len(places), heads * group, -1)[:, :length]

        return attend

    def _start(self, batch: Sequence[Prompted], budget: BatchLimits) -> tuple[Tensor, Cache]:
        """Reads the prompts into a cache padded on the left, so that all rows write the same column next."""
        width = max(len(job.prompt) for job in batch)
        cache = Cache(len(batch), width + max(job.new_tokens for job in batch), width)
        cache["padding"] = self.tensor([width - len(job.prompt) for job in batch])
        first_logits, filled = [], 0
        for current, logits, stored in self._read((job.prompt for job in batch), budget):
            ends, finals = self.tensor(current.ends), self.tensor(current.finals)[:, None]
            on_path = (torch.arange(len(ends), device=self.device) <= finals) & (ends > finals)
            # A stable sort puts each prompt's nodes last and in order. What comes before them is masked.
            columns = on_path.byte().argsort(dim=1, stable=True)[:, -width:]
            columns = torch.nn.functional.pad(columns, (width - columns.shape[1], 0))
            rows = slice(filled, filled + len(columns))
            for layer, both in stored.items():
                cache.layer(layer, both)[rows, :, :, :width] = both[:, :, columns].permute(2, 0, 1, 3, 4)
            filled += len(columns)
            first_logits.append(logits)
        return torch.cat(first_logits), cache

    def _step(self, tokens: Tensor, cache: Cache) -> Tensor:
        padding = cache["padding"][:, None]
        visible = torch.arange(cache.length + 1, device=self.device) >= padding
        mask = torch.where(visible, 0.0, -torch.inf).to(self.model.dtype)[:, None, None]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
            keys, values = cache.append(layer, key, value)
            # Heads that share keys go in as so many tokens, so that the keys are read once.
            grouped = query.reshape(len(query), keys.shape[1], -1, query.shape[-1])
            output = scaled_dot_product_attention(grouped, keys, values, mask, scale=scale)
            return output.reshape(len(query), 1, query.shape[1], -1)

        return self._forward(tokens[:, None], cache.length - padding, attend, 1)[:, 0]

    def _forward(self, tokens: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | int) -> Tensor:
        layers = count()
        usual, self.config._attn_implementation = self.config._attn_implementation, _ATTENTION
        try:
            logits: Tensor = self.model(
                input_ids=tokens,
                position_ids=positions,
                use_cache=False,
                logits_to_keep=wanted,
                metal_attend=attend,
                metal_layers=layers,
            ).logits
        finally:
            self.config._attn_implementation = usual
        if next(layers) != self.config.num_hidden_layers:
            raise NotImplementedError("layers that mix tokens by other means than attention")
        return logits
