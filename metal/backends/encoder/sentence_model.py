"""Runs a sentence-transformers model over texts of any length."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from metal.backends.encoder.networks import batches, open_network, padded
from metal.backends.encoder.spelling import Spelling
from metal.backends.hf.hub import ModelFiles, first_line
from metal.support.errors import MetalError, require

Vectors = NDArray[np.float32]

# The same weights, from a repository that is sure to hold the ONNX file.
_EXPORTS = {"sentence-transformers/all-MiniLM-L6-v2": "Xenova/all-MiniLM-L6-v2"}
_SETTINGS = ("tokenizer*.json", "config.json", "modules.json", "sentence_bert_config.json", "[0-9]_*/*")
_DEFAULT_WINDOW = 256
_LONGEST_WINDOW = 1024


class SentenceModel:
    def __init__(self, name: str) -> None:
        files = ModelFiles(_EXPORTS.get(name, name))
        folder = files.fetch(_SETTINGS)
        if not (folder / "tokenizer.json").is_file():
            raise MetalError(f"The encoder '{name}' has no tokenizer.json.")
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._read_settings(folder)
            self._network = open_network(files)
        except MetalError:
            raise
        except Exception as error:
            raise MetalError(f"Could not load the encoder '{name}': {first_line(error)}.") from error
        self._spelling = Spelling(self._tokenizer)

    def _read_settings(self, folder: Path) -> None:
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        probe = self._tokenizer.encode("a")
        first, count = probe.special_tokens_mask.index(0), probe.special_tokens_mask.count(0)
        self._opening, self._closing = probe.ids[:first], probe.ids[first + count :]

        window = _read(folder / "sentence_bert_config.json").get("max_seq_length") or min(
            _DEFAULT_WINDOW, _read(folder / "config.json").get("max_position_embeddings", _DEFAULT_WINDOW)
        )
        self._window = min(window, _LONGEST_WINDOW) - len(self._opening) - len(self._closing)

        self._pooling = "mean"
        self._layers: list[Callable[[Vectors], Vectors]] = []
        for module in _read(folder / "modules.json"):
            if module["type"].endswith("Pooling"):
                self._pooling = _pooling_mode(_read(folder / module["path"] / "config.json"))
            elif module["type"].endswith("Dense"):
                self._layers.append(_dense_layer(folder / module["path"]))

    def __call__(self, texts: Sequence[str]) -> Vectors:
        # Half a surrogate pair, which a cut-off JSON reply can hold, is no text to the tokenizer.
        texts = [re.sub("[\ud800-\udfff]", " ", text) for text in texts]
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        windows = [
            (row, window) for row, encoding in enumerate(encodings) for window in self._split(encoding.ids)
        ]
        windows.sort(key=lambda entry: len(entry[1]))
        rows = [window for _, window in windows]
        embedded = np.concatenate([self._embed(rows[batch]) for batch in batches(list(map(len, rows)))])
        vectors = np.zeros((len(texts), embedded.shape[1]), np.float32)
        np.add.at(vectors, [row for row, _ in windows], embedded)
        vectors = _unit(vectors)
        for row, (text, encoding) in enumerate(zip(texts, encodings, strict=True)):
            vectors[row] = self._spelling.blend(vectors[row], text, encoding)
        return vectors

    def _split(self, tokens: list[int]) -> Iterator[list[int]]:
        """Windows of equal length, so that each token weighs the same in their mean."""
        count = max(1, -(-len(tokens) // self._window))
        for index in range(count):
            window = tokens[len(tokens) * index // count : len(tokens) * (index + 1) // count]
            yield self._opening + window + self._closing or [0]

    def _embed(self, windows: Sequence[list[int]]) -> Vectors:
        tokens, mask = padded(windows)
        vectors = self._network(tokens, mask.astype(np.int64), np.zeros_like(tokens))
        if vectors.ndim == 3:
            vectors = self._pool(vectors, mask)
            for layer in self._layers:
                vectors = layer(vectors)
        return _unit(vectors)

    def _pool(self, states: Vectors, mask: NDArray[np.bool_]) -> Vectors:
        if self._pooling == "cls":
            return states[:, 0]
        if self._pooling == "lasttoken":
            return np.asarray(states[np.arange(len(states)), mask.sum(1) - 1])
        if self._pooling == "max":
            return np.asarray(states.max(1, where=mask[..., None], initial=-np.inf))
        return np.asarray(states.mean(1, where=mask[..., None]))


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


def _pooling_mode(config: dict[str, Any]) -> str:
    flags = {"cls_token": "cls", "max_tokens": "max", "lasttoken": "lasttoken"}
    flagged = (mode for flag, mode in flags.items() if config.get(f"pooling_mode_{flag}"))
    return str(config.get("pooling_mode") or next(flagged, "mean"))


def _dense_layer(folder: Path) -> Callable[[Vectors], Vectors]:
    weights = require("safetensors.numpy", "local").load_file(folder / "model.safetensors")
    activation = _read(folder / "config.json").get("activation_function", "Identity").rpartition(".")[2]
    if activation not in ("Tanh", "Identity"):
        raise ValueError(f"its dense layer uses {activation}; wrap it as python:MODULE:FUNCTION")

    def apply(vectors: Vectors) -> Vectors:
        projected = vectors @ weights["linear.weight"].T + weights.get("linear.bias", 0)
        return np.asarray(np.tanh(projected) if activation == "Tanh" else projected, np.float32)

    return apply
