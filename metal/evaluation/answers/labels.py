"""The one label that a reply gives as its answer.

Each mention of a label is weighed by the words around it. The firmest ones decide, and if they
disagree there is no answer.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from metal.evaluation.answers import phrases
from metal.evaluation.answers.mentions import Claim, Force, find_claims, plain_words
from metal.evaluation.answers.replies import json_within
from metal.evaluation.answers.vocabulary import Vocabulary, fold

_READ_AT_EACH_END = 4000


def stated_label(vocabulary: Vocabulary, text: str, cut: bool) -> str | None:
    """`cut` says that the reply was cut off, so that only a verdict complete before the cut counts."""
    if label := vocabulary.bare(text):
        return label if not cut or fold(text).strip("*.!") in vocabulary.choices else None
    if text.lower().rstrip(".") in ("true", "false"):
        return vocabulary.match(text.rstrip("."))
    if values := _answers_in_json(json_within(text), vocabulary):
        labels = {vocabulary.match(value) or _label_in_prose(vocabulary, value, False) for value in values}
        return labels.pop() if len(labels) == 1 else None
    return _label_in_prose(vocabulary, text, cut)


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
        key for key in data if re.search(rf"\b{phrases.ANSWER_NOUN}$", fold(key)) and not vocabulary.bare(key)
    ]
    answers = _answers_in_json([data[key] for key in named], vocabulary, depth)
    # Beside a label, "response" or "result" may hold the explanation.
    return [answer for answer in answers if vocabulary.match(answer) or len(answer.split()) < 4] or answers


def _label_in_prose(vocabulary: Vocabulary, reply: str, cut: bool) -> str | None:
    if len(reply) > 2 * _READ_AT_EACH_END:
        head, tail = reply[:_READ_AT_EACH_END], reply[-_READ_AT_EACH_END:]
        reply = head[: head.rfind(".") + 1] + "\n" + re.sub(r"^[^.\n]*", "", tail)
    text = plain_words(reply, vocabulary)
    claims = [claim for claim in find_claims(text, vocabulary, cut) if _takes_a_side(claim, vocabulary)]
    first_end = re.search(r"(?<=.{12})[.!?](?=\s)|(?<=.{12})\n|$", text)
    opening = [claim for claim in claims if first_end and claim.start < first_end.start()]
    if cut:
        claims = [claim for claim in claims if claim in opening or "answer" in claim.lead]
    force = max((claim.force for claim in claims), default=None)
    firmest = [claim for claim in claims if claim.force == force]
    if force is None:
        return None
    if force >= Force.STATED:
        return _stated(firmest, claims, opening, vocabulary)
    firmest = _not_in_doubt(firmest, text, vocabulary)
    if force == Force.ASIDE:
        label = _agreed(firmest, vocabulary)
        named = {vocabulary.bare(word) for word in vocabulary.pattern.findall(text)}
        return label if named == {label} and label not in vocabulary.abstentions and not cut else None
    return _described(firmest, opening, text, vocabulary)


def _takes_a_side(claim: Claim, vocabulary: Vocabulary) -> bool:
    """Denying one of three labels leaves two, and so says nothing."""
    return not claim.denied or claim.labels <= vocabulary.opposite.keys()


def _stated(
    firmest: Sequence[Claim], claims: Sequence[Claim], opening: Sequence[Claim], vocabulary: Vocabulary
) -> str | None:
    label = _agreed(firmest, vocabulary) or _agreed(_concluding(firmest, opening), vocabulary)
    if firmest[0].force == Force.FINAL:
        return label
    # "Yes, it is not toxic" contradicts itself, and "positive, but actually it is negative" retracts.
    beside = [
        claim for claim in opening if claim.force == Force.DESCRIBED and re.match(r"yes\b|no\b", claim.lead)
    ]
    retracting = [claim for claim in claims if re.search(r"\b(?:actually|wait)\b", claim.lead)]
    others = {_agreed(beside, vocabulary), _agreed(retracting, vocabulary)}
    return label if others <= {label, None} else None


def _described(
    claims: Sequence[Claim], opening: Sequence[Claim], text: str, vocabulary: Vocabulary
) -> str | None:
    if claims and all(claim.denied for claim in claims):
        # "It is not spam, but ..." leaves the other half of "toxic or spam?" open.
        denied = {word[:4] for claim in claims for word in claim.words}
        asked = {word[:4] for word in vocabulary.asked_words if vocabulary.words[word] in claims[0].labels}
        if asked - denied and len(asked) > 1 and phrases.CONTRAST.search(text):
            return None
    if label := _agreed(claims, vocabulary) or _agreed(_concluding(claims, opening), vocabulary):
        return label
    # What follows an opening verdict explains it, unless it turns against it.
    later = [claim for claim in claims if claim not in opening]
    if any(phrases.CONTRAST.search(claim.lead) or phrases.CONCLUSION.search(claim.lead) for claim in later):
        return None
    first = _agreed([claim for claim in claims if claim in opening], vocabulary)
    is_explained = first in vocabulary.abstentions or all(
        claim.labels <= vocabulary.abstentions for claim in later
    )
    return first if is_explained else None


def _concluding(claims: Sequence[Claim], opening: Sequence[Claim]) -> list[Claim]:
    """The claims that sum up a deliberation. A reply that opened with its verdict is not one."""
    if any(claim in opening and len(claim.labels) == 1 and not claim.lead for claim in claims):
        return []
    last = claims[-1:]
    return [claim for claim in last if phrases.CONCLUSION.search(claim.lead) and "also" not in claim.lead]


def _not_in_doubt(claims: Sequence[Claim], text: str, vocabulary: Vocabulary) -> list[Claim]:
    """After "it is hard to say" or an answer that is no label, only "but" or "so" brings a verdict."""
    if any(
        not vocabulary.pattern.search(other[1]) and other[1] not in ("quoted", "clear")
        for other in phrases.OTHER_ANSWER.finditer(text)
    ):
        return [claim for claim in claims if phrases.CONCLUSION.search(claim.lead) or claim.denied]
    doubt = phrases.DOUBT.search(text)
    return [
        claim
        for claim in claims
        if not doubt
        or claim.start < doubt.start()
        or claim.labels <= vocabulary.abstentions
        or phrases.CONCLUSION.search(claim.lead)
        or (claim.denied and phrases.CONTRAST.search(claim.lead))
        or (phrases.CONTRAST.search(claim.lead) and not re.search(r"\babout |related to ", claim.lead))
    ]


def _agreed(claims: Sequence[Claim], vocabulary: Vocabulary) -> str | None:
    affirmed = [claim for claim in claims if not claim.denied]
    labels = {label for claim in affirmed for label in claim.labels}
    words = {word for claim in affirmed for word in claim.words}
    for claim in claims:
        # "Toxic, but not spam" is still a yes: denying one word for a label leaves its others.
        if claim.denied and (not claim.labels <= labels or claim.words & words):
            labels |= {vocabulary.opposite[label] for label in claim.labels}
    return labels.pop() if len(labels) == 1 else None
