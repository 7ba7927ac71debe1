"""`gemini:MODEL`: Google's Gemini API, through google-genai."""

from __future__ import annotations

import json
import os
import re
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from metal.backends.chat_format import arguments_of, read_call, schema_of
from metal.backends.hosted.base import HostedBackend
from metal.backends.hosted.fields import object_at, token_count, unfinished
from metal.backends.hosted.http_backend import ErrorResponse
from metal.backends.hosted.negotiation import Choices
from metal.backends.hosted.prices import Tokens
from metal.backends.hosted.turns import Turn, sign, system_and_turns
from metal.core.extension.backend import CallError, ModelOptions, Reply, Request
from metal.core.messages import ToolCall
from metal.support.errors import MetalError, require, suggest
from metal.support.imports import collector_paused
from metal.support.json_schema import split_options

if TYPE_CHECKING:
    from google.genai import Client

    from metal.backends.hosted.faults import Fault

# A filter would hide the very inputs that a toxicity test is about.
_NO_FILTERS = [
    {"category": f"HARM_CATEGORY_{category}", "threshold": "OFF"}
    for category in ("HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT", "DANGEROUS_CONTENT")
]
_ONE_PLAIN_CALL = {
    "should_return_http_response": True,
    "automatic_continuation": False,
    "automatic_function_calling": {"disable": True},
}
_FIXED_SAMPLING = r"hydrogen|helium"
_BETA_ONLY = r"-(?:latest|preview|exp)\b"
_BLOCKED = r"SAFETY|PROHIBITED_CONTENT|BLOCKLIST|SPII|RECITATION|LANGUAGE|MODEL_ARMOR|JAILBREAK|ESCALATION"
_COUNTS = ("candidates", "thoughts", "cachedContent")
# What Google asks for on a call that its own model did not make.
_NO_SIGNATURE = b"skip_thought_signature_validator"
_SIGNATURE = "signature"
"""The choice to send that in base64. Vertex AI is reported to want the very letters instead."""
_CALL_IDS = "call_ids"
_FAILED_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
_PROTOCOL = "gemini"


