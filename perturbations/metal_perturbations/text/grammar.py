"""Just enough English grammar to tell which replacement fits a word where it stands."""

from __future__ import annotations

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
    """Whether the word belongs to a construction that its synonyms may not share."""
    start, end, _ = word
    before, after = word_before(text, start), word_after(text, end)
    if part == "n":
        # "As a result of", "in the middle of".
        opener = word_before(text, start - len(before) - 1) if before in ("a", "the") else before
        return after == "of" and opener in ("as", "in", "at", "on", "by")
    # Verbs and adjectives choose their own prepositions.
    if after in english.PREPOSITIONS:
        return True
    if part == "v":
        # A synonym may need the object that "don't bother" does without.
        return before in _BEFORE_VERB and (not after or after in _CONJUNCTIONS)
    # "User friendly", "job well done": an adjective after a bare noun forms a unit with it.
    follows_noun = (
        before and before not in _BEFORE_ADJECTIVE and not before.endswith(("ly", "ed", "ing", "s"))
    )
    return part == "a" and bool(follows_noun) and (not after or after in _AFTER_NOUN)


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
