"""`openai:MODEL`: OpenAI's models, or any server that imitates its chat completions."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from metal.backends.chat_format import chat_messages, chat_tools, read_call, response_schema
from metal.backends.hosted import responses
from metal.backends.hosted.base import SIGNED_TURNS, HostedBackend
from metal.backends.hosted.fields import object_at, token_count, unfinished
from metal.backends.hosted.http_backend import ErrorResponse
from metal.backends.hosted.logprobs import first_word_probabilities
from metal.backends.hosted.negotiation import Choices
from metal.backends.hosted.prices import Tokens
from metal.backends.hosted.turns import sign, turns_of
from metal.core.extension.backend import CallError, ModelOptions, Reply, Request
from metal.support.imports import collector_paused

if TYPE_CHECKING:
    from metal.backends.hosted.faults import Fault

_ROUTE = "/chat/completions"
_CHAT = "chat_completions"
_FINISHED = ("", "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence")
_THOUGHT_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking")
_OPENAI_MODEL = r"(?:ft:)?(?:gpt-\d|o\d)"
_CAN_SKIP_REASONING = r"(?:openai/)?gpt-6-(?:luna|sol)\b"
_REASONING_MODEL = r"(?i)gpt-[5-9]|(?:^|[/:])o\d|gpt-oss|\br1\b|qwq|qwen3|magistral|think|reason|gemini"
_FIXED_SAMPLING_WHEN_REASONING = r"gpt-[6-9]|o\d"
_TOP_LOGPROBS = 5
"""Some OpenAI models refuse more, although 20 are documented."""


class OpenAIBackend(HostedBackend):
    """OpenAI, or a compatible server (vLLM, Ollama, llama-server) given with --base-url."""

    name = "openai"
    aliases: ClassVar[Mapping[str, str]] = {"gpt": "gpt-6-luna"}
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)
    own_hosts = r"(?:\w+\.)?api\.openai\.com"
    limit_fills_context = True
    schema_parameters = ("response_format",)
    route_choice = _CHAT
    reserved = ("model", "messages", "input", "stream", "background")

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        # OpenAI's current models reject the old name, and Ollama silently ignores the new one.
        self.limit_names = ("max_tokens", "max_completion_tokens")
        if self.url == self.default_url or re.match(_OPENAI_MODEL, model):
            self.limit_names = self.limit_names[::-1]
        self.provider = "openai" if self.url == self.default_url or re.match(_OPENAI_MODEL, model) else None
        self._has_only_responses = self.url.partition("?")[0].endswith(responses.ROUTE)
        self._reasons_by_default = re.search(_REASONING_MODEL, model) is not None
        self._defaults: dict[str, Any] = {}
        if re.match(_CAN_SKIP_REASONING, model):
            self._defaults["reasoning_effort"] = "none"
        reasons = self.reasons({**self._defaults, **options.params})
        if not (reasons and re.match(_FIXED_SAMPLING_WHEN_REASONING, model)):
            self._defaults["temperature"] = 0
            if options.params.get("logprobs", True):
                self.probability_source = "logprobs"

    def defaults(self) -> dict[str, Any]:
        return self._defaults

    def reasons(self, parameters: Mapping[str, Any]) -> bool:
        effort = parameters.get("reasoning_effort")
        return self._reasons_by_default if effort is None else effort != "none"

    def defaults_for(self, request: Request) -> dict[str, Any]:
        return {"logprobs": True, **self._defaults} if request.probabilities else self._defaults

    def parameters(self, request: Request) -> dict[str, Any]:
        parameters = super().parameters(request)
        if request.probabilities and parameters.get("logprobs") and "top_logprobs" not in self.options.params:
            parameters["top_logprobs"] = _TOP_LOGPROBS
        return parameters

    def forms(
        self, request: Request, parameters: Mapping[str, Any], without: Choices, fault: Fault
    ) -> list[str]:
        forms = super().forms(request, parameters, without, fault)
        if self._uses_responses(without):
            forms = [name for name in forms if name not in (*self.limit_names, SIGNED_TURNS)]
            return [*forms, SIGNED_TURNS] if request.tools else forms
        # A compatible server keeps chat completions, unless it says itself that the model needs more.
        if self.provider or self._at_provider or fault.names("responses"):
            return [_CHAT, *forms]
        return forms

    def _uses_responses(self, without: Choices) -> bool:
        return self._has_only_responses or _CHAT in without

    def prepare(self) -> None:
        from metal.backends.hosted.endpoint import Endpoint

        if self._transport is not None:
            return
        endpoint, key = Endpoint.parse(self.url, self.options.headers), self.require_key()
        with collector_paused():
            from metal.backends.hosted.transport import Transport

            headers = self.headers(key)
        address = endpoint.address.removesuffix(_ROUTE).removesuffix(responses.ROUTE)
        self._transport = Transport(address, endpoint.query, headers, endpoint.headers)

    def headers(self, key: str | None) -> dict[str, Any]:
        """The SDK takes most of a second to import, so it is asked only if it has settings to read."""
        headers: dict[str, Any] = {"Authorization": key and f"Bearer {key}"}
        settings = {name for name in os.environ if name.startswith("OPENAI_")}
        if self.is_trusted and settings - {self.url_variable, *self.key_variables}:
            import openai

            headers |= openai.AsyncOpenAI(api_key=key or "none", base_url=self.shown_url).default_headers
        return headers

    async def send(self, request: Request, parameters: Mapping[str, Any], without: Choices) -> Reply:
        assert self._transport is not None, "prepare() comes first"
        if self._uses_responses(without):
            route, body = responses.ROUTE, responses.body_of(request, parameters, SIGNED_TURNS not in without)
        else:
            route, body = _ROUTE, _chat_body(request, parameters)
        content, headers = await self._transport.post({"model": self.model, **body}, route)
        return self.read_success(content, headers, request)

    def read(self, body: Any, request: Request) -> Reply:
        reply = responses.read(body, request) if _is_response(body) else _completion(body, request)
        self.note_served(body.get("model"))
        return reply

    def tokens(self, body: Any) -> Tokens:
        if _is_response(body):
            return responses.tokens(body)
        usage = object_at(body, "usage")
        prompt, output = token_count(usage.get("prompt_tokens")), token_count(usage.get("completion_tokens"))
        # Some servers bill thinking but leave it out of completion_tokens.
        if (total := token_count(usage.get("total_tokens"))) and prompt is not None:
            output = max(output or 0, total - prompt)
        details = object_at(usage, "prompt_tokens_details")
        read, written = (
            token_count(details.get(name)) or 0 for name in ("cached_tokens", "cache_write_tokens")
        )
        return Tokens(prompt, output, read, written)

    def was_thinking(self, body: Any, reply: Reply) -> bool:
        if _is_response(body):
            return responses.was_thinking(body)
        usage = object_at(body, "usage")
        return bool(
            not (reply.text.strip() or reply.tool_calls)
            or any(map(object_at(body["choices"][0], "message").get, _THOUGHT_FIELDS))
            or re.search(r"(?i)</?think|\[/?think\]", reply.text)
            or object_at(usage, "completion_tokens_details").get("reasoning_tokens")
            or reply.output_tokens != token_count(usage.get("completion_tokens"))
        )


def _is_response(body: Any) -> bool:
    return "output" in body and "choices" not in body


def _chat_body(request: Request, parameters: Mapping[str, Any]) -> dict[str, Any]:
    turns = turns_of(request, _CHAT)
    plain = chat_messages(turn.message for turn in turns)
    body = {
        "messages": [turn.signed or message for turn, message in zip(turns, plain, strict=True)],
        **parameters,
    }
    if request.tools:
        body["tools"] = chat_tools(request.tools)
    if request.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": response_schema(request.schema)}
    return body


def _completion(body: Any, request: Request) -> Reply:
    choice = body["choices"][0]
    if choice.get("error"):
        raise ErrorResponse(200, {}, choice)
    message, reason = choice.get("message") or {}, (choice.get("finish_reason") or "").lower()
    text = message.get("content")
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    reply = Reply(text if isinstance(text, str) else "")
    reply.tool_calls = tuple(map(read_call, message.get("tool_calls") or ()))
    if message.get("refusal"):
        reply.text, reply.finish = str(message["refusal"]), "refusal"
    elif reason in ("content_filter", "sensitive"):
        reply.finish = "blocked"
    elif reason in ("length", "max_tokens"):
        reply.finish = "length"
    elif reason == "model_length":
        raise CallError("too-long", "The model's context was full before the reply ended")
    elif reason not in _FINISHED:
        raise unfinished(reason)
    elif not (isinstance(text, str) or reply.tool_calls):
        raise CallError("null-content", "The reply's content is null")
    if request.probabilities:
        positions = object_at(choice, "logprobs").get("content")
        reply.probabilities = first_word_probabilities(positions, request.choices)
    # Gateways want a model's reasoning back. Google's puts its signature beside each call.
    calls = message.get("tool_calls")
    if calls and (any(map(message.get, _THOUGHT_FIELDS)) or "extra_content" in calls[0]):
        turn = {name: message[name] for name in ("tool_calls", *_THOUGHT_FIELDS) if message.get(name)}
        if all(call.id for call in reply.tool_calls):
            sign(reply, _CHAT, {"role": "assistant", "content": message.get("content"), **turn})
    return reply
