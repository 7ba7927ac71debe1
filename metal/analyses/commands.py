"""A run's settings as flags, for the commands that the reports offer."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from metal.core.run_info import RunInfo
from metal.support.secrets import HIDDEN

_DEFAULTS = {"profile": "gentle", "variants": 1}


def model_flags(info: RunInfo) -> list[str]:
    """Those that reach the same model. A header or a secret is never stored, so a variable stands for it."""
    headers = [f"{name}: {_variable(name)}" for name in info.settings.get("header", ())]
    settings = {**info.settings, "header": headers, "param": _with_variables(info.settings.get("param"))}
    return [
        *("--llm", info.model.spec or info.model.name),
        *flags(settings, "base_url", "key_env", "header", "param", "plugin"),
    ]


def _variable(name: str) -> str:
    return "$" + re.sub(r"\W", "_", name).upper()


def _with_variables(value: Any, name: str = "") -> Any:
    if isinstance(value, Mapping):
        return {key: _with_variables(item, key) for key, item in value.items()}
    return _variable(name) if value == HIDDEN else value


def flags(settings: Mapping[str, Any], *names: str) -> Iterator[str]:
    for name in names:
        value = settings.get(name)
        if value in (None, "", _DEFAULTS.get(name)):
            continue
        if isinstance(value, Mapping):
            value = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in value.items()]
        for item in value if isinstance(value, list | tuple) else [value]:
            yield from (f"--{name.replace('_', '-')}", str(item))
