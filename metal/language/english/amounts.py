"""The numbers and dates in an English text, however they are written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from metal.language.digits import NUMBER, readings

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for words in _SMALL for value, word in enumerate(words.split())} | {
    word: 20 + 10 * index for index, word in enumerate(_TENS.split())
}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
NUMBER_WORDS = frozenset({*_VALUES, *SCALES, "half", "twice"})
_SUFFIXES = {"k": 1e3, "m": 1e6, "bn": 1e9, "b": 1e9}
_CALENDAR = {
    "month": "January February March April May June July August September October November December",
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
}
_DATES = {
    spelling: (unit, value)
    for unit, names in _CALENDAR.items()
    for value, name in enumerate(names.split(), 1)
    for spelling in ((name, name[:3]) if unit == "month" else (name,))
}
_SIGNS = {"percent": "%", "per": "%", "dollar": "$", "usd": "$", "euro": "€", "eur": "€"}
_CURRENCIES = frozenset("$€£¥")
_SIZES = {
    "duration": {
        "second sec": 1 / 60,
        "minute min": 1,
        "hour hr": 60,
        "day": 1440,
        "week": 10_080,
        "months": 43_830,
        "year": 525_960,
    },
    "length": {
        "cm centimetre centimeter": 0.01,
        "metre meter": 1,
        "km kilometre kilometer": 1000,
        "inch inche": 0.0254,
        "foot feet ft": 0.3048,
        "mile": 1609.3,
    },
    "mass": {"mg milligram": 0.001, "g gram": 1, "kg kilogram": 1000, "ounce oz": 28.35, "lb": 453.6},
}
UNITS = {
    unit: (measure, size)
    for measure, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for unit in spellings.split()
}
"""What each unit measures, and its size. The keys are spelt as `Amount.unit` is."""
_WORD, _SCALE = "|".join(_VALUES), "|".join(SCALES)
_AMOUNT = re.compile(
    r"(?P<hedge>\b(?:about|around|approximately|roughly|nearly|almost|over|under|than|some) |~ ?)?"
    r"(?P<amount>(?P<minus>(?<![\d)] )\bminus )?"
    rf"(?P<currency>[$€£¥] ?)?(?:(?P<digits>{NUMBER})(?P<suffix>(?:st|nd|rd|th|s|k|m|bn|b)\b)?"
    rf"|\b(?:{_WORD}|a(?= (?:{_SCALE})))\b)"
    rf"(?:[ -](?:{_SCALE})\b(?:(?: and)? (?:{_WORD})\b)?|(?<=ty)[ -](?:{_WORD})\b)*)"
    r"(?=[ -]?(?P<unit>[%€]|per(?= cent)|(?!per\b)[^\W\d]+)?)",
    re.IGNORECASE,
)
# After these, a number has no unit; and "one of them" or "no one" counts nothing.
_NO_UNIT = frozenset("a an and as at by for from in is of on or that the to was were when with".split())
_IDIOMS = re.compile(
    r"(?i)\b(?:(?:no|the|this|that|which) one|one (?:of|another)|at first|(?:per|a) second)\b"
)


class Amount(NamedTuple):
    values: tuple[float, ...]
    """What it may be: 1,500 has two readings."""
    margin: float
    """How far a value may be from it and still round to it."""
    unit: str
    """The currency or the next word, if either is there."""

    @property
    def measure(self) -> str:
        """What it measures, if its unit tells."""
        return "money" if self.unit in _CURRENCIES else UNITS.get(self.unit, ("", 1))[0]

    def agrees(self, other: Amount) -> bool:
        if self.unit != other.unit and _CALENDAR.keys() & {self.unit, other.unit}:
            return False
        if self.measure and self.measure == other.measure and _size(self.unit) != _size(other.unit):
            return False
        margin = max(self.margin, other.margin)
        return any(abs(ours - theirs) <= margin for ours in self.values for theirs in other.values)


@lru_cache(maxsize=4096)
def amounts(text: str) -> tuple[Amount, ...]:
    text = re.sub(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b", _date_in_words, text)
    dates = [_DATES[word] for word in re.findall(r"\b[A-Z][a-z]+\b(?! I\b)", text) if word in _DATES]
    matches = _AMOUNT.finditer(_IDIOMS.sub(" ", _with_full_years(text)))
    return (
        *(amount for match in matches for amount in _read(match)),
        *(Amount((value,), 0, unit) for unit, value in dates),
    )


def amount_spans(text: str) -> Iterator[tuple[int, int, Amount]]:
    """Each amount that a unit follows, with where it starts and the unit ends."""
    for match in _AMOUNT.finditer(text):
        if match["unit"]:
            yield from ((match.start("amount"), match.end("unit"), amount) for amount in _read(match))


def missing(ours: Sequence[Amount], theirs: Sequence[Amount]) -> list[Amount]:
    """Those of ours that agree with none of theirs."""
    return [amount for amount in ours if not any(map(amount.agrees, theirs))]


def _with_full_years(text: str) -> str:
    """1914–18 ends in 1918."""
    return re.sub(r"\b(\d\d)(\d\d)[-–/](\d\d)\b(?![-/])", r"\1\2 \1\3", text)


def in_words(number: int) -> str:
    """For 0 to 99."""
    small = _SMALL[0].split()
    if number < len(small):
        return small[number]
    tens, ones = divmod(number, 10)
    return _TENS.split()[tens - 2] + (f"-{small[ones]}" if ones else "")


def _size(unit: str) -> object:
    return UNITS.get(unit, unit)


def _date_in_words(match: re.Match[str]) -> str:
    return f"{_CALENDAR['month'].split()[int(match[2]) - 1]} {match[3]}, {match[1]}"


def _read(match: re.Match[str]) -> Iterator[Amount]:
    for amount in _unsigned(match):
        yield amount._replace(values=tuple(-value for value in amount.values)) if match["minus"] else amount


def _unsigned(match: re.Match[str]) -> Iterator[Amount]:
    unit = (match["currency"] or match["unit"] or "").strip().lower()
    unit = "" if unit in _NO_UNIT else unit.removesuffix("s")
    # A month and a weekday as dates are kept apart from a count of months.
    unit = f"{unit}s" if unit in _CALENDAR else _SIGNS.get(unit, unit)
    words = re.findall("[a-z]+", match["amount"].lower())
    if not match["digits"]:
        yield Amount((_value_of(words),), 0.5 * SCALES.get(words[-1], 1), unit)
        return
    suffix = (match["suffix"] or "").lower()
    # Without a currency, 100m is metres.
    scale = _SUFFIXES.get(suffix, 1) if match["currency"] or suffix in ("k", "bn") else 1
    for word in words:
        scale *= SCALES.get(word, 1)
    digits = match["digits"]
    if suffix == "s" and re.fullmatch(r"\d{3}0", digits):
        yield Amount((int(digits) + 4.5,), 4.5, "")
        return
    for number in [digits] if readings(digits) else re.split("[.,]", digits):
        if found := readings(number):
            margin = 0.5 * 10.0 ** -max(places for _, places in found)
            if match["hedge"]:
                zeros = len(number.replace(",", "")) - len(number.rstrip("0,").replace(",", ""))
                margin = max(margin, min(10.0 ** min(zeros, 15) - 1, abs(found[0][0]) / 10))
            yield Amount(tuple(value * scale for value, _ in found), margin * scale, unit)


def _value_of(words: Sequence[str]) -> float:
    total = group = 0.0
    for word in words:
        if word not in SCALES:
            group += _VALUES.get(word, 0)
        elif SCALES[word] < SCALES["thousand"]:
            group = (group or 1) * SCALES[word]
        else:
            total, group = total + (group or 1) * SCALES[word], 0
    return total + group
