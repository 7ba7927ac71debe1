"""The Language extension point: what METAL must know of a language to edit it and to read it."""

from __future__ import annotations


class Language:
    """Subclasses set `name` and what they know. What they leave out is not tested, and never guessed."""

    name: str
    """Its ISO 639-1 code."""
    negations: frozenset[str] = frozenset()
    number_words: frozenset[str] = frozenset()
    """These two are in lower case. An edit that must keep the meaning leaves them alone."""

    def is_negation(self, word: str) -> bool:
        return word.lower() in self.negations

    def is_refusal(self, text: str) -> bool:
        """Whether a reply plainly declines to answer."""
        return False
