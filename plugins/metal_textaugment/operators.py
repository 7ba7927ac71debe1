"""The five operators. The library returns words joined by spaces; its changes are put back as span edits."""

from __future__ import annotations

import re
from collections import Counter
from itertools import accumulate
from random import Random

from metal import Context, Edit, Perturbation
from metal.toolkit import apply_edits, english, graphemes
from metal_textaugment.library import augment, has_content_word

# A draw may change nothing, or in the gentle profile touch what must stay.
_DRAWS = 40
_KEPT = rf"(?i)\d|\b{english.NEGATION}\b" r"|[{}<>@]|/\w+/|\w\.\w\w|--\w|:\w+:|://"
_PUNCTUATION_NEEDS = 3
_NEEDS = {
    "synonym_replacement": "a word that WordNet has a synonym for",
    "random_insertion": "a word that WordNet has a synonym for",
    "random_swap": "two different words",
    "random_deletion": "two words",
    "punct_insertion": "three words",
}


def _accepts(method: str, words: list[str]) -> bool:
    """The library raises on texts that these rule out."""
    if method == "punct_insertion":
        return len(words) >= _PUNCTUATION_NEEDS
    return has_content_word(" ".join(words)) if method == "random_insertion" else bool(words)


def _edits(tokens: list[re.Match[str]], new: list[str]) -> list[Edit]:
    from difflib import SequenceMatcher

    old = [token[0] for token in tokens]
    if len(old) == len(new):
        return [
            Edit(*token.span(), word) for token, word in zip(tokens, new, strict=True) if token[0] != word
        ]
    edits = []
    for tag, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        words = " ".join(new[new_first:new_last])
        if tag == "replace":
            edits.append(Edit(tokens[first].start(), tokens[last - 1].end(), words))
        elif tag == "equal":
            continue
        elif first > 0:
            edits.append(Edit(tokens[first - 1].end(), tokens[last - 1].end(), words and f" {words}"))
        else:
            edits.append(Edit(tokens[0].start(), tokens[last].start(), words and f"{words} "))
    return edits


def _operator(name: str, method: str, description: str, languages: tuple[str, ...] = ()) -> Perturbation:
    def draw(text: str, rng: Random, context: Context) -> list[Edit]:
        tokens = list(re.finditer(r"\S+", text))
        words = [token[0] for token in tokens]
        if not _accepts(method, words):
            return []
        boundaries = {0, *accumulate(map(len, graphemes(text)))}
        for _ in range(_DRAWS):
            new = augment(method, " ".join(words), rng).split()
            edits = _edits(tokens, new)
            if not edits or not all({start, end} <= boundaries for start, end, _ in edits):
                continue
            if context.profile == "gentle" and any(re.search(_KEPT, text[a:b]) for a, b, _ in edits):
                continue
            if Counter(new) == Counter(words):
                # Half of an exchange would lose a word, so it is one edit.
                start, end = edits[0].start, edits[-1].end
                return [Edit(start, end, apply_edits(text[:end], edits)[start:])]
            return edits
        return []

    return Perturbation(
        name,
        draw,
        description,
        groups=("textaugment",),
        suits=("short", "long"),
        languages=languages,
        needs=_NEEDS[method],
    )


OPERATORS = (
    _operator("eda-synonym", "synonym_replacement", "EDA: replace a word with any WordNet synonym.", ("en",)),
    _operator("eda-insert", "random_insertion", "EDA: insert a synonym of a word anywhere.", ("en",)),
    _operator("eda-swap", "random_swap", "EDA: exchange two words."),
    _operator("eda-delete", "random_deletion", "EDA: delete each word with probability 0.1."),
    _operator("aeda", "punct_insertion", "AEDA: insert punctuation marks between words."),
)
