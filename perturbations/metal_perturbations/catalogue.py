"""Every perturbation, in the order of the modules that define them."""

from metal import Perturbation
from metal_perturbations import characters, persona, reversal, sentences, words

_MODULES = (characters, words, reversal, sentences, persona)

CATALOGUE = tuple(
    value for module in _MODULES for value in vars(module).values() if isinstance(value, Perturbation)
)
