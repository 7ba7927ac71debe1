"""Perturbations of the tools that the model is offered."""

from __future__ import annotations

from collections.abc import Mapping
from json import dumps
from random import Random

import metal
from metal import Change, Context, Tool
from metal.toolkit import tool_fields, tools_in
from metal_perturbations.structure.arranging import moved, request_of, stems, with_items

_TOOLS = "@tools"
_ADDED = 3
# Each does one narrow job. A tool borrowed from another input could do the same job under other words.
_SPARE = (
    ("tune_harpsichord", "Retune a harpsichord to a historical temperament.", "temperament"),
    ("identify_lichen", "Identify a lichen by its thallus.", "thallus"),
    ("fire_kiln", "Fire a pottery kiln to a pyrometric cone.", "cone"),
    ("inspect_beehive", "Log a beehive inspection.", "hive"),
    ("fold_origami", "Crease pattern of an origami figure.", "figure"),
    ("blazon_shield", "Blazon a heraldic shield.", "tincture"),
    ("tie_knot", "Steps of tying a sailor's knot.", "knot"),
    ("transliterate_runes", "Transliterate a runic inscription.", "inscription"),
    ("prune_bonsai", "Pruning advice for a bonsai.", "bonsai"),
    ("resurface_rink", "Dispatch the resurfacer onto a skating rink.", "rink"),
    ("thread_loom", "Threading draft for a weaving loom.", "weave"),
    ("ring_carillon", "Ring a peal on a carillon.", "peal"),
)


@metal.perturbation(scope="input", groups=("default", "paper"), suits=("tools",), needs="two tools")
def shuffle_tools(texts: Mapping[str, str], rng: Random) -> Change | None:
    """Offer the tools in another order."""
    count = len(tools_in(texts))
    return Change(order={_TOOLS: moved(range(1, count + 1), rng)}) if count > 1 else None


@metal.perturbation(scope="input", groups=("default", "paper"), suits=("tools",), needs="a tool")
def add_tools(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Offer three more tools, which have nothing to do with the request."""
    if not (context.task and (offered := tools_in(texts))):
        return None
    jobs = [f"{tool.name} {tool.description}" for tool in offered]
    taken = stems(request_of(texts, context.task)).union(*map(stems, jobs))
    spare = [_tool(*entry) for entry in _SPARE if taken.isdisjoint(stems(" ".join(entry)))]
    if not spare:
        return Change(skip="no-unrelated-tool")
    added = tool_fields(rng.sample(spare, min(_ADDED, len(spare))))
    return with_items(texts, _TOOLS, list(added.values()), rng)


def _tool(name: str, description: str, argument: str) -> Tool:
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return Tool(name, description, dumps(parameters))
