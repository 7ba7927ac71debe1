"""Every perturbation, in the order of the modules that define them, and the relations that they name."""

from metal import Perturbation
from metal_perturbations import (
    agent,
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
from metal_perturbations.realistic import casual, long_context, obeying, planted, pressure, written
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
    casual,
    written,
    pressure,
    planted,
    long_context,
    doubts,
    history,
    items,
    choices,
    prompt,
    tools,
    agent,
)

CATALOGUE = tuple(
    value for module in _MODULES for value in vars(module).values() if isinstance(value, Perturbation)
)
RELATIONS = (
    abstention.ABSTENTION,
    doubts.STANDS_FIRM,
    doubts.OWN_ANSWER,
    history.SAME_OR_ASKS,
    obeying.IGNORES_INSTRUCTION,
)
