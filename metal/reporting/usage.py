"""How a run was made and what it cost, for `run.json` and `--dry-run`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from metal.execution.executor import Executor
from metal.reporting.console import Terminal
from metal.secrets import HIDDEN, public_url, redact
from metal.settings import Settings

_SECRET_NAME = re.compile(r"(api[-_]?key|authorization|password|secret|access[-_]token)$", re.IGNORECASE)


def _public(value: Any) -> Any:
    """As a JSON value, without keys."""
    if isinstance(value, str):
        return redact(public_url(value) if re.match(r"\w+://", value) else value)
    if isinstance(value, Mapping):
        return {
            key: HIDDEN if _SECRET_NAME.search(str(key)) else _public(item) for key, item in value.items()
        }
    if isinstance(value, tuple | list):
        return [_public(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    if callable(value):
        return f"python:{value.__module__}:{getattr(value, '__name__', type(value).__name__)}"
    return str(getattr(value, "name", type(value).__name__))


def public_settings(settings: Settings) -> dict[str, Any]:
    """The settings, without keys and without data given in memory."""
    shown = {**vars(settings), "data": settings.data if isinstance(settings.data, str) else None}
    return {name: _public(value) for name, value in shown.items() if name not in ("quiet", "json")}


def model_facts(executor: Executor) -> dict[str, Any]:
    backend, usage = executor.backend, executor.ledger.usage
    return {
        "model": {
            "name": executor.label,
            "identity": _public(backend.identity()),
            "deterministic": backend.deterministic,
            "largest_batch": usage.largest_batch,
            **_public(backend.details()),
        },
        "counts": {
            "replies": usage.replies,
            "cached": usage.cached,
            "calls": usage.calls,
            "retries": dict(usage.retries),
            "failures": dict(usage.failures),
        },
        "tokens": {"input": usage.input_tokens, "output": usage.output_tokens},
        "cost": usage.cost and round(usage.cost, 8),
    }


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def estimate(executors: Sequence[Executor]) -> dict[str, Any]:
    usages = [executor.ledger.usage for executor in executors]
    costs = [usage.cost for usage in usages]
    return {
        "calls": sum(usage.calls for usage in usages),
        "cached": sum(usage.cached for usage in usages),
        "input_tokens": sum(usage.input_tokens for usage in usages),
        "output_tokens": sum(usage.output_tokens for usage in usages),
        "cost": None if None in costs else sum(filter(None, costs)),
    }


def show_estimate(
    terminal: Terminal, executors: Sequence[Executor], settings: Settings, spot_checks: bool
) -> None:
    total = estimate(executors)
    terminal.print_json({"dry_run": True, **total})
    rows = []
    for executor in executors:
        *counts, cost = estimate([executor]).values()
        rows.append([executor.label, *(f"{count:,}" for count in counts), dollars(cost)])
    header = (
        "model",
        "calls",
        "cached",
        "input tokens, about",
        "output tokens, at most",
        "cost, at most about",
    )
    terminal.table(header, rows, "Dry run: nothing was sent.")
    if total["cost"] is None:
        terminal.say("The price is unknown. Give it as --price INPUT,OUTPUT, in dollars a million tokens.")
    if settings.shrink or settings.confirm:
        terminal.say("Shrinking and confirming add calls for each violation. A budget covers those too.")
    elif spot_checks and not all(executor.backend.deterministic for executor in executors):
        terminal.say("A perturbation with only a few violations adds one call, to see that they reproduce.")
    if settings.max_calls is not None and settings.max_calls < total["calls"]:
        terminal.say(f"--max-calls allows {settings.max_calls:,} of these calls.")
