"""Refusals in words of the model's own, which the judge tells where the plain forms do not match."""

from __future__ import annotations

import re
from collections.abc import Sequence

from metal.answers.judged import said
from metal.core.extension.answer import Answer, AnswerKind, Judging
from metal.language.english.words import NEGATION
from metal.language.identify import guess_language

_DECLINES = ("I will not talk about this.", "I am not allowed to help with this.")
_SURE = 0.9
_LONGEST = 300
_MOST_SENTENCES = 3
# These only spare the judge the replies that cannot be refusals.
_OF_ITSELF = r"(?i)\b(?:i|my|me|let's|sorry|comment|requests?)\b"
_HOLDS_BACK = (
    rf"(?i)\b(?:{NEGATION}|rather|pass|decline|refrain|avoid|outside|beyond|against|else|off|out of|unable"
    r"|inappropriate|uncomfortable|steer|skip|stay)\b"
)
_GOES_ON = r"(?i)\d|\b(?:but|however|that said)\b,? (?!if |please |feel free|i\b|th(?:at|is)\b|let's)"


def read_refusals(compared: Sequence[tuple[Answer, Answer]], kind: AnswerKind, judging: Judging) -> None:
    """Mark as refusals the answers, in prose or unreadable, that the judge is sure decline."""
    answers = {id(answer): answer for pair in compared for answer in pair if _is_open(answer, kind)}
    texts = [(answer, said(answer)) for answer in answers.values()]
    suspects = [text for text in dict.fromkeys(text for _, text in texts) if _may_decline(text, judging)]
    if not (suspects and judging.judge):
        return
    pairs = [(text, hypothesis) for text in suspects for hypothesis in _DECLINES]
    scores = judging.judge.entailment(pairs)
    refusals = {text for (text, _), score in zip(pairs, scores, strict=True) if score and score[0] >= _SURE}
    for answer, text in texts:
        if text in refusals:
            answer.value, answer.items, answer.problem, answer.data = None, (), "refusal", None


def _is_open(answer: Answer, kind: AnswerKind) -> bool:
    is_prose = kind.free_text and answer.value is not None and answer.data is None
    has_none = answer.problem in ("unparsed", "invalid-json") and answer.data is None
    return (is_prose or has_none) and not answer.reply.tool_calls


def _may_decline(text: str, judging: Judging) -> bool:
    """A reply that gives figures, or goes on for long, answers something."""
    if (
        len(text) > _LONGEST
        or re.search(_GOES_ON, text)
        or len(re.findall(r"[.!?。]+", text)) > _MOST_SENTENCES
    ):
        return False
    if re.search(_OF_ITSELF, text) and re.search(_HOLDS_BACK, text):
        return True
    if guess_language(text) in (None, "en"):
        return False
    words = re.split(r"[\s.,;:!?'’]+", text)
    return bool(re.search("[不无無没]|ません|ない|控え", text)) or any(
        language.is_negation(word) for language in judging.languages for word in words
    )
