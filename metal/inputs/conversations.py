"""Conversations, as chat services and data sets export them."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from metal.core.messages import Message, ToolCall
from metal.core.paths import ROLES
from metal.inputs.formats.grid import shown
from metal.inputs.formats.values import cell_text
from metal.inputs.nested import Malformed, Unusable

_OTHER_ROLES = {
    **dict.fromkeys(("gpt", "ai", "model", "bot", "agent"), "assistant"),
    **{"developer": "system", "human": "user", "function": "tool"},
}
_THINKING = ("reasoning", "thinking", "redacted_thinking")


def read_conversation(value: Any) -> tuple[list[Message], str | None]:
    """The turns to send, and the closing assistant turn that is left out of them, if there is one."""
    if isinstance(value, dict) and isinstance(value.get("messages"), list):
        value = value["messages"]
    turns: list[Message] = []
    for number, item in enumerate(value if isinstance(value, list | tuple) else [value], 1):
        try:
            _add_turn(turns, {"role": "user", "content": item} if isinstance(item, str) else item)
        except Malformed as error:
            raise Malformed(f"has a turn, number {number}, {error}") from None
    closing = None
    while turns and turns[-1].role == "assistant":
        closing = turns.pop()
    if not any(turn.role == "user" and turn.content.strip() for turn in turns):
        raise Unusable("no user turn")
    return turns, _reference(closing) if closing else None


def _add_turn(turns: list[Message], item: Any) -> None:
    if not isinstance(item, dict):
        raise Malformed("that is neither a text nor an object with 'role' and 'content'")
    content: Any = next(
        (item[key] for key in ("content", "value", "parts", "text", "refusal") if item.get(key)), ""
    )
    spelled = item.get("role") or item.get("from")
    if not spelled and item.get("type") in ("function_call", "function_call_output", *_THINKING):
        spelled, content = "assistant", [item]
    spelled = spelled or item.get("type")
    role = str(spelled).strip().lower()
    role = _OTHER_ROLES.get(role, role)
    if role not in ROLES:
        found = f"whose role is {shown(role)}" if spelled else "without a 'role'"
        raise Malformed(f"{found}; the roles are {', '.join(ROLES)}")
    given = item.get("tool_calls") or item.get("function_call") or []
    calls = [_call(call) for call in (given if isinstance(given, list) else [given])]
    parts: list[Any] = []
    given_parts: list[Any] = content if isinstance(content, list) else [content]
    for part in given_parts:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in ("tool_use", "function_call"):
            calls.append(_call(part))
        elif kind in ("tool_result", "function_call_output"):
            result = _text(part.get("content") or part.get("output"), "tool")
            turns.append(Message("tool", result, (), str(part.get("tool_use_id") or part.get("call_id"))))
        elif kind not in _THINKING:
            parts.append(part)
    text = _text(parts if isinstance(content, list) else content, role)
    if calls and not text and turns and turns[-1].tool_calls:
        turns[-1] = turns[-1]._replace(tool_calls=(*turns[-1].tool_calls, *calls))
    elif text or calls or role == "tool":
        turns.append(Message(role, text, tuple(calls), cell_text(item.get("tool_call_id"), "")))


def _text(content: Any, role: str) -> str:
    texts = [
        part.get("text", part.get("refusal")) if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content or ""])
    ]
    if all(isinstance(text, str) for text in texts):
        return cell_text("\n".join(map(str, texts)), "")
    if role == "tool" or not isinstance(content, list | dict):
        return cell_text(content, "")
    raise Unusable("an image or another part that is not text")


def _call(call: Any) -> ToolCall:
    inner = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(inner, dict) or not inner.get("name"):
        raise Malformed("with a tool call that has no 'name'")
    arguments = next((inner[key] for key in ("arguments", "input", "args") if inner.get(key)), "{}")
    parts = (inner["name"], arguments, call.get("call_id") or call.get("id"))
    return ToolCall(*(cell_text(part, "") for part in parts))


def _reference(turn: Message) -> str:
    calls = [{"name": call.name, "arguments": call.arguments} for call in turn.tool_calls]
    for call in calls:
        with suppress(ValueError, RecursionError):
            call["arguments"] = json.loads(call["arguments"])
    return cell_text(calls or turn.content, "")
