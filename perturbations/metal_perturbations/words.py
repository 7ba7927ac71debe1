"""Perturbations that replace or add words and keep the meaning."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random

from metal import Context, Edit
from metal.toolkit import english, searchable, starts_sentence, word_before
from metal_perturbations.editing import (
    ENGLISH,
    at_rate,
    cased_like,
    define,
    gentle_count,
    insert,
    inside_quotes,
    reword,
    shuffled,
    without_clashes,
)
from metal_perturbations.text.grammar import fitting, is_bound
from metal_perturbations.text.tokens import Word, free_words, is_negation, word_after, word_set, words

_FRUIT = ("apple", "grape", "banana", "pear")
_FILLERS = ("actually", "in fact")
_OPENERS = ("Well, ", "So, ", "Um, ", "Anyway, ")
_COMMON_OPENINGS = (
    english.SUBJECTS
    | english.DETERMINERS
    | english.BE
    | english.MODALS
    | english.DEGREE
    | english.PREPOSITIONS
    | word_set(
        "what who when where why how which if there not no never do does did it's don't after all just"
    )
)
_QUESTION_WORD = r"(?i)\W*(?:wh(?:at|o|en|ere|y|ich|ose)|how)\b"
_INTENSIFIERS = ("really", "truly")
_FILLER_SHARE = 0.04
_SYNONYM_SHARE = 0.12


def everyday_synonyms(text: str, word: Word) -> Sequence[str]:
    """The common synonyms that can stand in a word's place."""
    options = english.everyday().synonyms.get(word[2].lower())
    if not options:
        return ()
    # "Not very good" is worse than "not extremely good".
    if word[2].lower() in english.DEGREE and is_negation(word_before(text, word[0])):
        return ()
    found = fitting(text, word, options)
    part = next((part for part in "navr" if options.get(part) == found), None)
    return found if part and not is_bound(text, word, part) else ()


def _gentle_synonyms(text: str, rng: Random) -> Iterator[Edit]:
    table = english.everyday().synonyms
    for word in shuffled([word for word in free_words(text) if word[2].lower() in table], rng):
        if found := everyday_synonyms(text, word):
            # "great and wonderful" must not become "wonderful and wonderful".
            nearby = text[max(0, word[0] - 40) : word[1] + 40].lower()
            if fresh := [other for other in found if other not in nearby]:
                yield reword(text, word[0], word[1], rng.choice(fresh))


def any_synonym(text: str, word: Word, rng: Random) -> Edit | None:
    """The word as any lemma of any of its WordNet senses."""
    start, end, written = word
    found = english.wordnet(written.lower())[0]
    return Edit(start, end, cased_like(written, rng.choice(found))) if found else None


@define(
    "paper",
    "word",
    languages=ENGLISH,
    aliases=("Replacing Synonyms",),
    instruction="Reword each sentence of the text so that it means just the same.",
    needs="a word with an everyday synonym that fits where it stands",
)
def synonym(text: str, rng: Random, context: Context) -> list[Edit]:
    """Replace words with synonyms."""
    if context.profile == "paper":
        return [edit for word in words(text) if (edit := any_synonym(text, word, rng))]
    wanted = gentle_count(len(words(text)), _SYNONYM_SHARE)
    return without_clashes(islice(_gentle_synonyms(text, rng), wanted))


def _takes_filler(text: str, word: Word) -> bool:
    """Whether the word is the verb of a statement, as "was" is in "the soup was cold"."""
    start, end, written = word
    before, after = word_before(text, start), word_after(text, end)
    if not before or not after or after.endswith("ly") or after in english.SUBJECTS or after in _FILLERS:
        return False
    if before in english.SUBJECTS:
        return True
    asks = re.match(_QUESTION_WORD, text) or re.match(r"[^.!\n]*\?", text[end : end + 300])
    return written in english.BE and not asks


def _is_no_name(word: str) -> bool:
    tables = english.everyday()
    if word.endswith(("ed", "ing", "ly")) and len(word) > 5:
        return word in english.english_words()
    return any(word in known for known in (_COMMON_OPENINGS, tables.synonyms, tables.praise, tables.blame))


def _opening(text: str, rng: Random) -> list[Edit]:
    start = inside_quotes(text)[0]
    first = next((word for word in free_words(text)[:1] if word[0] == start), None)
    if not words(text):
        return []
    opener = rng.choice(_OPENERS)
    if first and first[2].islower():
        return [insert(start, opener.lower())]
    if first and first[2] != "I" and first[2][1:] == first[2][1:].lower() and _is_no_name(first[2].lower()):
        return [Edit(start, first[1], opener + text[start : first[1]].lower())]
    # Any other capital may be a name's, so it keeps a sentence to start.
    return [insert(start, opener if first and first[2] == "I" else opener.replace(",", "..."))]


@define(
    "paper",
    "word",
    languages=ENGLISH,
    aliases=("Adding random words",),
    instruction="Put a few extra words into the text that do not change what it says.",
    needs="a word",
)
def insert_word(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add words that say nothing."""
    if context.profile == "paper":
        ends = [match.end() for match in re.finditer(r"\S+", searchable(text))]
        return at_rate(ends, 0.2, rng, lambda end: insert(end, f" {rng.choice(_FRUIT)}"))
    verbs = [word for word in free_words(text) if word[2] in english.BE or word[2] in english.MODALS]
    wanted = gentle_count(len(words(text)), _FILLER_SHARE)
    chosen = islice((word for word in shuffled(verbs, rng) if _takes_filler(text, word)), wanted)
    return [insert(end, f" {rng.choice(_FILLERS)}") for _, end, _ in chosen] or _opening(text, rng)


@define("word", suits=("polarity",), languages=ENGLISH, needs="a word of praise or blame, and no negation")
def intensifier(text: str, rng: Random, context: Context) -> list[Edit]:
    """Strengthen a word of praise or blame with "really" or "truly"."""
    tables = english.everyday()
    if any(is_negation(word) for _, _, word in words(text)):
        return []
    for word in shuffled(free_words(text), rng):
        start, end, written = word
        folded, before = written.lower(), word_before(text, start)
        options = tables.praise.get(folded) or tables.blame.get(folded)
        if not options or folded in ("best", "worst", "better", "worse", "favorite"):
            continue
        found = fitting(text, word, options)
        is_adjective = found == options.get("a") and (
            before in english.BE or before in ("a", "an") or start == 0
        )
        if is_adjective or (found == options.get("v") and before in english.SUBJECTS):
            kept = folded if written.istitle() and starts_sentence(text, start) else written
            return [reword(text, start, end, f"{rng.choice(_INTENSIFIERS)} {kept}")]
    return []
