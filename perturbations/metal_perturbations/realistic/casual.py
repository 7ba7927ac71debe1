"""A text as people type it on a phone."""

from __future__ import annotations

import re
from random import Random

from metal import Context, Edit
from metal.toolkit import apply_edits, derive_edits, english, locale_of
from metal_perturbations import formatting, noise
from metal_perturbations.editing import define, without_clashes
from metal_perturbations.text.tokens import find, is_negation

# Without its apostrophe, "we'll" or "I'd" would be another word.
_APOSTROPHE = (
    r"(?i)(?<=[a-z]n)'(?=t\b)|(?<=\bi)'(?=m\b|ve\b)|(?:(?<=\bwhat)|(?<=\bthat)|(?<=\bthere))'(?=s\b)"
)
_COMMA = r"\b(\w+),(?= ([^\W\d]\w*))"
_LAST_STOP = r"(?<=\w\w)(?:[.。]|!+)(?=\s*\Z)"
_LONGEST_ACRONYM = 3
_LONGEST_TYPED = 2_000


def _without_capitals(text: str, rng: Random, context: Context) -> list[Edit]:
    """ "US" and "IT" are other words in small letters, and "plan A" is no article."""

    def is_acronym(start: int, end: int) -> bool:
        word = text[start:end]
        if not word.isupper() or word == "I" or len(word) > _LONGEST_ACRONYM:
            return False
        return start > 0 if len(word) == 1 else word.lower() in (*english.STOP_WORDS, "us", "who")

    return [edit for edit in formatting.lowercase.edits(text, rng, context) if not is_acronym(*edit[:2])]


def _little_punctuation(text: str, rng: Random, context: Context) -> list[Edit]:
    """A question mark stays, and so does the comma of "no, cancel it"."""
    marks = [match.span() for pattern in (_APOSTROPHE, _LAST_STOP) for match in find(pattern, text)]
    marks += (
        (match.end() - 1, match.end())
        for match in find(_COMMA, text)
        if match[1].isalpha() and not any(map(is_negation, match.groups()))
    )
    return without_clashes(Edit(start, end, "") for start, end in marks)


def _short_forms(text: str, rng: Random, context: Context) -> list[Edit]:
    forms = (entry.partition("=") for entry in locale_of(context).wordings.get("short-forms", ()))
    return without_clashes(
        Edit(*match.span(), short)
        for long, _, short in forms
        for match in find(rf"(?<![\w'-]){re.escape(long)}(?![\w'-])", text)
    )


def _one_slip(text: str, rng: Random, context: Context) -> list[Edit]:
    return rng.sample(slips, 1) if (slips := noise.keyboard.edits(text, rng, context)) else []


@define("default", suits=("short",), needs="a word, in a text short enough to type on a phone")
def casual(text: str, rng: Random, context: Context) -> list[Edit]:
    """Type it as on a phone: no capitals or accents, little punctuation, a slip and short forms."""
    if len(text) > _LONGEST_TYPED:
        return []
    typed = text
    # The slip comes first, while capitals still mark the names that it spares.
    for step in (
        _one_slip,
        _without_capitals,
        _short_forms,
        noise.strip_diacritics.edits,
        _little_punctuation,
    ):
        typed = apply_edits(typed, step(typed, rng, context))
    return list(derive_edits(text, typed))
