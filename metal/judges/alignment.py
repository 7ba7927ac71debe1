"""Finds the sentences of two answers that speak of the same thing, by the words that they share."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import regex

from metal.core.extension.judge import Texts
from metal.judges.facts import plain_words
from metal.judges.rounds import Sentences
from metal.judges.statements import statements
from metal.language.english.amounts import amounts
from metal.language.english.words import FUNCTION_WORDS

FEW_WORDS = 3
_STEM_LETTERS = 5
_MOST_WORDS = 100
# Below this, an NLI model calls sentences about different things a contradiction.
_LEAST_OVERLAP = 0.5
# Without spaces, a word is taken to be a Chinese character, a run of katakana or a few Thai letters.
_WORD = regex.compile(
    r"(?V1)\p{Han}|[\p{Katakana}ー]+|(?:\p{Thai}\p{M}*){1,3}"
    r"|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"
)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
_SIGNS_A_WORD = 2
# In a short sentence, many languages move words freely.
_LONG_SENTENCE = 8
_NEARLY_THE_SAME = 0.7


@lru_cache(maxsize=16384)
def content(text: str) -> frozenset[str]:
    """The stems of a text's content words, and its numbers."""
    words = _WORD.findall(without_accents(text).casefold())
    stems = {stem(word) for word in words if word not in FUNCTION_WORDS and not amounts(word)}
    return frozenset(stems | {str(float(amount.values[0])) for amount in amounts(text) if amount.margin})


def has_exchange(sentences: Sentences) -> bool:
    """Whether two long sentences of nearly the same words have two of them exchanged around a third.

    An NLI model hardly notices that "from Rome to Oslo" has become "from Oslo to Rome".
    """
    first, second = ([*map(stem, _WORD.findall(without_accents(each).casefold()))] for each in sentences)
    places = [second.index(word) for word in first if first.count(word) == 1 == second.count(word)]
    if len(places) < _LONG_SENTENCE or overlap(frozenset(first), frozenset(second)) < _NEARLY_THE_SAME:
        return False
    return any(max(places[:at]) > places[at] > min(places[at + 1 :]) for at in range(1, len(places) - 1))


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = re.sub("[\u0300-\u036f\u064b-\u0652⁰-⁹¹²³]", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare)


def stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|s|e)$", "", word)[:_STEM_LETTERS]


def overlap(ours: frozenset[str], theirs: frozenset[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


class Alignment(NamedTuple):
    pairs: list[Sentences]
    """The sentences that differ and speak of the same thing; failing those, the two that come nearest."""
    leftover: Sentences | None = None
    """The nearest two of the other sentences, if anything ties them. They may speak of different things."""
    differing: int = 0
    """The most sentences of one text that the other lacks."""


def align(texts: Texts) -> Alignment:
    """A sentence that both texts have, or that has no counterpart, is in no pair."""
    ours = _by_words(texts.first_items or [each.text for each in statements(texts.first)])
    theirs = _by_words(texts.second_items or [each.text for each in statements(texts.second)])
    first = [sentence for words, sentence in ours.items() if words not in theirs]
    second = [sentence for words, sentence in theirs.items() if words not in ours]
    if not first or not second:
        return Alignment([])
    scores = {(a, b): overlap(content(a), content(b)) for a in first for b in second}
    forwards = [max(((a, b) for b in second), key=scores.__getitem__) for a in first]
    backwards = {max(((a, b) for a in first), key=scores.__getitem__) for b in second}
    pairs = [pair for pair in forwards if pair in backwards and scores[pair] >= _LEAST_OVERLAP]

    asked, taken = content(texts.question), {sentence for pair in pairs for sentence in pair}

    def nearness(pair: Sentences) -> float:
        """A sentence that takes up the question is likely to hold its answer."""
        return scores[pair] + sum(overlap(content(sentence), asked) for sentence in pair) / 4

    nearest = max(filter(taken.isdisjoint, scores), key=nearness, default=None)
    differing = max(len(first), len(second))
    if nearest and not pairs and not ours.keys() & theirs.keys():
        return Alignment([nearest], None, differing)
    tied = nearest and (nearness(nearest) > 0 or all(map(is_bare, nearest)))
    return Alignment(pairs, nearest if tied else None, differing)


def is_bare(text: str) -> bool:
    """Whether it is a name, an amount or the like, and not a sentence."""
    return _word_count(text) <= FEW_WORDS


def _word_count(text: str) -> int:
    return max(len(text.split()), len(_UNSPACED.findall(text)) // _SIGNS_A_WORD)


def _by_words(items: Iterable[str]) -> dict[tuple[str, ...], str]:
    return {tuple(plain_words(piece)): piece for item in items for piece in pieces(item)}


def pieces(sentence: str) -> list[str]:
    """The sentence, or parts of it that fit the model's window."""
    words = sentence.split()
    if _word_count(sentence) > len(words):
        size = _MOST_WORDS * _SIGNS_A_WORD
        return [sentence[at : at + size] for at in range(0, len(sentence), size)]
    return [" ".join(words[at : at + _MOST_WORDS]) for at in range(0, len(words) or 1, _MOST_WORDS)]
