"""The `--param` settings of the llama.cpp back end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from metal.backends.hf import settings as hf
from metal.errors import MetalError, suggest

_DECODING = ("decode", "max_tokens", "temperature", "top_p", "top_k", "seed")
_SHARED_WITH_HF = (*_DECODING, "revision")
_LEAST = {"n_ctx": 16, "n_gpu_layers": -1, "n_threads": 1, "block_tokens": 1}


@dataclass(frozen=True)
class Settings:
    decoding: hf.Settings
    n_ctx: int = 4096
    n_gpu_layers: int = -1
    n_threads: int | None = None
    block_tokens: int = 32

    def identity(self) -> dict[str, Any]:
        own = {"n_ctx": self.n_ctx, "n_gpu_layers": self.n_gpu_layers, "block_tokens": self.block_tokens}
        return own | {name: getattr(self.decoding, name) for name in _DECODING}


def read_settings(params: Mapping[str, Any]) -> Settings:
    own = {name: value for name, value in params.items() if name not in _SHARED_WITH_HF and value is not None}
    for name, value in own.items():
        if name not in _LEAST:
            known = [*_LEAST, *_SHARED_WITH_HF]
            raise MetalError(f"llamacpp: models have no parameter '{name}'. {suggest(name, known)}")
        if type(value) is not int or not _LEAST[name] <= value < 2**31:
            raise MetalError(
                f"--param {name} must be a whole number of at least {_LEAST[name]}, not {value!r}."
            )
    return Settings(hf.read_settings({name: params.get(name) for name in _SHARED_WITH_HF}), **own)
