"""JSON and JSON Lines, in the shapes in which APIs, data sets and pandas write tables."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from metal.errors import MetalError
from metal.inputs import limits
from metal.inputs.grid import Table, shown
from metal.inputs.headers import count_known
from metal.inputs.values import table_of_items, table_of_rows

_SPACE = re.compile(r"[\s\ufeff]*")


def starts_like_json(text: str) -> bool:
    """Tell JSON from plain lines such as `[USER] thanks` or `{size} fits`."""
    return bool(
        re.match(r'(\[\s*)*\{\s*"(\\.|[^"\\])*"\s*:|(\[\s*)+"(\\.|[^"\\])*("\s*[,\]]|$)|\[\s*\]\s*$', text)
    )


def read_json(text: str, name: str, known: Collection[str]) -> Table:
    text = re.sub(r"\r\n?", "\n", text)
    if text.count("\n{") > limits.ROWS:
        raise limits.too_many_rows(name)
    parser = _Parser(text, name)
    values = list(parser.values())
    if len(values) == 1 and not parser.saw_array and isinstance(values[0][1], dict):
        return _table_of_object(values[0][1], name, known)
    if values and all(isinstance(value, list) for _, value in values):
        return table_of_rows(values[0][1], [row for _, row in values[1:]], name)
    if len({line for line, _ in values}) < len(values):
        return table_of_items(enumerate((value for _, value in values), 1), name, "item")
    return table_of_items(values, name, "line")


class _Parser:
    """Yields each value of JSON Lines, or each element of one array, with the line it starts on."""

    def __init__(self, text: str, name: str) -> None:
        self.saw_array = False
        self._text = text
        self._name = name
        self._position = 0
        self._line = 1
        self._decoder = json.JSONDecoder(object_pairs_hook=self._object)

    def values(self) -> Iterator[tuple[int, Any]]:
        # One array is the table itself, unless more follow it as the rows of JSON Lines.
        if self._next_character() == "[" and not re.search(r"\][ \t]*\n\s*\[", self._text):
            self.saw_array = True
            yield from self._elements()
        for count in range(limits.ROWS + 1):
            if not self._next_character():
                return
            if count == limits.ROWS:
                raise limits.too_many_rows(self._name)
            yield self._line, self._value()
            if self._next_character() == ",":
                self._move_to(self._position + 1)

    def _elements(self) -> Iterator[tuple[int, Any]]:
        self._move_to(self._position + 1)
        for _ in range(limits.ROWS + 1):
            if self._next_character() == "]":
                self._move_to(self._position + 1)
                return
            yield self._line, self._value()
            if self._next_character() == ",":
                self._move_to(self._position + 1)
            elif self._next_character() != "]":
                raise self._invalid(self._line, self._position, "expecting ',' or ']'")
        raise limits.too_many_rows(self._name)

    def _value(self) -> Any:
        try:
            value, end = self._decoder.raw_decode(self._text, self._position)
        except json.JSONDecodeError as error:
            # A line of JSON Lines that lacks its end fails only on the line after it.
            line = self._line if error.colno == 1 and self._text.startswith("{", error.pos) else error.lineno
            problem = re.sub(r"( starting)? at$", "", error.msg[0].lower() + error.msg[1:])
            raise self._invalid(line, error.pos, problem) from error
        except RecursionError:
            raise limits.too_deep(f"{self._name}, line {self._line}") from None
        except ValueError as error:
            raise MetalError(f"{self._name}, line {self._line}: a number has too many digits.") from error
        self._move_to(end)
        return value

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            twice = next(key for (key, _), kept in zip(pairs, [*fields, None], strict=False) if key != kept)
            raise MetalError(f"{self._name}, line {self._line}: the key {shown(twice)} appears twice.")
        return fields

    def _next_character(self) -> str:
        space = _SPACE.match(self._text, self._position)
        if space and space.end() > self._position:
            self._move_to(space.end())
        return self._text[self._position : self._position + 1]

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _invalid(self, line: int, position: int, problem: str) -> MetalError:
        rest = self._text[position : position + 30]
        place = (
            f"at {shown(rest.strip().splitlines()[0])}" if rest.strip() else "at its end; was it cut short?"
        )
        return MetalError(f"{self._name}, line {line}: not valid JSON ({problem} {place}).")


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
