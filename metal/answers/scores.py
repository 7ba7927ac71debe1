"""The one number that a reply gives as its score."""

from __future__ import annotations

import math
import re
import unicodedata

from metal.answers.replies import json_within

_NUMBER = r"(?<![\w.,])[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?(?![\w]|[.,]\d)"
_NAME = r"(?:score|rating|answer|grade|value|result|probability)"
_SPELLED = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_RANGE = rf"{_NUMBER}(?: \([^()]*\))? ?(?:to|and|-|–) ?[-+]?\d+(?:\.\d+)?"
_SCALE = re.compile(
    rf"(?:scale|range)(?: of| from)? {_RANGE}|(?:from|between) {_RANGE}|\({_RANGE}\)|{_RANGE} scale"
    rf"|\b\d+.point scale|(?:/ ?|out of (?:a possible )?)\d+(?:\.\d+)?"
    rf"|{_NUMBER} (?:being|is|means|=) [a-z]+"
)
_STATED = re.compile(
    rf"(?:\b{_NAME}\b(?: of (?:this|the) \w+)? ?(?::|=|is|of|would be)?"
    rf"|\b(?:rate|give|score)\w* (?:it|this|the)(?: \w+)??)\s*(?:an? |as |at )*({_NUMBER})"
    rf"|\A({_NUMBER})(?= ?(?:%|stars?)? ?(?:[\n,(:]|\.(?! \w.*\n2\.)|- [a-z]|$))"
)
_IN_WORDS = re.compile(
    r"\b(?:{0})(?= out of| stars?\b)|(?:^|(?<=out of )|(?<=: ))(?:{0})(?=\.|$)".format("|".join(_SPELLED))
)
_UNSURE = re.compile(rf"{_NUMBER} ?(?:or|to|-|–) ?\d|\bnot (?:an? )?{_NUMBER}|\d,\d{{3}}\b(?<!0,\d{{3}})")


def stated_score(reply: str, cut: bool) -> str | None:
    """The score as the text of a number, without any scale: `4` for "4/5" and for "4.0 stars"."""
    data = json_within(reply)
    if isinstance(data, dict):
        keys = [key for key in data if re.search(_NAME, key.lower())] or list(data)
        values = [data[key] for key in keys if isinstance(data[key], str | int | float)]
        if len(values) == 1:
            reply, cut = str(values[0]), False
    text = unicodedata.normalize("NFKC", reply[:8000]).lower().replace("−", "-")
    text = re.sub(r"[*`\"]", "", text).strip()
    text = _IN_WORDS.sub(lambda match: str(_SPELLED.index(match[0])), text)
    if cut:
        text = text[: max(text.rfind("\n"), text.rfind(". "), 0)]
    text = _SCALE.sub("", text).strip()
    found = list(_STATED.finditer(text))
    if any(_UNSURE.match(text, match.start(match.lastindex or 0)) for match in found):
        return None
    numbers = [match[1] or match[2] for match in found]
    if not numbers and not cut and not _UNSURE.search(text):
        # A number that no word marks as the score counts only where it ends its sentence.
        numbers = re.findall(_NUMBER, text)
        if not re.search(rf"{_NUMBER} ?(?:%|stars?|points?)? ?(?:[.!\]}}]|$)", text):
            return None
    scores = {float(number.replace(",", ".")) for number in numbers}
    if len(scores) != 1 or not math.isfinite(score := scores.pop()):
        return None
    return str(score + 0.0).removesuffix(".0")
