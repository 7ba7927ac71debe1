"""Where a hosted model is, and the key that opens it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from metal.support.errors import MetalError
from metal.support.secrets import public_url, remember


@dataclass(frozen=True)
class Endpoint:
    """A base URL taken apart, since neither SDK copes with userinfo or a query in one."""

    address: str
    query: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Endpoint:
        from base64 import b64encode
        from urllib.parse import parse_qsl, unquote, urlsplit

        shown = public_url(url)
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in parts.netloc:
            raise MetalError(f"The base URL {shown!r} is not an address like http://localhost:8000/v1.")
        headers = {}
        if parts.username or parts.password:
            pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            token = b64encode(pair.encode()).decode()
            remember(token)
            headers["Authorization"] = f"Basic {token}"
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        return cls(address, dict(parse_qsl(parts.query)), headers)


def find_key(variables: Sequence[str]) -> str | None:
    """The value of the first variable that is set."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            remember(key)
            if not (key.isascii() and key.isprintable()):
                raise MetalError(f"{variable} holds a line break or a character that no API key has.")
            return key
    return None
