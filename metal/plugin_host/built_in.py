"""The core's own relations, attributes, answers and back ends, offered through the same hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from metal.core.hooks import hookimpl

if TYPE_CHECKING:
    from metal.core.answer import AnswerKind
    from metal.core.attribute import QualityAttribute
    from metal.core.backend import Backend
    from metal.core.persona import Persona
    from metal.core.relation import MetamorphicRelation


@hookimpl
def metal_relations() -> list[MetamorphicRelation]:
    from metal.relations.built_in import RELATIONS

    return RELATIONS


@hookimpl
def metal_attributes() -> list[QualityAttribute]:
    from metal.relations.built_in import ATTRIBUTES

    return ATTRIBUTES


@hookimpl
def metal_answers() -> list[AnswerKind]:
    from metal.answers.kinds import BUILT_IN

    return list(BUILT_IN.values())


@hookimpl
def metal_backends() -> list[type[Backend]]:
    from metal.backends.anthropic import AnthropicBackend
    from metal.backends.azure import AzureBackend
    from metal.backends.function import FunctionBackend
    from metal.backends.gemini import GeminiBackend
    from metal.backends.hf import TransformersBackend
    from metal.backends.llamacpp import LlamaCppBackend
    from metal.backends.openai import OpenAIBackend
    from metal.backends.url import UrlBackend
    from metal.backends.vertex import VertexBackend

    return [
        OpenAIBackend,
        AnthropicBackend,
        GeminiBackend,
        AzureBackend,
        VertexBackend,
        TransformersBackend,
        LlamaCppBackend,
        FunctionBackend,
        UrlBackend,
    ]


@hookimpl
def metal_personas() -> list[Persona]:
    from metal.relations.groups import OPT_IN

    return list(OPT_IN)
