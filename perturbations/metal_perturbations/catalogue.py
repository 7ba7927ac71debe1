"""Every perturbation, in the order of the modules that define them."""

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
    programs,
    reversal,
    sentences,
    spelling,
    words,
)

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
)

CATALOGUE = tuple(
    value for module in _MODULES for value in vars(module).values() if isinstance(value, Perturbation)
)
