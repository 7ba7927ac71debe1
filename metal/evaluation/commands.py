"""A run's settings as flags, for the commands that the reports offer."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from metal.core.run_info import RunInfo

_DEFAULTS = {"profile": "gentle", "variants": 1}


def model_flags(info: RunInfo) -> list[str]:
    """Those that reach the same model. A header's value is never stored, so a variable stands for it."""
    headers = [f"{name}: ${name.upper().replace('-', '_')}" for name in info.settings.get("header", ())]
    return [
        *("--llm", info.facts["model"].get("spec", info.model)),
        *flags({**info.settings, "header": headers}, "base_url", "header", "param", "plugin"),
    ]


def flags(settings: Mapping[str, Any], *names: str) -> Iterator[str]:
    for name in names:
        value = settings.get(name)
        if value in (None, "", _DEFAULTS.get(name)):
            continue
        if isinstance(value, Mapping):
            value = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in value.items()]
        for item in value if isinstance(value, list | tuple) else [value]:
            yield from (f"--{name.replace('_', '-')}", str(item))
