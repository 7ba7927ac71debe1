"""A conversation in the forms that models take: a template's messages, or a plain transcript."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from metal.backends.chat_format import schema_of
from metal.core.messages import Message, Tool, ToolCall


def transcript(messages: Sequence[Message]) -> str:
    """For a model without a chat template. A lone user turn stands as it is, after any system prompt."""
    turns = list(messages)
    system = [turns.pop(0).content] if turns[0].role == "system" else []
    if len(turns) == 1:
        return "\n\n".join((*system, turns[0].content))
    lines = [f"{turn.role.capitalize()}: {_with_calls(turn)}" for turn in turns]
    return "\n\n".join((*system, "\n".join((*lines, "Assistant:"))))


def tools_as_text(messages: Sequence[Message]) -> list[Message]:
    """Past tool calls and their results as ordinary turns, for a template that would drop them."""
    return [
        Message("user", f"Tool result: {turn.content}")
        if turn.role == "tool"
        else Message(turn.role, _with_calls(turn))
        for turn in messages
    ]


def alternating(messages: Sequence[Message]) -> list[Message]:
    """For a template that takes only the user's and the assistant's turns, in turn and the user's first."""
    turns = [turn._replace(role="user") if turn.role == "system" else turn for turn in messages]
    merged = [] if turns[0].role == "user" else [Message("user")]
    for role, group in groupby(turns, key=lambda turn: turn.role):
        run = list(group)
        if role == "tool":
            merged += run
        else:
            content = "\n\n".join(turn.content for turn in run)
            merged.append(Message(role, content, tuple(call for turn in run for call in turn.tool_calls)))
    return merged


def template_messages(messages: Sequence[Message], *, in_parts: bool = False) -> list[dict[str, Any]]:
    """In OpenAI's shape, but with arguments as objects."""
    known: dict[str, dict[str, str]] = {}
    calls_made = 0
    shaped = []
    for turn in messages:
        content = [{"type": "text", "text": turn.content}] if in_parts else turn.content
        message: dict[str, Any] = {"role": turn.role, "content": content}
        for call in turn.tool_calls:
            calls_made += 1
            # Mistral's templates take no id but one of nine letters and digits.
            call_id = f"call{calls_made:05}"
            known[call.id] = {"tool_call_id": call_id, "name": call.name}
            function = {"name": call.name, "arguments": _arguments(call)}
            message.setdefault("tool_calls", []).append(
                {"id": call_id, "type": "function", "function": function}
            )
        if turn.role == "tool":
            message |= known.get(turn.tool_call_id, {"tool_call_id": "call00000"})
        shaped.append(message)
    return shaped


def template_tools(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    def function(tool: Tool) -> dict[str, Any]:
        return {"name": tool.name, "description": tool.description, "parameters": schema_of(tool)}

    return [{"type": "function", "function": function(tool)} for tool in tools]


def _arguments(call: ToolCall) -> dict[str, Any]:
    """Templates take only objects, so what is not one is kept under a key."""
    try:
        value = json.loads(call.arguments or "{}")
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"arguments": call.arguments}


def _with_calls(turn: Message) -> str:
    calls = (f"{call.name}({call.arguments})" for call in turn.tool_calls)
    return "\n".join((turn.content, *calls) if turn.content else calls)
