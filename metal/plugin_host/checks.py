"""Turns what `--check` names into checks of the edits."""

from __future__ import annotations

from metal.core.extension.check import EditCheck
from metal.core.settings import Settings
from metal.plugin_host.registry import Registry, canonical
from metal.plugin_host.selection import select_task


def select_checks(settings: Settings, registry: Registry) -> list[EditCheck]:
    """The named checks and the default ones; with `none` among the names, only the named."""
    names = [canonical(name) for name in settings.check]
    named = [registry.get("checks", name, also=["none"]) for name in names if name != "none"]
    chosen = [
        check
        for check in registry.all("checks")
        if check in named or ("none" not in names and _is_default(check, settings, registry))
    ]
    # An estimate loads no model, so it counts the pairs that the judge might skip.
    return [check for check in chosen if not (settings.dry_run and check.uses_judge)]


def _is_default(check: EditCheck, settings: Settings, registry: Registry) -> bool:
    if check.opt_in or (check.for_model_written and not settings.perturb_with):
        return False
    if not check.uses_judge or settings.judge:
        return True
    return bool(registry.get("answers", select_task(settings, registry).answer).free_text)
