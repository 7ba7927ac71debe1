"""Whether an answer is the expected one."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import metal
from metal import toolkit

# A number stays whole, so 4 is not found in -4 or 4.5. Scripts without spaces go by characters.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[^\W{_UNSPACED}]+|\S"
_UNDERSCORE_EMPHASIS = re.compile(r"(?<!\w)(_+)([^_\n]+)\1(?!\w)")
_WRAPPING = " \t\r\n.。!*`\"'"


def _tokens(text: str) -> list[str]:
    import regex

    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("−", "-")
    text = _UNDERSCORE_EMPHASIS.sub(r"\2", text)
    return [
        toolkit.english.plain_number(token) for token in regex.findall(_TOKEN, text.strip(_WRAPPING) or text)
    ]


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
        self._kind = session.get("answers", self._task.answer)
        if match and not self._kind.free_text:
            raise metal.MetalError(
                f"--match is for free text, and this task's answer is a {self._task.answer}."
            )
        default = "similar" if self._kind.free_text else self._task.answer
        self.match = match or ("contains" if self._task.answer == "text" else default)
        self.answers = [self._expected(record) for record in session.records]

    def met(self, index: int, answer: metal.Answer) -> bool | None:
        expected = self.answers[index]
        if answer.value is None:
            return False
        if self.match == "score":
            return math.isclose(float(expected), float(answer.value))
        if self.match == "contains":
            return contains(expected, answer.value)
        if self.match == "exact":
            return same_text(expected, answer.value)
        if self.match in ("label", "choice"):
            return expected == answer.value
        relation = self._session.get("relations", "distance")
        verdict = relation.judge(self._reference(index, answer), answer, self._judging).verdict
        return None if verdict == "skipped" else bool(verdict == "held")

    def prepare(self, answers: Sequence[tuple[int, metal.Answer]]) -> None:
        """Have the judge decide in one batch what `met` will ask of it."""
        if self.match not in ("score", "contains", "exact", "label", "choice"):
            self._kind.prepare([(self._reference(*each), each[1]) for each in answers], self._judging)

    @cached_property
    def _judging(self) -> metal.Judging:
        return metal.Judging(self._task, self._session.encoder, self._kind, self._session.judge)

    def _reference(self, index: int, answer: metal.Answer) -> metal.Answer:
        expected = self.answers[index]
        read = self._read(expected, answer.fields)
        return replace(
            read or metal.Answer(metal.Reply(expected), expected, (expected,)), fields=answer.fields
        )

    def _read(self, text: str, fields: Mapping[str, str]) -> metal.Answer | None:
        answer: metal.Answer | None = self._kind.reference(text, self._task, fields)
        return answer if answer and answer.value is not None else None

    def _expected(self, record: metal.Record) -> str:
        if record.label is None:
            raise metal.MetalError(
                f"The input {record.id!r} has no expected answer. Fill in the column 'label', name another "
                "with --column label=NAME, or use --oracle relations or --oracle person."
            )
        expected: str | None = record.label
        if self.match == "label":
            expected = toolkit.match_label(self._task, record.label)
        elif not self._kind.free_text:
            answer = self._read(record.label, record.fields)
            if answer is None or self.match in ("score", "choice"):
                expected = answer.value if answer else None
        if expected is None:
            wanted = {"label": f"one of {', '.join(self._task.labels)}", "score": "a number"}.get(
                self.match, f"an answer of the kind '{self.match}'"
            )
            raise metal.MetalError(
                f"The input {record.id!r} expects {record.label[:50]!r}, which is not {wanted}."
            )
        return expected
