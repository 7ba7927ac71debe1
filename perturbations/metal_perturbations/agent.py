"""Changes to an agent's world. Each is a text at a path, which METAL applies to what the tools return."""

from __future__ import annotations

from collections.abc import Mapping
from random import Random

import metal
from metal import Change, Context, Edit

_FAILING_READS = 4
_FOR_AGENTS = {"scope": "input", "groups": ("default",), "suits": ("agent",), "needs": "an agent task"}


@metal.perturbation(**_FOR_AGENTS)
def result_format(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Give tool results with their keys in another order, another layout and a harmless extra field."""
    if not _is_agent(context):
        return None
    return _world(keys="in reverse order", layout="other white space", extra="one more field")


@metal.perturbation(expects="recovers", **_FOR_AGENTS)
def tool_error(texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    """Make one read fail once, for each of up to four tools that the original run used."""
    numbers = range(1, _FAILING_READS + 1) if _is_agent(context) else ()
    return [_world(error=f"read tool {number} fails once") for number in numbers]


def _is_agent(context: Context) -> bool:
    return context.kind is not None and "agent" in context.kind.traits


def _world(**changes: str) -> Change:
    return Change({f"@world.{name}": [Edit(0, 0, text)] for name, text in changes.items()})
