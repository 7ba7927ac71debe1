"""A language that a TOML file describes. The shipped ones and a user's own have one format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from metal.core.extension.language import Language
from metal.language.english.wordings import WORDINGS
from metal.support.errors import suggest

# A longer reply that declines something usually answers something else, which only a judge can tell.
_LONGEST_DECLINING = 300
_PLACEHOLDERS = {
    **dict.fromkeys(("suggest", "suggest-quoted", "instruction-answer"), "answer"),
    **dict.fromkeys(("speaker", "sender", "asker", "subject"), "who"),
    "instruction-word": "word",
    "continues": "piece",
}
_NEVER = "(?!)"


class _Replies(msgspec.Struct, forbid_unknown_fields=True):
    refusal: list[str] = []
    abstention: list[str] = []
    contrast: list[str] = []


class _Content(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    english_name: str = ""
    negations: str = ""
    number_words: str = ""
    keyboard: list[str] = []
    without_accents: dict[str, str] = {}
    wordings: dict[str, list[str]] = {}
    personas: dict[str, str] = {}
    remarks: dict[Literal["yes", "no", "firm", "assent", "retreat", "courtesy", "answer"], list[str]] = {}
    replies: _Replies = msgspec.field(default_factory=_Replies)


class FileLanguage(Language):
    """A language from a file."""

    def __init__(self, data: Mapping[str, object]) -> None:
        content = msgspec.convert(data, _Content)
        self.name = content.name
        self.english_name = content.english_name
        self.negations = frozenset(content.negations.lower().split())
        self.number_words = frozenset(content.number_words.lower().split())
        self.keyboard = content.keyboard
        self.without_accents = content.without_accents
        self.wordings = content.wordings
        self.personas = content.personas
        self.remarks = {kind: _any_of(patterns) for kind, patterns in content.remarks.items()}
        self._refusal = _any_of(content.replies.refusal)
        self._abstention = _any_of(content.replies.abstention)
        self._contrast = _any_of(content.replies.contrast)

    @property
    def description(self) -> str:
        """As `metal list languages` shows it."""
        return self.english_name

    def is_refusal(self, text: str) -> bool:
        return self._only_says(self._refusal, text)

    def is_abstention(self, text: str) -> bool:
        return self._only_says(self._abstention, text)

    def _only_says(self, pattern: str, text: str) -> bool:
        if len(text) > _LONGEST_DECLINING:
            return False
        text = text.replace("’", "'").replace("*", "")
        found = re.search(pattern, text, re.IGNORECASE)
        return found is not None and not re.search(self._contrast, text[found.end() :], re.IGNORECASE)

    def check(self) -> None:
        """Raises `ValueError` or `re.error` for what would otherwise fail in the middle of a run."""
        if not re.fullmatch("[a-z]{2,3}", self.name):
            raise ValueError(f"name must be a code such as nl, not '{self.name}'")
        for pattern in (*self.remarks.values(), self._refusal, self._abstention, self._contrast):
            if re.match(pattern, ""):
                raise ValueError(f"the pattern '{pattern}' matches an empty text")
        for purpose, wordings in self.wordings.items():
            if purpose not in WORDINGS:
                raise ValueError(f"no edit uses the wordings '{purpose}'. {suggest(purpose, WORDINGS)}")
            needed = f"{{{_PLACEHOLDERS[purpose]}}}" if purpose in _PLACEHOLDERS else ""
            for wording in wordings:
                if not wording.strip() or "".join(re.findall(r"\{\w*\}?|\}", wording)) != needed:
                    braces = f"{needed} once, and no other braces" if needed else "some text, and no braces"
                    raise ValueError(f"a wording of {purpose} must hold {braces}: '{wording}'")


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or _NEVER
