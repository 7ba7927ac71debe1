"""Reading the fields of a response, which a server may leave out or fill wrongly."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from metal.core.extension.backend import CallError


def object_at(body: Any, key: str) -> Mapping[str, Any]:
    value = body.get(key)
    return value if isinstance(value, dict) else {}


def token_count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**32 else None


def unfinished(reason: object) -> CallError:
    return CallError("unfinished", f"The server did not finish the reply ({str(reason)[:60]})", "retry")
