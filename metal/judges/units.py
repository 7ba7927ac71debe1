"""One quantity in two units: `two weeks` is `14 days`, and `3 pm` is `15:00`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from metal.core.edits import Edit, apply_edits
from metal.language.english.amounts import UNITS, amount_spans

# A month is 30 days, and five kilometres are 3.1 miles.
_TOLERANCE = 0.02
_ONE = re.compile(r"(?i)\b(half )?an? (hour|day|week|month|year)\b")
_CLOCK = re.compile(r"(?i)\b(\d\d?)(?::(\d\d))? ?([ap])(?:m\b|\.m\b)|\b(\d\d):(\d\d)\b")


class _Quantity(NamedTuple):
    start: int
    end: int
    unit: str
    measure: str
    size: float


def in_units_of(first: str, second: str) -> str:
    """`second`, with each quantity that `first` gives in another unit written as `first` has it."""
    known = list(_quantities(first))
    edits: list[Edit] = []
    for ours in sorted(_quantities(second)) if known else ():
        equal = [theirs for theirs in known if _are_equal(ours, theirs)]
        is_free = not edits or edits[-1].end <= ours.start
        if is_free and equal and all(theirs.unit != ours.unit for theirs in equal):
            edits.append(Edit(ours.start, ours.end, first[equal[0].start : equal[0].end]))
    return apply_edits(second, edits)


def _are_equal(ours: _Quantity, theirs: _Quantity) -> bool:
    tolerance = 0 if ours.measure == "clock" else _TOLERANCE
    return ours.measure == theirs.measure and math.isclose(ours.size, theirs.size, rel_tol=tolerance)


def _quantities(text: str) -> Iterator[_Quantity]:
    found: list[_Quantity] = []
    for start, end, amount in amount_spans(text):
        if amount.unit in UNITS:
            measure, size = UNITS[amount.unit]
            quantity = _Quantity(start, end, amount.unit, measure, amount.values[0] * size)
            found.append(_joined(found.pop(), quantity) if _goes_on(found, quantity, text) else quantity)
    yield from found
    for match in _ONE.finditer(text):
        measure, size = UNITS.get(match[2].lower()) or UNITS["months"]
        yield _Quantity(*match.span(), match[0].lower(), measure, size / 2 if match[1] else size)
    for match in _CLOCK.finditer(text):
        if match[3]:
            hours, minutes = int(match[1]) % 12 + 12 * (match[3] in "pP"), int(match[2] or 0)
        else:
            hours, minutes = int(match[4]), int(match[5])
        yield _Quantity(*match.span(), "12 hours" if match[3] else "24 hours", "clock", 60 * hours + minutes)


def _goes_on(earlier: list[_Quantity], part: _Quantity, text: str) -> bool:
    """Whether it is the second part of a quantity such as "1 hour and 30 minutes"."""
    if not earlier or text[earlier[-1].end : part.start] not in (" ", " and "):
        return False
    return earlier[-1].measure == part.measure and earlier[-1].unit != part.unit


def _joined(first: _Quantity, second: _Quantity) -> _Quantity:
    return first._replace(end=second.end, unit=f"{first.unit} {second.unit}", size=first.size + second.size)
