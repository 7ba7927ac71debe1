"""From a logged conversation, in any known shape, to METAL's messages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from metal.core import paths
from metal.core.messages import Message, ToolCall
from metal.inputs.formats.grid import shown
from metal.inputs.formats.values import cell_text
from metal.inputs.messages import shapes
from metal.inputs.messages.parts import (
    NOT_TEXT,
    Result,
    holds_result,
    is_plain_text,
    read_call,
    read_part,
    read_result,
    unknown,
)
from metal.inputs.messages.shapes import CALL, RESULT, SYSTEM, TEXT, UNSENT, first, members, role_of
from metal.inputs.nested import Malformed, Unusable, parse_cell

_MAY_HOLD_CALLS = re.compile("call|tool|function|^actions?$")
_BESIDE_THE_CONTENT = re.compile(
    f"^({'|'.join(shapes.ROLE_KEYS)})$|(id|name|at)$|time|reason|think|meta|usage|status|kwargs"
)


@dataclass
class Turn:
    """A turn with the results of its calls, each under its call's index, in the order of the log."""

    role: str
    texts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: dict[int, Result] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return cell_text("\n".join(self.texts), "")

    def messages(self) -> Iterator[Message]:
        yield Message(self.role, self.text, tuple(self.calls))
        ids = {call.id for call in self.calls} - {""}
        # Without an id for each, only their order ties results to calls.
        for index in self.results if len(ids) == len(self.calls) else sorted(self.results):
            yield Message("tool", self.results[index].text, (), self.calls[index].id)


@dataclass
class Log:
    """A conversation, and the tools that were logged with it, as they were written."""

    turns: list[Turn] = field(default_factory=list)
    tools: list[Any] = field(default_factory=list)
    expects_calls: bool = True

    def add_request(self, value: Any) -> None:
        """Add a list of turns, one turn or text, or a whole request with its system prompt and tools."""
        request = members(value)
        for key in shapes.REQUEST_WRAPPERS if "lc" not in request else ():
            request = {**members(request.get(key)), **request}
        if not role_of(request) and (turns := first(request, shapes.CONVERSATION_KEYS)):
            self.add_system(first(request, shapes.SYSTEM_KEYS))
            self.tools += as_list(parsed(first(request, shapes.TOOLS_KEYS)))
            value = parsed(turns) if request.get("messages") else turns
        for number, item in enumerate(_flattened(as_list(value)), 1):
            try:
                self.add_turn({"role": "user", "content": item} if isinstance(item, str) else item)
            except Malformed as error:
                raise Malformed(f"has a turn, number {number}, {error}") from None

    def add_system(self, value: Any) -> None:
        """Put a system prompt first. JSON that is not a list of text parts is the prompt itself."""
        given = parsed(value)
        items = as_list(members(given).get("parts", given))
        parts = [part for part in map(read_part, items) if part.kind != UNSENT]
        if all(map(is_plain_text, parts)):
            turn = Turn("system", [first(part.members, shapes.TEXT_KEYS) or "" for part in parts])
        else:
            turn = Turn("system", [cell_text(value, "")])
        if turn.text.strip() and turn not in self.turns[:1]:
            self.turns.insert(0, turn)

    def add_turn(self, item: Any) -> None:
        if not isinstance(item, Mapping):
            raise Malformed("that is neither a text nor an object with 'role' and 'content'")
        turn = shapes.turn_members(item)
        role, content = role_of(turn), first(turn, shapes.CONTENT_KEYS) or turn.get("content")
        if first(turn, shapes.MEDIA_KEYS) and (role == "user" or not content):
            raise Unusable(NOT_TEXT)
        is_turn = "role" in turn or "from" in turn or (role and "content" in turn)
        if not is_turn and read_part(item).kind in (CALL, RESULT, UNSENT):  # as the Responses API lists them
            self.add_parts("assistant", [item])
        elif role is None:
            named = first(turn, shapes.ROLE_KEYS)
            found = (
                f"whose role is {shown(str(named))}"
                if named
                else f"without a 'role' (its keys are {shown(', '.join(map(str, item)))})"
            )
            raise Malformed(f"{found}; the roles are {', '.join(paths.ROLES)}")
        elif role == "tool":
            self._add_tool_turn(turn)
        elif role == CALL:
            self._append(Turn("assistant", [], list(map(read_call, as_list(parsed(content))))))
        elif turn.get("channel") != "analysis":  # as gpt-oss logs its thoughts
            if role == "user" and not self.turns:  # pydantic-ai
                self.add_system(turn.get("instructions"))
            self.add_parts(role, _parts_of(turn, as_list(content), self.expects_calls))

    def add_parts(self, role: str, items: list[Any]) -> None:
        turn = Turn(role)
        for item in items:
            part = read_part(item if isinstance(item, Mapping | list) else cell_text(item, ""))
            text = first(part.members, shapes.TEXT_KEYS) or ""
            if part.kind == TEXT and isinstance(text, list):
                self.add_parts(role, text)
            elif part.kind == TEXT:
                turn.texts.append(cell_text(text, ""))
            elif part.kind == SYSTEM:
                self._append(Turn("system", [cell_text(text, "")]))
            elif part.kind == CALL:
                turn.calls.append(read_call(item))
            elif part.kind not in (RESULT, UNSENT):
                raise unknown(part)
            if holds_result(part):
                self._append(turn)
                self._add_result(read_result(part.members))
                turn = Turn(role)
        self._append(turn)

    def _append(self, turn: Turn) -> None:
        last = self.turns[-1] if self.turns else Turn("")
        if turn.calls:
            turn.role = "assistant"
        if not turn.text.strip():
            turn.texts = []
        if not turn.texts and last.calls and not last.results:
            last.calls += turn.calls
        elif turn.texts or turn.calls:
            self.turns.append(turn)

    def _add_tool_turn(self, turn: dict[str, Any]) -> None:
        content = next((turn[key] for key in (*shapes.CONTENT_KEYS, *shapes.RESULT_KEYS) if key in turn), "")
        items = as_list(content)
        turn = {**members(turn.get(shapes.EXTRAS_KEY)), **turn}
        if items and all(_is_result_part(item, turn) for item in items):
            self.add_parts("tool", items)
        elif "toolcallid" not in turn and _is_definition(content):  # as Langfuse logs LangChain's tools
            self.tools.append(content)
        else:
            # A turn's `id` may be its own, and not its call's.
            if not any(call.id == turn.get("id") for last in self.turns[-1:] for call in last.calls):
                turn.pop("id", None)
            self._add_result(read_result({**turn, "content": content}))

    def _add_result(self, result: Result) -> None:
        """Tie a result to its call: by id, or else within the last turn by name, or else in order."""
        for turn in reversed(self.turns) if result.id else ():
            for index, call in enumerate(turn.calls):
                if call.id == result.id and index not in turn.results:
                    turn.results[index] = result
                    return
        last = self.turns[-1] if self.turns else Turn("")
        waiting = [index for index in range(len(last.calls)) if index not in last.results]
        if waiting and not (result.id and any(call.id == result.id for call in last.calls)):
            named = (index for index in waiting if last.calls[index].name == result.name)
            index = next(named, waiting[0])
            last.results[index] = result
            # Some tracers log a Responses item's own id for the call, which is too long for other services.
            last.calls[index] = last.calls[index]._replace(id=result.id or last.calls[index].id)
        elif not result.id and not last.calls and last.role in ("assistant", "tool"):
            self.turns.append(Turn("tool", [result.text]))  # the call was written as text
        else:
            raise Unusable("a tool's result without its call")


