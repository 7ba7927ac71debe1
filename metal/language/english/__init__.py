"""English: its words, numbers, pronouns and refusals. Plugins reach it as `toolkit.english`."""

from __future__ import annotations

from metal.core.extension.language import Language
from metal.language.digits import plain_number
from metal.language.english.amounts import NUMBER_WORDS, in_words
from metal.language.english.lexicon import english_words, everyday, parts_of_speech, wordnet
from metal.language.english.pronouns import pronoun_forms
from metal.language.english.refusals import is_refusal
from metal.language.english.remarks import REMARKS
from metal.language.english.wordings import WORDINGS
from metal.language.english.words import (
    BE,
    DEGREE,
    DETERMINERS,
    MODALS,
    NEGATION,
    NEGATIONS,
    NOT,
    OF_OBJECTS,
    POSSESSIVES,
    PREPOSITIONS,
    STOP_WORDS,
    SUBJECTS,
    is_negation,
)

__all__ = [
    "BE",
    "DEGREE",
    "DETERMINERS",
    "MODALS",
    "NEGATION",
    "NEGATIONS",
    "NOT",
    "NUMBER_WORDS",
    "OF_OBJECTS",
    "POSSESSIVES",
    "PREPOSITIONS",
    "STOP_WORDS",
    "SUBJECTS",
    "English",
    "english_words",
    "everyday",
    "in_words",
    "is_negation",
    "is_refusal",
    "parts_of_speech",
    "plain_number",
    "pronoun_forms",
    "wordnet",
]


class English(Language):
    """English."""

    name = "en"
    english_name = "English"
    negations = NEGATIONS
    number_words = NUMBER_WORDS
    wordings = WORDINGS
    remarks = REMARKS

    def is_negation(self, word: str) -> bool:
        return is_negation(word)

    def is_refusal(self, text: str) -> bool:
        return is_refusal(text)
