"""What `--cluster` names."""

from __future__ import annotations

import re
from dataclasses import dataclass

from metal import MetalError

_MOST_LOCAL_WORKERS = 256


@dataclass(frozen=True)
class Local:
    workers: int | None


def parse_address(text: str) -> Local | str:
    """A cluster to start on this machine, or a scheduler's address."""
    name, colon, count = text.partition(":")
    if name != "local":
        if re.fullmatch(r"((tcp|tls|wss?)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}", text):
            return text
        raise MetalError("--cluster takes local, local:WORKERS, or an address such as tcp://10.0.0.5:8786.")
    if colon and not (count.isdecimal() and 1 <= int(count) <= _MOST_LOCAL_WORKERS):
        raise MetalError(
            f"--cluster local:WORKERS takes from 1 to {_MOST_LOCAL_WORKERS} workers, not '{count}'."
        )
    return Local(int(count) if colon else None)
