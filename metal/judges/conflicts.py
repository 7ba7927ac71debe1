"""Weighs the evidence that two aligned sentences say different things."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Sequence, Set
from pathlib import Path

from metal.core.extension.judge import Texts
from metal.judges.alignment import (
    FEW_WORDS,
    Alignment,
    content,
    has_exchange,
    is_bare,
    overlap,
    stem,
    without_accents,
)
from metal.judges.facts import plain_words
from metal.judges.rounds import Scores, Sentences
from metal.judges.statements import sentences as split
from metal.language.english.amounts import Amount, amounts, missing
from metal.language.english.words import FUNCTION_WORDS, NEGATION, NOT

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_bytes())
"""A logistic model for each form, which `python -m benchmarks.validity.judge calibrate --data DIR` fits."""

# The shares of their content words that two texts have in common.
_UNRELATED = 0.15
_SAME_STORY = 0.3
_SAME_STATEMENT = 0.6
_FEW_SENTENCES = 2
_SURE = 0.9
_LETTER = re.compile(r"(?<![\w.°'’-])[A-H](?![\w'’-]|\.\w)(?! (?!is\b|because\b)[a-z])")
_NOT = re.compile(rf"(?i)\b{NOT}\b")
_NEGATION = re.compile(rf"(?i)\b{NEGATION}\b")
_FRACTION_OR_TIME = re.compile(r"\d[/:]\d")


def mostly_lost(texts: Texts) -> bool:
    """Whether a summary or list keeps too little of the first, which no two sentences would show."""
    if len(texts.first_items) <= _FEW_SENTENCES or in_two_languages(texts):
        return False
    told = content(texts.first)
    return len(told & content(texts.second)) < _SAME_STORY * len(told)


def plain_conflict(texts: Texts, sentences: Sentences) -> str:
    """The reason for a violation that needs no model: another amount of one thing, a denial, a letter."""
    fewer, more = sorted((_words(sentence) - content(texts.question) for sentence in sentences), key=len)
    one_statement = len(fewer) <= FEW_WORDS or _same_statement(sentences)
    if one_statement and not _FRACTION_OR_TIME.search(" ".join(sentences)):
        ours, theirs = own_amounts(texts, sentences)
        if any(counted(a) == counted(b) and (a.unit or fewer == more) for a in ours for b in theirs):
            return "number-changed"
    if _denies(*sentences) or _denies(*sentences[::-1]):
        return "meaning-changed"
    first, second = map(letters, sentences)
    return "letter-changed" if len(first) == len(second) == 1 and first != second and fewer <= more else ""


def letters(sentence: str) -> set[str]:
    """The options that it names."""
    return set(_LETTER.findall(sentence))


def yes_or_no_in_full(texts: Texts) -> bool | None:
    """Whether a bare yes or no agrees with a sentence in the question's words alone; None for other pairs."""
    asked = content(texts.question)
    for short, full in ((texts.first, texts.second), (texts.second, texts.first)):
        told = content(_NOT.sub("", full))
        is_plain = asked and told == asked and "?" not in full and not _NOT.search(texts.question)
        if is_plain and plain_words(short) in (["yes"], ["no"]):
            return bool(_NOT.search(full)) == (plain_words(short) == ["no"])
    return None


def other_quantity(texts: Texts) -> Sentences | None:
    """Where each answer gives just one price, duration, length or mass, and they differ: their sentences."""
    if texts.first_items or not texts.question:
        return None
    ours, theirs = _only_quantities(texts.first), _only_quantities(texts.second)
    for measure in sorted(ours.keys() & theirs.keys()):
        pair = ours[measure], theirs[measure]
        if all(any(amount.measure == measure for amount in own) for own in own_amounts(texts, pair)):
            return pair
    return None


def in_two_languages(texts: Texts) -> bool:
    return texts.languages[0] != texts.languages[1]


def one_denies(sentences: Sentences) -> bool:
    """Whether just one of two English sentences with a word in common has a negation."""
    first, second = (bool(_NEGATION.search(sentence)) for sentence in sentences)
    return first != second and bool(_words(sentences[0]) & _words(sentences[1]))


def sure_conflict(scores: Sequence[Scores]) -> bool:
    """`scores` holds the NLI model's view of two sentences in each order."""
    return all(contradiction >= _SURE for _, contradiction in scores)


def beyond_doubt(texts: Texts, sentences: Sentences, scores: Sequence[Scores]) -> bool:
    """One statement against its contradiction, or two that have nothing to do with each other."""
    if in_two_languages(texts):
        return False
    opposed = all(map(is_bare, sentences)) or _same_statement(sentences) or one_denies(sentences)
    if opposed and sure_conflict(scores):
        return True
    unrelated = _contained(texts, (texts.first, texts.second)) < (
        _SAME_STORY if texts.first_items else _UNRELATED
    )
    return unrelated and all(entailment < 0.5 for entailment, _ in scores)


