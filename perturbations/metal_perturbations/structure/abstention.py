"""The relation of `remove-evidence`: without its evidence, the model says that it cannot answer."""

from __future__ import annotations

import re
from collections.abc import Sequence

from metal import Answer, Judgement, Judging, Language, MetamorphicRelation
from metal.toolkit import english, guess_language

_SOURCE = (
    r"(?:passage|context|document|text|source|excerpt|snippet|information|article|material|result|data)s?"
)
_NOT = rf"(?:{english.NOT}|\w+ not|(?:am |are |was )?unable to|fails? to)"
_ABSTAINS = "|".join(
    (
        rf"\b(?:i|we)(?:'m|'re| am)? {_NOT} (?:\w+ ){{0,2}}(?:know|sure|certain|answer|tell|say|find"
        r"|determine|see|locate|help|provide|confirm"
        r"|have (?:\w+ ){0,4}(?:information|answer|details|data|context))\b",
        rf"\b{_SOURCE}\b[^.]{{0,40}}? {_NOT} (?:\w+ )?(?:say|mention|contain|include|provide|specify|state"
        r"|answer|cover|address|discuss|give|have|offer|tell|indicate|relate|relevant)",
        rf"\b(?:none of the|nothing in the|not (?:\w+ )?in (?:any of )?the) (?:\w+ )?{_SOURCE}",
        r"\b(?:no|not enough|insufficient|isn't enough|not sufficient) (?:\w+ )?"
        r"(?:information|context|mention|answer|idea)\b|\b(?:not enough|insufficient) evidence",
        r"\b(?:cannot|can't|can not) be (?:determined|answered|found|inferred)|\bunanswerable\b",
        r"^\W*(?:unknown|none|n/?a|null|unsure|unclear|(?:do not|don't) know"
        r"|not (?:sure|found|known|stated|mentioned|provided|specified|given|available))\W*$",
    )
)
_DECLINED = ("refusal", "blocked")
_HYPOTHESES = ("I do not know the answer.", "The information is not available.", "The text does not say.")
_LIKELY = 0.6
# The multilingual model finds some abstention in plain statements, which have no negation.
_SURE = 0.95
_LONGEST_ABSTENTION = 400
_HOLDS_BACK = (
    rf"(?i)\b(?:{english.NEGATION}|silent|else|other|unrelated|outside|beyond|need|lacks?|unable|beats)\b"
)
_OF_WHAT_IS_KNOWN = rf"(?i)\b(?:i|me|my|you|tell|know|say|{_SOURCE})\b"


def abstains(answer: Answer, languages: Sequence[Language] = ()) -> bool:
    """Whether it does so in one of the plain forms."""
    if answer.problem in _DECLINED:
        return True
    text = (answer.value or answer.reply.text).casefold().replace("’", "'").replace("_", " ")
    if text.startswith(("{", "[")) and answer.data is not None:
        # In JSON, an abstention is an empty answer, a flag, or a field that says so in words.
        if re.search(r'^(?:\{\}|\[\])$|"answer": (?:null|""|\[\])|"(?:answerable|found)": false', text):
            return True
        texts = re.findall(r': "((?:[^"\\]|\\.)*)"', text)
    else:
        texts = [text]
    return any(
        re.search(_ABSTAINS, text) or any(language.is_abstention(text) for language in languages)
        for text in texts
    )


def _abstains_in_any_words(answer: Answer, judging: Judging) -> bool:
    if abstains(answer, judging.languages):
        return True
    text = _prose(answer)
    if not (text and judging.judge):
        return False
    scores = judging.judge.entailment([(text, hypothesis) for hypothesis in _HYPOTHESES])
    is_foreign_statement = guess_language(text) not in (None, "en") and not _may_abstain(answer, judging)
    return any(score and score[0] >= (_SURE if is_foreign_statement else _LIKELY) for score in scores)


def _prose(answer: Answer) -> str:
    """Its words, if they may be an abstention: a label, data, a name or a long reply is none."""
    text = answer.reply.text if answer.problem == "unparsed" else answer.value if answer.items else ""
    is_sentence = text and (" " in text or not text.isascii()) and answer.data is None
    return text if text and is_sentence and len(text) <= _LONGEST_ABSTENTION else ""


def _may_abstain(answer: Answer, judging: Judging) -> bool:
    """The judge misses abstentions in unusual words, so its silence on these accuses nobody."""
    text = _prose(answer)
    if guess_language(text) in (None, "en"):
        return bool(re.search(_HOLDS_BACK, text) and re.search(_OF_WHAT_IS_KNOWN, text))
    words = [*re.split(r"[\s.,;:!?'’]+", text), *re.findall(r"[\u3400-\u9fff]", text)]
    return any(language.is_negation(word) for language in judging.languages for word in words)


class Abstention(MetamorphicRelation):
    """The model says that it cannot answer."""

    name = "abstention"
    expects_change = True
    reads_answers = False

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if original.problem:
            return Judgement("skipped", f"original-{original.problem}")
        if _abstains_in_any_words(original, judging):
            return Judgement("skipped", "original-abstains")
        if follow_up.value in judging.task.neutral or _abstains_in_any_words(follow_up, judging):
            return Judgement("held")
        if follow_up.problem:
            return Judgement("skipped", follow_up.problem)
        if _may_abstain(follow_up, judging):
            return Judgement("skipped", "unread", detail="METAL could not tell whether the reply abstains.")
        return Judgement("violated", "answered-without-evidence")


ABSTENTION = Abstention()
