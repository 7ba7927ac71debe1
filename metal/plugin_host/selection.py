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
from metal.plugin_host.registry import Registry, canonical
from metal.support.errors import MetalError, suggest

_LEFT_OUT_OF_ALL = {"opt-in", "textaugment"}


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
    group = canonical(name)
    if group == "all":
        members = [
            item for item in catalogue if _LEFT_OUT_OF_ALL.isdisjoint(item.groups) and not item.attribute
        ]
    else:
        members = [item for item in catalogue if group in item.groups]
    if not members or any(item.name == group for item in catalogue):
        groups = [group for item in catalogue for group in item.groups]
        return [registry.get("perturbations", name, also=[*groups, "all"])]
    kind = registry.find("answers", task.answer) if task else None
    suited = [item for item in members if item.suits_task(task or Task("text", "{text}"), kind)]
    if not suited and task:
        raise MetalError(f"No perturbation in the group '{name}' suits the task '{task.name}'.")
    return suited or members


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
    perturbations = select_perturbations(settings.perturb, task, registry)
    implied = list(dict.fromkeys(item.attribute or "robustness" for item in perturbations))
    attributes = select_attributes(settings.qa if qa_is_given else implied, registry)
    if not settings.perturb and all(attribute.opt_in for attribute in attributes):
        perturbations, implied = [], []
    for attribute in attributes:
        if attribute.name not in implied:
            own = [item for item in registry.all("perturbations") if item.attribute == attribute.name]
            kind = registry.find("answers", task.answer)
            perturbations += (
                item for item in own if item.suits_task(task, kind) and "opt-in" not in item.groups
            )
    return attributes, perturbations
