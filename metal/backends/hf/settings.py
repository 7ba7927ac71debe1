"""The `--param` settings of the transformers back end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from metal.support.errors import MetalError, suggest
from metal.support.schema import Count, Flag, Invalid, Natural, annotations_of, checked, rule

Name = Annotated[str, rule("a name", min_length=1)]


def _classes(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise TypeError("a table")
    return tuple(str(word).strip() for word in (value.split(",") if isinstance(value, str) else value))


Classes = Annotated[
    tuple[str, ...], rule("a label for each class in order, such as negative,positive", _classes)
]


@dataclass(frozen=True)
class HfSettings:
    device: Name = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    revision: Name = "main"
    decode: Literal["score", "generate"] = "score"
    engine: Literal["auto", "plain"] = "auto"
    batch_tokens: Count | None = None
    max_input_tokens: Count | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, rule("a number from 0 to 100", ge=0, le=100)] = 0.0
    top_p: Annotated[float, rule("a number above 0 and up to 1", gt=0, le=1)] = 1.0
    top_k: Natural = 0
    seed: Natural = 0
    thinking: Flag = False
    labels: Classes = ()
    """For a classifier, the task's word for each of its classes."""

    @property
    def samples(self) -> bool:
        return self.temperature > 0

    @property
    def scores_labels(self) -> bool:
        return self.decode == "score" and not self.samples and not self.thinking

    def later_identity(self, *, revised: bool) -> dict[str, Any]:
        """What enters cache keys only where it applies, so that all other stored replies keep theirs.

        `revised` marks a model that an earlier release prompted or read wrongly.
        """
        later = {"thinking": self.thinking, "labels": list(self.labels), "prompting": 2 if revised else 0}
        return {name: value for name, value in later.items() if value}


def checked_parameters(schema: type, params: Mapping[str, Any], backend: str) -> dict[str, Any]:
    """The parameters that are set. A number stays as it was typed, since it is part of the cache key."""
    given, known = (
        {name: value for name, value in params.items() if value is not None},
        annotations_of(schema),
    )
    for name, value in given.items():
        if name not in known:
            raise MetalError(f"{backend}: models have no parameter '{name}'. {suggest(name, known)}")
        try:
            canonical = checked(schema, name, value)
        except Invalid as error:
            raise MetalError(f"--param {name} must be {error.expected}") from None
        given[name] = value if isinstance(canonical, float) else canonical
    return given


def read_settings(params: Mapping[str, Any]) -> HfSettings:
    given = checked_parameters(HfSettings, params, "hf")
    settings = HfSettings(**given)
    if settings.samples and given.get("decode") == "score":
        raise MetalError("--param decode=score takes the likeliest label, so it cannot have a temperature.")
    if settings.thinking and given.get("decode") == "score":
        raise MetalError(
            "--param decode=score reads the reply's first word, so the model cannot think first."
        )
    return settings
