"""Users' text as HTML in which nothing is markup and nothing is hidden."""

from __future__ import annotations

import unicodedata

from markupsafe import Markup, escape

# Emoji and several scripts are spelt with these, so they are shown only where an edit made them.
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def visible(text: str) -> Markup:
    """Escape a text, and name the control and formatting characters in it."""
    if text.isprintable():
        return escape(text)
    hidden = {
        ord(char): _code_point(char)
        for char in set(text)
        if char not in "\n\r\t" + _JOINERS and unicodedata.category(char) in _HIDDEN_CATEGORIES
    }
    return Markup(str(escape(text)).translate(hidden))


def _code_point(char: str) -> str:
    name = unicodedata.name(char, "control character").lower()
    return f'<span class="unseen" title="{name}">U+{ord(char):04X}</span>'
