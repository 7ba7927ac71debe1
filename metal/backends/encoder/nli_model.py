"""Runs a cross-encoder for natural language inference (NLI): does one text follow from another?"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from metal.backends.encoder.networks import Network, batches, fetch_network, padded
from metal.backends.encoder.spelling import is_multilingual
from metal.backends.hf.hub import ModelFiles, first_line
from metal.support.errors import MetalError
from metal.support.text import well_formed

_WINDOW = 512
_BATCH_TOKENS = 1536


class NliModel:
    """Making one fetches its files. They are loaded by the first pair that it scores."""

    def __init__(self, name: str) -> None:
        self._name = name
        files = ModelFiles(name)
        self._folder = files.fetch(("tokenizer*.json", "config.json"))
        if not (self._folder / "tokenizer.json").is_file():
            raise MetalError(f"The NLI model '{name}' has no tokenizer.json.")
        with self._loading():
            config = json.loads((self._folder / "config.json").read_text(encoding="utf-8"))
            labels = {label.lower(): int(index) for index, label in config.get("id2label", {}).items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise MetalError(f"'{name}' is no NLI model: it lacks the labels entailment and contradiction.")
        self._open_network = fetch_network(files, classifier=True)
        self._columns = labels["entailment"], labels["contradiction"]
        self._padding = config.get("pad_token_id") or 0
        self._has_types = config.get("type_vocab_size", 0) > 1
        self._window = min(_WINDOW, config.get("max_position_embeddings", _WINDOW))

    @cached_property
    def multilingual(self) -> bool:
        return is_multilingual(self._tokenizer)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        with self._loading():
            tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(self._window)
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def _network(self) -> Network:
        with self._loading():
            return self._open_network()

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except MetalError:
            raise
        except Exception as error:
            raise MetalError(f"Could not load the NLI model '{self._name}': {first_line(error)}.") from error

    def score(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[int, tuple[float, float]]]:
        """Each pair's index with its probabilities of entailment and contradiction, shortest first."""
        if not pairs:
            return
        encoded = self._tokenizer.encode_batch([(well_formed(a), well_formed(b)) for a, b in pairs])
        order = sorted(range(len(pairs)), key=lambda index: len(encoded[index]))
        for batch in batches([len(encoded[index]) for index in order], _BATCH_TOKENS):
            rows = [encoded[index] for index in order[batch]]
            tokens, mask = padded([row.ids for row in rows], self._padding)
            types = padded([row.type_ids for row in rows])[0] if self._has_types else np.zeros_like(tokens)
            logits = self._network(tokens, mask.astype(np.int64), types).astype(np.float64)
            odds = np.exp(logits - logits.max(1, keepdims=True))
            for index, row in zip(order[batch], odds / odds.sum(1, keepdims=True), strict=True):
                yield index, (float(row[self._columns[0]]), float(row[self._columns[1]]))
