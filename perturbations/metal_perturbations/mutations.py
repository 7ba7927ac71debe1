"""MuCS's five text operators. Each makes one small change; in code, to a comment."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from random import Random

from metal import Context, Edit
from metal.toolkit import english, word_before
from metal_perturbations.code.source import comments
from metal_perturbations.editing import (
    ENGLISH,
    at_rate,
    capitalised,
    define,
    first_edits,
    gentle_count,
    has_trait,
    insert,
    reword,
    shuffled,
    without_clashes,
)
from metal_perturbations.text.tokens import (
    Word,
    free_words,
    is_name,
    is_negation,
    is_unspaced,
    word_after,
    word_set,
    words,
)
from metal_perturbations.words import any_synonym, everyday_synonyms

_ANY_INPUT = ("short", "long", "code")
_DELETE_RATE = 0.01
_MARKS = ".;?:!,"
_DISPENSABLE = word_set("the an a very really just quite actually also der die das ein eine")


def _open_words(text: str, context: Context) -> list[Word]:
    found = free_words(text) if context.profile == "gentle" else words(text)
    if not has_trait(context, "code"):
        return found
    # A word between spaces can go or change without opening, closing or escaping anything.
    inside = {
        match.span()
        for start, end in comments(text)
        for match in re.compile(r"(?<= )[^\W\d]+(?=[\s.,;:!?]|$)").finditer(text, start, end)
    }
    return [word for word in found if word[:2] in inside]


def _content_words(text: str, rng: Random, context: Context) -> Iterator[Word]:
    return shuffled(
        (word for word in _open_words(text, context) if word[2].lower() not in english.STOP_WORDS), rng
    )


def _beside_negation(text: str, word: Word) -> bool:
    return is_negation(word_before(text, word[0])) or is_negation(word_after(text, word[1]))


def _carries_meaning(text: str, word: Word) -> bool:
    start, _, written = word
    tables, folded = english.everyday(), written.lower()
    return folded in tables.praise or folded in tables.blame or is_name(text, start, written)


def _deletion(text: str, word: Word) -> Edit:
    start, end, _ = word
    if text[start - 1 : start] == " " and start > 0:
        return Edit(start - 1, end, "")
    following = word_after(text, end)
    if following and text[start].isupper() and text[end + 1 : end + 1 + len(following)].isascii():
        stop = end + 1 + len(following)
        return Edit(start, stop, capitalised(text[end + 1 : stop]))
    return Edit(start, end + bool(following), "")


@define(
    "mucs-text",
    suits=_ANY_INPUT,
    languages=ENGLISH,
    needs="a word with a synonym that fits where it stands (in code, in a comment)",
)
def one_synonym(text: str, rng: Random, context: Context) -> list[Edit]:
    """Replace one word with a synonym."""
    if context.profile == "paper":
        return first_edits((any_synonym(text, word, rng) for word in _content_words(text, rng, context)), 1)
    for word in _content_words(text, rng, context):
        if found := everyday_synonyms(text, word):
            return [reword(text, word[0], word[1], rng.choice(found))]
    return []


@define("mucs-text", suits=_ANY_INPUT, needs="two words (in code, in a comment)")
def delete_word(text: str, rng: Random, context: Context) -> list[Edit]:
    """Delete one word in a hundred, and at least one."""
    found, total = _open_words(text, context), len(words(text))
    if total < 2:
        return []
    if context.profile == "paper":
        return without_clashes(
            at_rate(found, _DELETE_RATE, rng, lambda word: _deletion(text, word))[: total - 1]
        )

    def harm(word: Word) -> tuple[bool, ...]:
        folded = word[2].lower()
        return (
            _beside_negation(text, word),
            folded not in _DISPENSABLE,
            folded not in english.STOP_WORDS,
            _carries_meaning(text, word),
            len(folded) > 3,
        )

    chosen = sorted(shuffled(found, rng), key=harm)[: gentle_count(total, _DELETE_RATE)]
    return without_clashes(_deletion(text, word) for word in chosen)


@define(
    "mucs-text", suits=_ANY_INPUT, languages=ENGLISH, needs="a word with a synonym (in code, in a comment)"
)
def insert_synonym(text: str, rng: Random, context: Context) -> list[Edit]:
    """Insert a synonym of one word: beside it in the gentle profile, else anywhere."""
    for word in _content_words(text, rng, context):
        if context.profile == "gentle":
            if found := everyday_synonyms(text, word):
                return [insert(word[1], f" {rng.choice(found)}")]
        elif found := english.wordnet(word[2].lower())[0]:
            place = rng.choice(_open_words(text, context))
            return [insert(place[0], f"{rng.choice(found)} ")]
    return []


def _exchange(text: str, first: Word, second: Word) -> list[Edit]:
    (start, gap, _), (middle, end, _) = sorted((first, second))
    return [Edit(start, end, text[middle:end] + text[gap:middle] + text[start:gap])]


@define("mucs-text", suits=_ANY_INPUT, needs="two different words side by side (in code, in a comment)")
def swap_words(text: str, rng: Random, context: Context) -> list[Edit]:
    """Exchange two words: neighbours in the gentle profile, else any two."""
    found = _open_words(text, context)
    if context.profile == "paper":
        first = rng.choice(found) if found else None
        others = [word for word in found if first and word[2] != first[2]]
        return _exchange(text, first, rng.choice(others)) if first and others else []
    neighbours = [
        (first, second)
        for first, second in pairwise(found)
        if text[first[1] : second[0]] in ("", " ") and first[2].lower() != second[2].lower()
    ]
    # "It is" turned into "is it" would ask a question.
    harmless = [
        pair for pair in neighbours if pair[1][2] not in english.BE | english.MODALS and pair[0][0] > 0
    ]
    return _exchange(text, *rng.choice(harmless or neighbours)) if neighbours else []


@define("mucs-text", suits=_ANY_INPUT, needs="a word (in code, in a comment)")
def insert_punctuation(text: str, rng: Random, context: Context) -> list[Edit]:
    """Insert one punctuation mark after a word."""
    found = _open_words(text, context)
    marks = _MARKS
    if context.profile == "gentle":
        # A question mark would turn a statement into doubt, and a mark after "was" would cut off "not".
        marks = marks.replace("?", "")
        found = [word for word in found if not _beside_negation(text, word)] or found
        found = [
            word for word in found if text[word[1] : word[1] + 1] == " " or is_unspaced(word[2])
        ] or found
    return [insert(rng.choice(found)[1], rng.choice(marks))] if found else []
