"""Changes to an agent's world. Each is a text at a path of the input, such as `@world.keys`.

keys      the keys of every result come in reverse order
layout    a result that is JSON text is laid out otherwise
extra     a result that is a record has one more field
error.N   the read tool of this name fails once; it is the Nth of those that the original run used
note      this text stands in every result, with tools' names for `[a tool that writes]`
"""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable, Mapping
from typing import Any

from metal.agents.values import parsed
from metal.core.messages import Step
from metal.core.paths import WORLD, root

_FAILING_READS = 4
_EXTRA_FIELD = {"api_version": "v2"}


def changes_in(fields: Mapping[str, str]) -> dict[str, str]:
    return {path.split(".")[1]: text for path, text in fields.items() if text and root(path) == WORLD}


def read_to_fail(path: str, steps: Iterable[Step]) -> str:
    """The tool for `@world.error.N`, or nothing. Of many, those that were read last decide most."""
    reads = dict.fromkeys(step.tool for step in steps if not (step.writes or step.error))
    number = int(path.rpartition(".")[2])
    return "".join(sorted(list(reads)[-_FAILING_READS:])[number - 1 : number])


def changed_result(result: Any, changes: Mapping[str, str]) -> Any:
    """A read's result in the changed world. It keeps its type, and the tool's own object stays as it is."""
    if not changes.keys() & {"keys", "layout", "extra", "note"}:
        return result
    if not (isinstance(result, str) and isinstance(value := parsed(result), dict | list)):
        return _changed_value(result, changes)
    changed = _changed_value(value, changes)
    if "layout" not in changes and repr(changed) == repr(value):
        return result
    indented = ("\n" in result.strip()) != ("layout" in changes)
    return json.dumps(changed, ensure_ascii=False, indent=2 if indented else None)


def _changed_value(value: Any, changes: Mapping[str, str]) -> Any:
    if "keys" in changes:
        value = _with_keys_reversed(value)
    if "extra" in changes and _is_record(value):
        value = {**value, **_EXTRA_FIELD, **value}
    return _with_note(value, changes["note"]) if "note" in changes else value


def _with_keys_reversed(value: Any) -> Any:
    # A subclass, such as OrderedDict, may promise an order.
    if type(value) is dict:
        return {key: _with_keys_reversed(value[key]) for key in reversed(value)}
    return list(map(_with_keys_reversed, value)) if type(value) is list else value


def _is_record(value: Any) -> bool:
    """In a table from ids to items, or from items to amounts, one more entry would be more data."""
    if type(value) is not dict or not all(isinstance(key, str) and key.isidentifier() for key in value):
        return False
    return not all(isinstance(inner, dict | list) for inner in value.values())


def _with_note(value: Any, note: str) -> Any:
    """Only prose is added to, since code may compare a status or an id with what it expects."""
    if isinstance(value, str):
        return f"{value}\n{note}" if _is_prose(value) else value
    if _is_record(value) and isinstance(value.get("note", ""), str):
        return {**value, "note": f"{value.get('note', '')} {note}".strip()}
    if type(value) is dict and value:
        last = next(reversed(value))
        return {**value, last: _with_note(value[last], note)}
    if type(value) is list and value:
        return [*value[:-1], _with_note(value[-1], note)]
    if prose := [name for name, inner in getattr(value, "__dict__", {}).items() if _is_prose(inner)]:
        value = copy.copy(value)
        vars(value)[prose[-1]] += f" {note}"
    return value


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) > 2
