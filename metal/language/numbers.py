"""Numbers in any language, read by the conventions that Babel has from the Unicode locale data."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.localedata import locale_identifiers
from babel.numbers import NumberFormatError, get_group_symbol, parse_decimal
from babel.units import format_unit

from metal.language.english.amounts import Amount, amounts
from metal.language.tokens import UNSPACED

_DIGITS = r"[1-9]\d{0,2}(?:[ \u00a0\u202f'’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*"
_MOST_DIGITS = 25
_ARABIC_MARKS = str.maketrans("٫٬٪", ".,%")
_UNITS = "second minute hour day week month year centimeter meter kilometer gram kilogram percent".split()
# Between them, they take every plural form that a language has.
_COUNTS = (1, 2, 3, 5, 11, 100)


class _Conventions(NamedTuple):
    locale: Locale
    group_marks: frozenset[str]
    """Those of all countries with the language: Spain writes 1.500 where Mexico writes 1,500."""
    scales: dict[str, int]
    units: dict[str, str]
    pattern: re.Pattern[str]


def amounts_in(text: str, language: str | None) -> tuple[Amount, ...]:
    return amounts(with_english_numbers(text, language))


@lru_cache(maxsize=4096)
def with_english_numbers(text: str, language: str | None) -> str:
    """The text with "1.500,50" as "1500.5", "3万" as "30000" and "2 Wochen" as "2 weeks"."""
    if language in (None, "en") or not re.search(r"\d", text) or not (known := _conventions(language)):
        return text
    text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text.translate(_ARABIC_MARKS))
    return known.pattern.sub(lambda match: _in_english(match, known), text)


def _in_english(match: re.Match[str], known: _Conventions) -> str:
    value = _value(match["digits"], known)
    is_year = match["unit"] and known.units[match["unit"]] == "years" and len(match["digits"]) == 4
    if value is None or is_year:
        return match[0]
    if match["scale"]:
        value = (value * known.scales[match["scale"]]).normalize()
        value += int(match["rest"] or 0)
    unit = f" {known.units[match['unit']]}" if match["unit"] else ""
    glued = match.string[match.end() : match.end() + 1].isalpha() and (unit or match["scale"])
    return f"{value:f}{unit}{' ' if glued else ''}"


def _value(digits: str, known: _Conventions) -> Decimal | None:
    """None for what is no number in this language, such as a date or a code."""
    digits = re.sub(r"[^\d.,]", "", digits)
    if len(digits) > _MOST_DIGITS or re.match(r"0\d", digits):
        return None
    if (grouped := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}", digits)) and grouped[1] in known.group_marks:
        return Decimal(digits.replace(grouped[1], ""))
    # Models also write the English way in other languages.
    for locale in (known.locale, "en"):
        with suppress(NumberFormatError):
            return parse_decimal(digits, locale, strict=True)
    return None


@cache
def _conventions(language: str) -> _Conventions | None:
    try:
        locale = Locale.parse(language.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        return None
    regions = [name for name in locale_identifiers() if name.partition("_")[0] == locale.language]
    scales = _scales(locale)
    units = {
        word: f"{unit}s" if unit != "percent" else unit
        for unit in _UNITS
        for count in _COUNTS
        if (word := _word_after(count, format_unit(count, unit, "long", locale=locale)))
    }
    pattern = (
        rf"(?P<digits>{_DIGITS})(?:\s?(?P<scale>{_any_of(scales)})(?P<rest>\d{{4}})?(?!\d))?"
        rf"(?:\s?(?P<unit>{_any_of(units)}))?"
    )
    marks = frozenset(get_group_symbol(name) for name in regions)
    return _Conventions(locale, marks, scales, units, re.compile(pattern))


def _scales(locale: Locale) -> dict[str, int]:
    """What each word such as "Millionen" or "लाख" multiplies by."""
    return {
        found[2]: int(size) // 10 ** (len(found[1]) - 1)
        for length in ("long", "short")
        for patterns in locale.compact_decimal_formats[length].values()
        for size, pattern in patterns.items()
        if (found := re.fullmatch(r"(0+)\s?([^0\s].*?)(?:'\.')?", pattern.pattern))
        # A single letter may be a unit.
        and not re.fullmatch("[A-Za-z]", found[2])
    }


def _word_after(count: int, phrase: str) -> str:
    return phrase.removeprefix(str(count)).strip() if phrase.startswith(str(count)) else ""


def _any_of(words: dict[str, int] | dict[str, str]) -> str:
    """A pattern for a whole one of them."""
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    return rf"(?:{choices})(?:(?<=[{UNSPACED}])|(?![\w\u0900-\u0dff]))"
