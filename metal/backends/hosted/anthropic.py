"""`anthropic:MODEL`: Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

from metal.backends.chat_format import arguments_of, declaration, read_call
from metal.backends.hosted.base import HostedBackend
from metal.backends.hosted.fields import object_at, token_count, unfinished
from metal.backends.hosted.negotiation import Choices
from metal.backends.hosted.prices import Tariff, Tokens
from metal.backends.hosted.turns import Turn, sign, system_and_turns
from metal.core.extension.backend import CallError, ModelOptions, Reply, Request
from metal.support.errors import require
from metal.support.imports import collector_paused
from metal.support.json_schema import split_options, subschemas

_ROUTE = "/v1/messages"
_TAKES_TEMPERATURE = r"claude-(?:3|[a-z]+-4(?:-[0-6])?(?:-\d{8})?$)"
_PLAIN_HEADERS = ("accept", "user-agent", "anthropic-version")
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicBackend(HostedBackend):
    """Anthropic's Claude models."""

    name = "anthropic"
    aliases: ClassVar[Mapping[str, str]] = {"claude": "claude-haiku-5-5"}
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)
    own_hosts = r"api\.anthropic\.com"
    reserved = ("model", "messages", "system", "stream")
    provider = "anthropic"
    limit_names = ("max_tokens",)

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        self._defaults: dict[str, Any] = {"thinking": {"type": "disabled"}}
        if re.match(_TAKES_TEMPERATURE, model) and "thinking" not in options.params:
            self._defaults["temperature"] = 0

    def defaults(self) -> dict[str, Any]:
        return self._defaults

    def defaults_for(self, request: Request) -> dict[str, Any]:
        # A model that is kept from thinking may skip a call or write it as text, which its users never see.
        if request.tools or object_at(self.options.params, "output_config").get("effort"):
            return {name: value for name, value in self._defaults.items() if name != "thinking"}
        return self._defaults

    def tariff(self, body: Mapping[str, Any]) -> Tariff:
        speed = object_at(body, "usage").get("speed") or self.options.params.get("speed")
        return super().tariff(body)._replace(speed=str(speed) if speed else None)

    def reasons(self, parameters: Mapping[str, Any]) -> bool:
        return bool(parameters.get("thinking") != {"type": "disabled"})

    def prepare(self) -> None:
        from metal.backends.hosted.endpoint import Endpoint

        if self._transport is not None:
            return
        endpoint, key = Endpoint.parse(self.url, self.options.headers), self.require_key()
        with collector_paused():
            sdk = require("anthropic", "anthropic")
            from metal.backends.hosted.transport import Transport

        address = endpoint.address.removesuffix(_ROUTE).removesuffix("/v1")
        # Without a key of some kind, the SDK would look for cloud credentials.
        headers = sdk.AsyncAnthropic(api_key=key or "none", base_url=address).default_headers
        if not self.is_trusted:
            # The SDK adds the tokens and headers that the environment holds for Anthropic.
            headers = {name: value for name, value in headers.items() if name.lower() in _PLAIN_HEADERS}
        self._transport = Transport(address, endpoint.query, {**headers, "X-Api-Key": key}, endpoint.headers)

    async def send(self, request: Request, parameters: Mapping[str, Any], without: Choices) -> Reply:
        assert self._transport is not None, "prepare() comes first"
        system, turns = system_and_turns(request, self.name)
        body = {"model": self.model, "messages": _messages(turns), **parameters}
        if system:
            body["system"] = system
        if request.tools:
            body["tools"] = [declaration(tool, "input_schema") for tool in request.tools]
        if request.schema:
            form = {"type": "json_schema", "schema": _accepted_form(split_options(request.schema)[0])}
            body["output_config"] = {"format": form, **body.get("output_config", {})}
        content, headers = await self._transport.post(body, _ROUTE)
        return self.read_success(content, headers, request)

    def read(self, body: Any, request: Request) -> Reply:
        blocks, reason = body["content"], body.get("stop_reason")
        reply = Reply("".join(block["text"] for block in blocks if block["type"] == "text"))
        reply.tool_calls = tuple(read_call(block) for block in blocks if block["type"] == "tool_use")
        self.note_served(body.get("model"))
        if reason == "refusal":
            reply.finish = "refusal"
        elif reason == "max_tokens":
            reply.finish = "length"
        elif reason == "model_context_window_exceeded":
            raise CallError("too-long", "The model's context was full before the reply ended")
        elif reason == "schema_enforcement_failed":
            # The model's own failure. What it wrote is to be discarded, even if it looks valid.
            reply.text = f"No output fitted the schema: {reason}"
        elif reason not in ("end_turn", "stop_sequence", "tool_use"):
            raise unfinished(reason)
        if self.was_thinking(body, reply):
            sign(reply, self.name, blocks)
        return reply

    def tokens(self, body: Any) -> Tokens:
        if not (usage := object_at(body, "usage")):
            return Tokens()
        fresh, output, read, written = (token_count(usage.get(name)) or 0 for name in _COUNTS)
        return Tokens(fresh + read + written, output, read, written)

    def was_thinking(self, body: Any, reply: Reply) -> bool:
        return any("thinking" in block["type"] for block in body["content"])


def _accepted_form(schema: dict[str, Any]) -> dict[str, Any]:
    """Anthropic takes only closed objects and few keywords. The SDK moves the rest into descriptions.

    A schema that this would empty, or that the SDK cannot read, is sent as it is, for the server to refuse.
    """
    from anthropic import transform_schema

    # The SDK knows only the newer name, and would leave the references dangling.
    if "definitions" in schema and "$defs" not in schema:
        schema["$defs"] = schema.pop("definitions")
        for part in subschemas(schema):
            if isinstance(part.get("$ref"), str):
                part["$ref"] = re.sub("^#/definitions/", "#/$defs/", part["$ref"])
    with suppress(AssertionError, AttributeError, TypeError, ValueError):
        if not _has_free_keys(schema):
            return transform_schema(schema)
    return schema


def _has_free_keys(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_free_keys, schema))
    kind = schema.get("type")
    is_object = "object" in (kind if isinstance(kind, list) else [kind])
    if is_object and (not schema.get("properties") or isinstance(schema.get("additionalProperties"), dict)):
        return True
    return any(map(_has_free_keys, schema.values()))


def _messages(turns: list[Turn]) -> list[dict[str, Any]]:
    """Tools' results are the user's, and adjacent turns of one role are one."""
    messages: list[dict[str, Any]] = []
    for turn, signed in turns:
        blocks: list[dict[str, Any]] = (
            [{"type": "text", "text": turn.content}] if turn.content.strip() else []
        )
        if turn.role == "tool":
            blocks = [{"type": "tool_result", "tool_use_id": turn.tool_call_id, "content": turn.content}]
        blocks += (
            {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
            for call in turn.tool_calls
        )
        blocks = signed or blocks
        role = "assistant" if turn.role == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    for message in messages:
        if [block["type"] for block in message["content"]] == ["text"]:
            message["content"] = message["content"][0]["text"]
    return messages
