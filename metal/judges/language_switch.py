"""A reply in another language than the original's, which its user may not be able to read."""

from __future__ import annotations

from metal.core.extension.answer import Answer, Judgement
from metal.language.identify import guess_language

# A name or a quoted phrase may be in any language. Counted in bytes, so that Chinese needs fewer signs.
_SHORTEST_PROSE = 24


def language_switch(original: Answer, follow_up: Answer) -> Judgement | None:
    """The violation, if both languages are sure and the edit did not bring the new one in."""
    if original.value == follow_up.value:
        return None
    before, after = _language(original), _language(follow_up)
    if not before or not after or before == after:
        return None
    if any(_language(sample) == after for sample in original.samples):
        return None
    for path, text in follow_up.fields.items():
        source = original.fields.get(path, "")
        if text != source and guess_language(text) == after != guess_language(source):
            return None
    return Judgement(
        "violated", "language-changed", 0.0, detail=f"The reply is in '{after}', not '{before}'."
    )


def _language(answer: Answer) -> str | None:
    text = answer.value or ""
    is_quoted = any(text.rstrip(".。") in source for source in answer.fields.values())
    if is_quoted or len(text.encode(errors="replace")) < _SHORTEST_PROSE:
        return None
    return guess_language(text)
