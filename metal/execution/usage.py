"""How a run was made and what it cost, for `run.json` and `--dry-run`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from metal.core.run_info import ModelInfo
from metal.core.settings import Settings
from metal.execution.executor import Executor
from metal.storage.codec import encode_model
from metal.support.secrets import public


def public_settings(settings: Settings) -> dict[str, Any]:
    """The settings, without keys and without data given in memory."""
    shown = {**vars(settings), "data": settings.data if isinstance(settings.data, str) else None}
    shown["header"] = _header_names(settings.header)
    shown["models"] = {
        name: {**model, "header": _header_names(model.get("header", ()))}
        for name, model in settings.models.items()
    }
    return {name: public(value) for name, value in shown.items() if name not in ("quiet", "json", "verbose")}


def _header_names(lines: Sequence[str]) -> list[str]:
    return [line.partition(":")[0] for line in lines if ":" in line]


def model_info(executor: Executor) -> ModelInfo:
    backend = executor.backend
    return ModelInfo(
        executor.label,
        backend.deterministic,
        target=backend.target,
        identity=public(backend.identity()),
        details=executor.details.facts(),
        usage=executor.policy.usage,
    )


def model_facts(executor: Executor) -> dict[str, Any]:
    return encode_model(model_info(executor))


def total_usage(executors: Sequence[Executor]) -> dict[str, Any]:
    usages = [executor.policy.usage for executor in executors]
    costs = [usage.cost for usage in usages]
    return {
        "calls": sum(usage.calls for usage in usages),
        "cached": sum(usage.cached for usage in usages),
        "input_tokens": sum(usage.input_tokens for usage in usages),
        "output_tokens": sum(usage.output_tokens for usage in usages),
        "cost": None if None in costs else sum(filter(None, costs)),
    }
