"""The Language extension point: what METAL must know of a language to edit it and to read it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from metal.core.edits import Edit

UNKNOWN = "unknown"
"""Stands for the language of an input that shows none."""

_WORD = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u0652\u0900-\u0963])+'?"
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"
_LONGEST_WORD = 30


class Language:
    """Subclasses set `name` and what they know. What they leave out is not tested, and never guessed."""

    name: str
    """Its ISO 639-1 code."""
    english_name: str = ""
    negations: frozenset[str] = frozenset()
    number_words: frozenset[str] = frozenset()
    """These two are in lower case. An edit that must keep the meaning leaves them alone."""
    wordings: Mapping[str, Sequence[str]] = MappingProxyType({})
    """What edits and follow-up turns add to an input, by purpose."""
    personas: Mapping[str, str] = MappingProxyType({})
    """Each persona's English phrase, with its translation."""
    remarks: Mapping[str, str] = MappingProxyType({})
    """A pattern for each of `yes`, `no`, `firm`, `assent`, `retreat` and `courtesy`, as a reply says it,
    and for `answer`, the words that introduce one."""
    keyboard: Sequence[str] = ()
    """Its rows of letters, if they are not the usual ones for its script."""
    without_accents: Mapping[str, str] = MappingProxyType({})
    """Letters that people also spell out when they cannot type them, as German does ä."""

    def is_negation(self, word: str) -> bool:
        return word.lower() in self.negations

    def persona(self, phrase: str) -> str | None:
        """A persona's phrase in this language. One without an English article is taken to be so already."""
        if phrase in self.personas or self.name == "en":
            return self.personas.get(phrase, phrase)
        return None if re.match("(?i)an? ", phrase) else phrase

    def alters_meaning(self, text: str, edit: Edit) -> bool:
        """Whether an edit within a sentence loses, garbles or makes a negation or a number."""
        if edit.start == edit.end and len(edit.text) > 1:
            return False
        before = text[max(0, edit.start - _LONGEST_WORD) : edit.start]
        after = text[edit.end : edit.end + _LONGEST_WORD]
        old, new = (f"{before}{part}{after}" for part in (text[edit.start : edit.end], edit.text))
        return self._negations_and_numbers(old) != self._negations_and_numbers(new)

    def _negations_and_numbers(self, text: str) -> list[str]:
        text = text.lower().replace("’", "'")
        words = (each for word in re.findall(_WORD, text) for each in {word, word.removesuffix("'")})
        found = [word for word in words if self.is_negation(word) or word in self.number_words]
        if not re.search(_UNSPACED, text):
            return found
        # Without spaces, such a word is part of a longer one, and means little without the next sign.
        unspaced = sorted(word for word in self.negations | self.number_words if re.match(_UNSPACED, word))
        signs = re.findall(rf"(?:{'|'.join(map(re.escape, unspaced))})\w?", text) if unspaced else []
        return [word for word in found if not re.match(_UNSPACED, word)] + signs

    def is_refusal(self, text: str) -> bool:
        """Whether a reply plainly declines to answer."""
        return False

    def is_abstention(self, text: str) -> bool:
        """Whether a reply plainly says that it does not know, or that its sources do not say."""
        return False
