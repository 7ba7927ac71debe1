"""Just enough English grammar to tell which replacement fits a word where it stands."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from metal.toolkit import english, word_before
from metal_perturbations.text.tokens import Word, is_name, word_after, word_set

_LINKS = english.BE | word_set(
    """be been being it's that's i'm we're they're you're he's she's isn't wasn't aren't weren't seems seemed
    looks looked feel feels felt tastes tasted sounds"""
)
_BEFORE_VERB = (
    english.SUBJECTS - {"it"}
    | english.MODALS
    | word_set("who must might don't didn't doesn't can't won't couldn't wouldn't i'll i've i'd we've never")
)
_VERB_ADVERBS = word_set("really just also still always absolutely totally highly definitely both all")
_AFTER_NOUN = (
    english.BE
    | english.PREPOSITIONS
    | english.MODALS
    | word_set("and or but that which i we has had have ever here")
)
_OBJECTS = english.DETERMINERS | word_set("it me us them him")
_CONJUNCTIONS = word_set("and or but if when unless because")
_BEFORE_ADJECTIVE = (
    english.DETERMINERS
    | english.DEGREE
    | _LINKS
    | _CONJUNCTIONS
    | _VERB_ADVERBS
    | _OBJECTS
    | word_set("not as how look get got")
)
_BEFORE_NOUN = english.DETERMINERS | word_set("no many several few two three other")
_PRONOUNS = word_set("someone somebody everyone everybody anyone anybody")
_COMPLEMENT = (
    r"(?: [\w']+){1,3} (?:up|out|off|down|away|back|over|on)\b"
    r"| (?:me|us|him|her|them|you) (?:an?|the|some|\w+ing)\b"
    r"| (?:so|not|home|put|twice)\b"
)


def part_of_speech(text: str, start: int, before: str, after: str, options: Mapping[str, object]) -> str:
    """The part of speech that a word's neighbours show, or `*` if they show none."""
    if before in _VERB_ADVERBS and word_before(text, start - len(before) - 1) in _BEFORE_VERB:
        return "v" if "v" in options else "*"
    if "v" in options and (before in _BEFORE_VERB or (before in ("to", "") and after in _OBJECTS)):
        return "v"
    if before in english.SUBJECTS - {"it", "you"}:
        return "r"
    if (
        "r" in options
        and "a" in english.everyday().synonyms.get(after, ())
        and before not in english.DETERMINERS - {"a"}
    ):
        return "r"
    ends_phrase = not after or after in _AFTER_NOUN
    if "a" in options and (before in english.DEGREE or (before in _LINKS and ends_phrase)):
        return "a"
    if before in english.DETERMINERS:
        wanted = "n" if ends_phrase else "a"
        return wanted if wanted in options or "v" in options else "*"
    return "*"


def is_bound(text: str, word: Word, part: str) -> bool:
    """Whether the word may be another part of speech here, or in a construction that its synonyms lack."""
    start, end, written = word
    before, after = word_before(text, start), word_after(text, end)
    may_be = english.parts_of_speech(written.lower()) - {part}
    if part == "n":
        return written.lower() not in _PRONOUNS and _is_bound_noun(text, start, before, after, "v" in may_be)
    # Verbs and adjectives choose their own prepositions.
    if after in english.PREPOSITIONS:
        return True
    if part == "v":
        return _is_bound_verb(text, end, before, after, bool(may_be))
    if part == "a":
        return _is_bound_adjective(before, after, may_be)
    return False


def _is_bound_noun(text: str, start: int, before: str, after: str, may_be_verb: bool) -> bool:
    earlier = word_before(text, start - len(before) - 1) if before else ""
    # "As a result of", "in the middle of".
    if after == "of" and (earlier if before in ("a", "the") else before) in ("as", "in", "at", "on", "by"):
        return True
    # In a compound such as "gift card" or "birthday gift", neither part stands alone.
    if after and after not in english.STOP_WORDS | _AFTER_NOUN and not _is_only_verb(after):
        return True
    if before in _BEFORE_NOUN:
        return False
    modifier = english.parts_of_speech(before)
    if may_be_verb:
        return not ("a" in modifier and earlier in _BEFORE_NOUN | english.DEGREE)
    return before not in english.STOP_WORDS and "n" in modifier and "a" not in modifier


def _is_only_verb(word: str) -> bool:
    return (word.endswith(("ed", "n't")) and len(word) > 4) or english.parts_of_speech(word) in ({"v"}, {"r"})


def _is_bound_verb(text: str, end: int, before: str, after: str, may_be_other: bool) -> bool:
    is_plain = before in _BEFORE_VERB | _VERB_ADVERBS | {"please", "it"} or after in _OBJECTS
    if before in _BEFORE_NOUN or (may_be_other and not is_plain):
        return True
    # "Finish eating", "pick the parcel up", "buy me a drink", "think so".
    if after.endswith("ing") or re.match(_COMPLEMENT, text[end : end + 60].lower()):
        return True
    # A synonym may need the object that "don't bother" does without.
    return not after or after in _CONJUNCTIONS


def _is_bound_adjective(before: str, after: str, may_be: set[str]) -> bool:
    ends_phrase = not after or after in _AFTER_NOUN
    # "Please slow the video", "it works best", "for the good of all".
    if "v" in may_be and (after in _OBJECTS or before in _BEFORE_VERB | {"to", "please"}):
        return True
    if ends_phrase and may_be and before in _BEFORE_NOUN:
        return True
    if "r" in may_be and (ends_phrase or after in english.STOP_WORDS) and before not in _LINKS:
        return bool(before) and before not in english.DEGREE
    # "User friendly", "job well done": an adjective after a bare noun forms a unit with it.
    follows_noun = (
        before and before not in _BEFORE_ADJECTIVE and not before.endswith(("ly", "ed", "ing", "s"))
    )
    return bool(follows_noun) and ends_phrase


def fitting(text: str, word: Word, options: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """Those of a word's replacements that fit here: none in a name, compound or set phrase."""
    start, end, written = word
    if text[end : end + 1] == "-" or text[start - 1 : start] == "-" or is_name(text, start, written):
        return ()
    before, after, folded = word_before(text, start), word_after(text, end), written.lower()
    fixed = english.everyday().collocations
    if f"{before} {folded}" in fixed or f"{folded} {after}" in fixed:
        return ()
    if after and written.istitle() and after != "i" and text[end + 1 : end + 3].istitle():
        return ()
    return options.get(part_of_speech(text, start, before, after, options), ())
