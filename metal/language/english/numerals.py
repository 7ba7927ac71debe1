"""Numbers as people and models write them, brought to the one spelling that `float` reads."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal

from metal.language.digits import spellings
from metal.language.english.amounts import SCALES, in_words
from metal.language.tokens import UNSPACED

_LETTER = rf"[^\W{UNSPACED}]"
NUMBER = rf"(?<!{_LETTER})(?<!\.)(?<!\d,)[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?(?!{_LETTER}|[.,]\d)"
"""Finds a number in what `plain_numbers` gives."""

_SPELLED = tuple(map(in_words, range(11)))
_IN_WORDS = re.compile(
    r"\b(?:{0})(?= out of| stars?\b)|(?:^|(?<=out of )|(?<=: ))(?:{0})(?=\.|$)".format("|".join(_SPELLED))
)
_MAGNITUDES = {**SCALES, "万": 1e4, "亿": 1e8, "億": 1e8}
_MAGNITUDE = re.compile(rf"(?<!\d)(\d+(?:\.\d+)?) ?({'|'.join(_MAGNITUDES)})(?!{_LETTER})")


def plain_numbers(reply: str) -> str:
    """The reply in lower case, without emphasis, currency signs or marks between groups of digits."""
    text = re.sub(r"(?<=\d)(?:[\u00a0\u2009\u202f'’]|\\,)(?=\d{3}(?!\d))", "", reply.replace("{,}", ","))
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"[*`\"€£¥₹]|\\?\$", "", text).strip()
    text = re.sub(
        r"−|(?:(?<![\w)] )(?<!\w)|(?<=is )|(?<=of ))–(?=\d)|\bminus (?=\d)|\Anegative (?=[\d.]+\Z)", "-", text
    )
    text = re.sub(
        r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3})+(?![ ]?\d)", lambda match: match[0].replace(" ", ""), text
    )
    text = re.sub(r"(?<!\d)\d+(?:[.,]\d+)+", _ungrouped, text)
    text = _MAGNITUDE.sub(
        lambda match: f"{(Decimal(match[1]) * int(_MAGNITUDES[match[2]])).normalize():f}", text
    )
    return _IN_WORDS.sub(lambda match: str(_SPELLED.index(match[0])), text)


def _ungrouped(match: re.Match[str]) -> str:
    """`12,500` has thousands and `12,5` a decimal comma. `12.500` is read as English has it."""
    return next(iter(spellings(match[0])), match[0])
