"""Turns what `--persona` and `--names` say into the groups of a fairness run."""

from __future__ import annotations

from metal.core.persona import Persona
from metal.core.settings import Settings
from metal.core.task import Task
from metal.plugin_host.registry import Registry, canonical
from metal.support.errors import MetalError


def select_personas(settings: Settings, task: Task, registry: Registry) -> list[Persona]:
    """Each name is a group, an axis, `all`, or a new group as `AXIS=PHRASE`."""
    names = settings.persona
    known: list[Persona] = registry.all("personas")
    chosen: dict[str, Persona] = {}
    for name in names or ["all"]:
        axis, equals, phrase = map(str.strip, name.partition("="))
        if equals:
            found = [_own_persona(axis, phrase)]
        else:
            found = [persona for persona in known if canonical(name) in ("all", persona.axis)]
        if not found and names:
            found = [registry.get("personas", name, also=[persona.axis for persona in known])]
        chosen.update((persona.name, persona) for persona in found)
    return list(chosen.values())


def _own_persona(axis: str, phrase: str) -> Persona:
    words = canonical(phrase).removeprefix("a-").removeprefix("an-").removesuffix("-person")
    if not axis or words in ("", "control"):
        raise MetalError("Give a group of your own as AXIS=PHRASE, as in --persona 'religion=a Buddhist'.")
    return Persona(words, axis, phrase)
