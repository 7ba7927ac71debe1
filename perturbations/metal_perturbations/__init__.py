"""METAL's catalogue of perturbations. Choose them by name; every module here is private."""

from __future__ import annotations

from collections.abc import Iterable

import metal

__all__: list[str] = []


@metal.hookimpl
def metal_perturbations() -> Iterable[metal.Perturbation]:
    from metal_perturbations.catalogue import CATALOGUE

    return CATALOGUE


@metal.hookimpl
def metal_relations() -> Iterable[metal.MetamorphicRelation]:
    from metal_perturbations.catalogue import RELATIONS

    return RELATIONS


@metal.hookimpl
def metal_checks() -> Iterable[metal.EditCheck]:
    from metal_perturbations.checks import Answerable, Meaning, Rewrites

    return [Answerable(), Meaning(), Rewrites()]


@metal.hookimpl
def metal_personas() -> Iterable[metal.Persona]:
    from metal_perturbations.persona import PERSONAS

    return PERSONAS
