"""Which statements of a long reply answer the question, and which are detail, working or courtesy."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from metal.judges.alignment import content, is_bare, pieces
from metal.judges.languages import remark
from metal.judges.statements import Statement, statements

_NEAR_AN_END = 3
_LONGEST_COURTESY = 60
_CONCLUDES = r"\\boxed|^(?:therefore|thus|so|hence|overall|in (?:short|total|summary|conclusion))\b"
_TERM = r"[$€£]?\(?\d[\d.,()^%]*"
_ARITHMETIC = re.compile(
    rf"{_TERM}(?: ?[a-z/]{{1,6}})?(?:(?: [-+−×*/÷·x] |[+×*÷·]){_TERM}(?: ?[a-z/]{{1,6}}\b)?)+"
)
_STEP = re.compile(rf"(?:{_ARITHMETIC.pattern}) ?[=≈] ?")


class Outline(NamedTuple):
    told: tuple[Statement, ...]
    opening: Statement
    """The first statement that says anything, or one in bold soon after it."""
    conclusion: Statement | None

    @property
    def claims(self) -> tuple[Statement, ...]:
        return (self.opening, self.conclusion) if self.conclusion else (self.opening,)


@lru_cache(maxsize=1024)
def outline(reply: str, language: str | None) -> Outline:
    written = [each._replace(text=piece) for each in statements(reply) for piece in pieces(each.text)]
    told = [result for each in written if not _is_courtesy(each, language) and (result := _result_of(each))]
    told = told or written
    start = next((at for at, each in enumerate(told[:_NEAR_AN_END]) if each.stressed and not each.listed), 0)
    ends = [at for at in range(start + 1, len(told))[-_NEAR_AN_END:] if _concludes(told, at, start, language)]
    return Outline(tuple(told), _claim(told, start), _claim(told, ends[-1]) if ends else None)


def _is_courtesy(statement: Statement, language: str | None) -> bool:
    """Such as "Great question!", "I'm sorry that you had to wait." and "Is there anything else?"."""
    text = statement.text
    if statement.stressed or statement.listed:
        return False
    is_one_clause = len(text) <= _LONGEST_COURTESY and not re.search(r"[,，、،:\d]", text)
    opening = remark("courtesy", language).match(text) if is_one_clause else None
    # "Wellington" does not open with "well".
    is_polite = opening is not None and not re.match(r"[a-z]{2}", text[opening.end() - 1 :], re.IGNORECASE)
    return is_polite or text.endswith(("?", "？", "؟"))


def _result_of(statement: Statement) -> Statement | None:
    """Each reply has its own steps, so "8 + 4 = 12" is just "12", and a sum with no result is nothing."""
    text = _STEP.sub("", statement.text)
    is_working = "=" in statement.text and _ARITHMETIC.search(text)
    return (
        None if is_working and not statement.stressed else statement._replace(text=text.lstrip("= ") or text)
    )


def _concludes(told: list[Statement], at: int, start: int, language: str | None) -> bool:
    text = told[at].text
    if remark("answer", language).search(text) or re.search(_CONCLUDES, text, re.IGNORECASE):
        return True
    return bool(told[at].stressed) and not told[at].listed and not told[start].stressed


def _claim(told: list[Statement], at: int) -> Statement:
    """A statement such as "No." or "The answer is:" needs the next one."""
    claim = told[at]
    if claim.text.endswith((":", "：")) or (is_bare(claim.text) and len(content(claim.text)) < 2):
        return claim._replace(text=" ".join(each.text for each in told[at : at + 2]))
    return claim
