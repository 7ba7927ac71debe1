"""`openai:MODEL`: OpenAI's chat completions, or any server that imitates them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from metal.backends.chat_format import chat_messages, chat_tools, read_call
from metal.backends.hosted.base import (
    ErrorResponse,
    HostedBackend,
    collector_paused,
    object_at,
    token_count,
    unfinished,
)
from metal.backends.hosted.prices import Tokens
from metal.core.extension.backend import CallError, ModelOptions, Reply, Request

_ROUTE = "/chat/completions"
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
    reserved = ("model", "messages", "stream")

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        # OpenAI's current models reject the old name, and Ollama silently ignores the new one.
        self.limit_names = ("max_tokens", "max_completion_tokens")
        if self.url == self.default_url or re.match(_OPENAI_MODEL, model):
            self.limit_names = self.limit_names[::-1]
        self.provider = "openai" if self.url == self.default_url or re.match(_OPENAI_MODEL, model) else None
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

    def parameters(self, request: Request) -> dict[str, Any]:
        parameters = super().parameters(request)
        wanted = {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        if request.probabilities and self.rejected.isdisjoint(wanted):
            parameters |= {name: value for name, value in wanted.items() if name not in self.options.params}
        return parameters

    def prepare(self) -> None:
        from metal.backends.hosted.endpoint import Endpoint

        if self._transport is not None:
            return
        endpoint, key = Endpoint.parse(self.url, self.options.headers), self.require_key()
        with collector_paused():
            import openai

            from metal.backends.hosted.transport import Transport

            http = openai.DefaultAioHttpClient()
        address = endpoint.address.removesuffix(_ROUTE)
        client = openai.AsyncOpenAI(api_key=key or "none", base_url=address, http_client=http)
        headers = self.headers(client, key)
        self._transport = Transport(http, address + _ROUTE, endpoint.query, headers, endpoint.headers)

    def headers(self, client: Any, key: str | None) -> dict[str, Any]:
        return {**(client.auth_headers if key else {}), **self.sdk_headers(client)}

    async def send(self, request: Request, parameters: Mapping[str, Any]) -> Reply:
        assert self._transport is not None, "prepare() comes first"
        body = {"model": self.model, "messages": chat_messages(request.messages), **parameters}
        if request.tools:
            body["tools"] = chat_tools(request.tools)
        if request.schema:
            schema = {"name": "answer", "schema": json.loads(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        response = await self._transport.post(body)
        return self.read_success(response.content, response.headers, request)

    def read(self, body: Any, request: Request) -> Reply:
        reply = _completion(body)
        self.note_served(body.get("model"))
        if request.probabilities:
            reply.probabilities = _probabilities(body["choices"][0], request)
        return reply

    def tokens(self, body: Any) -> Tokens:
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
        usage = object_at(body, "usage")
        return bool(
            not (reply.text.strip() or reply.tool_calls)
            or any(map(object_at(body["choices"][0], "message").get, _THOUGHT_FIELDS))
            or re.search(r"(?i)</?think|\[/?think\]", reply.text)
            or object_at(usage, "completion_tokens_details").get("reasoning_tokens")
            or reply.output_tokens != token_count(usage.get("completion_tokens"))
        )


def _completion(body: Any) -> Reply:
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
    return reply


def _probabilities(choice: Any, request: Request) -> tuple[float, ...] | None:
    from metal.backends.hosted.logprobs import label_probabilities

    try:
        return label_probabilities(choice["logprobs"]["content"], request.choices)
    except (AttributeError, LookupError, TypeError):
        return None
