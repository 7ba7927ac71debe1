"""Finds the sentences of two answers that speak of the same thing, by the words that they share."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from metal.answers.amounts import amounts
from metal.answers.facts import same_words
from metal.core.judge import Texts
from metal.support.text import sentence_spans

FUNCTION_WORDS = frozenset(
    "a an the and or but of in on at to for from by with as into is are was were be been being am has have "
    "had do does did it its this that these those there he she they his her their them him i we you your "
    "our who whom what which when where why how s t also will would can could".split()
)
_STEM_LETTERS = 5
# Below this, an NLI model calls sentences about different things a contradiction.
_LEAST_OVERLAP = 0.5


@lru_cache(maxsize=16384)
def content(text: str) -> frozenset[str]:
    """The stems of a text's content words, and its numbers."""
    words = re.findall(r"[^\W\d_]+", without_accents(text).casefold())
    stems = {stem(word) for word in words if word not in FUNCTION_WORDS and not amounts(word)}
    return frozenset(stems | {str(float(amount.values[0])) for amount in amounts(text) if amount.margin})


def without_accents(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f⁰-⁹¹²³]", "", unicodedata.normalize("NFD", text))


def stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|s|e)$", "", word)[:_STEM_LETTERS]


def overlap(ours: frozenset[str], theirs: frozenset[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def aligned_sentences(texts: Texts) -> list[tuple[str, str]]:
    """The pairs of sentences that differ and may conflict. A sentence that only one text has is in none."""
    first = texts.first_items or _sentences(texts.first)
    second = texts.second_items or _sentences(texts.second)
    scores = {
        (ours, theirs): overlap(content(ours), content(theirs)) + same_words(ours, theirs)
        for ours in first
        for theirs in second
    }
    partners = [
        *(max(((ours, theirs) for theirs in second), key=scores.__getitem__) for ours in first),
        *(max(((ours, theirs) for ours in first), key=scores.__getitem__) for theirs in second),
    ]
    pairs = [pair for pair in dict.fromkeys(partners) if partners.count(pair) > 1]
    pairs = [pair for pair in pairs if scores[pair] >= _LEAST_OVERLAP] or [
        _closest(scores, first, second, texts.question)
    ]
    return [pair for pair in pairs if not same_words(*pair)]


def _closest(
    scores: dict[tuple[str, str], float], first: Sequence[str], second: Sequence[str], question: str
) -> tuple[str, str]:
    """Where nothing lines up, the two sentences that come nearest, or else that answer the question."""
    asked = content(question)

    def nearness(pair: tuple[str, str]) -> tuple[float, int]:
        return scores[pair], sum(len(content(sentence) & asked) for sentence in pair)

    return max(scores, key=nearness)


def _sentences(text: str) -> list[str]:
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)] or [text]
