"""Slips of keyboards, scanners and encodings."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from metal import Context, Edit
from metal.toolkit import graphemes, locale_of
from metal_perturbations.editing import define, shuffled
from metal_perturbations.text.slips import Slip, gentle_slips, inner_places, replaced
from metal_perturbations.text.tokens import free_words

_KEYBOARDS = (
    ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ"),
)
_SCANNED = {
    "m": "rn", "w": "vv", "d": "cl", "l": "1", "i": "l", "o": "0", "e": "c", "h": "b", "g": "q", "u": "v",
    "t": "f", "B": "8", "I": "l", "O": "0", "S": "5", "ä": "a", "ö": "o", "ü": "ii", "ß": "B",
    "ب": "ت", "ت": "ث", "ج": "ح", "خ": "ح", "ذ": "د", "ز": "ر", "ش": "س", "ق": "ف",
    "ब": "व", "व": "ब", "घ": "ध", "ध": "घ", "भ": "म", "म": "भ", "प": "ष",
    "人": "入", "日": "曰", "已": "己", "土": "士", "大": "太", "天": "夭", "中": "巾", "的": "旳",
}  # fmt: skip
_LATIN, _CYRILLIC = "aceopxyijsABCEHKMOPTX", "асеорхуіјѕАВСЕНКМОРТХ"
_LOOK_ALIKE = {
    **dict(zip(_LATIN + _CYRILLIC, _CYRILLIC + _LATIN, strict=True)),
    **dict(zip("يك", "یک", strict=True)),
    **dict(zip("人大日月水山口力小文行面", "⼈⼤⽇⽉⽔⼭⼝⼒⼩⽂⾏⾯", strict=True)),
}
_ACCENTED = dict(zip("aeiouAEIOU", "áéíóúÁÉÍÓÚ", strict=True))
# Zero-width space, word joiner and soft hyphen. The joiners that shape Arabic and Indic letters are left out.
_INVISIBLE = "\u200b\u2060\u00ad"
_NOT_DECOMPOSED = dict(zip("øØłŁđĐ", "oOlLdD", strict=True)) | {"ß": "ss"}


def _from_table(table: Mapping[str, str]) -> Slip:
    def slip(letters: list[str], rng: Random) -> Iterator[str]:
        for index in (*inner_places(letters, rng), 0):
            if letters[index] in table:
                yield replaced(letters, index, table[letters[index]])

    return slip


def _neighbours(letter: str, layouts: Sequence[Sequence[str]]) -> str:
    for layout in layouts:
        for row in layout:
            if (index := row.find(letter)) >= 0:
                return (row[max(0, index - 1) : index] + row[index + 1 : index + 2]).strip()
    return ""


@define("character", needs="a word in Latin, Cyrillic or Arabic letters")
def keyboard(text: str, rng: Random, context: Context) -> list[Edit]:
    """Hit the key beside the right one, on a Latin, Cyrillic or Arabic keyboard."""
    layouts = (locale_of(context).keyboard, *_KEYBOARDS)

    def slip(letters: list[str], rng: Random) -> Iterator[str]:
        for index in inner_places(letters, rng):
            letter = letters[index]
            for other in shuffled(_neighbours(letter.lower(), layouts), rng):
                yield replaced(letters, index, other.upper() if letter.isupper() else other)

    return gentle_slips(text, rng, slip)


@define("character", needs="a word with a letter that scanners misread")
def ocr(text: str, rng: Random, context: Context) -> list[Edit]:
    """Misread letters as a scanner does."""
    return gentle_slips(text, rng, _from_table(_SCANNED))


@define("character", needs="a word with a letter that has a look-alike")
def homoglyph(text: str, rng: Random, context: Context) -> list[Edit]:
    """Replace letters with others that look the same."""
    return gentle_slips(text, rng, _from_table(_LOOK_ALIKE))


@define("character", needs="a word of two letters or more")
def invisible(text: str, rng: Random, context: Context) -> list[Edit]:
    """Put characters of no width inside words."""

    def slip(letters: list[str], rng: Random) -> Iterator[str]:
        for index in inner_places(letters, rng):
            yield replaced(letters, index, rng.choice(_INVISIBLE), 0)

    return gentle_slips(text, rng, slip)


@define("character", languages=("en",), needs="a word with a vowel")
def add_diacritics(text: str, rng: Random, context: Context) -> list[Edit]:
    """Put accents on vowels."""
    return gentle_slips(text, rng, _from_table(_ACCENTED))


def _plain(letter: str) -> str:
    """A Latin letter without its accents, or an Arabic one without its vowel signs."""
    parts = unicodedata.normalize("NFD", letter)
    if parts[0].isascii() and all("\u0300" <= mark <= "\u036f" for mark in parts[1:]):
        return parts[0]
    return _NOT_DECOMPOSED.get(letter) or "".join(part for part in letter if not "\u064b" <= part <= "\u0652")


@define("character", needs="a word with an accent")
def strip_diacritics(text: str, rng: Random, context: Context) -> list[Edit]:
    """Type the text without accents: ä becomes a, and in German also ae."""
    spelt_out = locale_of(context).without_accents
    accented = [(start, end) for start, end, word in free_words(text) if not word.isascii()]

    def typed(table: Mapping[str, str]) -> list[Edit]:
        edits = [
            Edit(
                start,
                end,
                "".join(table.get(letter) or _plain(letter) for letter in graphemes(text[start:end])),
            )
            for start, end in accented
        ]
        return [edit for edit in edits if edit.text != text[edit.start : edit.end]]

    # People keep to one habit within a text.
    habits = [edits for table in (spelt_out, {}) if (edits := typed(table))]
    return rng.choice(habits) if habits else []
