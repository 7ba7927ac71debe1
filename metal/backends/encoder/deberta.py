"""A DeBERTa v3 classifier (He, Gao and Chen 2021) in NumPy, so that the default judges need no torch."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]

_V3 = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "pooler_hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "position_buckets": 256,
    "max_position_embeddings": 512,
    "max_relative_positions": -1,
    "relative_attention": True,
    "share_att_key": True,
    "type_vocab_size": 0,
    "conv_kernel_size": None,
    "embedding_size": None,
}
_BUCKETS = 256
_LONGEST = 512
_MASKED = np.float32(-1e30)


def is_deberta_v3(config: Mapping[str, Any]) -> bool:
    return all(config.get(key) == value for key, value in _V3.items())


class Deberta:
    def __init__(self, path: Path, config: Mapping[str, Any]) -> None:
        from safetensors.numpy import load_file

        weights = {name.removeprefix("deberta."): each for name, each in load_file(path).items()}
        # Most of the file is this table, so it keeps its precision.
        self._words = weights.pop("embeddings.word_embeddings.weight")
        self._weights = {name: each.astype(np.float32, copy=False) for name, each in weights.items()}
        self._heads = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        distances = self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder")[None]
        layers = (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"]))
        self._distances = {
            layer: [self._project(distances, layer, part).swapaxes(2, 3) for part in ("key", "query")]
            for layer in layers
        }

    def __call__(self, tokens: Tokens, mask: Tokens, types: Tokens) -> Floats:
        hidden = self._norm(self._words[tokens].astype(np.float32), "embeddings")
        padding = np.where(mask, np.float32(0), _MASKED)[:, None, None]
        buckets = _buckets(tokens.shape[1])
        for layer in self._distances:
            attended = self._attend(hidden, layer, buckets, padding)
            hidden = self._add_to(hidden, attended, f"{layer}.attention.output")
            wide = _gelu(self._linear(hidden, f"{layer}.intermediate.dense"))
            hidden = self._add_to(hidden, wide, f"{layer}.output")
        return self._linear(_gelu(self._linear(hidden[:, 0], "pooler.dense")), "classifier")

    def _attend(self, hidden: Floats, layer: str, buckets: Tokens, padding: Floats) -> Floats:
        """A score has three terms: token on token, and each of the two tokens on their distance."""
        queries, keys, values = (self._project(hidden, layer, part) for part in ("query", "key", "value"))
        low, high = buckets.min(), buckets.max() + 1
        as_keys, as_queries = (each[..., low:high] for each in self._distances[layer])
        rows = np.arange(len(buckets)) * (high - low)
        scores = queries @ keys.swapaxes(2, 3)
        for by_distance, row in ((queries @ as_keys, rows[:, None]), (keys @ as_queries, rows)):
            scores += by_distance.reshape(*scores.shape[:2], -1).take(row + buckets - low, axis=2)
        scores *= (3 * keys.shape[3]) ** -0.5
        scores += padding
        scores -= scores.max(3, keepdims=True)
        odds = np.exp(scores, out=scores)
        mixed: Floats = odds @ values / odds.sum(3, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(hidden.shape)

    def _project(self, hidden: Floats, layer: str, part: str) -> Floats:
        """By row, head and token."""
        projected = self._linear(hidden, f"{layer}.attention.self.{part}_proj")
        return projected.reshape(*hidden.shape[:2], self._heads, -1).swapaxes(1, 2)

    def _add_to(self, hidden: Floats, values: Floats, name: str) -> Floats:
        return self._norm(hidden + self._linear(values, f"{name}.dense"), name)

    def _linear(self, values: Floats, name: str) -> Floats:
        product: Floats = values.reshape(-1, values.shape[-1]) @ self._weights[f"{name}.weight"].T
        product += self._weights[f"{name}.bias"]
        return product.reshape(*values.shape[:-1], -1)

    def _norm(self, values: Floats, name: str) -> Floats:
        centred: Floats = values - values.mean(-1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(-1, keepdims=True) + self._epsilon)
        centred *= self._weights[f"{name}.LayerNorm.weight"]
        centred += self._weights[f"{name}.LayerNorm.bias"]
        return centred


def _buckets(length: int) -> Tokens:
    """For each two tokens, the row of their distance. Far distances share rows, on a logarithmic scale."""
    distance = np.subtract.outer(np.arange(length), np.arange(length))
    near = _BUCKETS // 2
    scaled = np.log(np.maximum(abs(distance), near) / near) / np.log((_LONGEST - 1) / near)
    size = np.minimum(abs(distance), near) + np.ceil(scaled * (near - 1)).astype(np.int64)
    rows: Tokens = np.clip(np.sign(distance) * size + _BUCKETS, 0, 2 * _BUCKETS - 1)
    return rows


def _gelu(values: Floats) -> Floats:
    """By a fit that is within 0.00003 of the exact curve, and several times as fast."""
    squares = np.minimum(np.square(values), 50)
    inner = values * (0.797507884 + squares * (0.037005646 - 0.000351517 * squares))
    values *= 0.5 + 0.5 * np.tanh(inner)
    return values
