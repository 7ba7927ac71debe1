"""The core's own relations, attributes, answers and back ends, offered through the same hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from metal.core.extension.hooks import hookimpl

if TYPE_CHECKING:
    from metal.core.extension.answer import AnswerKind
    from metal.core.extension.attribute import QualityAttribute
    from metal.core.extension.backend import Backend
    from metal.core.extension.language import Language
    from metal.core.extension.persona import Persona
    from metal.core.extension.relation import MetamorphicRelation


@hookimpl
def metal_relations() -> list[MetamorphicRelation]:
    from metal.agents.recovery import Recovers
    from metal.relations.built_in import RELATIONS

    return [*RELATIONS, Recovers()]


@hookimpl
def metal_attributes() -> list[QualityAttribute]:
    from metal.fairness.attribute import Fairness
    from metal.relations.attributes import Conversation, Efficiency, NonDeterminism, Prompt, Robustness

    return [Robustness(), Fairness(), NonDeterminism(), Efficiency(), Conversation(), Prompt()]


@hookimpl
def metal_languages() -> list[Language]:
    from metal.language.shipped import shipped_languages

    return list(shipped_languages().values())


@hookimpl
def metal_answers() -> list[AnswerKind]:
    from metal.agents.outcome import Agent
    from metal.answers.kinds import BUILT_IN

    return [*BUILT_IN.values(), Agent()]


@hookimpl
def metal_backends() -> list[type[Backend]]:
    from metal.backends.applications.function import FunctionBackend
    from metal.backends.applications.url import UrlBackend
    from metal.backends.hf import TransformersBackend
    from metal.backends.hosted.anthropic import AnthropicBackend
    from metal.backends.hosted.azure import AzureBackend
    from metal.backends.hosted.gemini import GeminiBackend
    from metal.backends.hosted.openai import OpenAIBackend
    from metal.backends.hosted.vertex import VertexBackend
    from metal.backends.llamacpp import LlamaCppBackend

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
    from metal.fairness.groups import OPT_IN

    return list(OPT_IN)
