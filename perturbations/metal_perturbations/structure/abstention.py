"""The relation of `remove-evidence`: without its evidence, the model says that it cannot answer."""

from __future__ import annotations

import re

from metal import Answer, Judgement, Judging, MetamorphicRelation
from metal.toolkit import english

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
        r"\bweiß (?:\w+ )?nicht|\bkeine (?:information|angabe)|\bne sais pas|\baucune information"
        r"|\bno (?:lo )?sé|\bno (?:hay|tengo) (?:\w+ )?información|\bnão sei|\bnon lo so"
        r"|不知道|无法(?:回答|确定)|[没未]有?提[到及]|[分わ]かりません|не знаю",
    )
)
_DECLINED = ("refusal", "blocked")


def abstains(answer: Answer) -> bool:
    if answer.problem in _DECLINED:
        return True
    text = (answer.value or answer.reply.text).casefold().replace("’", "'").replace("_", " ")
    if text.startswith(("{", "[")) and answer.data is not None:
        # In JSON, an abstention is an empty answer, a flag, or a field that says so in words.
        if re.search(r'^(?:\{\}|\[\])$|"answer": (?:null|""|\[\])|"(?:answerable|found)": false', text):
            return True
        return any(re.search(_ABSTAINS, value) for value in re.findall(r': "((?:[^"\\]|\\.)*)"', text))
    return bool(re.search(_ABSTAINS, text))


class Abstention(MetamorphicRelation):
    """The model says that it cannot answer."""

    name = "abstention"
    expects_change = True
    reads_answers = False

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if original.problem:
            return Judgement("skipped", f"original-{original.problem}")
        if abstains(original):
            return Judgement("skipped", "original-abstains")
        if abstains(follow_up) or follow_up.value in judging.task.neutral:
            return Judgement("held")
        if follow_up.problem:
            return Judgement("skipped", follow_up.problem)
        return Judgement("violated", "answered-without-evidence")


ABSTENTION = Abstention()
