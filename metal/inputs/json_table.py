"""JSON and JSON Lines, in the shapes in which APIs, data sets and pandas write tables."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from metal.inputs import limits
from metal.inputs.grid import Table, shown
from metal.inputs.headers import count_known
from metal.inputs.values import table_of_items, table_of_rows
from metal.support.errors import MetalError

_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")


def starts_like_json(text: str) -> bool:
    """Tell JSON from plain lines such as `[USER] thanks` or `{size} fits`."""
    return bool(
        re.match(r'(\[\s*)*\{\s*"(\\.|[^"\\])*"\s*:|(\[\s*)+"(\\.|[^"\\])*("\s*[,\]]|$)|\[\s*\]\s*$', text)
    )


def read_json(text: str, name: str, known: Collection[str]) -> Table:
    text = re.sub(r"\r\n?", "\n", text)
    if text.count("\n{") > limits.ROWS:
        raise limits.too_many_rows(name)
    values = list(read_documents(text, name))
    if len(values) == 1 and isinstance(only := values[0][1], dict):
        return _table_of_object(only, name, known)
    unit = "line"
    if len(values) == 1 and isinstance(only := values[0][1], list):
        values, unit = list(enumerate(only, 1)), "item"
    if values and all(isinstance(value, list) for _, value in values):
        return table_of_rows(values[0][1], [row for _, row in values[1:]], name)
    return table_of_items(values, name, unit)


def read_documents(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the line that it starts on."""
    decoder, line, start, end = json.JSONDecoder(object_pairs_hook=_object), 1, 0, 0
    while following := _NEXT_VALUE.search(text, end):
        line, start = line + text.count("\n", start, following.start()), following.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A line of JSON Lines that lacks its end fails only on the line after it.
            line = line if error.colno == 1 and text.startswith("{", error.pos) else error.lineno
            rest = text[error.pos : error.pos + 30].strip()
            place = f"at {shown(rest.splitlines()[0])}" if rest else "at its end; was it cut short?"
            raise MetalError(f"{name}, line {line}: not valid JSON ({error.msg}) {place}") from error
        except RecursionError:
            raise limits.too_deep(f"{name}, line {line}") from None
        except ValueError as error:
            raise MetalError(f"{name}, line {line}: {error}.") from error
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {shown(twice)} appears twice")
    return fields


def _table_of_object(data: dict[str, Any], name: str, known: Collection[str]) -> Table:
    values = list(data.values())
    if isinstance(data.get("columns"), list) and _is_list_of(data.get("data"), list):
        return table_of_rows(data["columns"], data["data"], name)
    # An API's wrapper may have an "id" or a "message" of its own.
    texts = [key for key, value in data.items() if isinstance(value, str) and key not in ("id", "message")]
    if count_known(texts, known):
        return table_of_items([(1, data)], name, "item")
    if count_known(list(data), known):
        if _is_list_of(values, dict):
            keys = dict.fromkeys(key for column in values for key in column)
            return table_of_rows(data, ([column.get(key) for column in values] for key in keys), name)
        if _is_list_of(values, list) and not any(_is_list_of(value, dict) for value in values):
            if len(set(map(len, values))) > 1:
                lengths = ", ".join(f"{shown(key)} has {len(value)}" for key, value in data.items())
                raise MetalError(f"{name}: the lists must be equally long, but {lengths}.")
            return table_of_rows(data, zip(*values, strict=True), name)
    lists = _lists_within(data, dict) or _lists_within(data, str)
    if len(lists) > 1:
        raise MetalError(
            f"{name} holds several lists ({', '.join(lists)}). Keep only the one with the inputs."
        )
    if lists:
        return table_of_items(enumerate(lists.popitem()[1], 1), name, "item")
    if _is_list_of(values, dict):
        keyed = ({"id": key, **value} for key, value in data.items())
        return table_of_items(enumerate(keyed, 1), name, "item")
    return table_of_items([(1, data)], name, "item")


def _lists_within(data: dict[str, Any], kind: type, depth: int = 2) -> dict[str, list[Any]]:
    """The lists of one kind in a wrapper such as `{"data": {"items": [...]}}`, by their path."""
    found = {key: value for key, value in data.items() if _is_list_of(value, kind)}
    if found or depth == 1:
        return found
    return {
        f"{key}.{inner}": rows
        for key, value in data.items()
        if isinstance(value, dict)
        for inner, rows in _lists_within(value, kind, depth - 1).items()
    }


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)
