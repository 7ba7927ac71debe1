"""Checks what users type against a dataclass's annotations, with msgspec.

A type says in its `description` what it expects, which is what a message quotes. Its `parse` turns the
ways in which people type a value, such as `5%` or `a,b`, into the value.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from metal.support.errors import suggest


class Invalid(Exception):
    """What is wrong with a value, without the place where it was written."""

    def __init__(self, key: str, expected: str, value: object, hint: str = "") -> None:
        self.key, self.expected = key, f"{expected}, not {value!r:.60}. {hint}".strip()
        super().__init__(f"'{key}' must be {self.expected}")


def rule(expected: str, parse: Callable[[Any], Any] | None = None, **limits: Any) -> msgspec.Meta:
    """An annotation for `Annotated`. `limits` are msgspec's, such as `ge=1`."""
    return msgspec.Meta(description=expected, extra={"parse": parse}, **limits)


def _whole(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, bool) or not hasattr(value, "__index__") else int(value)


def whole(least: int) -> msgspec.Meta:
    return rule(f"a whole number of at least {least}", _whole, ge=least)


def real(value: Any) -> Any:
    return value if isinstance(value, bool) else float(value)


def _language(value: str) -> str:
    return value.strip().casefold().replace("_", "-").partition("-")[0]


LARGEST = sys.float_info.max
Text = Annotated[str, rule("text in quotes")]
Flag = Annotated[bool, rule("true or false")]
Whole = Annotated[int, rule("a whole number", _whole)]
Natural = Annotated[int, whole(0)]
Count = Annotated[int, whole(1)]
Number = Annotated[float, rule("a number", real, ge=-LARGEST, le=LARGEST)]
Language = Annotated[str, rule("a two-letter code such as en or de", _language, pattern="^[a-z]{2,3}$")]


@cache
def annotations_of(schema: type) -> dict[str, Any]:
    return get_type_hints(schema, include_extras=True)


def checked(schema: type, key: str, value: Any) -> Any:
    """The value for the dataclass's field `key`, in its canonical form. Raises `Invalid`."""
    return _convert(annotations_of(schema)[key], key, value)


def _convert(hint: Any, key: str, given: Any) -> Any:
    if type(None) in get_args(hint):
        hint = get_args(hint)[0]
    if get_origin(hint) is Literal:
        word, words = str(given).strip().lower(), get_args(hint)
        if word not in words:
            advice = suggest(word, words, list_all=False)
            raise Invalid(key, f"one of {', '.join(words)}", given, advice)
        return word
    base, meta = get_args(hint)
    try:
        value = meta.extra["parse"](given) if meta.extra["parse"] else given
        if get_origin(base) is Mapping and get_origin(entry := get_args(base)[1]) is Annotated:
            return {str(name): _convert(entry, f"{key}.{name}", item) for name, item in value.items()}
        return value if base in (Any, Path) else msgspec.convert(value, hint)
    except (msgspec.ValidationError, ValueError, TypeError, AttributeError, OverflowError):
        raise Invalid(key, meta.description, given) from None
