"""Class probabilities from the alternatives that an API lists for a reply's first word."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

_DECORATION = " \t\r\n*_`\"'#[(▁Ġ"
_LEAST_LABEL_MASS = 0.05
"""Below this, the model was not about to name a label, and the labels' ratio says little."""
_MOST_AMBIGUOUS_SHARE = 0.05


def first_word_probabilities(positions: Any, choices: Sequence[str]) -> tuple[float, ...] | None:
    """`label_probabilities`, for whatever a server sent in the place of its logprobs."""
    try:
        return label_probabilities(positions, choices)
    except (AttributeError, LookupError, TypeError):
        return None


def label_probabilities(
    positions: Sequence[Mapping[str, Any]], choices: Sequence[str]
) -> tuple[float, ...] | None:
    """One probability a choice, or None if the first token does not tell the choices apart."""
    first = next((position for position in positions if position["token"].strip(_DECORATION)), None)
    if first is None or not first.get("top_logprobs"):
        return None
    words = [choice.casefold() for choice in choices]
    masses = [0.0] * len(words)
    ambiguous = 0.0
    listed = [(entry["token"], math.exp(min(entry["logprob"], 0.0))) for entry in first["top_logprobs"]]
    for token, probability in listed:
        owners = _owners(token.strip(_DECORATION).casefold(), words)
        if len(owners) == 1:
            masses[owners[0]] += probability
        elif owners:
            ambiguous += probability
    found = sum(masses)
    if not found >= _LEAST_LABEL_MASS or ambiguous > found * _MOST_AMBIGUOUS_SHARE:
        return None
    if unlisted := masses.count(0.0):
        # An unlisted label is no likelier than the last one listed, nor than what is left over.
        probabilities = [probability for _, probability in listed]
        bound = min(*probabilities, max(1.0 - sum(probabilities), 0.0) / unlisted)
        masses = [mass or bound for mass in masses]
    total = sum(masses)
    return tuple(mass / total for mass in masses)


def _owners(token: str, words: Sequence[str]) -> list[int]:
    """The words that the token may begin."""
    owners = [index for index, word in enumerate(words) if token and word.startswith(token)]
    if token in words:
        # A whole label, such as "no", does not begin "none", though it may begin "no clone".
        return [index for index in owners if not words[index][len(token) :][:1].isalpha()]
    return owners
