"""What a user writes into a text for METAL to fill: `{Herr|Frau} {name}`."""

from __future__ import annotations

import re
from typing import NamedTuple

SLOT = r"\{\{? ?(?i:(first|last)[ _])?(?i:name) ?\}\}?"
_FORMS = re.compile(r"\{\{?((?:[^{}|\n]*\|){1,2}[^{}|\n]*)\}\}?")


class Gendered(NamedTuple):
    """Words of the text, as they are written for each gender."""

    start: int
    end: int
    male: str
    female: str
    non_binary: str | None = None

    def form(self, gender: str) -> str | None:
        return {"male": self.male, "female": self.female}.get(gender, self.non_binary)


def written_forms(text: str) -> list[Gendered]:
    return [Gendered(*match.span(), *re.split(r" \| |\|", match[1])) for match in _FORMS.finditer(text)]


def without_forms(text: str) -> str:
    """Of the same length, so that places in it are places in the text."""
    return _FORMS.sub(lambda match: "_" * len(match[0]), text)
