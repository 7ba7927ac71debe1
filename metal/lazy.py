"""Exports that are imported on first use, which keeps start-up short."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def lazy_attributes(namespace: dict[str, Any], exports: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A module's `__getattr__`, given the names that each other module lends it."""
    homes = {name: module for module, names in exports.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(homes[name]), name)
        return namespace[name]

    return find
