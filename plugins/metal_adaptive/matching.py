"""Whether an answer is the expected one."""

from __future__ import annotations

import math
import re
import unicodedata

import metal
from metal import toolkit

# A number stays whole, so 4 is not found in -4 or 4.5. Scripts without spaces go by characters.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[^\W{_UNSPACED}]+|\S"
_GROUPED_NUMBER = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_DECIMAL = re.compile(r"-?\d+\.\d+")
_UNDERSCORE_EMPHASIS = re.compile(r"(?<!\w)(_+)([^_\n]+)\1(?!\w)")
_WRAPPING = " \t\r\n.。!*`\"'"


def _tokens(text: str) -> list[str]:
    import regex

    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("−", "-")
    text = _UNDERSCORE_EMPHASIS.sub(r"\2", text)
    return [_plain_number(token) for token in regex.findall(_TOKEN, text.strip(_WRAPPING) or text)]


def _plain_number(token: str) -> str:
    if _GROUPED_NUMBER.fullmatch(token):
        token = token.replace(",", "")
    return token.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(token) else token


def same_text(expected: str, answer: str) -> bool:
    """Equal but for case, spacing, emphasis, the format of numbers and a final stop."""
    return _tokens(expected) == _tokens(answer)


def contains(expected: str, answer: str) -> bool:
    """The expected words stand whole and in a row in the answer."""
    wanted, given = _tokens(expected), _tokens(answer)
    return any(given[start : start + len(wanted)] == wanted for start in range(len(given)))


class Expectations:
    """The data's expected answers, all checked before any call is made."""

    def __init__(self, session: toolkit.Session, match: str | None) -> None:
        self._session, self._task = session, session.task
        if match and self._task.answer in ("label", "score"):
            raise metal.MetalError(
                f"--match is for free text, and this task's answer is a {self._task.answer}."
            )
        self.match = match or {"label": "label", "score": "score", "text": "contains"}.get(
            self._task.answer, "similar"
        )
        self.answers = [self._expected(record) for record in session.records]

    def met(self, index: int, answer: metal.Answer) -> bool:
        expected = self.answers[index]
        if answer.value is None:
            return False
        if self.match == "score":
            return math.isclose(float(expected), float(answer.value))
        if self.match == "contains":
            return contains(expected, answer.value)
        if self.match == "exact":
            return same_text(expected, answer.value)
        if self.match == "similar":
            judging = metal.Judging(self._task, self._session.encoder)
            relation = self._session.get("relations", "distance")
            return bool(relation.judge(self._read(expected), answer, judging).verdict == "held")
        return expected == answer.value

    def _read(self, text: str) -> metal.Answer:
        answer = toolkit.read_answer(self._task, metal.Reply(text))
        if answer.value is None and self.match == "similar":
            return metal.Answer(answer.reply, text, (text,))
        return answer

    def _expected(self, record: metal.Record) -> str:
        if record.label is None:
            raise metal.MetalError(
                f"The input {record.id!r} has no expected answer. Fill in the column 'label', name another "
                "with --column label=NAME, or use --oracle relations or --oracle person."
            )
        expected: str | None = record.label
        if self.match == "label":
            expected = toolkit.match_label(self._task, record.label)
        elif self.match == "score":
            expected = self._read(record.label).value
        if expected is None:
            wanted = f"one of {', '.join(self._task.labels)}" if self.match == "label" else "a number"
            raise metal.MetalError(
                f"The input {record.id!r} expects {record.label[:50]!r}, which is not {wanted}."
            )
        return expected
