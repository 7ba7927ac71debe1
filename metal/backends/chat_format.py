"""Conversations, tools and tool calls in OpenAI's shape, which most servers and applications use."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from metal.core.extension.backend import Request
from metal.core.messages import Message, Tool, ToolCall
from metal.support.json_schema import OPTIONS, split_options

ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")


def chat_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    turns = []
    for message in with_call_ids(messages):
        turn: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.tool_calls:
            turn["content"] = message.content or None
            turn["tool_calls"] = [
                {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
                for name, arguments, id_ in message.tool_calls
            ]
        if message.tool_call_id:
            turn["tool_call_id"] = message.tool_call_id
        turns.append(turn)
    return turns


def chat_tools(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": declaration(tool)} for tool in tools]


def declaration(tool: Tool, schema_key: str = "parameters") -> dict[str, Any]:
    """A tool's name, description and schema, and `strict` if the user declared it so."""
    options = split_options(tool.parameters)[1]
    return {"name": tool.name, "description": tool.description, schema_key: schema_of(tool), **options}


def schema_of(tool: Tool) -> dict[str, Any]:
    """The schema of a tool's arguments, which services want to be an object's even if there are none."""
    return {"type": "object", "properties": {}, **split_options(tool.parameters)[0]}


def response_schema(text: str) -> dict[str, Any]:
    """A reply's schema with its name, and its description and `strict` if the user gave them."""
    schema, options = split_options(text)
    return {"name": "answer", **options, "schema": schema}


def with_call_ids(messages: Iterable[Message]) -> list[Message]:
    """Logs often leave out the ids that tie results to calls. Those are then tied in order."""
    turns: list[Message] = []
    unanswered: list[str] = []
    for message in messages:
        if message.tool_calls:
            calls = tuple(
                call._replace(id=call.id or f"call{len(turns):03}{place:02}")
                for place, call in enumerate(message.tool_calls)
            )
            unanswered = [call.id for call in calls]
            turns.append(message._replace(tool_calls=calls))
        elif message.role == "tool" and unanswered:
            answered = message.tool_call_id or unanswered[0]
            unanswered = [id_ for id_ in unanswered if id_ != answered]
            turns.append(message._replace(tool_call_id=answered))
        else:
            turns.append(message)
    return turns


def read_call(call: Mapping[str, Any]) -> ToolCall:
    """A call as any provider writes it: wrapped or bare, with its arguments as JSON text or an object."""
    wrapped = (call.get(key) for key in ("function", "function_call", "functionCall"))
    inner = next((value for value in wrapped if isinstance(value, Mapping)), call)
    arguments: Any = next((inner[key] for key in ARGUMENT_KEYS if inner.get(key)), {})
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    return ToolCall(str(inner["name"]), arguments, str(call.get("call_id") or call.get("id") or ""))


def with_schema_in_prompt(request: Request) -> Request:
    """For a model that takes no schema."""
    if not request.schema:
        return request
    schema = json.dumps(split_options(request.schema)[0]) if OPTIONS in request.schema else request.schema
    prompt = f"{request.prompt}\n\nReply with JSON that follows this schema:\n{schema}"
    return replace(request, prompt=prompt, schema=None)


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """For a service that takes only an object, even where the model that was logged wrote none."""
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        arguments = call.arguments
    return arguments if isinstance(arguments, dict) else {"arguments": arguments}


def with_plain_tool_names(request: Request) -> tuple[Request, dict[str, str]]:
    """Services refuse a name such as `math.gcd`. Also gives the real name for each that was changed."""
    if not request.tools:
        return request, {}
    taken, numbers = {tool.name for tool in request.tools}, count(2)
    plain: dict[str, str] = {}
    for name in sorted(taken):
        changed = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
        if changed != name:
            while changed in taken:
                changed = f"{changed[:55]}_{next(numbers)}"
            taken.add(plain.setdefault(name, changed))

    def renamed(items: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(item._replace(name=plain.get(item.name, item.name)) for item in items)

    history, continuation = (
        tuple(turn._replace(tool_calls=renamed(turn.tool_calls)) for turn in turns)
        for turns in (request.history, request.continuation)
    )
    sent = replace(request, tools=renamed(request.tools), history=history, continuation=continuation)
    return sent, {changed: name for name, changed in plain.items()}
