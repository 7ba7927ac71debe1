"""Keeping API keys out of messages, cache keys and files."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache

HIDDEN = "[hidden]"

# Servers that need no key are given words such as "EMPTY" or "ollama", which replies may well hold.
_SHORTEST_SECRET = 8
_PLACEHOLDERS = frozenset(
    {
        "anything",
        "lm-studio",
        "not-needed",
        "not-required",
        "no-key-required",
        "placeholder",
        "whatever",
        HIDDEN,
    }
)
_SECRET_VARIABLE = re.compile(r"(?:API_?KEY|_KEY|_TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_CREDENTIAL_NAME = r"(?i)auth|key|token|secret|password|cookie|signature|credential|jwt|^sig$|^code$"
_PUBLIC_QUERY = frozenset({"api-version", "api_version", "deployment", "model", "version"})
_URL = r"\b[a-z][a-z0-9+.-]{0,20}://"
_USERINFO = re.compile(rf"({_URL})[^\s/?#]{{1,2000}}@", re.IGNORECASE)
_QUERY_KEY = re.compile(
    r"([?&][\w-]{0,40}(?:key|token|secret|password|signature|sig|auth|code)=)[^\s&#\"'<>]+", re.IGNORECASE
)
_KEY_SHAPE = re.compile(
    r"\b(?:sk-[\w*-]{16,}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,})|(?<=Bearer )[\w.~+/=-]{16,}"
)

_remembered: set[str] = set()
_header_values: set[str] = set()


def remember(secret: str | None) -> None:
    """Have `redact` and `hide_known` hide this value from now on."""
    if secret and _is_secret(secret):
        _remembered.add(secret)


def remember_header(value: str) -> None:
    """As `remember`, and have `hide_echoes` hide it even if it is too short to look for in replies."""
    remember(value)
    _header_values.add(value)


def hide_echoes(text: str) -> str:
    """`redact`, for what a server wrote about a request. It may have quoted any header."""
    text = redact(text)
    for value in _longest_first(frozenset(_header_values)):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", HIDDEN, text)
    return text


def hide_known(text: str) -> str:
    """Hide only the keys in use. For replies, where an input's own key-like text must survive."""
    for secret in _longest_first(frozenset(_remembered)):
        text = text.replace(secret, HIDDEN)
    return text


def redact(text: str) -> str:
    """Hide the keys in use, the environment's keys, and whatever looks like a key. For messages."""
    in_environment = {
        value.strip()
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name) and _is_secret(value.strip())
    }
    for secret in _longest_first(frozenset(_remembered | in_environment)):
        text = text.replace(secret, HIDDEN)
    text = _USERINFO.sub(r"\1", text)
    text = _QUERY_KEY.sub(rf"\1{HIDDEN}", text)
    return _KEY_SHAPE.sub(HIDDEN, text)


def public_url(url: str) -> str:
    """The URL without its userinfo and query values, which are remembered as secrets.

    The few query values that choose a model, such as Azure's `api-version`, stay.
    """
    from urllib.parse import unquote

    def forget(secret: str) -> None:
        remember(secret)
        remember(unquote(secret))

    # Split by hand: a URL too malformed for urlsplit is still shown in a message.
    address, _, query = url.partition("?")
    scheme, separator, rest = address.partition("://")
    if not separator:
        scheme, rest = "", address
    userinfo, _, rest = rest.rpartition("@")
    user, colon, password = userinfo.partition(":")
    forget(password if colon and password else user)
    shown = []
    for item in filter(None, query.partition("#")[0].split("&")):
        name, equals, value = item.partition("=")
        if name.lower() in _PUBLIC_QUERY:
            shown.append(item)
        else:
            forget(value if equals else name)
            shown.append(f"{name}={HIDDEN}" if equals else HIDDEN)
    return scheme + separator + rest.partition("#")[0] + ("?" + "&".join(shown) if shown else "")


def fingerprints(**groups: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """For a model's identity. A header may choose what answers, but a renewed key must keep the cache."""
    import hashlib

    digests = {
        f"{group}_digests": {
            name.lower(): hashlib.sha256(value.encode()).hexdigest()[:12]
            for name, value in values.items()
            if not re.search(_CREDENTIAL_NAME, name)
        }
        for group, values in groups.items()
    }
    return {group: found for group, found in digests.items() if found}


def _is_secret(value: str) -> bool:
    return len(value) >= _SHORTEST_SECRET and value.lower() not in _PLACEHOLDERS


@lru_cache(maxsize=4)
def _longest_first(secrets: frozenset[str]) -> list[str]:
    return sorted(secrets, key=len, reverse=True)
