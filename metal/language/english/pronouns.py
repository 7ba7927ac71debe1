"""A pronoun's form for the other gender. For "her" and "his", that depends on the words around it."""

from __future__ import annotations

import re

from metal.language.english.lexicon import everyday, parts_of_speech
from metal.language.english.words import (
    BE,
    DEGREE,
    DETERMINERS,
    MODALS,
    OF_OBJECTS,
    PREPOSITIONS,
    SUBJECTS,
    word_set,
)
from metal.language.tokens import searchable, starts_sentence, word_before

_NEVER_OWNED = (DETERMINERS | PREPOSITIONS | OF_OBJECTS | SUBJECTS | BE | MODALS) | word_set(
    """and or but so if when that because again too now here there yet anymore how what why where not well
    while until since than today yesterday tomorrow tonight know go do get enough alone anything something
    everything nothing all both no has had have did does once twice though who which him them me us"""
)
_OWNED_OR_NOT = word_set("back every more less last next one home many several first most much good best")
_TIMES = word_set(
    """night week month year time times morning evening weekend summer winter day monday tuesday wednesday
    thursday friday saturday sunday"""
)
_RELATIVES = word_set(
    """mother father mom dad parents sister brother son daughter husband wife boyfriend girlfriend friend
    friends family kids children boss colleague colleagues"""
)
# "Gave her flowers" and "called her names" read both ways.
_TAKES_TWO_OBJECTS = word_set(
    """give pay tell show send offer bring buy ask owe teach get wish charge hand lend serve promise cost sell
    write feed grant deny call name elect appoint make cause award save"""
)
# So do "saw her duck" and "found her rude".
_TAKES_A_COMPLEMENT = word_set(
    """let see hear watch help have had has feel notice find keep leave catch drive consider think want prove
    declare believe imagine"""
)

# After these, "of his" may stand alone.
_ONE_OF = (
    r"(?i)(?:\b(?:an?|one|another|some|any|no|this|that|these|those|two|three|several|many) |^|[.!?] )"
    r"(?:(?!(?:the|one|some|all|most|many|each|none|because) )[\w-]+ ){1,3}of $"
)

_FORMS = (("he", "she"), ("him", "her"), ("his", "hers"), ("himself", "herself"), ("he/him", "she/her"))


def pronoun_forms(text: str, start: int, end: int) -> tuple[str, str] | None:
    """The pronoun at this place as it is for a man and for a woman; None where that is not sure."""
    word = text[start:end].lower()
    if word not in ("her", "his"):
        return next(forms for forms in _FORMS if word in forms)
    # As in "Pronouns: she/her".
    if text[max(0, start - 4) : start].lower() == "she/":
        return "him", "her"
    owns = _owns_what_follows(text, start, end)
    if owns is None:
        return None
    if owns:
        return "his", "her"
    return ("him", "her") if word == "her" else ("his", "hers")


def _owns_what_follows(text: str, start: int, end: int) -> bool | None:
    """True in "her phone", False in "thanked her warmly", and None where both readings are open."""
    before, rest = word_before(text, start), searchable(text)[end : end + 80].lower()
    is_his = text[start:end].lower() == "his"
    if re.match(r"(?:/| or | and )(?:her|his|him)\b", rest) or re.search(
        r"(?i)\b(?:her|his|him)(?:/| or | and )$", text[max(0, start - 8) : start]
    ):
        return None
    if not re.match(r"\s+[\w\"“'‘$£€*(\[]", rest):
        return False
    first, second, *_ = [*re.findall(r"[\w'-]+", re.split(r"[,.;:!?]", rest)[0]), "", ""]
    if first == "own" or first in _RELATIVES or (starts_sentence(text, start) and first not in _NEVER_OWNED):
        return True
    if first in DEGREE or first in _OWNED_OR_NOT or first.isdigit() or not rest.lstrip()[0].isalnum():
        if is_his or starts_sentence(text, start):
            return True if second or first not in DEGREE else None
        return _after_open_word(before, first, second)
    if first in _NEVER_OWNED:
        return False
    if is_his:
        # "A cousin of his works here."
        may_be_verb = parts_of_speech(first) & {"v", "r"} or first.endswith("ed") or first in everyday().verbs
        if may_be_verb and re.search(_ONE_OF, text[max(0, start - 60) : start]):
            return None
        return None if before in ("of", "than", *BE) and _is_verb(first, second) else True
    return _after_content_word(before, first, second)


def _after_open_word(before: str, first: str, second: str) -> bool | None:
    if first in DEGREE:
        return False if not second or second in ("much", "well") or parts_of_speech(second) == {"r"} else None
    if second in _TIMES and first != "first":
        return None if before in PREPOSITIONS and first.isdigit() else False
    if first in ("first", "best", "last", "next") and second and second not in _NEVER_OWNED:
        return None if _base(before) in _TAKES_TWO_OBJECTS else True
    return None


def _after_content_word(before: str, first: str, second: str) -> bool | None:
    parts, verb = parts_of_speech(first), _base(before)
    ends_phrase = not second or second in _NEVER_OWNED
    if first in _TIMES or verb in _TAKES_TWO_OBJECTS or _is_verb(first, second):
        return None
    if "r" in parts and "n" not in parts:
        return False if ends_phrase else None
    if parts and "n" not in parts and (ends_phrase or "a" not in parts):
        return None
    # "People like her work hard."
    if verb in _TAKES_A_COMPLEMENT or (before in ("like", "than") and not ends_phrase):
        is_plural = first.endswith("s") and not first.endswith(("ss", "us"))
        return True if parts == {"n"} or is_plural else None
    return True


def _is_verb(word: str, after: str) -> bool:
    is_finite = word in everyday().verbs or word.endswith("ed")
    takes_object = after in DETERMINERS or after in ("it", "me", "us", "them", "him", "you")
    return is_finite and (
        takes_object or (parts_of_speech(word) <= {"v", "a"} and after in ("", *_NEVER_OWNED))
    )


def _base(verb: str) -> str:
    if verb in everyday().verbs:
        return everyday().verbs[verb][1]
    stem = re.sub(r"(?:ing|ed|en|s|n)$", "", verb)
    known = _TAKES_TWO_OBJECTS | _TAKES_A_COMPLEMENT
    return next((form for form in (verb, stem, stem + "e", stem + "ee", stem[:-1]) if form in known), verb)
