"""Turns what `--llm` names into a back end."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from metal.backend import Backend, ModelOptions
from metal.errors import MetalError, suggest
from metal.registry import Registry
from metal.settings import Settings


def open_backend(spec: Any, settings: Settings, registry: Registry) -> Backend:
    """`spec` is `NAME:MODEL`, an alias, a function or a ready back end.

    `--param` and `--cluster` are for the models under test, not for one that only writes perturbations.
    """
    under_test = spec in settings.llm
    options = ModelOptions(settings.base_url, settings.param if under_test else {}, settings.timeout)
    backend = _construct(spec, options, registry)
    if settings.price and (under_test or backend.price is None):
        backend.price = settings.price
    if settings.cluster and under_test:
        clusters = registry.all("clusters")
        if not clusters:
            raise MetalError("--cluster needs a cluster plugin, and none is installed.")
        backend = clusters[-1].wrap(settings.cluster, backend)
    return backend


def refuse_shared_address(backends: Iterable[Backend], settings: Settings) -> None:
    """One provider's key must not go to an address that was meant for another."""
    if settings.base_url and {"openai", "gemini"} <= {backend.name for backend in backends}:
        raise MetalError(
            "--base-url cannot serve both an openai: and a gemini: model. "
            "Set OPENAI_BASE_URL or GOOGLE_GEMINI_BASE_URL instead."
        )


def label_of(backend: Backend) -> str:
    return f"{backend.name}:{backend.model}" if backend.model else backend.name


def _construct(spec: Any, options: ModelOptions, registry: Registry) -> Backend:
    if isinstance(spec, Backend):
        return spec
    if callable(spec):
        from metal.backends.function import FunctionBackend

        return FunctionBackend(getattr(spec, "__name__", type(spec).__name__), options, spec)
    kinds: list[type[Backend]] = registry.all("backends")
    aliases = {alias: (kind, model) for kind in kinds for alias, model in kind.aliases.items()}
    if str(spec) in aliases:
        kind, model = aliases[spec]
        return kind(model, options)
    name, colon, model = str(spec).partition(":")
    if colon and model:
        named: type[Backend] = registry.get("backends", name)
        return named(model, options)
    raise MetalError(
        f"Unknown model '{spec}'. {suggest(name, aliases)} Any other model is named as BACKEND:MODEL, "
        f"with one of: {', '.join(kind.name for kind in kinds)}."
    )
