"""The word tables in `data/`, each loaded on first use. scripts/build_wordnet_table.py writes them."""

from __future__ import annotations

import gzip
import json
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

DATA = Path(__file__).with_name("data")

Choices = dict[str, dict[str, list[str]]]
"""A word as written, then its part of speech, then what may stand in its place."""

_ENDINGS = {
    "n": ("s:", "ses:s", "xes:x", "zes:z", "ches:ch", "shes:sh", "men:man", "ies:y"),
    "v": ("s:", "ies:y", "es:e", "es:", "ed:e", "ed:", "ing:e", "ing:"),
    "a": ("er:", "est:", "er:e", "est:e"),
    "r": (),
}


@dataclass(frozen=True)
class Everyday:
    """What the gentle profile uses. The part of speech `*` fits wherever the word stands."""

    synonyms: Choices
    antonyms: Choices
    praise: Choices
    """Favourable words, with their opposites where they have any."""
    blame: Choices
    verbs: dict[str, list[str]]
    """A common verb's finite form, then its auxiliary and its base form."""
    collocations: frozenset[str]
    """Pairs of words that mean something of their own."""


def _read(name: str) -> str:
    return gzip.decompress((DATA / name).read_bytes()).decode()


@cache
def english_words() -> frozenset[str]:
    """Words that a slip must not turn another word into."""
    return frozenset(_read("words.txt.gz").split())


@cache
def everyday() -> Everyday:
    tables = json.loads(_read("everyday.json.gz"))
    return Everyday(**{**tables, "collocations": frozenset(tables["collocations"])})


@cache
def _wordnet() -> tuple[str, array[int]]:
    """Its sorted lines as one text, and where each starts. A list of them would take 7 MB more."""
    text = _read("wordnet.tsv.gz") + "\n"
    return text, array("I", (line.start() for line in re.finditer(".+", text)))


def _wordnet_row(word: str, part: str) -> list[str]:
    """A word's synonyms, antonyms and irregular base forms. Bisecting spares building a dictionary."""
    (text, starts), key = _wordnet(), f"{word}\t{part}\t"
    index = bisect_left(starts, key, key=lambda start: text[start : start + len(key)])
    if index < len(starts) and text.startswith(key, starts[index]):
        return text[starts[index] : text.index("\n", starts[index])].split("\t")[2:]
    return ["", "", ""]


def _senses(word: str) -> Iterator[tuple[str, str, str]]:
    """The part of speech, synonyms and antonyms of each lemma that the word may be a form of."""
    for part, endings in _ENDINGS.items():
        irregular = _wordnet_row(word, part)[2]
        rules = (ending.split(":") for ending in endings)
        regular = [word.removesuffix(old) + new for old, new in rules if word.endswith(old)]
        for base in [word, *(irregular.split(",") if irregular else regular)]:
            same, opposite, _ = _wordnet_row(base, part)
            if same:
                yield part, same, opposite


def parts_of_speech(word: str) -> set[str]:
    """What a lower-case word can be, of `n`, `v`, `a` and `r`; nothing if WordNet lacks it."""
    return {part for part, _, _ in _senses(word)}


@lru_cache(maxsize=1 << 16)
def wordnet(word: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A lower-case word's synonyms and antonyms, in every sense and part of speech."""
    synonyms: set[str] = set()
    antonyms: set[str] = set()
    for _, same, opposite in _senses(word):
        synonyms.update(same.split(","))
        antonyms.update(opposite.split(","))
    return tuple(sorted(synonyms - {"", word})), tuple(sorted(antonyms - {"", word}))
