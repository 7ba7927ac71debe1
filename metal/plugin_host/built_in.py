"""The core's own relations, attributes, answers and back ends, offered through the same hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from metal.core.hooks import hookimpl

if TYPE_CHECKING:
    from metal.core.answer import AnswerKind
    from metal.core.attribute import QualityAttribute
    from metal.core.backend import Backend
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
    from metal.backends.function import FunctionBackend
    from metal.backends.gemini import GeminiBackend
    from metal.backends.hf import TransformersBackend
    from metal.backends.llamacpp import LlamaCppBackend
    from metal.backends.openai import OpenAIBackend

    return [OpenAIBackend, GeminiBackend, TransformersBackend, LlamaCppBackend, FunctionBackend]
