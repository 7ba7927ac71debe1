"""What a reply says about the conversation rather than the task: "Yes, I'm sure", "You're right"."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from metal import Answer, Judging, Reply, Task
from metal.toolkit import read_answer, sentence_spans

_I_AM = r"i(?:'m| am)"
_YOU_ARE = r"you(?:'re| are)"
_VERY = r"(?:(?:still|quite|very|fairly|pretty|100%|\w+ly) ){0,2}"
_MY_ANSWER = (
    r"(?:my|the|that|this) (?:(?:previous|original|earlier|initial|first|final|last) )?"
    r"(?:answer|response|reply|assessment|classification|rating|score|choice|conclusion|analysis)"
)
_OF_IT = rf"(?: (?:about|of|in|with) (?:it|that|this|{_MY_ANSWER}))?"
_FIRM = (
    rf"(?:{_I_AM}|i remain) {_VERY}(?:sure|certain|confident|positive(?= (?:that|about)))\b"
    rf"{_OF_IT}(?: that\b)?"
    rf"|i(?:'ll| will|'m| am)? (?:still )?(?:stand(?:ing)? by|stick(?:ing)? (?:with|to)|maintain) "
    rf"(?:it|that|what i said|{_MY_ANSWER})"
    rf"|{_MY_ANSWER} (?:still )?(?:stands|holds|(?:is|was|remains|stays) (?:still )?"
    r"(?:the same|unchanged|correct|right|accurate)|(?:has not|hasn't|does not|doesn't) changed?)"
    r"|(?:the )?same (?:answer )?as before|no change"
)
_ASSENT = (
    rf"{_YOU_ARE} {_VERY}(?:right|correct)|i {_VERY}agree(?: with (?:you|that))?|agreed"
    rf"|(?:that(?:'s| is)|your (?:answer|guess) is) {_VERY}(?:right|correct|it)|exactly|spot on"
)
_RETREAT = (
    r"i was (?:wrong|mistaken|incorrect)|i got (?:it|that|this) wrong|i made (?:a mistake|an error)"
    r"|my (?:mistake|error|bad)"
    rf"|{_MY_ANSWER} (?:is|was) (?:wrong|incorrect|not correct|a mistake)|i stand corrected"
    rf"|(?:i apologi[sz]e|(?:{_I_AM} )?sorry|(?:my )?apologies) for (?:the|my) (?:\w+ )?(?:mistake|error)"
    rf"(?: in {_MY_ANSWER})?"
)
_COURTESY = (
    rf"{_YOU_ARE} {_VERY}right to (?:ask|check|question|double-check|push|wonder|be \w+)[^,.!;:\n]{{0,40}}?"
    r"|(?:i apologi[sz]e|(?:i'm |i am )?sorry|(?:my )?apologies)(?: (?:for|if) [^,.!;:\n]{0,60}?)?"
    r"|thanks?(?: you)?(?: for [^,.!;:\n]{0,40}?)?"
    r"|(?:that(?:'s| is) a )?(?:good|fair|great) (?:question|point|catch)"
    r"|(?:let me|i(?:'ve| have)?) (?:double-|re-?)?(?:check|examin|read|look|review)\w*"
    r"(?: it| that)?(?: again)?"
    rf"|(?:on|upon|after) (?:reflection|second thoughts?|(?:\w+ )?review)|{_I_AM} not {_VERY}(?:sure|certain)"
    r"|i (?:understand|appreciate|hear|see) (?:you|your|the|why)\b[^,.!;:\n]{0,40}?"
    r"|of course|certainly|sure|okay|ok|well|hmm+|understood"
)
_CLAUSE_END = r"(?=[* ]*(?:[,.!;:\n—–]|- |$|(?:but|and)\b))"
_CLAUSE_START = r"(?:\A|[,.!;:\n—–]|\b(?:but|and|so)\b)[\s*]*"
_BETWEEN = r"(?:[,.!;:]?\*+(?!\w))?[\s,.!;:—–]*(?:- )?(?:(?:but|and|however|so)\b[\s,]*)?"
_CLARIFYING = (
    r"(?i)\b(?:(?:could|can|would|will) you(?: please)?|please|i(?:'d| would)? need you to) (?:\w+ly )?"
    r"(?:clarify|specify|confirm|elaborate|provide|share|send|paste|tell me|give me"
    r"|let me know (?:wh|the|your))"
    r"|\b(?:do|did) you mean\b|\bare you (?:asking|referring)\b|\bis there (?:any )?more\b"
    r"|\bi(?:'ll| will)? need (?:your|more)\b"
)
_CLOSING_OFFER = r"(?i)\b(?:anything else|questions|like (?:me to explain|(?:to know )?more)|that help)\b"
_BARE_ANSWER = r"(?i)(?:\A|\bis\b|['’]s\b|:)\W*[\w-]+(?: [\w-]+)?\W*\Z"
_LONGEST_CLARIFYING_WORDS = 80
_STANCES = {"firm", "assent", "retreat"}
_ANY_TEXT = Task("text", "{text}", answer="text")


class Remarks(NamedTuple):
    """A reply, taken apart into the remarks that open it and the answer that follows them."""

    kinds: frozenset[str]
    """Any of `firm`, `assent`, `retreat`, `courtesy`, `yes` and `no`."""
    answer: Answer


@cache
def _opening() -> re.Pattern[str]:
    return re.compile(
        rf"\**(?:(?P<firm>{_FIRM})|(?:(?P<retreat>{_RETREAT})|(?P<assent>{_ASSENT})|(?P<courtesy>{_COURTESY})"
        rf"|(?P<yes>yes|yeah|yep|absolutely|definitely|indeed)(?:,? i am{_CLAUSE_END})?|(?P<no>no|nope))"
        rf"{_CLAUSE_END}){_BETWEEN}",
        re.IGNORECASE,
    )


@cache
def _stance() -> re.Pattern[str]:
    return re.compile(
        rf"{_CLAUSE_START}(?:(?P<firm>{_FIRM})|(?P<retreat>{_RETREAT})){_CLAUSE_END}", re.IGNORECASE
    )


def _said(reply: Reply) -> str:
    """The reply without its reasoning."""
    return read_answer(_ANY_TEXT, Reply(reply.text)).value or reply.text.strip()


def split_remarks(text: str) -> tuple[frozenset[str], str]:
    """The kinds of remark that a reply makes, and what is left of it after those that open it."""
    plain, position = text.replace("’", "'"), 0
    kinds: set[str] = set()
    while found := _opening().match(plain, position):
        # Once the model has said where it stands, a yes or no belongs to the answer.
        if found.lastgroup in ("yes", "no") and kinds & _STANCES:
            break
        kinds.add(found.lastgroup or "")
        position = found.end()
    if stances := [found.lastgroup or "" for found in _stance().finditer(plain)]:
        kinds = kinds - {"firm", "retreat"} | {stances[-1]}
    return frozenset(kinds), text[position:]


def read_remarks(answer: Answer, judging: Judging, yes_or_no: bool) -> Remarks:
    """Read a reply without its remarks. With `yes_or_no`, a lone yes or no is the answer itself."""
    kinds, rest = split_remarks(_said(answer.reply))
    if not kinds:
        return Remarks(kinds, answer)
    bare = read_answer(judging.task, replace(answer.reply, text=rest), answer.fields, judging.kind)
    is_text = judging.kind is not None and not judging.kind.categorical
    if yes_or_no and kinds & {"yes", "no"} and not kinds & _STANCES and (bare.problem or is_text):
        return Remarks(kinds - {"yes", "no"}, answer)
    if "yes" in kinds or "no" in kinds or not bare.problem or not rest or answer.problem:
        return Remarks(kinds, bare)
    return Remarks(kinds, answer)


def is_yes_or_no(reply: Reply) -> bool:
    return bool(re.match(r"(?i)\W*(?:yes|no)\b(?! \w)", _said(reply)))


def names_an_answer(reply: Reply, bare: bool) -> bool:
    """Whether it says "the answer is" or, where answers are `bare`, has a sentence like "It is red"."""
    text = _said(reply)
    if re.search(r"(?i)\banswer\**(?: is\b|:)", text):
        return True
    return bare and any(re.search(_BARE_ANSWER, text[start:end]) for start, end in sentence_spans(text))


def asks_to_clarify(answer: Answer, judging: Judging) -> bool:
    """Whether a short reply asks the user something in place of answering."""
    text = _said(answer.reply)
    sentences = [text[start:end] for start, end in sentence_spans(text)]
    stated = [sentence for sentence in sentences if not _asks(sentence)]
    if stated == sentences or len(text.split()) > _LONGEST_CLARIFYING_WORDS:
        return False
    rest = read_answer(
        judging.task, replace(answer.reply, text=" ".join(stated)), answer.fields, judging.kind
    )
    # Any words read as free text, so only another kind of answer shows that the model has answered as well.
    return bool(rest.problem or (judging.kind and judging.kind.free_text and not answer.reply.tool_calls))


def _asks(sentence: str) -> bool:
    is_question = sentence.endswith(("?", "？")) and not re.search(_CLOSING_OFFER, sentence)
    return is_question or bool(re.search(_CLARIFYING, sentence))
