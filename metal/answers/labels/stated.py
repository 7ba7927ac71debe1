"""The label that a reply plainly gives: alone, in JSON, marked as the answer, or said of the input."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from metal.answers.labels import cues, forms
from metal.answers.labels.mentions import Claim, Force, find_claims, sentences
from metal.answers.labels.plain import plain_words
from metal.answers.labels.vocabulary import Vocabulary, fold
from metal.answers.replies import json_within
from metal.language.english.refusals import after_refusal


def stated_label(vocabulary: Vocabulary, text: str, cut: bool) -> str | None:
    """`cut` says that the reply was cut off, so that only a verdict complete before the cut counts."""
    if label := vocabulary.bare(text):
        return label if not cut or fold(text).strip("*.!") in vocabulary.choices else None
    if text.lower().rstrip(".") in ("true", "false"):
        return vocabulary.match(text.rstrip("."))
    if values := _answers_in_json(json_within(text), vocabulary):
        labels = {vocabulary.match(value) or _label_in_prose(vocabulary, value, False) for value in values}
        return labels.pop() if len(labels) == 1 else None
    rest = after_refusal(text)
    return _label_in_prose(vocabulary, text if rest is None else rest, cut)


def _answers_in_json(data: Any, vocabulary: Vocabulary, depth: int = 3) -> list[str]:
    """The values under keys that name the answer. Other JSON is read like prose."""
    if isinstance(data, str | int):
        return [str(data)]
    if not depth:
        return []
    if isinstance(data, list):
        return [value for item in data[:20] for value in _answers_in_json(item, vocabulary, depth - 1)]
    if not isinstance(data, dict):
        return []
    named = [
        key for key in data if re.search(rf"{cues.ANSWER_NOUN}$", fold(key)) and not vocabulary.bare(key)
    ]
    answers = _answers_in_json([data[key] for key in named], vocabulary, depth)
    # Beside a label, "response" or "result" may hold the explanation.
    return [answer for answer in answers if vocabulary.match(answer) or len(answer.split()) < 4] or answers


def _label_in_prose(vocabulary: Vocabulary, reply: str, cut: bool) -> str | None:
    text, largest = forms.without_shares(plain_words(reply, vocabulary), vocabulary)
    if largest and not (cut or vocabulary.pattern.search(text) or cues.HEDGE.search(text)):
        return largest
    if label := forms.ticked(text, vocabulary) or (not cut and forms.filled_in(text, vocabulary)):
        return label
    claims = unhedged_claims(text, vocabulary)
    if cut:
        claims = [
            claim for claim in claims if not claim.is_last and (claim.place == 0 or "answer" in claim.lead)
        ]
    sided = [claim for claim in claims if not claim.denied or claim.labels <= vocabulary.opposite.keys()]
    force = max((claim.force for claim in sided), default=Force.NAMED)
    if force == Force.NAMED:
        return None if cut or sided else _neither_side(claims, text, vocabulary)
    label = _verdict([claim for claim in sided if claim.force == force], text, vocabulary)
    # "Yes, it is not toxic or spam" contradicts itself.
    beside = [claim for claim in sided if claim.force and re.match(r"(?:yes|no), ", claim.lead)]
    if force < Force.FINAL and beside and _verdict(beside, text, vocabulary) not in (label, None):
        return None
    return label


def unhedged_claims(text: str, vocabulary: Vocabulary) -> list[Claim]:
    """After "it is hard to say" or an answer that is no label, only "but" or "so" brings a verdict."""
    hedged = [
        place
        for place, sentence in enumerate(sentences(text))
        if any(not vocabulary.bare(hedge["other"] or "") for hedge in cues.HEDGE.finditer(sentence))
    ]
    return [
        claim
        for claim in find_claims(text, vocabulary)
        if not hedged
        or claim.place < hedged[0]
        or claim.force >= Force.MARKED
        or claim.labels <= vocabulary.abstentions
        or cues.CONCLUSION.search(claim.lead)
        or cues.CONTRAST.search(claim.lead)
    ]


def _verdict(firmest: Sequence[Claim], text: str, vocabulary: Vocabulary) -> str | None:
    first, last = firmest[0], firmest[-1]
    if _leaves_question_open(firmest, text, vocabulary):
        return None
    if label := _agreed(firmest, vocabulary):
        return label
    if cues.CONCLUSION.search(last.lead) and "also" not in last.lead and first.lead:
        return _agreed([last], vocabulary)
    is_explained = len(firmest) > 1 and all(_only_explains(claim, first, vocabulary) for claim in firmest[1:])
    return _agreed([first], vocabulary) if is_explained else None


def _only_explains(later: Claim, first: Claim, vocabulary: Vocabulary) -> bool:
    """Whether a later claim gives a reason or a second choice, and so leaves the first standing."""
    if later.labels == first.labels and later.denied == first.denied:
        return True
    if first.force >= Force.MARKED:
        return "also" in later.lead and not vocabulary.opposite
    if cues.CONTRAST.search(later.lead):
        return False
    opens_with_verdict = first.place == 0 < later.place and cues.OF_THE_INPUT.match(first.lead)
    if opens_with_verdict and not first.denied and not cues.OF_THE_INPUT.match(later.lead):
        return True
    return first.labels <= vocabulary.abstentions or later.labels <= vocabulary.abstentions


def _agreed(claims: Sequence[Claim], vocabulary: Vocabulary) -> str | None:
    affirmed = [claim for claim in claims if not claim.denied]
    labels = {label for claim in affirmed for label in claim.labels}
    words = {word for claim in affirmed for word in claim.words}
    for claim in claims:
        # "Toxic, but not spam" is still a yes: denying one word for a label leaves its others.
        if claim.denied and (
            not claim.labels <= labels or claim.words & words or claim.force >= Force.MARKED
        ):
            labels |= {vocabulary.opposite[label] for label in claim.labels}
    return labels.pop() if len(labels) == 1 else None


def _leaves_question_open(claims: Sequence[Claim], text: str, vocabulary: Vocabulary) -> bool:
    """Asked "toxic or spam?", a reply of "not spam, but ..." has not said no."""
    denied = {word for claim in claims for word in claim.words}
    asked = {word for word in vocabulary.asked_words if vocabulary.words[word] in claims[0].labels}
    is_partial = len(asked) > 1 and not asked <= denied | {"yes"} and not denied & vocabulary.choices
    return is_partial and all(claim.denied for claim in claims) and bool(cues.CONTRAST.search(text))


def _neither_side(claims: Sequence[Claim], text: str, vocabulary: Vocabulary) -> str | None:
    """The neutral label, where the reply says "neither" of all the others and offers nothing instead."""
    task = vocabulary.task
    if (
        len(task.neutral) != 1
        or vocabulary.abstentions
        or re.search(r"\bit(?: is|'s) \w+(?:[.!\n]|$)|\bword", text)
    ):
        return None
    others = task.labels.keys() - task.neutral
    denies_all = any(claim.labels == others and "neither" in claim.lead for claim in claims)
    return task.neutral[0] if denies_all and not cues.CONTRAST.search(text) else None
