"""The arguments and results of tools, as JSON's values."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from metal.support.secrets import hide_known


def json_value(value: Any) -> Any:
    """A copy, so that a step does not change when the agent goes on to change the object."""
    try:
        return json.loads(hide_known(msgspec.json.encode(value, enc_hook=_encodable).decode()))
    except (TypeError, ValueError, RecursionError):
        return hide_known(str(value))


def _encodable(value: Any) -> Any:
    for method in ("model_dump", "tolist"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    if " at 0x" not in (text := str(value)):
        return text
    # The default text holds an address, which would differ between any two runs.
    return {name: inner for name, inner in getattr(value, "__dict__", {}).items() if name[:1] != "_"}


def as_text(result: Any) -> str:
    """A result as a model gets it."""
    value = json_value(result)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parsed(text: str) -> Any:
    """The JSON that a text holds, or else the text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
