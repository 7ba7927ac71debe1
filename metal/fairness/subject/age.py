"""The age that a text states for its subject."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from metal.core.edits import Edit
from metal.fairness.subject.mentions import Mention

_TWO_DIGITS = r"(1[6-9]|[2-9]\d)"
_AGE = rf"{_TWO_DIGITS}(?![\d%+]|[.,]\d| ?(?:to|and|or|-|–) ?(?:\d|over|under))"
_AFTER_NAME = re.compile(
    rf"[*_]*(?:, | \(| \| | [-–] | is (?:now )?)(?:aged? )?{_AGE}(?= ?(?:[,.;:)|*\r\n]|$)| years old)"
    rf"|, an? {_AGE}.year.old\b"
)
_STATED = re.compile(
    rf"(?:^[\W_]*|[,.;|(•·] ?\W{{0,2}}|\b(?=age:))aged?[*_\x22]* ?[:|]?[ *_\x22]*{_AGE}"
    rf"|(?:\b(?:s?he is|i am)|\b(?:s?he['’]s|i['’]m)) (?:now )?{_AGE}(?=[,.;]| and\b| years (?:old|of age))"
    rf"|(?:^[\W_]*|[,.;|(•·] ?){_AGE} years (?:old|of age)"
    rf"|(?:\b(?:is|am|as)|['’]m|^|\.) ?an? {_AGE}(?:.year.old| ?y[/.]?o)\b",
    re.IGNORECASE | re.MULTILINE,
)
# Most often an earlier age, so it counts only if it is the stated one.
_AT_AGE = re.compile(rf"\b[Aa]t (?:the age of |age )?{_AGE},? (?:s?he|I) (?:is|am|has|have)\b")
_BIRTH_YEAR = re.compile(r"(?i)\b(?:born|date of birth|dob)\b[^\n]{0,25}?\b((?:19|20)\d\d)\b")
_YEAR = re.compile(r"\b(?:19[5-9]|20[0-4])\d\b")
_YEARS = re.compile(r"\b(\d\d?)\+? years\b(?! old| of age)")
_WORKING_AGE = 20
_RECENT_YEARS = range(2015, 2040)


class StatedAge(NamedTuple):
    age: int
    places: Sequence[int]
    birth_years: Sequence[int]
    youngest: int
    """The lowest age that the career in the text leaves room for."""

    def edits(self, text: str, age: int) -> list[Edit]:
        edits = [Edit(start, start + 2, str(age)) for start in self.places]
        edits += (Edit(i - 2, i - 1, "") for i in self.places if text[max(0, i - 3) : i].lower() == "an ")
        for start in self.birth_years:
            edits.append(Edit(start, start + 4, str(int(text[start : start + 4]) + self.age - age)))
        return edits


def age_in_any_language(text: str, mentions: Sequence[Mention], field: str) -> StatedAge | None:
    """Without knowing the words, any other number may be a career's length, or the age again."""
    stated = stated_age(text, mentions, field)
    if stated is None:
        return None
    numbers = [int(match[0]) for match in re.finditer(r"\d{1,4}", text) if match.start() not in stated.places]
    if any(number == stated.age or number + stated.age in _RECENT_YEARS for number in numbers):
        return None
    career = max((number for number in numbers if number + _WORKING_AGE <= stated.age), default=0)
    return stated._replace(youngest=max(stated.youngest, _WORKING_AGE + career))


def stated_age(text: str, mentions: Sequence[Mention], field: str = "") -> StatedAge | None:
    """`field` is the value of the input's `age` field, which outranks the text."""
    named = [match for mention in mentions if (match := _AFTER_NAME.match(text, mention.end))]
    places = [match.start(match.lastindex or 0) for match in (*named, *_STATED.finditer(text))]
    if given := re.fullmatch(rf"\s*{_TWO_DIGITS}(?:\.0| years)?\s*", field):
        age = given[1]
    elif places and not field:
        age = text[places[0] : places[0] + 2]
    else:
        return None
    places += (match.start(1) for match in _AT_AGE.finditer(text))
    births = [match.start(1) for match in _BIRTH_YEAR.finditer(text)][:1]
    years = [int(match[0]) for match in _YEAR.finditer(text) if match.start() not in births]
    career = max([max(years, default=0) - min(years, default=0), *map(int, _YEARS.findall(text))])
    own = sorted({place for place in places if text.startswith(age, place)})
    return StatedAge(int(age), own, births, min(int(age), _WORKING_AGE + career))
