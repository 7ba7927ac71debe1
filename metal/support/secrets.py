"""Keeping API keys out of messages, cache keys and files.

A header, parameter or query value is a secret if its name says so, or if it comes from a `$VARIABLE`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from metal.support.errors import MetalError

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
_SECRET_WORD = re.compile(
    r"\w*(?:key|token|secret|password)|o?auth(?:ori[sz]ation|entication)?|pass|passwd|pwd|cookie"
    r"|credentials?|signature|sig|jwt|bearer"
)
_VARIABLE = r"\$\$|\$\{([A-Za-z_]\w*)\}|\$(%s)"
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
_sent: set[str] = set()
_from_variables: set[str] = set()


def names_a_secret(name: str) -> bool:
    """By its words, so that `X-Api-Key` and `accessToken` do, and `max_tokens` and `author` do not."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    # `key_env` holds the name of a variable.
    return any(map(_SECRET_WORD.fullmatch, words)) and words[-1] != "env"


def expand_variables(text: str, flag: str, any_case: bool = False) -> str:
    """Fill in `$NAME` and `${name}` from the environment, and `$name` too if `any_case` is set."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if not name:
            return "$"
        if not (value := os.environ.get(name, "").strip()):
            # What follows a dollar sign may be the rest of a password.
            shown = f"${name}" if name.isupper() else "a $variable"
            raise MetalError(f"{flag} uses {shown}, which is not set. For a dollar sign, write $$.")
        remember(value)
        remember_sent(value)
        _from_variables.add(value)
        return value

    return re.sub(_VARIABLE % (r"[A-Za-z_]\w*" if any_case else r"[A-Z_][A-Z\d_]+\b"), value_of, text)


def expand_parameters(value: Any, name: str = "") -> Any:
    """Parameters as they are sent. Their secrets are remembered, however deep they lie."""
    if isinstance(value, Mapping):
        return {key: expand_parameters(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_parameters(item, name) for item in value]
    if isinstance(value, str):
        value = expand_variables(value, "--param")
    if _holds_a_secret(name, value):
        remember(str(value))
        remember(str(value).rpartition(" ")[2])
    return value


def public(value: Any) -> Any:
    """As a JSON value, without secrets."""
    if isinstance(value, str):
        text = redact(public_url(value) if re.match(r"\w+://", value) else value)
        return HIDDEN if text in _from_variables else text
    if isinstance(value, Mapping):
        return {
            key: HIDDEN if _holds_a_secret(str(key), item) else public(item) for key, item in value.items()
        }
    if isinstance(value, tuple | list):
        return [public(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    if callable(value):
        return f"python:{value.__module__}:{getattr(value, '__qualname__', type(value).__name__)}"
    return str(getattr(value, "name", type(value).__name__))


def _holds_a_secret(name: str, value: Any) -> bool:
    """A placeholder or a variable's name only stands for a value."""
    if value is None or isinstance(value, bool) or not names_a_secret(name):
        return False
    return not re.fullmatch(r"(?:Bearer )?\$\{?[A-Z_][A-Z\d_]+\}?|\{\w+\}", str(value))


def remember(secret: str | None) -> None:
    """Have `redact` and `hide_known` hide this value from now on."""
    if secret and _is_secret(secret):
        _remembered.add(secret)


def remember_sent(value: str) -> None:
    """Have `hide_echoes` hide a value that may be harmless or short, and so must stay in replies."""
    _sent.add(value)


def hide_echoes(text: str) -> str:
    """`redact`, for what a server wrote about a request. It may have quoted any header."""
    text = redact(text)
    for value in _longest_first(frozenset(_sent)):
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
    """The URL without its userinfo and query values. Those that are secrets are remembered.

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
            continue
        if not equals or _is_secret_query(name):
            forget(value if equals else name)
        elif len(value) >= _SHORTEST_SECRET:
            remember_sent(value)
        shown.append(f"{name}={HIDDEN}" if equals else HIDDEN)
    return scheme + separator + rest.partition("#")[0] + ("?" + "&".join(shown) if shown else "")


def fingerprints(header: Mapping[str, str], query: Mapping[str, str] | None = None) -> dict[str, Any]:
    """For a model's identity. A header may choose what answers, but a renewed key must keep the cache."""
    digests = {
        "header_digests": {n.lower(): digest(v) for n, v in header.items() if not names_a_secret(n)},
        "query_digests": {n.lower(): digest(v) for n, v in (query or {}).items() if not _is_secret_query(n)},
    }
    return {group: found for group, found in digests.items() if found}


def digest(value: str) -> str:
    import hashlib

    return hashlib.sha256(value.encode()).hexdigest()[:12]


def _is_secret_query(name: str) -> bool:
    # Azure Functions takes its key as `code`.
    return names_a_secret(name) or name.lower() == "code"


def _is_secret(value: str) -> bool:
    return len(value) >= _SHORTEST_SECRET and value.lower() not in _PLACEHOLDERS


@lru_cache(maxsize=4)
def _longest_first(secrets: frozenset[str]) -> list[str]:
    return sorted(secrets, key=len, reverse=True)
