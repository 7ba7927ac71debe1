"""What `--dry-run` prints."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from metal.core.settings import Settings
from metal.reporting.console import Terminal
from metal.support.formatting import dollars

_HEADER = ("model", "calls", "cached", "input tokens, about", "output tokens, at most", "cost, at most about")


def show_estimate(
    terminal: Terminal,
    models: Mapping[str, Mapping[str, Any]],
    total: Mapping[str, Any],
    settings: Settings,
    rechecks: bool,
) -> None:
    terminal.print_json({"dry_run": True, **total})
    rows = []
    for label, usage in models.items():
        *counts, cost = usage.values()
        rows.append([label, *(f"{count:,}" for count in counts), dollars(cost)])
    terminal.table(_HEADER, rows, "Dry run: nothing was sent.")
    if total["cost"] is None:
        terminal.say("The price is unknown. Give it as --price INPUT,OUTPUT, in dollars a million tokens.")
    if settings.shrink or settings.confirm or rechecks:
        terminal.say(
            "Confirming and shrinking add a few calls for each violation. A budget covers those too."
        )
    if settings.max_calls is not None and settings.max_calls < total["calls"]:
        terminal.say(f"--max-calls allows {settings.max_calls:,} of these calls.")
