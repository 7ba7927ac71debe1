"""JSON and JSON Lines, in the shapes in which APIs, data sets and pandas write tables."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from metal.inputs.formats import limits
from metal.inputs.formats.grid import Table, Wanted, shown
from metal.inputs.formats.headers import count_known
from metal.inputs.formats.values import table_of_items, table_of_rows
from metal.inputs.messages.shapes import is_conversation
from metal.support.errors import MetalError

_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
_WRAPPER_KEYS = ("id", "message", "description", "status", "object", "version")


def starts_like_json(text: str) -> bool:
    """Tell JSON from plain lines such as `[USER] thanks` or `{size} fits`."""
    return bool(
        re.match(r'(\[\s*)*\{\s*"(\\.|[^"\\])*"\s*:|(\[\s*)+"(\\.|[^"\\])*("\s*[,\]]|$)|\[\s*\]\s*$', text)
    )


def read_json(text: str, name: str, wanted: Wanted, in_lines: bool) -> Table:
    """`in_lines` says that the file calls itself JSON Lines, where a lone object is likelier a row."""
    text = re.sub(r"\r\n?", "\n", text) if "\r" in text else text
    text = re.sub(r",\s*\]\s*\Z", "]", text)  # as people type a list
    start = _open_list(text, in_lines) if wanted.cut else 0
    documents = read_documents(text, name, start)
    head = list(islice(documents, 2))
    values: Iterable[tuple[int, Any]] = chain(head, documents)
    unit = "line"
    if start:
        values, unit = enumerate((value for _, value in values), 1), "item"
    elif len(head) == 1 and isinstance(only := head[0][1], dict):
        if _is_a_row(only, wanted, in_lines):
            return table_of_items(head, name, unit)
        return _table_of_object(only, name, wanted)
    elif len(head) == 1 and isinstance(only := head[0][1], list):
        if is_conversation(only) and (in_lines or "messages" in wanted.synonyms):
            return table_of_items(head, name, unit)
        values, unit, head = enumerate(only, 1), "item", list(enumerate(only[:2], 1))
    if head and all(isinstance(value, list) and not is_conversation(value) for _, value in head):
        rows = (value if isinstance(value, list) else [value] for _, value in values)
        return table_of_rows(next(rows), rows, name, wanted.rows)
    return table_of_items(values, name, unit, wanted.rows)


def _open_list(text: str, in_lines: bool) -> int:
    """Where the items begin, if the text ends within a list that is the document or that it wraps."""
    decoder = json.JSONDecoder()
    for opening in islice(re.finditer(r"\A\s*(\[)|:\s*(\[)\s*\{", text), 1 if in_lines else 20):
        at = max(opening.start(1), opening.start(2))
        try:
            decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            return at + 1 if opening[1] or not in_lines else 0
    return 0


def read_documents(
    text: str, name: str, end: int = 0, decoder: json.JSONDecoder | None = None
) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the line that it starts on."""
    decoder = decoder or json.JSONDecoder(object_pairs_hook=_object)
    line, start = 1, 0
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


def _is_a_row(data: dict[str, Any], wanted: Wanted, in_lines: bool) -> bool:
    """Whether a lone object is one input, and not a wrapper around the inputs."""
    # An API's wrapper may have an "id" or a "message" of its own.
    texts = {key: value for key, value in data.items() if isinstance(value, str) and key not in _WRAPPER_KEYS}
    lists = _lists_within(data, dict)
    if count_known(list(texts), wanted.known) or any(map(is_conversation, lists.values())):
        return True
    if in_lines and texts:
        return True
    if lists:
        return in_lines and _has_text(data, wanted, depth=1) and not _with_texts(lists, wanted)
    keys = [key.rpartition(".")[2].removesuffix("s") for key in _lists_within(data, str)]
    if count_known(keys, {*wanted.known, "data", "item"}):
        return False
    if in_lines:
        return not all(isinstance(value, list | dict) for value in data.values())
    return any(" " in text for key, text in texts.items() if not key.isdecimal())


def _table_of_object(data: dict[str, Any], name: str, wanted: Wanted) -> Table:
    values, most = list(data.values()), wanted.rows
    if isinstance(data.get("columns"), list) and _is_list_of(data.get("data"), list):
        return table_of_rows(data["columns"], data["data"], name, most)
    if count_known(list(data), wanted.known):
        if _is_list_of(values, dict) and not count_known(list(values[0]), wanted.known):
            keys = dict.fromkeys(key for column in values for key in column)
            return table_of_rows(data, ([column.get(key) for column in values] for key in keys), name, most)
        if _is_list_of(values, list) and not any(_is_list_of(value, dict) for value in values):
            if len(set(map(len, values))) > 1:
                lengths = ", ".join(f"{shown(key)} has {len(value)}" for key, value in data.items())
                raise MetalError(f"{name}: the lists must be equally long, but {lengths}.")
            return table_of_rows(data, zip(*values, strict=True), name, most)
    inner = [item for value in values if isinstance(value, dict) for item in value.items()]
    texts = [key for key, value in inner if isinstance(value, str) and key not in _WRAPPER_KEYS]
    if count_known(texts, wanted.known):  # the lists beside such a text are its own
        lists = _lists_within(data, dict, depth=1)
    else:
        lists = _lists_within(data, dict) or _lists_within(data, str)
    lists = _with_texts(lists, wanted) or lists
    if len(lists) > 1:
        raise MetalError(
            f"{name} holds several lists ({', '.join(lists)}). Keep only the one with the inputs."
        )
    if lists:
        return table_of_items(enumerate(lists.popitem()[1], 1), name, "item", most)
    if data and all(map(str.isdecimal, data)) and not any(isinstance(value, dict) for value in values):
        return table_of_items(enumerate(values, 1), name, "item", most)  # a pandas Series
    if _is_list_of(values, dict) and len(values) > 1 and values[0].keys() & values[1].keys():
        keyed = ({"id": key, **value} for key, value in data.items())
        return table_of_items(enumerate(keyed, 1), name, "item", most)
    return table_of_items([(1, data)], name, "item")


def _with_texts(lists: dict[str, list[Any]], wanted: Wanted) -> dict[str, list[Any]]:
    """Those of a wrapper's lists that hold inputs, and not its links or the names of its columns."""
    return {path: items for path, items in lists.items() if _has_text(items[0], wanted, depth=2)}


def _has_text(value: object, wanted: Wanted, depth: int) -> bool:
    if not depth or not isinstance(value, dict):
        return False
    return count_known(list(value), wanted.texts) > 0 or any(
        _has_text(inner, wanted, depth - 1) for inner in value.values()
    )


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
