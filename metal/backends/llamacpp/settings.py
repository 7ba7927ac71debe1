"""The `--param` settings of the llama.cpp back end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from metal.backends.hf.settings import HfSettings, checked_parameters
from metal.backends.hf.settings import read_settings as read_decoding
from metal.support.schema import rule

_DECODING = ("decode", "max_tokens", "temperature", "top_p", "top_k", "seed")
_SHARED_WITH_HF = (*_DECODING, "revision", "thinking")


def _int32(least: int) -> object:
    return rule(f"a whole number of at least {least}", ge=least, lt=2**31)


@dataclass(frozen=True)
class _Runtime:
    n_ctx: Annotated[int, _int32(16)] = 4096
    n_gpu_layers: Annotated[int, _int32(-1)] = -1
    n_threads: Annotated[int, _int32(1)] | None = None
    block_tokens: Annotated[int, _int32(1)] = 32


@dataclass(frozen=True)
class LlamaSettings(_Runtime):
    decoding: HfSettings = field(default_factory=HfSettings)

    def identity(self, *, revised: bool) -> dict[str, Any]:
        own = {"n_ctx": self.n_ctx, "n_gpu_layers": self.n_gpu_layers, "block_tokens": self.block_tokens}
        decoding = {name: getattr(self.decoding, name) for name in _DECODING}
        return own | decoding | self.decoding.later_identity(revised=revised)


def read_settings(params: Mapping[str, Any]) -> LlamaSettings:
    own = {name: value for name, value in params.items() if name not in _SHARED_WITH_HF}
    decoding = read_decoding({name: params.get(name) for name in _SHARED_WITH_HF})
    return LlamaSettings(**checked_parameters(_Runtime, own, "llamacpp"), decoding=decoding)
