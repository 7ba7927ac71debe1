"""OpenAI's Responses API: what is sent, and how a response is read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from metal.backends.chat_format import chat_tools, read_call, response_schema
from metal.backends.hosted.fields import object_at, token_count, unfinished
from metal.backends.hosted.logprobs import first_word_probabilities
from metal.backends.hosted.prices import Tokens
from metal.backends.hosted.turns import Turn, sign, turns_of
from metal.core.extension.backend import CallError, Reply, Request

ROUTE = "/responses"
_PROTOCOL = "responses"
_LEAST_LIMIT = 16


def body_of(request: Request, parameters: Mapping[str, Any], keeps_reasoning: bool) -> dict[str, Any]:
    """`parameters` may have their names in chat completions, so that one --param serves both APIs."""
    # Without store=false, OpenAI keeps the user's inputs for 30 days or more.
    body = {"store": False, **_renamed(parameters)}
    body["input"] = [item for turn in turns_of(request, _PROTOCOL) for item in _items(turn)]
    include = list(body.get("include", ()))
    if body.pop("logprobs", None):
        include.append("message.output_text.logprobs")
    if request.tools:
        # Where strict is not stated, the service makes optional arguments required.
        body["tools"] = [
            {"type": "function", "strict": False, **tool["function"]} for tool in chat_tools(request.tools)
        ]
        if keeps_reasoning:
            include.append("reasoning.encrypted_content")
    if request.schema:
        form = {"type": "json_schema", "strict": False, **response_schema(request.schema)}
        body["text"] = {"format": form, **body.get("text", {})}
    return {**body, "include": include} if include else body


def _renamed(parameters: Mapping[str, Any]) -> dict[str, Any]:
    body = dict(parameters)
    for name in ("max_tokens", "max_completion_tokens"):
        if limit := token_count(body.pop(name, None)):
            body.setdefault("max_output_tokens", max(limit, _LEAST_LIMIT))
    if isinstance(form := body.get("response_format"), dict):
        body["response_format"] = {"type": form.get("type"), **form.get("json_schema", {})}
    for name, group, key in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if name in body:
            body[group] = {key: body.pop(name), **object_at(body, group)}
    return body


def _items(turn: Turn) -> Iterator[dict[str, Any]]:
    message = turn.message
    if turn.signed:
        yield from turn.signed
    elif message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
    else:
        if message.content or not message.tool_calls:
            yield {"role": message.role, "content": message.content}
        # With an `id` of its own, a call would need the reasoning that led to it, which logs lack.
        for name, arguments, call_id in message.tool_calls:
            yield {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


def read(body: Any, request: Request) -> Reply:
    """Status 200 is no success in itself. A response that `failed` has an `error`, and never gets here."""
    items = body["output"]
    said = [item for item in items if item["type"] == "message" and item.get("phase") != "commentary"]
    parts = [part for item in said for part in item["content"]]
    texts = [part for part in parts if part["type"] == "output_text"]
    reply = Reply("".join(part["text"] for part in texts))
    reply.tool_calls = tuple(read_call(item) for item in items if item["type"] == "function_call")
    reason = object_at(body, "incomplete_details").get("reason") or body.get("status", "completed")
    if refusal := "".join(part["refusal"] for part in parts if part["type"] == "refusal"):
        reply.text, reply.finish = refusal, "refusal"
    elif reason == "content_filter":
        reply.finish = "blocked"
    elif reason == "max_output_tokens":
        reply.finish = "length"
    elif reason != "completed":
        raise unfinished(reason)
    elif not (texts or reply.tool_calls):
        raise CallError("null-content", "The response holds no message")
    if request.probabilities and texts:
        reply.probabilities = first_word_probabilities(texts[0].get("logprobs"), request.choices)
    # Reasoning that was not stored can go back only in its encrypted form.
    if all(item.get("encrypted_content") for item in items if item["type"] == "reasoning"):
        sign(reply, _PROTOCOL, items)
    return reply


def tokens(body: Any) -> Tokens:
    usage = object_at(body, "usage")
    details = object_at(usage, "input_tokens_details")
    return Tokens(
        token_count(usage.get("input_tokens")),
        token_count(usage.get("output_tokens")),
        token_count(details.get("cached_tokens")) or 0,
        token_count(details.get("cache_write_tokens")) or 0,
    )


def was_thinking(body: Any) -> bool:
    counted = object_at(object_at(body, "usage"), "output_tokens_details").get("reasoning_tokens")
    return bool(counted) or any(item["type"] == "reasoning" for item in body["output"])
