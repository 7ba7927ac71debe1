"""The `--param` settings of the transformers back end."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from metal.errors import MetalError, suggest


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    dtype: str = "auto"
    revision: str = "main"
    decode: str = "score"
    engine: str = "auto"
    batch_tokens: int | None = None
    max_input_tokens: int | None = None
    max_tokens: int | None = None
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    seed: int = 0

    @property
    def samples(self) -> bool:
        return self.temperature > 0


Rule = tuple[str, Callable[[Any], bool]]


def _one_of(*words: str) -> Rule:
    return f"one of {', '.join(words)}", lambda value: value in words


def _whole(least: int) -> Rule:
    return f"a whole number of at least {least}", lambda value: type(value) is int and value >= least


_TEXT: Rule = "text", lambda value: isinstance(value, str) and bool(value)
_RULES: Mapping[str, Rule] = {
    "device": ("a name such as cpu, cuda, cuda:1 or mps", _TEXT[1]),
    "dtype": _one_of("auto", "float32", "bfloat16", "float16"),
    "revision": _TEXT,
    "decode": _one_of("score", "generate"),
    "engine": _one_of("auto", "plain"),
    "batch_tokens": _whole(1),
    "max_input_tokens": _whole(1),
    "max_tokens": _whole(1),
    "temperature": (
        "a number from 0 to 100",
        lambda value: type(value) in (int, float) and 0 <= value <= 100,
    ),
    "top_p": ("a number above 0 and up to 1", lambda value: type(value) in (int, float) and 0 < value <= 1),
    "top_k": _whole(0),
    "seed": _whole(0),
}


def read_settings(params: Mapping[str, Any]) -> Settings:
    given = {name: value for name, value in params.items() if value is not None}
    for name, value in given.items():
        if name not in _RULES:
            raise MetalError(f"hf: models have no parameter '{name}'. {suggest(name, _RULES)}")
        expected, accepts = _RULES[name]
        if not accepts(value):
            raise MetalError(f"--param {name} must be {expected}, not {value!r}.")
    settings = Settings(**given)
    if settings.samples and given.get("decode") == "score":
        raise MetalError("--param decode=score takes the likeliest label, so it cannot have a temperature.")
    return settings
