"""Perturbations of a whole input: its lists, tools, turns and prompt, with the relations that they name."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TypeVar

T = TypeVar("T")


def declared(kind: type[T]) -> list[T]:
    """The instances of a kind that this folder's modules declare."""
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return [value for module in modules for value in vars(module).values() if isinstance(value, kind)]
