"""Where a hosted model is, and the key that opens it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from metal.support.errors import MetalError
from metal.support.secrets import expand_variables, names_a_secret, public_url, remember, remember_sent


@dataclass(frozen=True)
class Endpoint:
    """A base URL taken apart, since neither SDK copes with userinfo or a query in one."""

    address: str
    query: dict[str, str] = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, given_headers: Mapping[str, str]) -> Endpoint:
        from base64 import b64encode
        from urllib.parse import parse_qsl, unquote, urlsplit

        shown = public_url(url)
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in parts.netloc:
            raise MetalError(f"The URL {shown!r} is not an address like http://localhost:8000/v1.")
        headers = {}
        if parts.username or parts.password:
            pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            token = b64encode(pair.encode()).decode()
            remember(token)
            headers["Authorization"] = f"Basic {token}"
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        return cls(address, dict(parse_qsl(parts.query)), {**headers, **given_headers})


def find_key(variables: Sequence[str]) -> str | None:
    """The value of the first variable that is set."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            remember(key)
            if not (key.isascii() and key.isprintable()):
                raise MetalError(f"{variable} holds a line break or a character that no API key has.")
            return key
    return None


def read_headers(lines: Sequence[str]) -> dict[str, str]:
    """Each `NAME: VALUE`, with `$VARIABLE` filled in. No message here shows a value."""
    headers = {}
    for line in lines:
        name, colon, written = (part.strip() for part in line.partition(":"))
        if not (colon and re.fullmatch(r"[A-Za-z0-9_.-]+", name)):
            raise MetalError('--header is written as "NAME: VALUE", as in "Authorization: Bearer $TOKEN".')
        value = expand_variables(written, "--header", any_case=True)
        if not (value and value.isascii() and value.isprintable()):
            raise MetalError(f"The header {name} is empty, or holds a character that no header may.")
        # A server may quote "Bearer TOKEN" whole, or only the token.
        for quoted in (value, value.rpartition(" ")[2]):
            remember_sent(quoted)
            if names_a_secret(name):
                remember(quoted)
        headers[name] = value
    return headers


def named_key(variable: str) -> str:
    """The key in a variable that the user has named."""
    if key := find_key([variable]):
        return key
    # The key itself may have been typed in place of its variable's name.
    shown = variable if variable.isupper() else "The variable for the key"
    raise MetalError(f"{shown} is not set. Put the key in it, and give METAL the variable's name.")


def origin(url: str) -> str:
    """The scheme, host and port, which decide who gets a request's key."""
    scheme, _, rest = url.strip().lower().partition("://")
    return f"{scheme}://{re.split(r'[/?#]', rest)[0].rpartition('@')[2]}"
