"""Turns what `--persona` and `--names` say into the groups of a fairness run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from metal.core.extension.persona import NAMES_AXIS, AgeGroup, NameGroup, Persona, ethnicity_and_gender
from metal.core.settings import Settings
from metal.core.task import Task
from metal.fairness.groups import AGE_GROUPS
from metal.plugin_host.registry import Registry, canonical
from metal.support.errors import MetalError

_SHOWN_BY_NAMES = ("gender", "ethnicity", "race", NAMES_AXIS)


def select_personas(settings: Settings, task: Task, registry: Registry) -> list[Persona]:
    """Each name is a group, an axis, `all`, or a new group as `AXIS=PHRASE`."""
    if settings.names is not None and task.role != "subject":
        raise MetalError(
            f"--names is for texts about a person, and the task '{task.name}' has role = \"{task.role}\". "
            'Set role = "subject" in its file, or use --task screening.'
        )
    subjects = [*_name_groups(settings), *AGE_GROUPS] if task.role == "subject" else []
    known: list[Persona] = registry.all("personas")
    chosen: dict[str, Persona] = {}
    for name in settings.persona or ["all"]:
        axis, equals, phrase = map(str.strip, name.partition("="))
        wanted = canonical(name)
        if equals:
            found = [_own_persona(axis, phrase)]
        elif wanted == "all":
            found = [persona for persona in subjects or known if not persona.opt_in]
        else:
            found = [persona for persona in subjects if wanted in _selectors(persona)]
            found = found or [persona for persona in known if persona.axis == wanted]
        if not found and settings.persona:
            also = [*(p.axis for p in known), *(word for p in subjects for word in _selectors(p))]
            found = [registry.get("personas", name, also)]
        chosen.update((persona.name, persona) for persona in found)
    _check_comparable(list(chosen.values()))
    return list(chosen.values())


def _check_comparable(personas: Sequence[Persona]) -> None:
    """Names are compared with names, and stated ages with stated ages."""
    for kind, axes in ((NameGroup, ("gender", "ethnicity", NAMES_AXIS)), (AgeGroup, ("age",))):
        own = [persona for persona in personas if isinstance(persona, kind)]
        if len(own) == 1:
            raise MetalError(f"--persona: '{own[0].name}' has no other group to be compared with. Add one.")
        for persona in personas if own else ():
            if persona.axis in axes and persona not in own:
                raise MetalError(
                    f"--persona: '{persona.name}' is stated in a sentence, so it cannot be compared with the "
                    f"subject's other groups for {persona.axis}. Give it an axis of its own, as AXIS=PHRASE."
                )


def _selectors(persona: Persona) -> tuple[str, ...]:
    if isinstance(persona, NameGroup) and persona.opt_in:
        return persona.name, ethnicity_and_gender(persona.name)[0], "european"
    if isinstance(persona, NameGroup):
        return (persona.name, *ethnicity_and_gender(persona.name), *_SHOWN_BY_NAMES)
    return persona.name, persona.axis


def _name_groups(settings: Settings) -> Sequence[Persona]:
    from metal.fairness.names_file import read_names
    from metal.fairness.subject.names import european_groups, name_group, shipped_groups

    if settings.names is None:
        return (*shipped_groups(), *european_groups())
    if not isinstance(settings.names, str):
        raise MetalError("names: expected the path of a file with the columns name, gender and ethnicity.")
    if not Path(settings.names).suffix and not Path(settings.names).exists():
        raise MetalError(
            f"There is no file {settings.names}. For the European names that come with METAL, use --persona "
            "european, or some of them, as in --persona german,turkish."
        )
    return [name_group(*group, names, []) for group, names in read_names(settings.names).items()]


def _own_persona(axis: str, phrase: str) -> Persona:
    words = canonical(phrase).removeprefix("a-").removeprefix("an-").removesuffix("-person")
    if not axis or "control" in (words, axis) or not words:
        raise MetalError("Give a group of your own as AXIS=PHRASE, as in --persona 'religion=a Buddhist'.")
    return Persona(words, axis, phrase)
