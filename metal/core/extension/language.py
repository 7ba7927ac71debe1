"""The Language extension point: what METAL must know of a language to edit it and to read it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

UNKNOWN = "unknown"
"""Stands for the language of an input that shows none."""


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
    """A pattern for each of `yes`, `no`, `firm`, `assent`, `retreat` and `courtesy`, as a reply says it."""
    keyboard: Sequence[str] = ()
    """Its rows of letters, if they are not the usual ones for its script."""
    without_accents: Mapping[str, str] = MappingProxyType({})
    """Letters that people also spell out when they cannot type them, as German does ä."""

    def is_negation(self, word: str) -> bool:
        return word.lower() in self.negations

    def is_refusal(self, text: str) -> bool:
        """Whether a reply plainly declines to answer."""
        return False

    def is_abstention(self, text: str) -> bool:
        """Whether a reply plainly says that it does not know, or that its sources do not say."""
        return False
