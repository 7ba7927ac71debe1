"""Turns what `--check` names into checks of the edits."""

from __future__ import annotations

from metal.core.check import EditCheck
from metal.core.settings import Settings
from metal.plugin_host.registry import Registry


def select_checks(settings: Settings, registry: Registry) -> list[EditCheck]:
    if settings.check == ("none",):
        return []
    named = [registry.get("checks", name, also=["none"]) for name in settings.check]
    return [check for check in registry.all("checks") if not check.opt_in or check in named]
