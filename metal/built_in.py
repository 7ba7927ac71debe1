"""The core's relations, attributes and back ends, offered through the same hooks as any plugin's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from metal.hookspecs import hookimpl

if TYPE_CHECKING:
    from metal.attribute import QualityAttribute
    from metal.backend import Backend
    from metal.relation import MetamorphicRelation


@hookimpl
def metal_relations() -> list[MetamorphicRelation]:
    from metal.relations import built_in

    return list(built_in())


@hookimpl
def metal_attributes() -> list[QualityAttribute]:
    from metal.attributes.qualities import Efficiency, Fairness, NonDeterminism, Robustness

    return [Robustness(), Fairness(), NonDeterminism(), Efficiency()]


@hookimpl
def metal_backends() -> list[type[Backend]]:
    from metal.backends.function import FunctionBackend
    from metal.backends.gemini import GeminiBackend
    from metal.backends.hf import TransformersBackend
    from metal.backends.llamacpp import LlamaCppBackend
    from metal.backends.openai import OpenAIBackend

    return [OpenAIBackend, GeminiBackend, TransformersBackend, LlamaCppBackend, FunctionBackend]
