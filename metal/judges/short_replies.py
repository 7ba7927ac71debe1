"""Compares answers of a sentence or two, and lists: every sentence that differs is weighed."""

from __future__ import annotations

from metal.core.extension.judge import Texts
from metal.judges.alignment import Alignment, align
from metal.judges.conflicts import (
    chance_of_change,
    form_of,
    in_two_languages,
    mostly_lost,
    other_quantity,
    plain_conflict,
    sure_conflict,
    yes_or_no_in_full,
)
from metal.judges.languages import yes_against_no
from metal.judges.rounds import Comparison, Outcome, Sentences


def compare_short(texts: Texts) -> Comparison:
    aligned = to_weigh(texts)
    if outcome := without_model(texts, aligned):
        return outcome
    weighed = [two for two in (*aligned.pairs, aligned.leftover) if two]
    scores = yield [way for two in weighed for way in both_ways(texts, two)]
    form = form_of(texts, aligned)
    outcomes = []
    for index, two in enumerate(weighed):
        both = scores[2 * index : 2 * index + 2]
        chance = sure_conflict(both) if two == aligned.leftover else chance_of_change(texts, two, both, form)
        outcomes.append(Outcome(float(chance), two))
    return max(outcomes, key=lambda outcome: outcome.chance)


def to_weigh(texts: Texts) -> Alignment:
    """Two languages share no words to align by."""
    return Alignment([(texts.first, texts.second)]) if in_two_languages(texts) else align(texts)


def without_model(texts: Texts, aligned: Alignment) -> Outcome | None:
    agree = yes_or_no_in_full(texts)
    if agree:
        return Outcome(0.0)
    if agree is False or yes_against_no(texts[:2], texts.languages):
        return Outcome(1.0, (texts.first, texts.second), "yes-no-changed")
    if mostly_lost(texts):
        return Outcome(1.0)
    for two in aligned.pairs:
        if reason := plain_conflict(texts, two):
            return Outcome(1.0, two, reason)
    if quantities := other_quantity(texts):
        return Outcome(1.0, quantities, "number-changed")
    return None if aligned.pairs or aligned.leftover else Outcome(0.0)


def both_ways(texts: Texts, sentences: Sentences) -> list[Sentences]:
    """Each sentence as the premise of the other."""
    first, second = after_question(texts, sentences)
    return [(first, second), (second, first)]


def after_question(texts: Texts, sentences: Sentences) -> Sentences:
    question = texts.question.strip()
    if question and question[-1] not in "?.!:？؟。":
        question += "?"
    first, second = (f"{question} {sentence}".lstrip() for sentence in sentences)
    return first, second