def parsed(value: Any) -> Any:
    """What a text holds, if that is a list or an object. Logs often keep those as JSON text."""
    if isinstance(value, str):
        with suppress(Malformed):
            return parse_cell(value)
    return value


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def _flattened(items: list[Any]) -> Iterator[Any]:
    """LangChain and BFCL nest their turns. A pair is a role and its text, or else a question and answer."""
    for item in items:
        if not isinstance(item, list | tuple):
            yield item
        elif len(item) == 2 and isinstance(item[0], str) and role_of({"role": item[0]}):
            yield {"role": item[0], "content": item[1]}
        elif len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], str | None):
            yield from ({"role": "user", "content": item[0]}, {"role": "assistant", "content": item[1]})
        elif any(isinstance(inner, str) for inner in item):
            yield item
        else:
            yield from _flattened(list(item))


def _parts_of(turn: Mapping[str, Any], content: list[Any], expects_calls: bool) -> list[Any]:
    """A turn's parts, and the calls that it lists beside them. LangChain has a call in up to three places."""
    extras = members(turn.get(shapes.EXTRAS_KEY))
    listed = _listed_calls(turn) or _listed_calls(extras)
    parts, has_calls = [], bool(listed)
    for item in content:
        if read_part(item).kind == CALL:
            has_calls = True
            twin = next((call for call in listed if _tag(call) == _tag(item)), None)
            parts.append(listed.pop(listed.index(twin)) if twin else item)
        else:
            parts.append(item)
    if not has_calls:
        _refuse_unread({**extras, **turn}, expects_calls)
    # A turn that holds its calls' results has its words after those.
    answered = [call for call in listed if holds_result(read_part(call))]
    return [*answered, *parts, *(call for call in listed if call not in answered)]


def _listed_calls(turn: Mapping[str, Any]) -> list[dict[str, Any]]:
    calls = [call for key in shapes.CALLS_KEYS if turn.get(key) for call in as_list(parsed(turn[key]))]
    return [{**read_part(parsed(call)).members, "type": "function"} for call in calls]


def _tag(call: Any) -> str:
    name, _, id = read_call(call)
    return id or name


def _refuse_unread(turn: Mapping[str, Any], expects_calls: bool) -> None:
    """A turn is never read as silent, or as making no call, because its shape is not known."""
    for key, value in turn.items():
        if expects_calls and _MAY_HOLD_CALLS.search(key) and any(map(members, as_list(value))):
            raise Unusable(f"a turn whose {shown(key)} may hold tool calls of an unknown shape")
    if turn.keys().isdisjoint(shapes.CONTENT_KEYS):
        for key, value in turn.items():
            if value and isinstance(value, list | dict | str) and not _BESIDE_THE_CONTENT.search(key):
                raise Unusable(f"a turn that has {shown(key)} but no 'content'")


def _is_result_part(item: Any, turn: Mapping[str, Any]) -> bool:
    """Where the turn names its call, an object without a type is the tool's own data."""
    part = read_part(item)
    return part.kind == RESULT and ("toolcallid" not in turn or bool(first(part.members, shapes.TYPE_KEYS)))


def _is_definition(content: Any) -> bool:
    found = read_part(content).members
    return "name" in found and "description" in found and not found.keys().isdisjoint(shapes.SCHEMA_KEYS)
