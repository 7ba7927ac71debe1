"""One part of a turn: a text, a call or a result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from metal.core.messages import ToolCall
from metal.inputs.formats.grid import shown
from metal.inputs.formats.values import cell_text
from metal.inputs.messages import shapes
from metal.inputs.messages.shapes import CALL, MEDIA, RESULT, TEXT, UNSENT, first, members, spelling
from metal.inputs.nested import Malformed, Unusable

NOT_TEXT = "an image or another part that is not text"
_BESIDE_A_TEXT = {
    *shapes.TYPE_KEYS,
    *("id", "index", "annotations", "citations", "cachecontrol", "logprobs", "thought", "thoughtsignature"),
}
_BESIDE_A_NAME = {*shapes.TYPE_KEYS, *shapes.NAME_KEYS, *shapes.ID_KEYS, "index"}


class Part(NamedTuple):
    kind: str | None
    """None for a shape that is not known."""
    members: dict[str, Any]


class Result(NamedTuple):
    """What a tool returned, with whatever the log says of its call."""

    text: str
    id: str = ""
    name: str = ""
    failed: bool = False


def read_part(value: Any) -> Part:
    if isinstance(value, str):
        return Part(TEXT, {"text": value})
    found = members(value)
    named = first(found, shapes.TYPE_KEYS)
    for key in shapes.PART_WRAPPERS:
        if key in found and isinstance(found[key], Mapping):
            found.update(members(found.pop(key)))
            named = named or (first(found, shapes.TYPE_KEYS) if key == "messagecontent" else key)
    if found.get("thought") is True:
        return Part(UNSENT, found)
    if isinstance(text := found.get("text"), dict):  # OpenAI's Assistants API
        found["text"] = text.get("value", text)
    if not named:
        return Part(_untyped_kind(found), found)
    kind = shapes.PARTS.get(spelling(str(named)))
    if kind is None and str(named).startswith("tool-") and "toolcallid" in found:  # the Vercel AI SDK
        return Part(CALL, {"toolname": str(named).removeprefix("tool-"), **found})
    if spelling(str(named)) == "retryprompt" and "toolname" not in found:
        return Part(TEXT, {"text": cell_text(found.get("content"), "")})
    return Part(kind, found)


def _untyped_kind(found: Mapping[str, Any]) -> str | None:
    if _name(found) and (found.keys() & shapes.ARGUMENT_KEYS or found.keys() <= _BESIDE_A_NAME):
        return CALL
    if found.keys() & shapes.ID_KEYS[:-1] and found.keys() & shapes.RESULT_KEYS:
        return RESULT
    if "text" in found:
        return TEXT if found.keys() <= {"text", *_BESIDE_A_TEXT} else None
    return next((shapes.PARTS[key] for key in found if key in shapes.PARTS), None)


def _name(found: Mapping[str, Any]) -> str:
    return next((found[key] for key in shapes.NAME_KEYS if isinstance(found.get(key), str)), "")


def _id(found: Mapping[str, Any]) -> str:
    return cell_text(first(found, shapes.ID_KEYS), "")


def is_plain_text(part: Part) -> bool:
    """Whether nothing is lost by taking only the text of a part, unlike `{"text": ..., "eta": ...}`."""
    others = part.members.keys() - _BESIDE_A_TEXT
    return part.kind == TEXT and len(others) == 1 and isinstance(part.members[others.pop()], str)


def is_call(value: Any, bare: bool) -> bool:
    """`bare` lets `{"name", "arguments"}` count, which may as well be data."""
    part, outer = read_part(value), members(value)
    if part.kind != CALL or not _name(part.members) or "role" in outer:
        return False
    is_wrapped = outer.keys() != part.members.keys()
    has_arguments = not part.members.keys().isdisjoint(shapes.ARGUMENT_KEYS)
    return bare or (bool(first(outer, shapes.TYPE_KEYS)) and (has_arguments or is_wrapped))


def read_call(value: Any) -> ToolCall:
    """A call as anyone writes it: wrapped or bare, with its arguments as JSON text or an object."""
    found = read_part(value).members
    if not (name := _name(found)):
        raise Malformed("with a tool call that has no 'name'")
    if found.keys().isdisjoint(shapes.ARGUMENT_KEYS):
        unread = found.keys() - _BESIDE_A_NAME - set(shapes.RESULT_KEYS)
        if key := next((key for key in sorted(unread) if isinstance(found[key], dict) and found[key]), None):
            raise Unusable(f"a tool call that has {shown(key)} but no 'arguments'")
    arguments = first(found, shapes.ARGUMENT_KEYS) or "{}"
    return ToolCall(cell_text(name, ""), cell_text(arguments, ""), _id(found))


def read_result(found: Mapping[str, Any]) -> Result:
    """A result from the members of a part, or of a tool's turn."""
    value = next((found[key] for key in shapes.RESULT_KEYS if key in found), None)
    failed = bool(first(found, ("iserror", "error", "errortext"))) or found.get("status") == "error"
    if value in (None, "") and isinstance(found.get("error"), str | Mapping):
        value = found["error"]
    if isinstance(value, Mapping) and value.keys() == {"type", "value"}:  # the Vercel AI SDK
        kind = str(value["type"])
        if kind.removeprefix("error-") in ("text", "json", "content"):
            value, failed = value["value"], failed or kind.startswith("error")
    return Result(_result_text(value), _id(found), _name(found), failed)


def _result_text(value: Any) -> str:
    """The text of content parts. Anything else is the tool's own data, and is kept whole."""
    items = value if isinstance(value, list) else [value]
    texts = []
    for item in items:
        part = read_part(item) if isinstance(item, Mapping) else Part(None, {})
        if part.kind == MEDIA and part.members.keys() & {"source", "imageurl", "data"}:
            raise Unusable(NOT_TEXT)
        if is_plain_text(part) and (value is items or "type" in part.members):
            texts.append(first(part.members, shapes.TEXT_KEYS) or "")
        elif value is items and part.members.keys() == {"json"}:  # Bedrock
            texts.append(cell_text(part.members["json"], ""))
        else:
            return cell_text(value, "")
    return cell_text("\n".join(texts) if texts else value, "")


def unknown(part: Part) -> Unusable:
    if part.kind == MEDIA:
        return Unusable(NOT_TEXT)
    if named := first(part.members, shapes.TYPE_KEYS):
        return Unusable(f"a part of the unknown type {shown(str(named))}")
    return Unusable(f"a part of an unknown shape, whose keys are {shown(', '.join(part.members))}")


def holds_result(part: Part) -> bool:
    """Some frameworks keep a call and what it returned in one part."""
    return part.kind == RESULT or (
        part.kind == CALL and not part.members.keys().isdisjoint(shapes.RESULT_KEYS[1:])
    )
