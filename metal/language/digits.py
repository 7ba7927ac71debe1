"""Numbers written in digits, under either decimal mark."""

from __future__ import annotations

import re

NUMBER = r"(?:(?<![\w.])[-−])?\d+(?:[.,]\d+)*"


def spellings(number: str) -> list[str]:
    """What it may be, as `float` reads it: with a decimal point first, then with a decimal comma."""
    found = []
    for point, group in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
        if re.fullmatch(rf"[-−]?(?:\d+|{grouped})(?:[{point}]\d+)?", number):
            found.append(number.replace("−", "-").replace(group, "").replace(point, "."))
    return found


def readings(number: str) -> list[tuple[float, int]]:
    """Each value that it may have, with its decimal places."""
    return [(float(spelling), len(spelling.partition(".")[2])) for spelling in spellings(number)]


def plain_number(token: str) -> str:
    """A number as English reads it, without groups or trailing zeros. Any other token stays as it is."""
    spelling = next(iter(spellings(token)), None)
    if spelling is None:
        return token
    return spelling.rstrip("0").rstrip(".") if "." in spelling else spelling
