"""MuCS (Hu et al. 2024): judge a model's confidence by asking about mutants of each input.

The names in `__all__` are public. Every module of this package is private.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metal_mucs.classes import with_classes
    from metal_mucs.confidence import ask_confidences
    from metal_mucs.meanings import ask_meanings
    from metal_mucs.mutation import make_mutants
    from metal_mucs.smoothing import smooth

__all__ = ["ask_confidences", "ask_meanings", "make_mutants", "smooth", "with_classes"]

_HOMES = dict(zip(__all__, ("confidence", "meanings", "mutation", "smoothing", "classes"), strict=True))

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
