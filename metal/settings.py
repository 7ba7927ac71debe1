"""A run's settings, checked in one place whether they come from flags, a file or Python."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from metal.errors import MetalError, suggest


@dataclass(frozen=True)
class Settings:
    """Each field is a flag of `metal run`, a key of `metal.toml` and an argument of `metal.run`."""

    task: Any = None
    data: Any = None
    column: tuple[str, ...] = ()
    limit: int | None = None
    language: str | None = None
    llm: tuple[Any, ...] = ("local",)
    base_url: str | None = None
    param: Mapping[str, Any] = field(default_factory=dict)
    price: tuple[float, float] | None = None
    timeout: float = 120.0
    retries: int = 8
    concurrency: int | None = None
    cluster: str | None = None
    no_cache: bool = False
    dry_run: bool = False
    max_calls: int | None = None
    max_cost: float | None = None
    qa: tuple[str, ...] = ("robustness",)
    perturb: tuple[Any, ...] = ()
    perturb_with: tuple[Any, ...] = ()
    persona: tuple[str, ...] = ()
    profile: Literal["gentle", "paper"] = "gentle"
    variants: int = 1
    repeats: int = 5
    noise_repeats: int | None = None
    seed: int = 0
    strategy: str | None = None
    encoder: Any = None
    threshold: Mapping[str, float] = field(default_factory=dict)
    confirm: bool = False
    shrink: bool = False
    shrink_calls: int = 2000
    fail_above: float | None = None
    gates: Mapping[str, float] = field(default_factory=dict)
    plugin: tuple[Any, ...] = ()
    out: Any = None
    overwrite: bool = False
    quiet: bool = False
    json: bool = False


SETTING_NAMES = tuple(setting.name for setting in fields(Settings))


def checked_settings(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """The given settings in their canonical form, without those that are None."""
    checked = {}
    for typed, value in given.items():
        name = typed.replace("-", "_")
        if name not in SETTING_NAMES:
            raise MetalError(f"{where}Unknown setting '{typed}'. {suggest(name, SETTING_NAMES)}")
        if value is not None:
            try:
                checked[name] = _CHECKS[name](value)
            except ValueError as error:
                raise MetalError(f"{where}{name.replace('_', '-')}: {error}") from None
    return checked


def _whole(least: float) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise ValueError(f"expected a whole number, not {value!r}.")
        if value < least:
            raise ValueError(f"must be at least {least}, not {value}.")
        return int(value)

    return check


def _number(value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"expected a number that is not negative, not {value!r}.")
    return number


def _positive(value: Any) -> float:
    if _number(value) == 0:
        raise ValueError("must be above 0.")
    return _number(value)


def _rate(value: Any) -> float:
    percent = isinstance(value, str) and value.endswith("%")
    rate = _number(value[:-1]) / 100 if percent else _number(value)
    if rate > 1:
        raise ValueError(f"a rate lies between 0 and 1, as in 0.05 or 5%, not {value!r}.")
    return rate


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r}.")
    return value


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected text, not {value!r}.")
    return value


def _thing(value: Any) -> Any:
    """A name or path, or from Python the object itself."""
    if isinstance(value, int | float):
        raise ValueError(f"expected a name or path, not {value!r}.")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _things(value: Any) -> tuple[Any, ...]:
    return tuple(map(_thing, value if isinstance(value, list | tuple) else [value]))


def _names(value: Any) -> tuple[Any, ...]:
    names: list[Any] = []
    for item in _things(value):
        names += filter(None, map(str.strip, item.split(","))) if isinstance(item, str) else [item]
    return tuple(names)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, _things(value)))


def _personas(value: Any) -> tuple[str, ...]:
    """After `AXIS=`, a comma starts a new phrase only if an article follows it."""
    names: list[str] = []
    for item in _texts(value):
        before, equals, phrases = item.partition("=")
        names += _names(before)
        if equals:
            axis = names.pop() if _names(before) else ""
            names += (f"{axis}={phrase}" for phrase in re.split(r",\s*(?=an? )", phrases))
    return tuple(names)


def _assignments(items: Iterable[str]) -> dict[str, Any]:
    table = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise ValueError(f"expected KEY=VALUE, not {item!r}.")
        try:
            table[key.strip()] = json.loads(value) if value else None
        except ValueError:
            table[key.strip()] = value
    return table


def _table(check: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def checked(value: Any) -> dict[str, Any]:
        table = value if isinstance(value, Mapping) else _assignments(_texts(value))
        return {key: check(item) for key, item in table.items()}

    return checked


def _price(value: Any) -> tuple[float, float]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise ValueError("expected two prices a million tokens, input and output, as in 0.10,0.50.")
    return _number(parts[0]), _number(parts[1])


def _language(value: Any) -> str:
    code = _text(value).casefold().replace("_", "-").partition("-")[0]
    if len(code) != 2 or not code.isalpha():
        raise ValueError(f"expected a two-letter code such as en or de, not {value!r}.")
    return code


def _profile(value: Any) -> str:
    if value not in ("gentle", "paper"):
        raise ValueError(f"unknown profile {value!r}. {suggest(str(value), ('gentle', 'paper'))}")
    return str(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("task", "data", "encoder", "out"), _thing),
    **dict.fromkeys(("llm", "perturb_with", "plugin"), _things),
    **dict.fromkeys(("qa", "perturb"), _names),
    **dict.fromkeys(("base_url", "cluster", "strategy"), _text),
    **dict.fromkeys(("no_cache", "dry_run", "confirm", "shrink", "overwrite", "quiet", "json"), _flag),
    **dict.fromkeys(("limit", "concurrency", "variants", "shrink_calls"), _whole(1)),
    **dict.fromkeys(("retries", "max_calls", "noise_repeats"), _whole(0)),
    "column": _texts,
    "language": _language,
    "persona": _personas,
    "repeats": _whole(2),
    "seed": _whole(-math.inf),
    "timeout": _positive,
    "max_cost": _number,
    "price": _price,
    "profile": _profile,
    "fail_above": _rate,
    "gates": _table(_rate),
    "threshold": _table(_number),
    "param": _table(lambda value: value),
}
