"""What spelling shows of a rewrite: a number, name, code or negation that it has lost or made up."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher

from metal.language.english import PREPOSITIONS, STOP_WORDS, english_words
from metal.language.english.amounts import Amount, amounts, missing
from metal.language.identify import likely_language
from metal.language.numbers import amounts_in, with_english_numbers
from metal.language.shipped import shipped_languages
from metal.language.tokens import starts_sentence

_WORD = re.compile(r"[^\W\d_]+(?:['’]t\b)?")
# Addresses, paths, placeholders and codes such as BH-7731, which must stay letter for letter.
_LITERAL = re.compile(
    r"https?://[!-~]*\w|[\w.+-]+@[\w.-]*\w|\{\w+\}|`[^`\n]+`|\b[A-Z]+-?\d[A-Z\d-]*\b|\b[a-z]+_[a-z_]+\b",
    re.ASCII,
)
_FIGURE = r"\d+(?:[.,]\d+)*(?: (?:million|billion))?"
_OPENER = re.compile(r"how|oh|ok|okay|hi|hey|(?:every|any|some|no)(?:thing|one|body)")
_LATIN = re.compile(r"[A-Za-zÀ-ɏ]")
_CAPITALISES_NOUNS = ("de", "lb")
# Munich and München are this alike.
_SAME_NAME = 0.6


def lost_fact(original: str, text: str, language: str | None) -> str | None:
    """For a rewrite in the same language."""
    if _lost_number(original, text, language) or _lost_number(text, original, language):
        return "edit-changed-number"
    folded = text.casefold()
    if _lost_literal(original, text) or any(
        name.casefold() not in folded for name in _names(original, language)
    ):
        return "edit-lost-name"
    if _is_negated(original, language) != _is_negated(text, language):
        return "edit-changed-negation"
    return None


def lost_in_translation(original: str, text: str, language: str | None, into: str) -> str | None:
    """A name is looked for only in Latin letters, since other scripts spell it anew."""
    if likely_language(text, {language or "en": 0.5, into: 0.5}) not in (into, None):
        return "edit-not-translated"
    if missing(_in_digits(original, language), _in_digits(text, into)):
        return "edit-changed-number"
    if _lost_literal(original, text):
        return "edit-lost-name"
    words = _WORD.findall(_without_accents(text))
    if all(map(_LATIN.match, words)):
        names = [_without_accents(name) for name in _names(original, language) if not _is_translated(name)]
        if not all(any(_is_like(name, word) for word in words) for name in names if _LATIN.match(name)):
            return "edit-lost-name"
    return None


def _lost_number(original: str, text: str, language: str | None) -> bool:
    """As words, "one" and "first" come and go with the grammar."""
    has_digit_one = (1.0,) in (amount.values for amount in _in_digits(original, language))
    lost = missing(_exact(amounts_in(original, language)), _exact(amounts_in(text, language)))
    return any(amount.values != (1.0,) or has_digit_one for amount in lost)


def _exact(found: Iterable[Amount]) -> list[Amount]:
    return [amount._replace(margin=0) for amount in found]


def _in_digits(text: str, language: str | None) -> list[Amount]:
    """Without their units, which another language words otherwise."""
    return _exact(amounts(" ; ".join(re.findall(_FIGURE, with_english_numbers(text, language)))))


def _lost_literal(original: str, text: str) -> bool:
    return any(literal not in text for literal in _LITERAL.findall(original))


def _names(text: str, language: str | None) -> list[str]:
    """Words with a capital that no rule of spelling explains."""
    if language in _CAPITALISES_NOUNS:
        return []
    words = [word for word in _WORD.finditer(text) if len(word[0]) > 1 and word[0][0].isupper()]
    # In a headline or in shouting, a capital marks nothing.
    is_marked = 2 * len(words) <= len(_WORD.findall(text))
    return [
        word[0]
        for word in words
        if (is_marked and not (word[0].isupper() or starts_sentence(text, word.start())))
        or (language == "en" and word[0].isalpha() and not _is_english(word[0].lower()))
    ]


def _is_english(word: str) -> bool:
    known = (english_words(), STOP_WORDS, PREPOSITIONS)
    return any(word in words for words in known) or bool(_OPENER.fullmatch(word))


def _is_translated(name: str) -> bool:
    """Days, months, countries, languages, abbreviations, and names that are words, such as Labour Day."""
    from babel import Locale

    locale = Locale("en")
    is_date = bool(amounts(f"in {name.removesuffix('s')}"))
    is_listed = name in locale.territories.values() or name in locale.languages.values()
    return is_date or is_listed or name.isupper() or _is_english(name.lower())


def _without_accents(text: str) -> str:
    return "".join(part for part in unicodedata.normalize("NFD", text) if not unicodedata.combining(part))


def _is_like(name: str, word: str) -> bool:
    return SequenceMatcher(None, name.casefold(), word.casefold()).ratio() >= _SAME_NAME


def _is_negated(text: str, language: str | None) -> bool:
    locale = shipped_languages().get(language or "")
    return locale is not None and any(map(locale.is_negation, _WORD.findall(text.lower())))
