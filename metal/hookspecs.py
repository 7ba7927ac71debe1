"""The hooks. They only register things; behaviour lives in the objects that they return."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import click

    from metal.attribute import QualityAttribute
    from metal.backend import Backend
    from metal.perturbation import Persona, Perturbation
    from metal.relation import MetamorphicRelation
    from metal.scheduler import Scheduler
    from metal.task import Task

hookspec = pluggy.HookspecMarker("metal")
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


class Hooks:
    @hookspec
    def metal_tasks(self) -> Iterable[Task]:
        """Tasks for --task."""
        return ()

    @hookspec
    def metal_perturbations(self) -> Iterable[Perturbation]:
        """Perturbations for --perturb."""
        return ()

    @hookspec
    def metal_personas(self) -> Iterable[Persona]:
        """Groups for the fairness attribute."""
        return ()

    @hookspec
    def metal_relations(self) -> Iterable[MetamorphicRelation]:
        """Relations that perturbations and attributes can name."""
        return ()

    @hookspec
    def metal_attributes(self) -> Iterable[QualityAttribute]:
        """Quality attributes for --qa."""
        return ()

    @hookspec
    def metal_backends(self) -> Iterable[type[Backend]]:
        """Back end classes for --llm."""
        return ()

    @hookspec
    def metal_schedulers(self) -> Iterable[Scheduler]:
        """Orders for metal run --strategy."""
        return ()

    @hookspec
    def metal_clusters(self) -> Iterable[Cluster]:
        """Ways to serve --cluster."""
        return ()

    @hookspec
    def metal_commands(self) -> Iterable[click.Command]:
        """Subcommands of metal. Keep their imports light: metal --help loads them."""
        return ()

    @hookspec
    def metal_extension_points(self) -> Iterable[ExtensionPoint]:
        """Further kinds of thing that other plugins may offer."""
        return ()
