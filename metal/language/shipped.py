"""The languages that come with METAL."""

from __future__ import annotations

import tomllib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from metal.core.extension.language import UNKNOWN, Language
from metal.language.english import English
from metal.language.language_file import FileLanguage

if TYPE_CHECKING:
    from metal.core.extension.perturbation import Context


@cache
def shipped_languages() -> dict[str, Language]:
    files = sorted((Path(__file__).parent / "data").glob("*.toml"))
    languages = [English(), *(FileLanguage(tomllib.loads(file.read_text("utf-8"))) for file in files)]
    return {language.name: language for language in languages}


def locale_of(context: Context) -> Language:
    """What is known of a text's language. Outside a run, a context that names none is in English."""
    return context.locale or shipped_languages().get(context.language or "en") or _any_language()


@cache
def _any_language() -> Language:
    """It has no wordings, and spares what is a negation or a number in any shipped language."""
    language, known = Language(), shipped_languages().values()
    language.name = UNKNOWN
    language.negations = frozenset().union(*(each.negations for each in known))
    language.number_words = frozenset().union(*(each.number_words for each in known))
    return language
