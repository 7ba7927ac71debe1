"""The second reader of labels: the judge, for replies that the plain one leaves open.

In English it chooses only among labels that a reply names, or tells whether a reply affirms the claim
that it was asked about. So junk, hedges and copies of the input load no model and stay unparsed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from metal.answers.judged import entailed, said, settle
from metal.answers.labels import cues
from metal.answers.labels.mentions import Claim, Force, sentences
from metal.answers.labels.plain import plain_words
from metal.answers.labels.stated import unhedged_claims
from metal.answers.labels.vocabulary import Vocabulary, fold, vocabulary_of
from metal.core.extension.answer import Answer, Judging
from metal.core.extension.judge import Judge
from metal.core.task import Task

_SURE = 0.9
_RULED_OUT = 0.5
_MOST_SENTENCES = 3
_SHARED_WORDS = 0.5
_BEFORE_NOUN = r"\b(?:an?|the|your|my|our|their|in) $"
_OPINION = r"(?:i (?:\w+ly )?(?:believe|think|feel)|in my (?:opinion|view),?)(?: that)? "
_REPORTED = r"\b(?:proposition|statement|question|debate|argue|some people|others)\b"


class Question(NamedTuple):
    """If the premise entails the hypothesis, the reply gives one label; if it contradicts it, the other."""

    premise: str
    hypothesis: str
    if_entailed: str
    if_contradicted: str | None = None


def read_open_labels(answers: Iterable[Answer], task: Task, judge: Judge) -> None:
    """Fill in the unparsed answers in which the judge is sure of one label and of no other."""
    vocabulary = vocabulary_of(task)
    asked = [(answer, _questions(answer, vocabulary)) for answer in answers if answer.problem == "unparsed"]
    pairs = list(dict.fromkeys(question[:2] for _, questions in asked for question in questions))
    scores = dict(zip(pairs, judge.entailment(pairs), strict=True)) if pairs else {}
    for answer, questions in asked:
        likelihood: dict[str | None, float] = {}
        for question in questions:
            for label, score in zip(question[2:], scores[question[:2]] or (), strict=False):
                likelihood[label] = max(score, likelihood.get(label, 0))
        possible = [label for label, score in likelihood.items() if label and score > _RULED_OUT]
        if len(possible) == 1 and likelihood[possible[0]] >= _SURE:
            answer.value, answer.problem = possible[0], None


def read_foreign_labels(answers: Iterable[Answer], judging: Judging) -> None:
    """Fill in unparsed answers in another language, which name no label by the task's own word for it."""
    task, vocabulary = judging.task, vocabulary_of(judging.task)
    words = dict(zip(task.labels, task.choices, strict=True))
    hypotheses = {label: f"It is {word}." for label, word in words.items()}
    if vocabulary.is_yes_no:
        hypotheses = {label: f"The answer is {word}." for label, word in words.items()}
    questions = []
    for answer in answers:
        plainly = [label for word in _yes_or_no(said(answer), judging) if (label := vocabulary.bare(word))]
        # A letter or a digit means nothing to the judge.
        if plainly or any(len(word) < 2 for word in words.values()):
            settle(answer, plainly)
        else:
            questions.append((answer, hypotheses))
    for (answer, _), labels in zip(questions, entailed(questions, judging.judge), strict=True):
        # The judge finds many a plain statement neutral as well.
        settle(answer, [label for label in labels if label not in task.neutral] or labels)


def _yes_or_no(text: str, judging: Judging) -> set[str]:
    """What the reply's first clause is in any language, if it is nothing but yes or no."""
    opening = re.split(r"[,.!;，。、！।،\n]| [-–]", re.sub(r"^\w+ ?[:：]|\*", "", text).strip())[0]
    return {
        word
        for language in judging.languages
        for word in ("yes", "no")
        if word in language.remarks and re.fullmatch(language.remarks[word], opening.strip(), re.IGNORECASE)
    }


def _questions(answer: Answer, vocabulary: Vocabulary) -> list[Question]:
    text = plain_words(said(answer), vocabulary)
    given = fold(" ".join([vocabulary.task.prompt, *answer.fields.values()]))
    claims = [claim for claim in unhedged_claims(text, vocabulary) if claim.sentence.rstrip(".") not in given]
    if not claims:
        return _about_the_claim(text, answer, vocabulary)
    # Two labels that are both given plainly are a hedge, and a letter or a digit means nothing to the judge.
    plainly = [claim for claim in claims if claim.force > Force.NAMED and not claim.denied]
    if plainly or any(len(word) < 3 and word != "no" for word in vocabulary.words):
        return []
    premise = " ".join(list(dict.fromkeys(claim.sentence for claim in claims))[:_MOST_SENTENCES])
    words = sorted(
        {word for claim in claims if _may_be_meant(claim) for word in claim.words}
        - {"yes", "no", *vocabulary.abstentions}
    )
    return [
        Question(premise, f"{subject} {word}.", vocabulary.words[word])
        for word in words
        for subject in _subjects(vocabulary)
    ]


def _may_be_meant(claim: Claim) -> bool:
    """In "tell me about your business", the word is a noun like any other."""
    after = claim.sentence[len(claim.lead) :]
    is_noun = re.search(_BEFORE_NOUN, claim.lead) and re.match(r"\w+(?:\W*$| of )", after)
    return not (claim.denied or is_noun or "mention" in claim.lead)


def _subjects(vocabulary: Vocabulary) -> tuple[str, ...]:
    if vocabulary.is_yes_no:
        return ("It is",)
    return ("The text is", "The sentiment is" if "sentiment" in vocabulary.topic_words else "It is about")


def _about_the_claim(text: str, answer: Answer, vocabulary: Vocabulary) -> list[Question]:
    """Asked to agree or disagree, a reply may affirm or deny the claim itself in its opening."""
    agree, disagree = vocabulary.bare("agree"), vocabulary.bare("disagree")
    paths = vocabulary.task.perturbed_paths(answer.fields)
    if not (agree and disagree and len(paths) == 1):
        return []
    claim = fold(answer.fields.get(paths[0], ""))
    wanted = _stems(claim)
    for sentence in sentences(text)[:_MOST_SENTENCES]:
        if cues.HEDGE.search(sentence):
            break
        is_own = not (
            re.search(_REPORTED, sentence) or sentence.endswith("?") or sentence.startswith("title")
        )
        is_copy = sentence.rstrip(".") in claim
        if (
            wanted
            and is_own
            and not is_copy
            and len(wanted & _stems(sentence)) >= _SHARED_WORDS * len(wanted)
        ):
            return [Question(re.sub(f"^{_OPINION}", "", sentence), claim, agree, disagree)]
    return []


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text)}
