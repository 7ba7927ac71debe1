"""The verdict on two answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Judgement:
    """A relation's verdict on two answers, with a short hyphenated reason unless it held."""

    verdict: Literal["held", "violated", "skipped"]
    reason: str = ""
    score: float | None = None
    """The similarity or difference behind the verdict, where there is one."""
    fields: tuple[str, ...] = ()
    """The dotted paths at which two structured answers differ."""
    detail: str = ""
    """What a reader should look at, such as the two sentences that conflict."""
    answers: tuple[str | None, str | None] | None = None
    """The two answers as the relation understood them, where a reply leans on the turns before it."""
