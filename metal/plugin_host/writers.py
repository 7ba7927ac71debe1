"""Chooses the model that writes paraphrases, translations and inputs."""

from __future__ import annotations

from typing import Any

from metal.backends.hosted.base import HostedBackend
from metal.core.settings import Settings
from metal.plugin_host.models import ModelPool
from metal.support.errors import MetalError

SELF = "self"


def select_writer(settings: Settings, models: ModelPool, target: Any = None, generator: Any = None) -> Any:
    """Unasked, only a model at its provider's address writes: any other may be an application."""
    if spec := next(filter(None, (settings.writer, generator, *settings.perturb_with)), None):
        if settings.strategy:
            raise MetalError("--strategy does not go with --writer: writing would use up the budget.")
        return (target or settings.llm[0]) if spec == SELF else spec
    # Of several models one writes for all, so that they are asked the same.
    for spec in () if settings.strategy else settings.llm:
        backend = models.backend(spec)
        backend = getattr(backend, "wrapped", backend)
        if isinstance(backend, HostedBackend) and backend.target == "model":
            return spec
    return None
