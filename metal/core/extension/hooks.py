"""How plugins offer things. A hook is `metal_` and a kind, takes nothing, and returns the offers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from metal.core.extension.backend import Backend

hookimpl = pluggy.HookimplMarker("metal")


@dataclass(frozen=True)
class ExtensionPoint:
    """A kind of thing that plugins may offer, through a hook named `metal_` and `name`."""

    name: str
    """In the plural, as in `metal list prioritizers`."""
    type: type
    """What is offered: instances of this, each with a `name`."""


@dataclass(frozen=True)
class Cluster:
    """A way to spread a back end's calls over the machines at `--cluster ADDRESS`."""

    name: str
    wrap: Callable[[str, Backend], Backend]
    """Takes the address and an unprepared back end; gives one with the same identity."""
    description: str = ""
