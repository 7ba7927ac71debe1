"""A project's settings file: `metal.toml`, or `[tool.metal]` in `pyproject.toml`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metal.core.reviews import REVIEWS
from metal.core.settings import checked_settings
from metal.inputs.toml_file import read_toml
from metal.support.errors import MetalError


def with_config(settings: Mapping[str, Any], config: str | Path | None) -> dict[str, Any]:
    """Settings from Python, checked, on top of those in the named file."""
    return {**(read_config(config) if config is not None else {}), **checked_settings(settings)}


def read_config(named: str | Path | None) -> dict[str, Any]:
    """The settings in the named file, or else in the working folder's, if it has one."""
    found = (
        [Path(named)] if named else [p for p in map(Path, ("metal.toml", "pyproject.toml")) if p.is_file()]
    )
    if not found:
        return {}
    path = found[0]
    table = read_toml(path)
    if path.name == "pyproject.toml" or "tool" in table:
        tools = table.get("tool", {})
        table = tools.get("metal", {}) if isinstance(tools, dict) else tools
    if not isinstance(table, dict):
        raise MetalError(f"{path}: tool.metal must be a table of settings.")
    return _with_paths_from(path.parent, {"reviews": REVIEWS, **checked_settings(table, f"{path}: ")})


def _with_paths_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Paths in a settings file are relative to that file."""
    for name in ("data", "names", "out", "reviews"):
        if isinstance(settings.get(name), str) and settings[name] != "-":
            settings[name] = str(folder / settings[name])
    if str(settings.get("task")).lower().endswith(".toml"):
        settings["task"] = str(folder / settings["task"])
    if "plugin" in settings:
        settings["plugin"] = tuple(str(folder / str(file)) for file in settings["plugin"])
    return settings
