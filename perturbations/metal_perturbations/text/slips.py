"""Where a slip of the hand goes: into few words, and never so that another word comes of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random

from metal import Edit
from metal.toolkit import english, graphemes
from metal_perturbations.editing import GENTLE_SHARE, gentle_count, shuffled
from metal_perturbations.text.identifiers import in_identifier
from metal_perturbations.text.tokens import Word, free_words, is_name, words

Slip = Callable[[list[str], Random], Iterator[str]]
"""Takes a word's graphemes and yields ways to get it wrong, in random order."""

_LONG_ENOUGH = 4
_TOO_LONG_FOR_A_WORD = 64


def gentle_slips(text: str, rng: Random, slip: Slip, share: float = GENTLE_SHARE) -> list[Edit]:
    """Get a few words wrong, once each."""
    wanted = gentle_count(len(words(text)), share)
    known = english.english_words()
    edits: list[Edit] = []
    fragile: list[Word] = []

    def attempt(start: int, end: int) -> None:
        word = text[start:end]
        if len(word) > _TOO_LONG_FOR_A_WORD or in_identifier(text, start):
            return
        for wrong in slip(graphemes(word), rng):
            folded = wrong.lower()
            if wrong != word and folded not in known and folded not in english.NEGATIONS:
                edits.append(Edit(start, end, wrong))
                return

    for start, end, word in shuffled(free_words(text), rng):
        # A reader cannot restore a short word, a name or an acronym from its other letters.
        is_acronym = word.isupper() and not text.isupper() and word.lower() not in known
        if len(word) < _LONG_ENOUGH or "'" in word or is_name(text, start, word) or is_acronym:
            fragile.append((start, end, word))
            continue
        attempt(start, end)
        if len(edits) == wanted:
            break
    for start, end, _ in sorted(fragile, key=lambda word: -len(word[2])) if not edits else ():
        attempt(start, end)
        if edits:
            break
    return edits


def inner_places(letters: list[str], rng: Random) -> Iterator[int]:
    """A word's positions in random order: the last one late and the first never, as readers lean on both."""
    yield from shuffled(range(1, len(letters) - 1), rng)
    if len(letters) > 1:
        yield len(letters) - 1


def replaced(letters: list[str], index: int, new: str, length: int = 1) -> str:
    return "".join((*letters[:index], new, *letters[index + length :]))