def chance_of_change(texts: Texts, sentences: Sentences, scores: Sequence[Scores], form: str) -> float:
    """From 0.5, the answers are a violation. `form` is what `form_of` gives."""
    if beyond_doubt(texts, sentences, scores):
        return 1.0
    if form in WEIGHTS:
        found = evidence(texts, sentences, scores)
        odds = sum(weight * found[name] for name, weight in WEIGHTS[form].items())
    else:
        odds = _log_odds(max(contradiction for _, contradiction in scores)) - _log_odds(_SURE)
    return 1 / (1 + math.exp(-odds))


def form_of(texts: Texts, aligned: Alignment) -> str:
    """In answers, the thing asked for has to agree, and in statements every detail.

    Summaries and other long texts each choose their own details, so only a contradiction counts.
    """
    if texts.first_items:
        return "summaries"
    if texts.question or is_bare(texts.first) or is_bare(texts.second):
        form = "answers"
    elif aligned.differing > _FEW_SENTENCES:
        return "summaries"
    else:
        form = "statements"
    if in_two_languages(texts):
        return f"{form}, across languages"
    return form if texts.languages[0] in (None, "en") else f"{form}, multilingual"


def evidence(texts: Texts, sentences: Sentences, scores: Sequence[Scores]) -> dict[str, float]:
    """What the logistic models weigh. None of it depends on which answer came first."""
    entailments, contradictions = zip(*scores, strict=True)
    asked = content(texts.question)
    names = [_names(sentence) - asked for sentence in sentences]
    return {
        "bias": 1.0,
        "contradiction": _log_odds(max(contradictions)),
        "equivalence": _log_odds(min(entailments)),
        "sentence contained": _contained(texts, sentences),
        "entailment": _log_odds(max(entailments)),
        "answer contained": _contained(texts, (texts.first, texts.second)),
        "other numbers": all(own_amounts(texts, sentences)),
        "other names": all(map(_absent, names, (texts.second, texts.first))),
        "names in common": _most_found(names, texts),
        "words exchanged": has_exchange(sentences),
    }


def counted(amount: Amount) -> str:
    return amount.measure or amount.unit


def _only_quantities(text: str) -> dict[str, str]:
    """The sentence of each measure that the text has one amount of."""
    found = [(amount.measure, sentence) for sentence in split(text) for amount in amounts(sentence)]
    counts = Counter(measure for measure, _ in found)
    return {measure: sentence for measure, sentence in found if measure and counts[measure] == 1}


def _denies(answer: str, sentence: str) -> bool:
    """Whether a bare answer is in the sentence only as in "not Paris"."""
    words, within = (" ".join(plain_words(text)) for text in (answer, sentence))
    if not (words and is_bare(answer)):
        return False
    denials = re.findall(rf"((?:\bnot|n['’]t) (?:(?:an?|the|in|on|at|by) )?)?\b{re.escape(words)}\b", within)
    return bool(denials) and all(denials)


def _same_statement(sentences: Sentences) -> bool:
    return overlap(*map(_words, sentences)) >= _SAME_STATEMENT


def _contained(texts: Texts, sentences: Sentences) -> float:
    """The greater share of a sentence's words, beyond the question's, that the other answer has too."""
    told = [content(sentence) - content(texts.question) or content(sentence) for sentence in sentences]
    return _most_found(told, texts)


def _most_found(words: Sequence[Set[str]], texts: Texts) -> float:
    """Of each answer's `words`, the share that the other answer has too; the greater of the two."""
    others = texts.second, texts.first
    return max(
        len(own - _absent(own, other)) / (len(own) or 1) for own, other in zip(words, others, strict=True)
    )


def _absent(words: Set[str], text: str) -> set[str]:
    """A stem is there even within another word, since models drop spaces and derive words."""
    letters = without_accents(text).casefold()
    return {
        word for word in words - content(text) if not (word.isalpha() and len(word) > 3 and word in letters)
    }


def own_amounts(texts: Texts, sentences: Sentences) -> tuple[list[Amount], list[Amount]]:
    first, second = map(amounts, sentences)
    asked = amounts(texts.question)
    return missing(first, second + asked), missing(second, first + asked)


def _words(sentence: str) -> frozenset[str]:
    return frozenset(
        word for word in content(sentence) if not word[-1].isdigit() and (len(word) > 1 or not word.isascii())
    )


def _names(sentence: str) -> set[str]:
    words = (word.casefold() for word in re.findall(r"\b[A-Z][^\W\d_]+", without_accents(sentence)))
    return {stem(word) for word in words if word not in FUNCTION_WORDS and not amounts(word)}


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))
