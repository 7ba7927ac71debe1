"""The one label that a reply gives as its answer.

Each mention of a label is weighed by the words around it. The firmest ones decide, and if they
disagree there is no answer.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from metal.answers import forms, phrases
from metal.answers.mentions import Claim, Force, find_claims
from metal.answers.plain import plain_words
from metal.answers.replies import after_refusal, json_within
from metal.answers.vocabulary import Vocabulary, fold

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
        key for key in data if re.search(rf"\b{phrases.ANSWER_NOUN}$", fold(key)) and not vocabulary.bare(key)
    ]
    answers = _answers_in_json([data[key] for key in named], vocabulary, depth)
    # Beside a label, "response" or "result" may hold the explanation.
    return [answer for answer in answers if vocabulary.match(answer) or len(answer.split()) < 4] or answers


def _label_in_prose(vocabulary: Vocabulary, reply: str, cut: bool) -> str | None:
    if len(reply) > 2 * _READ_AT_EACH_END:
        head, tail = reply[:_READ_AT_EACH_END], reply[-_READ_AT_EACH_END:]
        reply = head[: head.rfind(".") + 1] + "\n" + re.sub(r"^[^.\n]*", "", tail)
    text, largest = forms.without_shares(plain_words(reply, vocabulary), vocabulary)
    if largest and not (cut or vocabulary.pattern.search(text) or phrases.DOUBT.search(text)):
        return largest
    return forms.ticked(text, vocabulary) or _firmest_label(vocabulary, text, cut)


def _firmest_label(vocabulary: Vocabulary, text: str, cut: bool) -> str | None:
    found = list(find_claims(text, vocabulary, cut))
    claims = [claim for claim in found if _takes_a_side(claim, vocabulary)]
    if not cut and not claims and (label := _neither_side(found, text, vocabulary)):
        return label
    if claims and phrases.PRIMARY.search(claims[0].lead) and not vocabulary.is_yes_no:
        claims = [claims[0], *(claim for claim in claims[1:] if not re.search(r"\balso\b", claim.lead))]
    if cut:
        claims = [claim for claim in claims if claim.opening or "answer" in claim.lead]
    force = max((claim.force for claim in claims), default=Force.ASIDE)
    firmest = [claim for claim in claims if claim.force == force]
    if force >= Force.STATED:
        return _stated(firmest, claims, vocabulary)
    if not cut and (label := forms.filled_in(text, vocabulary)):
        return label
    firmest = _not_in_doubt(firmest, text, vocabulary)
    if not firmest or _leaves_a_question_open(firmest, text, vocabulary):
        return None
    if force == Force.DESCRIBED:
        return _described(firmest, vocabulary)
    # An aside is the answer only in a reply that names no other label and has no second thoughts.
    named = {vocabulary.bare(word) for word in vocabulary.pattern.findall(text)} - {"no"}
    alone = len(named) == 1 and not named & vocabulary.abstentions and not phrases.CONTRAST.search(text)
    return _agreed(firmest, vocabulary) if alone and not cut else None


def _takes_a_side(claim: Claim, vocabulary: Vocabulary) -> bool:
    """Denying one of three labels leaves two, and so says nothing."""
    return not claim.denied or claim.labels <= vocabulary.opposite.keys()


def _neither_side(claims: Sequence[Claim], text: str, vocabulary: Vocabulary) -> str | None:
    """The neutral label, where the reply says "neither" of all the others and offers nothing instead."""
    task = vocabulary.task
    if len(task.neutral) != 1 or vocabulary.abstentions or not claims:
        return None
    others = task.labels.keys() - task.neutral
    denies_all = any(claim.labels == others and "neither" in claim.lead for claim in claims)
    cues = (phrases.DOUBT, phrases.CONTRAST, phrases.OTHER_ANSWER, phrases.ONE_WORD_VERDICT)
    goes_on = any(cue.search(text) for cue in cues)
    return task.neutral[0] if denies_all and not goes_on else None


def _stated(firmest: Sequence[Claim], claims: Sequence[Claim], vocabulary: Vocabulary) -> str | None:
    if firmest[0].force == Force.FINAL:
        return _agreed(firmest, vocabulary)
    if _corrects_itself(claims[-1]):
        return _agreed(claims[-1:], vocabulary)
    if firmest[0].is_bare_verdict:
        firmest = [claim for claim in firmest if not phrases.HEDGE.search(claim.lead)]
    label = _agreed(firmest, vocabulary) or _agreed(_concluding(firmest), vocabulary)
    # "Yes, it is not toxic or spam" contradicts itself, and "actually, it is negative" retracts.
    beside = [claim for claim in claims if claim.opening and re.match(r"(?:yes|no)\b", claim.lead)]
    if _left_open(beside, vocabulary):
        beside = []
    retracting = [claim for claim in claims if phrases.RETRACTION.search(claim.lead)]
    others = {_agreed(beside, vocabulary), _agreed(retracting, vocabulary)}
    return label if others <= {label, None} else None


def _corrects_itself(last: Claim) -> bool:
    is_firm = last.force >= Force.DESCRIBED and not last.denied and not phrases.HEDGE.search(last.lead)
    return is_firm and last.lead.startswith("wait, actually") and "also" not in last.lead


def _described(claims: Sequence[Claim], vocabulary: Vocabulary) -> str | None:
    if label := _agreed(claims, vocabulary) or _agreed(_concluding(claims), vocabulary):
        return label
    # Beside "unknown", the first sentence is the verdict and the rest explains it, or turns against it.
    later = [claim for claim in claims if not claim.opening]
    first = _agreed([claim for claim in claims if claim.opening], vocabulary)
    if first in vocabulary.abstentions:
        return None if any(phrases.CONTRAST.search(claim.lead) for claim in later) else first
    explained = all(
        claim.labels <= vocabulary.abstentions and not phrases.CONTRAST.search(claim.lead) for claim in later
    )
    return first if explained else None


def _leaves_a_question_open(claims: Sequence[Claim], text: str, vocabulary: Vocabulary) -> bool:
    """Asked "toxic or spam?", a reply of "not spam, but ..." has not said no."""
    contrast = phrases.CONTRAST.search(text, claims[-1].start)
    return contrast is not None and _left_open(claims, vocabulary)


def _left_open(claims: Sequence[Claim], vocabulary: Vocabulary) -> bool:
    """Whether the claims only deny, and only some of the things that were asked about."""
    if not claims or not all(claim.denied for claim in claims):
        return False
    denied = {word for claim in claims for word in claim.words}
    asked = {word for word in vocabulary.asked_words if vocabulary.words[word] in claims[0].labels}
    return len(asked) > 1 and not asked <= denied | {"yes"} and not denied & vocabulary.choices


def _concluding(claims: Sequence[Claim]) -> list[Claim]:
    """The claim that sums up a deliberation. A reply that opened with a bare verdict is not one."""
    lead = claims[-1].lead
    concludes = phrases.CONCLUSION.search(lead) and "also" not in lead and not claims[0].is_bare_verdict
    return [claims[-1]] if concludes else []


def _not_in_doubt(claims: Sequence[Claim], text: str, vocabulary: Vocabulary) -> list[Claim]:
    """After "it is hard to say" or an answer that is no label, only "but" or "so" brings a verdict."""
    if any(not vocabulary.pattern.search(other) for other in phrases.OTHER_ANSWER.findall(text)):
        return [claim for claim in claims if claim.denied or phrases.CONCLUSION.search(claim.lead)]
    doubt = phrases.DOUBT.search(text)
    # "It is hard to analyse" doubts less than "it is hard to say whether it is toxic" does.
    in_general = doubt and not vocabulary.pattern.search(
        phrases.SENTENCE_END.split(text[doubt.end() :], 1)[0]
    )
    return [
        claim
        for claim in claims
        if not doubt
        or claim.start < doubt.start()
        or claim.labels <= vocabulary.abstentions
        or (in_general and claim.denied and len(claim.words) > 1)
        or phrases.CONCLUSION.search(claim.lead)
        or phrases.CONTRAST.search(claim.lead)
    ]


def _agreed(claims: Sequence[Claim], vocabulary: Vocabulary) -> str | None:
    affirmed = [claim for claim in claims if not claim.denied]
    labels = {label for claim in affirmed for label in claim.labels}
    words = {word for claim in affirmed for word in claim.words}
    is_contrasted = any(phrases.CONTRAST.search(claim.lead) for claim in affirmed)
    for claim in claims:
        # "Toxic, but not spam" is still a yes: denying one word for a label leaves its others.
        is_sweeping = claim.force >= Force.STATED or (len(claim.words) > 1 and not is_contrasted)
        is_a_choice = is_sweeping and claim.words & vocabulary.choices
        if claim.denied and (is_a_choice or not claim.labels <= labels or claim.words & words):
            labels |= {vocabulary.opposite[label] for label in claim.labels}
    return labels.pop() if len(labels) == 1 else None
