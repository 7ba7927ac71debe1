"""Every text of an input has a path, and an input is a mapping from paths to texts.

question                 a field
passages.2               an item of a list field, counted from 1; an empty item is left out
messages.3.user          a turn of a conversation, by its role
messages.4.tool_calls    that turn's calls, as JSON; `messages.5.tool_call_id` likewise
@prompt, @system         the task's own texts, present only where a follow-up has edited them
@tools.2                 a tool, as JSON: the input's own, or the task's once a follow-up has changed them
@before.1.user           turns that a follow-up puts before the input, and `@after.1.assistant` after it
@note.name               something known of the input, which is never sent or shown
@world.name              a change to what an agent's tools return; `agents/world.py` has the names
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from metal.core.messages import Message, Tool, ToolCall

PROMPT, SYSTEM, TOOLS, BEFORE, AFTER, NOTE = "@prompt", "@system", "@tools", "@before", "@after", "@note"
WORLD = "@world"
ROLES = ("system", "user", "assistant", "tool")
_PLACE = {SYSTEM: -4, PROMPT: -3, TOOLS: -2, BEFORE: -1, AFTER: 1}
_WORLD_CAPTIONS = {"error": "fails once", "note": "planted in results"}


def root(path: str) -> str:
    """The field that a path lies in."""
    return path.partition(".")[0]


def number(path: str) -> int:
    """The item or turn that a path names; 0 for a whole field."""
    digits = path.partition(".")[2].partition(".")[0]
    return int(digits) if digits.isdecimal() else 0


def paths_in(fields: Mapping[str, str], name: str) -> list[str]:
    """The paths of a list's items, or of a conversation's turns, in order."""
    return sorted((path for path in fields if root(path) == name and number(path)), key=number)


def list_items(fields: Mapping[str, str], name: str) -> list[str]:
    """The items of a list field of an input."""
    return [fields[path] for path in paths_in(fields, name) if fields[path]]


def list_fields(name: str, items: Iterable[str]) -> dict[str, str]:
    """A list as the paths of an input."""
    return {f"{name}.{place}": item for place, item in enumerate(items, 1)}


def conversation(fields: Mapping[str, str], name: str) -> list[Message]:
    """The turns of a conversation field of an input."""
    turns: dict[int, dict[str, str]] = {}
    for path in paths_in(fields, name):
        turns.setdefault(number(path), {})[path.rpartition(".")[2]] = fields[path]
    return [
        Message(
            role,
            parts[role],
            tuple(ToolCall(*call) for call in json.loads(parts.get("tool_calls") or "[]")),
            parts.get("tool_call_id", ""),
        )
        for parts in turns.values()
        for role in ROLES
        if role in parts
    ]


def conversation_fields(name: str, messages: Iterable[Message]) -> dict[str, str]:
    """A conversation as the paths of an input."""
    fields = {}
    for place, message in enumerate(messages, 1):
        fields[f"{name}.{place}.{message.role}"] = message.content
        if message.tool_calls:
            fields[f"{name}.{place}.tool_calls"] = json.dumps(message.tool_calls, ensure_ascii=False)
        if message.tool_call_id:
            fields[f"{name}.{place}.tool_call_id"] = message.tool_call_id
    return fields


def tool_fields(tools: Iterable[Tool]) -> dict[str, str]:
    """Tools as the paths of an input."""
    return list_fields(TOOLS, (json.dumps(tool, ensure_ascii=False) for tool in tools))


def tools_in(fields: Mapping[str, str]) -> tuple[Tool, ...]:
    """The tools that an input has of its own."""
    return tuple(Tool(*json.loads(item)) for item in list_items(fields, TOOLS))


def moves(fields: Mapping[str, str], order: Mapping[str, Sequence[int]]) -> dict[str, str]:
    """For each place in the reordered lists, the path of the item that goes there."""
    sources: dict[str, str] = {}
    for name, numbers in order.items():
        paths = paths_in(fields, name)
        rank = {item: place for place, item in enumerate(numbers)}
        ordered = sorted(paths, key=lambda path: rank.get(number(path), len(rank)))
        sources.update(zip(paths, ordered, strict=True))
    return sources


def captions(fields: Mapping[str, str]) -> dict[str, str]:
    """The paths that a reader is shown, in reading order, each with what stands before its text."""
    places = {name: place for place, name in enumerate(dict.fromkeys(map(root, fields)))}
    shown: dict[str, str] = {}
    for path in sorted(fields, key=lambda p: (_PLACE.get(root(p), 0), places[root(p)], number(p))):
        name, last = root(path), path.rpartition(".")[2]
        if not fields[path] or name == NOTE or last == "tool_call_id":
            continue
        if name == TOOLS:
            caption = ", " if any(root(other) == TOOLS for other in shown) else "\ntools: "
        elif name == WORLD:
            caption = f"\n{_WORLD_CAPTIONS.get(path.split('.')[1], 'results')}: "
            caption = ", " if caption in shown.values() else caption
        elif number(path) and path.count(".") == 2:
            caption = "\nassistant calls: " if last == "tool_calls" else f"\n{last}: "
        else:
            caption = f"\n{path.removeprefix('@')}: "
        shown[path] = caption if shown else caption.lstrip("\n")
    if len(shown) == 1 and not number(only := next(iter(shown))):
        return {only: ""}
    return shown


def is_structured(path: str) -> bool:
    """Whether the text at a path is JSON, which is shown by `shown_text` and edited only as a whole."""
    return root(path) == TOOLS or path.endswith(".tool_calls")


def shown_text(path: str, text: str) -> str:
    if not (text and is_structured(path)):
        return text
    if root(path) == TOOLS:
        return str(json.loads(text)[0])
    return "; ".join(f"{name}({arguments})" for name, arguments, _ in json.loads(text))


def join_fields(fields: Mapping[str, str]) -> str:
    """An input as one text: a lone field as it is, several as `name: value` lines."""
    if len(fields) == 1:
        [(path, text)] = fields.items()
        if "." not in path:
            return text
    return "".join(caption + shown_text(path, fields[path]) for path, caption in captions(fields).items())


def general_field(path: str) -> str:
    """In an answer, a list's items share their fields, as `lines.*.price`. A list of plain values is one."""
    return re.sub(r"(?:\.\*)+$", "", general_holder(path))


def general_holder(path: str) -> str:
    return re.sub(r"(?<![^.])\d+(?![^.])", "*", path)
