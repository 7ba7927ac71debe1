"""Every perturbation, in the order of the modules that define them."""

from metal import Perturbation
from metal_perturbations import (
    characters,
    formatting,
    identity,
    mutations,
    noise,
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
    formatting,
    persona,
    identity,
    mutations,
    programs,
)

CATALOGUE = tuple(
    value for module in _MODULES for value in vars(module).values() if isinstance(value, Perturbation)
)
