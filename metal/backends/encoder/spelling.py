"""Compares by spelling the parts of a text that an encoder cannot read.

To an English encoder most Chinese is one unknown token and Hindi is a string of single letters, so
unrelated texts come out alike. Those parts get a vector of hashed character n-grams instead, mixed in
by their share of the text.
"""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

# Multilingual vocabularies are about half non-Latin; BERT's English one is a twentieth.
_MULTILINGUAL_SHARE = 0.15
_VOCABULARY_SAMPLE = 2000


class Spelling:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def blend(self, meaning: NDArray[np.float32], text: str, encoding: Encoding) -> NDArray[np.float32]:
        """The unit vector `meaning`, moved towards the spelling of whatever the encoder could not read."""
        if text.isascii():
            return meaning
        unread = [_is_non_latin(char) and not self._multilingual for char in text]
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token == self._unknown:
                unread[start:end] = [not char.isspace() for char in text[start:end]]
        if not any(unread):
            return meaning
        runs = groupby(zip(text, unread, strict=True), key=lambda entry: entry[1])
        words = ["".join(char for char, _ in run) for is_unread, run in runs if is_unread]
        spelling = np.zeros_like(meaning)
        for gram in {gram for word in words for gram in _grams(word)}:
            code = crc32(gram.encode())
            spelling[(code >> 1) % len(spelling)] += 1 if code & 1 else -1
        spelling /= max(float(np.linalg.norm(spelling)), 1.0)
        read = sum(char.isalnum() and not flag for char, flag in zip(text, unread, strict=True))
        share = sum(unread) / (sum(unread) + read)
        return np.asarray((1 - share) ** 0.5 * meaning + share**0.5 * spelling, np.float32)

    @cached_property
    def _unknown(self) -> int | None:
        model = json.loads(self._tokenizer.to_str())["model"]
        name = model.get("unk_token")
        unknown: int | None = self._tokenizer.token_to_id(name) if name else model.get("unk_id")
        return unknown

    @cached_property
    def _multilingual(self) -> bool:
        return is_multilingual(self._tokenizer)


def is_multilingual(tokenizer: Tokenizer) -> bool:
    size = tokenizer.get_vocab_size()
    sample = tokenizer.decode_batch([[token] for token in range(0, size, size // _VOCABULARY_SAMPLE + 1)])
    return sum(any(map(_is_non_latin, token)) for token in sample) > _MULTILINGUAL_SHARE * len(sample)


def _is_non_latin(char: str) -> bool:
    """A letter or vowel sign of another script. Accents, emoji selectors and ligatures are not."""
    if char < "\u0370" or unicodedata.category(char)[0] not in "LM":
        return False
    return not unicodedata.name(char, "").startswith(("LATIN", "FULLWIDTH LATIN", "COMBINING", "VARIATION"))


def _grams(word: str) -> Iterator[str]:
    """Single characters and pairs for scripts in which each character is a word or syllable, else triples."""
    word = unicodedata.normalize("NFKC", word).casefold()
    wide = unicodedata.east_asian_width(word[0]) == "W"
    padded = word if wide else f" {word} "
    for size in (1, 2) if wide else (3,):
        yield from (padded[start : start + size] for start in range(len(padded) - size + 1))