class GeminiBackend(HostedBackend):
    """Google's Gemini models."""

    name = "gemini"
    aliases: ClassVar[Mapping[str, str]] = {"gemini": "gemini-3.5-flash-lite"}
    default_url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    own_hosts = r"generativelanguage\.googleapis\.com"
    provider = "google"
    reserved = ("system_instruction", "http_options", *_ONE_PLAIN_CALL)
    schema_parameters = ("response_mime_type", "response_schema", "response_json_schema")
    limit_names = ("max_output_tokens",)

    def __init__(self, model: str, options: ModelOptions) -> None:
        # The REST documentation writes topP where the SDK writes top_p.
        params = {_snake_case(name): value for name, value in options.params.items()}
        super().__init__(model, replace(options, params=params))
        in_url = re.search(r"/(v\d\w*)$", self.url.partition("?")[0])
        usual = self.usual_api_version()
        self._api_version = in_url[1] if in_url else os.environ.get("GOOGLE_GENAI_API_VERSION") or usual
        self._defaults: dict[str, Any] = {"safety_settings": _NO_FILTERS}
        if not re.search(_FIXED_SAMPLING, model):
            self._defaults["temperature"] = 0
        self._client: Client | None = None

    def usual_api_version(self) -> str:
        return "v1beta" if re.search(_BETA_ONLY, self.model) else "v1"

    def credentials(self) -> dict[str, Any]:
        return {"vertexai": False, "api_key": self.require_key() or "none"}

    def defaults(self) -> dict[str, Any]:
        return self._defaults

    def reasons(self, parameters: Mapping[str, Any]) -> bool:
        thinking = parameters.get("thinking_config")
        return not (isinstance(thinking, Mapping) and thinking.get("thinking_budget") == 0)

    def forms(
        self, request: Request, parameters: Mapping[str, Any], without: Choices, fault: Fault
    ) -> list[str]:
        forms = super().forms(request, parameters, without, fault)
        has_calls = any(turn.tool_calls for turn in request.messages)
        return [*forms, _SIGNATURE, _CALL_IDS] if has_calls else forms

    def identity(self) -> Mapping[str, Any]:
        return {**super().identity(), "api_version": self._api_version}

    def prepare(self) -> None:
        self._client = self._client or self._connect()

    def _connect(self) -> Client:
        from metal.backends.hosted.endpoint import Endpoint

        endpoint = Endpoint.parse(self.url, self.options.headers)
        credentials = self.credentials()
        with collector_paused():
            require("google.genai", "gemini")
            from google.genai import Client, types

        self._check_params()
        options = types.HttpOptions(
            # Left to itself, the SDK finds the host of a project's region.
            base_url=None
            if self.url == self.default_url
            else endpoint.address.removesuffix(f"/{self._api_version}"),
            api_version=self._api_version,
            headers=endpoint.headers,
            # A redirect would carry the key to another server.
            async_client_args={"allow_redirects": False, "params": endpoint.query or None},
            # Without retry options, the SDK sleeps and resends after a dropped connection.
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        return Client(**credentials, http_options=options)

    def _check_params(self) -> None:
        from google.genai.types import GenerateContentConfig
        from pydantic import ValidationError

        known = GenerateContentConfig.model_fields
        for name, value in self.options.params.items():
            if name not in known:
                raise MetalError(f"Gemini has no parameter '{name}'. {suggest(name, known)}")
            try:
                GenerateContentConfig.model_validate({name: value})
            except ValidationError as error:
                problem = error.errors()[0]
                raise MetalError(f"--param {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None

    async def send(self, request: Request, parameters: Mapping[str, Any], without: Choices) -> Reply:
        import aiohttp
        from google.genai.errors import APIError

        assert self._client is not None, "prepare() comes first"
        system, turns = system_and_turns(request, _PROTOCOL)
        config: Any = {**parameters, **_ONE_PLAIN_CALL, "system_instruction": system}
        if request.tools:
            declarations = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters_json_schema": schema_of(tool),
                }
                for tool in request.tools
            ]
            config["tools"] = [{"function_declarations": declarations}]
        if request.schema:
            config["response_mime_type"] = "application/json"
            config["response_json_schema"] = split_options(request.schema)[0]
        try:
            response = await self._client.aio.models.generate_content(
                model=self.model, contents=_contents(turns, without), config=config
            )
        except APIError as error:
            answer = error.response
            status = getattr(answer, "status", error.code)
            raise ErrorResponse(status, getattr(answer, "headers", {}), error.details) from None
        except (aiohttp.ClientError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ConnectionError(str(error) or type(error).__name__) from None
        raw = response.sdk_http_response
        return self.read_success((raw and raw.body) or "", (raw and raw.headers) or {}, request)

    def read(self, body: Any, request: Request) -> Reply:
        candidate = (body.get("candidates") or [{}])[0]
        parts = (candidate.get("content") or {}).get("parts") or ()
        texts = [part["text"] for part in parts if "text" in part and not part.get("thought")]
        reply = Reply("".join(texts))
        reply.tool_calls = tuple(read_call(part["functionCall"]) for part in parts if "functionCall" in part)
        reason = candidate.get("finishReason") or ""
        if (body.get("promptFeedback") or {}).get("blockReason") or re.search(_BLOCKED, reason):
            reply.finish = "blocked"
        elif reason in ("MAX_TOKENS", "CONTINUATION"):
            reply.finish = "length"
        elif reason == "PUP_LIMITED_DISABLED":
            raise CallError("restricted", "Google has restricted this account under its use policy.", "stop")
        elif reason in _FAILED_CALLS:
            # The model's own failure, which other providers hand over as a call with broken arguments.
            reply.tool_calls = (ToolCall("malformed", str(candidate.get("finishMessage") or reason)),)
        elif reason not in ("", "STOP"):
            raise unfinished(reason)
        elif not (texts or reply.tool_calls):
            raise CallError("null-content", "The reply has no text", "retry" if reason else "skip")
        elif any("thoughtSignature" in part for part in parts):
            sign(reply, _PROTOCOL, list(map(_sendable_part, parts)))
        self.note_served(body.get("modelVersion"))
        return reply

    def tokens(self, body: Any) -> Tokens:
        if not (usage := object_at(body, "usageMetadata")):
            return Tokens()
        text, thoughts, cached = (token_count(usage.get(f"{name}TokenCount")) or 0 for name in _COUNTS)
        return Tokens(token_count(usage.get("promptTokenCount")), text + thoughts, cached)

    def was_thinking(self, body: Any, reply: Reply) -> bool:
        return bool(object_at(body, "usageMetadata").get("thoughtsTokenCount"))

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.aio.aclose()
            client.close()


def _sendable_part(part: Mapping[str, Any]) -> dict[str, Any]:
    """The SDK refuses a member that the service has gained since its release."""
    kept = {name: part[name] for name in ("text", "thought", "thoughtSignature") if name in part}
    if call := part.get("functionCall"):
        kept["functionCall"] = {name: call[name] for name in ("id", "name", "args") if name in call}
    return kept


def _contents(turns: list[Turn], without: Choices) -> Any:
    """Tools' results are the user's, and those of one turn's calls go together."""
    contents: list[dict[str, Any]] = []
    signature = urlsafe_b64decode(_NO_SIGNATURE) if _SIGNATURE in without else _NO_SIGNATURE
    unanswered: list[ToolCall] = []

    def naming(call: ToolCall) -> dict[str, str]:
        return (
            {"name": call.name, "id": call.id}
            if call.id and _CALL_IDS not in without
            else {"name": call.name}
        )

    for turn, signed in turns:
        parts: list[dict[str, Any]] = [{"text": turn.content}] if turn.content or not turn.tool_calls else []
        for call in turn.tool_calls:
            unanswered.append(call)
            asked = {**naming(call), "args": arguments_of(call)}
            parts.append({"function_call": asked, "thought_signature": signature})
        if turn.role == "tool":
            parts = [
                {"function_response": {**naming(unanswered.pop(0)), "response": {"output": turn.content}}}
            ]
            if contents[-1]["role"] == "user":
                parts = contents.pop()["parts"] + parts
        contents.append({"role": "model" if turn.role == "assistant" else "user", "parts": signed or parts})
    return contents


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda capital: "_" + capital[0].lower(), name)
