"""Changes to an agent's world. Each is a text at a path, which METAL applies to what the tools return."""

from __future__ import annotations

from collections.abc import Mapping
from random import Random

import metal
from metal import Change, Context
from metal_perturbations.structure.turns import input_of, new_text, task_of

_FAILING_READS = 4
# The request stays as it is, so what a dropped full stop does to it explains nothing.
_NOISE_ALONE = Change(skip="unchanged")
_FOR_AGENTS = {"scope": "input", "groups": ("default",), "suits": ("agent",), "needs": "an agent task"}


@metal.perturbation(**_FOR_AGENTS)
def result_format(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Give tool results another key order and layout, and a harmless extra field."""
    if not _is_agent(context):
        return None
    changes = {"keys": "keys in reverse order", "layout": "other white space", "extra": "one more field"}
    return Change({f"@world.{name}": new_text(text) for name, text in changes.items()}, control=_NOISE_ALONE)


@metal.perturbation(expects="recovers", **_FOR_AGENTS)
def tool_error(texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    """Make one of the agent's look-ups fail once."""
    if not _is_agent(context):
        return []
    original = input_of(texts, task_of(context))
    paths = (f"@world.error.{number}" for number in range(1, _FAILING_READS + 1))
    return [Change(replies={path: original}, control=_NOISE_ALONE) for path in paths]


def _is_agent(context: Context) -> bool:
    return context.kind is not None and "agent" in context.kind.traits
