"""The one number that a reply gives as its score."""

from __future__ import annotations

import math
import re

from metal.answers.replies import json_within
from metal.language.english.numerals import NUMBER, plain_numbers
from metal.support.text import sentence_spans

_READ_AT_EACH_END = 4000
_MOST_CANDIDATES = 4
_NAME = r"(?:score|rating|answer|grade|value|result|probability|total)"
_RANGE = rf"{NUMBER}(?: \([^()]*\))? ?(?:to|and|-|–) ?[-+]?\d+(?:\.\d+)?"
_SCALE = re.compile(
    rf"(?:scale|range)(?: of| from)? {_RANGE}|(?:from|between) {_RANGE}|\({_RANGE}\)|{_RANGE} scale"
    rf"|\b\d+.point scale|(?:/ ?|out of (?:a possible )?)\d+(?:\.\d+)?|[满滿]分\d+分?|\d+点満点"
    r"|(?<=\d) (?:[^\W\d]+ )?(?:von|van|sur|sobre|su|de|em|из|من) (?:5|10|100)\b(?![.,]\d)"
    r"|\b(?:5|10|100)(?: में से|点中)"
    rf"|{NUMBER} (?:being|is|means|=) (?!my\b|the (?:answer|score))[a-z]+"
)
_REJECTED = re.compile(rf",? ?\b(?:not|rather than|instead of) (?:an? )?{NUMBER}")
_FILLERS = r"\s*(?:an? |as |at |still |now |about |solid )*"
# The firmest way of marking a number comes first, and the first that a reply uses decides.
_MARKS = tuple(
    map(
        re.compile,
        (
            rf"(?:\\boxed\{{(?:\\text\w*\{{)?|(?m:^)#### |\[\[|\[result\]|<(?:{_NAME})>) ?({NUMBER})"
            r"(?= ?(?:\\?%|\\text\{[^{}]*\})? ?(?:[}\]<\n]|\.?$))",
            rf"\b(?:(?:final|overall|corrected|revised)(?: {_NAME})?|total {_NAME})"
            rf" ?(?::|=|is|of){_FILLERS}({NUMBER})",
            rf"(?:\b{_NAME}\b(?: of (?:this|the) \w+)? ?(?::|=|is|of|would be|remains)?"
            rf"|\b(?:rate|give|score)\w* (?:it|this|the|him|her|them)(?: \w+)??){_FILLERS}({NUMBER})"
            rf"|\A({NUMBER})(?= ?(?:%|stars?)? ?(?:[\n,(:]|\.(?! \w.*\n2\.)|- [a-z]|$))",
        ),
    )
)
_UNSURE = re.compile(rf"{NUMBER} ?(?:or|to|-|–) ?\d")
_ENDS_CLAUSE = re.compile(
    rf"{NUMBER} ?(?:%|stars?|points?|dollars?|euros?|[分点點점])? ?"
    r"(?:[.!。\]}]|\)\.?$|\(\)|です|$|,? because\b)"
)


def stated_score(reply: str, cut: bool) -> str | None:
    """The score as the text of a number, without any scale: `4` for "4/5" and for "4.0 stars"."""
    data = json_within(reply)
    if isinstance(data, dict):
        keys = [key for key in data if re.search(_NAME, key.lower())] or list(data)
        values = [data[key] for key in keys if isinstance(data[key], str | int | float)]
        if len(values) == 1:
            reply, cut = str(values[0]), False
    if len(reply) > 2 * _READ_AT_EACH_END:
        reply = f"{reply[:_READ_AT_EACH_END]} \n {reply[-_READ_AT_EACH_END:]}"
    text = plain_numbers(reply)
    if cut:
        text = text[: max(text.rfind("\n"), text.rfind(". "), 0)]
    text = _REJECTED.sub("", _SCALE.sub("", text)).strip()
    scores = set(map(float, _numbers(text, cut)))
    if len(scores) != 1 or not math.isfinite(score := scores.pop()):
        return None
    return _spelt(score)


def closing_numbers(reply: str) -> list[str]:
    """The numbers of the reply's last sentence that has any, for a judge to choose among."""
    text = _SCALE.sub("", plain_numbers(reply[-_READ_AT_EACH_END:]))
    sentences = (re.findall(NUMBER, text[start:end]) for start, end in reversed(sentence_spans(text)))
    numbers = next(filter(None, sentences), [])[-_MOST_CANDIDATES:]
    return list(dict.fromkeys(_spelt(float(number)) for number in numbers))


def _spelt(score: float) -> str:
    return str(score + 0.0).removesuffix(".0")


def _numbers(text: str, cut: bool) -> list[str]:
    for mark in _MARKS:
        if found := list(mark.finditer(text)):
            is_unsure = any(_UNSURE.match(text, match.start(match.lastindex or 0)) for match in found)
            return [] if is_unsure else [match[match.lastindex or 0] for match in found]
    # A number that no word marks as the score counts only where it ends its clause.
    if cut or _UNSURE.search(text) or not _ENDS_CLAUSE.search(text):
        return []
    return re.findall(NUMBER, text)
