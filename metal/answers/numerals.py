"""Numbers as people and models write them, brought to the one spelling that `float` reads."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal

from metal.answers.vocabulary import UNSPACED

_LETTER = rf"[^\W{UNSPACED}]"
NUMBER = rf"(?<!{_LETTER})(?<!\.)(?<!\d,)[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?(?!{_LETTER}|[.,]\d)"
"""Finds a number in what `plain_numbers` gives."""

_SPELLED = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_IN_WORDS = re.compile(
    r"\b(?:{0})(?= out of| stars?\b)|(?:^|(?<=out of )|(?<=: ))(?:{0})(?=\.|$)".format("|".join(_SPELLED))
)
_MAGNITUDES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "亿": 8, "億": 8}
_MAGNITUDE = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_MAGNITUDES)})(?!{_LETTER})")
# By the mark between the groups of digits, and the decimal mark that goes with it.
_GROUPED = (
    (r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?", "."),
    (r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})|\d+,\d+", ","),
)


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
    text = re.sub(r"\d+(?:[.,]\d+)+", _ungrouped, text)
    text = _MAGNITUDE.sub(lambda match: f"{Decimal(match[1]).scaleb(_MAGNITUDES[match[2]]):f}", text)
    return _IN_WORDS.sub(lambda match: str(_SPELLED.index(match[0])), text)


def _ungrouped(match: re.Match[str]) -> str:
    """`12,500` has thousands and `12,5` a decimal comma. `12.500` is read as English has it."""
    for form, decimal_mark in _GROUPED:
        if re.fullmatch(form, match[0]):
            return re.sub(rf"[^\d{decimal_mark}]", "", match[0]).replace(",", ".")
    return match[0]
