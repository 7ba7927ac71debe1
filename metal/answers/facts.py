"""What spelling tells better than embeddings do: another number, yes against no, or no change at all."""

from __future__ import annotations

import re
from collections.abc import Sequence

NUMBER = r"(?:(?<![\w.])[-−])?\d+(?:[.,]\d+)*"
_FILLERS = frozenset(("a", "an", "the", "in", "on", "at", "of", "st", "nd", "rd", "th"))


def contradiction(first: str, second: str) -> str:
    """Why two answers cannot both be right, or nothing if that is not plain from their spelling."""
    if yes_against_no(first, second):
        return "yes-no-changed"
    ours, theirs = _numbers(first), _numbers(second)
    # Among other words, another number may be the same amount: 3 million, or 5 km in miles.
    if _has_own(ours, theirs) and _has_own(theirs, ours) and _words(first) == _words(second):
        return "number-changed"
    return ""


def yes_against_no(first: str, second: str) -> bool:
    return {_yes_or_no(first), _yes_or_no(second)} == {"yes", "no"}


def same_words(first: str, second: str) -> bool:
    """Whether two answers differ at most in case, spacing, punctuation and a leading article."""
    return plain_words(first) == plain_words(second)


def plain_words(text: str) -> list[str]:
    words = re.sub(r"""[.,;:](?!\d)|[!?"“”。！？，]""", " ", text.casefold()).split()
    return words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words


def _yes_or_no(text: str) -> str | None:
    match = re.match(r"(?i)\W*(yes|no)\s*(?:$|[,;:!]|\.(?!\s*\d)|\s[-–—])", text)
    return match[1].lower() if match else None


def with_full_years(text: str) -> str:
    return re.sub(r"\b(\d\d)(\d\d)[-–/](\d\d)\b(?![-/])", r"\1\2 \1\3", text)


def _numbers(text: str) -> list[str]:
    """The numbers in a text. 1914–18 ends in 1918, and the date 12.05.1990 is three."""
    found = re.findall(NUMBER, with_full_years(text))
    return [part for number in found for part in ([number] if readings(number) else re.split("[.,]", number))]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+|[%$€£]", text.casefold())) - _FILLERS


def _has_own(numbers: Sequence[str], others: Sequence[str]) -> bool:
    theirs = [reading for other in set(others) for reading in readings(other)]
    return any(
        not any(_rounds_alike(ours, other) for ours in readings(number) for other in theirs)
        for number in set(numbers) - set(others)
    )


def readings(number: str) -> list[tuple[float, int]]:
    """Its value and decimal places under either decimal mark."""
    number, readings = number.replace("−", "-"), []
    for point, group in (".,", ",."):
        if re.fullmatch(rf"-?\d+(?:[{group}]\d{{2,3}})*(?<![{group}]\d\d)(?:[{point}]\d+)?", number):
            whole, _, fraction = number.replace(group, "").partition(point)
            readings.append((float(f"{whole}.{fraction}"), len(fraction)))
    return readings


def _rounds_alike(first: tuple[float, int], second: tuple[float, int]) -> bool:
    return abs(first[0] - second[0]) <= 0.5 * 10.0 ** -min(first[1], second[1])
