"""A model's answer, out of the response that a provider or a framework wraps it in."""

from __future__ import annotations

from typing import Any

from metal.inputs.messages import shapes
from metal.inputs.messages.parts import is_call, is_plain_text, read_part
from metal.inputs.messages.shapes import UNSENT, members, role_of, turn_members
from metal.inputs.messages.turns import Log, Turn, parsed

_CHOICES = ("choices", "candidates", "generations")
_ENVELOPES = ("message", "messages", "content", "output")
_OF_A_RESPONSE = {"object", "done", "usage", "finishreason", "stopreason"}


def read_answer(value: Any, expects_calls: bool, wants_data: bool = False) -> list[Turn] | None:
    """The model's turns after the last user turn, or None for a value that is data and no message.

    A bare `{"name", "arguments"}` is a call only if `expects_calls`. With `wants_data`, a conversation
    may be the data. Raises `Unusable` or `Malformed` for a message with a part that cannot be read.
    """
    items = _items(value, expects_calls, is_response=False, wants_data=wants_data)
    if items is None:
        return None
    log = Log(expects_calls=expects_calls)
    if any(map(_role, items)):
        log.add_request([item for item in items if members(item).get("phase") != "commentary"])
    else:
        log.add_parts("assistant", items)
    asked = max((index for index, turn in enumerate(log.turns) if turn.role == "user"), default=-1)
    return [turn for turn in log.turns[asked + 1 :] if turn.role == "assistant"]


def _items(value: Any, expects_calls: bool, is_response: bool, wants_data: bool) -> list[Any] | None:
    if isinstance(value, list):
        if any(is_call(item, expects_calls) for item in value) or (expects_calls and not value):
            return value
        return value if (is_response or not wants_data) and _is_speech(value) else None
    found = members(value)
    if _role(value) == "assistant" or is_call(value, expects_calls):
        return [value]
    if expects_calls and not _role(value) and not found.keys().isdisjoint(shapes.CALLS_KEYS):
        return [{**found, "role": "assistant"}]
    if choice := parsed(shapes.first(found, _CHOICES)):
        while isinstance(choice, list) and choice:
            choice = choice[0]
        return _items(members(choice), expects_calls, True, wants_data)
    is_response = is_response or not found.keys().isdisjoint(_OF_A_RESPONSE)
    # Another member beside the messages may be the answer.
    is_alone = sum(not isinstance(inner, int) for inner in found.values()) == 1
    if is_response or expects_calls or (is_alone and not wants_data):
        for key in _ENVELOPES:
            if found.get(key) and (items := _items(found[key], expects_calls, is_response, wants_data)):
                return items
    return [] if found.get("object") == "response" and found.get("output") == [] else None


def _role(value: Any) -> str | None:
    """The role of what is surely a turn."""
    turn = turn_members(value)
    has_content = not turn.keys().isdisjoint((*shapes.PARTS_KEYS, *shapes.CALLS_KEYS))
    is_named = "role" in turn or "kind" in turn or str(turn.get("type")).lower().startswith(("ai", "human"))
    return role_of(turn) if has_content and is_named else None


def _is_speech(items: list[Any]) -> bool:
    """Whether a list ends with a model's turns, or is nothing but parts of text and thought."""
    if speakers := [role for role in map(_role, items) if role in ("user", "assistant")]:
        return speakers[-1] == "assistant"
    typed = [read_part(item) for item in items if shapes.first(members(item), shapes.TYPE_KEYS)]
    are_texts = all(part.kind == UNSENT or is_plain_text(part) for part in typed)
    return bool(items) and len(typed) == len(items) and are_texts
