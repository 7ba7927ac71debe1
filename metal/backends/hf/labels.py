"""From the likelihoods of tokens to the probabilities of labels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

Tokens = tuple[int, ...]

_LEAST_MASS = 0.05


class LabelTree:
    """The ways in which a reply can begin with a label, as a tree of tokens.

    An engine reads the model's next-token distribution after each of `stems`, and hands back the
    log-probability of each of `edges`.
    """

    def __init__(self, forms: Mapping[Tokens, int]) -> None:
        """`forms` gives the index of the label that each token sequence spells."""
        self._forms = dict(forms)
        nodes = sorted({form[:end] for form in forms for end in range(1, len(form) + 1)})
        self.stems: list[Tokens] = sorted({node[:-1] for node in nodes})
        stem_index = {stem: index for index, stem in enumerate(self.stems)}
        self.edges: list[tuple[int, int]] = [(stem_index[node[:-1]], node[-1]) for node in nodes]
        """Each as a stem's index and the token that follows it."""
        self.depth = max(map(len, forms))
        self._paths = {form: [nodes.index(form[:end]) for end in range(1, len(form) + 1)] for form in forms}
        self._parents = {
            form: form[:end] for form in forms for end in range(1, len(form)) if form[:end] in forms
        }

    def length(self, label: int) -> int:
        """The fewest tokens that spell a label."""
        return min(len(form) for form, owner in self._forms.items() if owner == label)

    def probabilities(self, edge_scores: Sequence[float]) -> tuple[float, ...]:
        """Each label's share of the probability that the reply begins with one of them."""
        scores = self._form_scores(edge_scores)
        best = max(scores.values())
        begins = {form: math.exp(score - best) for form, score in scores.items()}
        totals = [0.0] * (max(self._forms.values()) + 1)
        for form, label in self._forms.items():
            totals[label] += begins[form]
            # A reply that begins "very good" begins "very" too, but is not that label.
            if form in self._parents:
                totals[self._forms[self._parents[form]]] -= begins[form]
        totals = [max(total, 0.0) for total in totals]
        whole = sum(totals)
        return tuple(total / whole for total in totals)

    def mass(self, edge_scores: Sequence[float]) -> float:
        """The probability that the reply begins with any label at all."""
        scores = self._form_scores(edge_scores)
        return sum(math.exp(score) for form, score in scores.items() if form not in self._parents)

    def _form_scores(self, edge_scores: Sequence[float]) -> dict[Tokens, float]:
        return {form: sum(edge_scores[edge] for edge in path) for form, path in self._paths.items()}


class LabelMass:
    """Notices when labels are scored where the model would write something else."""

    def __init__(self) -> None:
        self._scored = self._low = 0
        self._total = 0.0

    def add(self, mass: float) -> None:
        self._scored += 1
        self._low += mass < _LEAST_MASS
        self._total += mass

    def details(self) -> dict[str, Any]:
        if not self._scored:
            return {}
        details: dict[str, Any] = {"label_mass": round(self._total / self._scored, 4)}
        if 2 * self._low > self._scored:
            details["warnings"] = [
                f"For {self._low:,} of {self._scored:,} prompts, the model was under {_LEAST_MASS:.0%} "
                "likely to begin with any label, so the likeliest label may not be what it would answer. "
                "To test what it writes, add --param decode=generate."
            ]
        return details


def spellings(choices: Sequence[str], *, lettered: bool = False) -> dict[str, int]:
    """The ways to write each label, with its index. One that could be either of two labels is neither.

    An option's letter has only its capital, or every reply that begins "a ..." would count for A.
    """
    owners: dict[str, set[int]] = {}
    for index, word in enumerate(choices):
        if lettered and len(word) == 1:
            continue
        for spelling in (word.lower(), word[:1].upper() + word[1:], word.title()):
            owners.setdefault(spelling, set()).add(index)
    found = {spelling: min(indexes) for spelling, indexes in owners.items() if len(indexes) == 1}
    return found | {word: index for index, word in enumerate(choices)}
