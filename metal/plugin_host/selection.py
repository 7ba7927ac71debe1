"""Turns the names in the settings into a task, perturbations, attributes and personas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

from metal.core.extension.attribute import QualityAttribute
from metal.core.extension.perturbation import Perturbation, perturbation
from metal.core.settings import Settings
from metal.core.task import Task
from metal.core.thresholds import THRESHOLDS
from metal.inputs.task_file import check_task, load_task
from metal.planning.equivalents import EQUIVALENT
from metal.plugin_host.registry import Registry, canonical
from metal.support.errors import MetalError, suggest

_LEFT_OUT_OF_ALL = {"opt-in", "textaugment"}
# Both the group of the papers' perturbations, and the trait of a task that gets them by default.
_PAPER = "paper"


def select_task(settings: Settings, registry: Registry) -> Task:
    """The named task, with the language and thresholds that the settings give."""
    task = _named_task(settings.task, registry)
    known = {*THRESHOLDS, *task.thresholds}
    if unknown := sorted(settings.threshold.keys() - known):
        raise MetalError(f"Unknown threshold '{unknown[0]}'. {suggest(unknown[0], known)}")
    registry.get("answers", task.answer)
    return replace(
        task,
        thresholds={**task.thresholds, **settings.threshold},
        language=settings.language or task.language,
    )


def _named_task(name: Any, registry: Registry) -> Task:
    if name is None:
        names = ", ".join(task.name for task in registry.all("tasks"))
        raise MetalError(f"Name a task with --task: a TOML file, or one of {names}.")
    if isinstance(name, str) and name.lower().endswith(".toml"):
        return check_task(load_task(Path(name)))
    return check_task(name if isinstance(name, Task) else registry.get("tasks", str(name)))


def select_perturbations(names: Sequence[Any], task: Task | None, registry: Registry) -> list[Perturbation]:
    """A perturbation that is named runs whether or not it suits the task; a group's must suit it."""
    chosen: dict[str, Perturbation] = {}
    for name in names or ["default"]:
        if isinstance(name, str):
            found = _named(name, task, registry)
        else:
            found = [name if isinstance(name, Perturbation) else perturbation(name)]
        chosen.update((item.name, item) for item in found)
    return list(chosen.values())


def _named(name: str, task: Task | None, registry: Registry) -> list[Perturbation]:
    catalogue: list[Perturbation] = registry.all("perturbations")
    if "+" in name and registry.find("perturbations", name) is None:
        if "" in name.split("+"):
            raise MetalError(f"'{name}' needs a perturbation on each side of the +.")
        choices = [_named(part, task, registry) for part in name.split("+")]
        return [reduce(Perturbation.then, steps) for steps in product(*choices)]
    if (item := _with_argument(name, registry)) is not None:
        return [item]
    group = canonical(name)
    if group == "all":
        members = [
            item for item in catalogue if _LEFT_OUT_OF_ALL.isdisjoint(item.groups) and not item.attribute
        ]
    else:
        wanted = {group, _PAPER} if group == "default" and task and _PAPER in task.traits else {group}
        members = [item for item in catalogue if not wanted.isdisjoint(item.groups)]
    if not members or any(item.name == group for item in catalogue):
        groups = [group for item in catalogue for group in item.groups]
        return [registry.get("perturbations", name, also=[*groups, "all"])]
    kind = registry.find("answers", task.answer) if task else None
    suited = [item for item in members if item.suits_task(task or Task("text", "{text}"), kind)]
    if not suited and task:
        raise MetalError(f"No perturbation in the group '{name}' suits the task '{task.name}'.")
    return suited or members


def _with_argument(name: str, registry: Registry) -> Perturbation | None:
    bare, _, argument = name.partition(":")
    item: Perturbation | None = registry.find("perturbations", bare)
    return item.with_argument(argument.strip()) if item and item.with_argument else None


def select_attributes(names: Sequence[Any], registry: Registry) -> list[QualityAttribute]:
    chosen: dict[str, QualityAttribute] = {}
    for name in names or ["robustness"]:
        if isinstance(name, QualityAttribute):
            found = [name]
        elif canonical(str(name)) == "all":
            found = [attribute for attribute in registry.all("attributes") if not attribute.opt_in]
        else:
            found = [registry.get("attributes", str(name), also=["all"])]
        chosen.update((attribute.name, attribute) for attribute in found)
    return list(chosen.values())


def select_tests(
    settings: Settings, qa_is_given: bool, task: Task, registry: Registry
) -> tuple[list[QualityAttribute], list[Perturbation]]:
    """A run's attributes and perturbations. Either of `--qa` and `--perturb` implies the other."""
    named = (*settings.perturb, EQUIVALENT) if settings.equivalent else settings.perturb
    perturbations = select_perturbations(named, task, registry)
    implied = _attributes_of(perturbations)
    attributes = select_attributes(settings.qa if qa_is_given else implied, registry)
    if not named and all(attribute.opt_in for attribute in attributes):
        perturbations, implied = [], []
    for attribute in attributes:
        if attribute.name not in implied:
            own = [item for item in registry.all("perturbations") if item.attribute == attribute.name]
            kind = registry.find("answers", task.answer)
            perturbations += (
                item for item in own if item.suits_task(task, kind) and "opt-in" not in item.groups
            )
    if gated := _gated(settings, task, registry):
        chosen = {item.name for item in perturbations}
        perturbations += (item for item in gated if item.name not in chosen)
        attributes = select_attributes([*attributes, *_attributes_of(gated)], registry)
    if not settings.equivalent and any(item.name == EQUIVALENT for item in perturbations):
        raise MetalError("The perturbation 'equivalent' needs --equivalent COLUMN, to tie the rows together.")
    return attributes, perturbations


def _attributes_of(perturbations: Sequence[Perturbation]) -> list[str]:
    return list(dict.fromkeys(item.attribute or "robustness" for item in perturbations))


def _gated(settings: Settings, task: Task, registry: Registry) -> list[Perturbation]:
    """The perturbations that gates name, since a gate on what did not run would pass unseen."""

    def is_known(part: str) -> bool:
        return bool(registry.find("perturbations", part) or _with_argument(part, registry))

    names = [name for name in settings.gates if all(map(is_known, name.split("+")))]
    return select_perturbations(names, task, registry) if names else []
