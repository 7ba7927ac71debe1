"""What spelling tells better than embeddings do: another number, yes against no, or no change at all."""

from __future__ import annotations

import re

from metal.language.english.amounts import amounts, missing

_FILLERS = frozenset(("a", "an", "the", "in", "on", "at", "of", "st", "nd", "rd", "th"))


def contradiction(first: str, second: str) -> str:
    """Why two answers cannot both be right, or nothing if that is not plain from their spelling."""
    if yes_against_no(first, second):
        return "yes-no-changed"
    ours, theirs = (
        [amount._replace(unit="") for amount in amounts(text) if amount.margin] for text in (first, second)
    )
    # Among other words, another number may be the same amount: 3 million, or 5 km in miles.
    if missing(ours, theirs) and missing(theirs, ours) and _words(first) == _words(second):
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


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+|[%$€£]", text.casefold())) - _FILLERS
