"""Weighs the evidence that two aligned sentences say different things."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from metal.answers.alignment import FUNCTION_WORDS, content, overlap, stem, without_accents
from metal.answers.amounts import Amount, amounts, missing
from metal.core.judge import Texts

Scores = tuple[float, float]
"""The probabilities of entailment and of contradiction."""

CHANGED = 0.5
"""The chance of a change from which two answers are a violation."""
WEIGHTS = {
    "bias": -0.46,
    "most contradiction": 0.32,
    "least contradiction": -0.06,
    "most entailment": -0.04,
    "least entailment": -0.08,
    "contained": 0.0,
    "fully contained": -0.64,
    "nothing shared": 0.07,
    "overlap": 1.37,
    "other numbers": 0.53,
    "other names": 0.44,
    "one negated": 0.14,
    "question": 1.23,
    "question contained": -1.89,
}
"""A logistic model, which `python -m benchmarks.judge --data DIR --calibrate` fits."""

_OPTION = re.compile(r"(?<![\w.'’-])[A-H](?![\w'’-]|\.\w)(?! [a-z]+\b(?<! is)(?<! because))")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot|none|neither|nor|without)\b|n['’]t\b")


def plain_conflict(texts: Texts, sentences: tuple[str, str]) -> str:
    """The reason for a violation that needs no model: another amount of one thing, or another option."""
    ours, theirs = _own_amounts(texts, sentences)
    first, second = (content(sentence) - content(texts.question) for sentence in sentences)
    alike = {word for word in first ^ second if word.isalpha()} == set()
    if any(a.unit == b.unit and (a.unit or alike) for a in ours for b in theirs):
        return "number-changed"
    letters = [set(_OPTION.findall(sentence)) for sentence in sentences]
    return "option-changed" if all(len(found) == 1 for found in letters) and letters[0] != letters[1] else ""


def chance_of_change(texts: Texts, sentences: tuple[str, str], scores: Sequence[Scores]) -> float:
    """`scores` holds the NLI model's view of the sentences in each order."""
    total = sum(WEIGHTS[name] * value for name, value in evidence(texts, sentences, scores).items())
    return 1 / (1 + math.exp(-total))


def evidence(texts: Texts, sentences: tuple[str, str], scores: Sequence[Scores]) -> dict[str, float]:
    """What the logistic model weighs. None of it depends on which answer came first."""
    entailments, contradictions = (sorted(map(_log_odds, column)) for column in zip(*scores, strict=True))
    asked = content(texts.question)
    whole = content(texts.first), content(texts.second)
    told = [content(sentence) - asked or content(sentence) for sentence in sentences]
    shared = [
        len(words & other) / len(words) if words else 0.0
        for words, other in zip(told, whole[::-1], strict=True)
    ]
    names = [_names(sentence) - asked - other for sentence, other in zip(sentences, whole[::-1], strict=True)]
    return {
        "bias": 1.0,
        "most contradiction": contradictions[1],
        "least contradiction": contradictions[0],
        "most entailment": entailments[1],
        "least entailment": entailments[0],
        "contained": max(shared),
        "fully contained": float(max(shared) == 1),
        "nothing shared": float(max(shared) == 0),
        "overlap": overlap(whole[0] - asked, whole[1] - asked),
        "other numbers": float(all(_own_amounts(texts, sentences))),
        "other names": float(all(names)),
        "one negated": float(len({bool(_NEGATION.search(sentence)) for sentence in sentences}) == 2),
        "question": float(bool(asked)),
        "question contained": float(bool(asked)) * max(shared),
    }


def _own_amounts(texts: Texts, sentences: tuple[str, str]) -> tuple[list[Amount], list[Amount]]:
    first, second = map(amounts, sentences)
    asked = amounts(texts.question)
    return missing(first, second + asked), missing(second, first + asked)


def _names(sentence: str) -> set[str]:
    words = (word.casefold() for word in re.findall(r"\b[A-Z][^\W\d_]+", without_accents(sentence)))
    return {stem(word) for word in words if word not in FUNCTION_WORDS and not amounts(word)}


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))
