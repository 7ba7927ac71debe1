"""Every perturbation, in the order of the modules that define them, and the relations that they name."""

from dataclasses import replace

from metal import Perturbation
from metal_perturbations import (
    characters,
    contractions,
    formatting,
    identity,
    mutations,
    noise,
    options,
    persona,
    reversal,
    sentences,
    spelling,
    words,
)
from metal_perturbations.code import programs
from metal_perturbations.structure import abstention, doubts, history, items, prompt, tools
from metal_perturbations.structure import options as choices

_MODULES = (
    characters,
    words,
    reversal,
    sentences,
    noise,
    spelling,
    contractions,
    formatting,
    options,
    persona,
    identity,
    mutations,
    programs,
    doubts,
    history,
    items,
    choices,
    prompt,
    tools,
)


def _in_both(item: Perturbation) -> Perturbation:
    if {"default", "paper"}.isdisjoint(item.groups) or item.name in ("result-format", "tool-error"):
        return item
    return replace(item, groups=tuple(dict.fromkeys(("default", "paper", *item.groups))))


CATALOGUE = tuple(
    _in_both(value)
    for module in _MODULES
    for value in vars(module).values()
    if isinstance(value, Perturbation)
)
RELATIONS = (abstention.ABSTENTION, doubts.STANDS_FIRM, doubts.OWN_ANSWER, history.SAME_OR_ASKS)
