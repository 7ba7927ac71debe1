"""Server-sent events and JSON Lines, read up to their end. A stream that breaks off gives nothing."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, NamedTuple

from aiohttp import ClientError, ClientResponse

from metal.backends.hosted.http_backend import ErrorResponse
from metal.core.extension.backend import CallError

TOOL_EVENT = re.compile(r"(?i)tool|function")
_PART_EVENT = re.compile(r"(?i)tool|function|status|step|progress|reason|think")
_SECONDS_TO_FINISH = 2
_SSE = "text/event-stream"
_JSON_LINES = re.compile(r"application/(?:x-)?(?:nd-?json|jsonl|json-?lines|stream\+json)")
_ENDS = re.compile(
    r"(?i)(?:stream[_-]|message_|workflow_|run_)?(?:done|end|finish(?:ed)?|completed?)"
    r"|message_stop|response\.(?:completed|incomplete)"
)
_ERRORS = ("error", "response.failed", "run_error", "abort")
_END_FLAGS = ("done", "finished", "is_finished")
_PROVIDER_TYPES = re.compile(r"response\..+|message_start|content_block_\w+|text-delta|TEXT_MESSAGE_\w+")


class Event(NamedTuple):
    name: str
    """The `type` in its data, or else the name that the stream gave it."""
    text: str
    value: Any
    """The text as JSON, or None."""

    def get(self, key: str) -> Any:
        return self.value.get(key) if isinstance(self.value, dict) else None


class Stream(NamedTuple):
    events: list[Event]
    has_end_marker: bool


def is_stream(response: ClientResponse) -> bool:
    return response.content_type == _SSE or bool(_JSON_LINES.fullmatch(response.content_type))


async def read_stream(response: ClientResponse) -> Stream:
    """Raises `ErrorResponse` for an error event, and `CallError` if it is plain that the stream broke off."""
    events: list[Event] = []
    source = _server_sent(response) if response.content_type == _SSE else _json_lines(response)
    async with aclosing(source):
        async for event in source:
            # Some servers never close a stream, so an end marker is the end.
            if event.text.strip() == "[DONE]":
                return Stream(events, True)
            if event.name.lower() in _ERRORS or (event.get("error") and not TOOL_EVENT.search(event.name)):
                raise ErrorResponse(200, {}, event.get("response") or event.value or event.text)
            events.append(event)
            if is_last(event):
                return Stream(events, True)
    if any(finish_reason(event) for event in events):
        return Stream(events, True)
    # Without a length or chunks, HTTP cannot tell the end of a body from a dropped connection.
    is_framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    if not (events and is_framed) or any(map(_promises_marker, events)):
        raise broke_off()
    return Stream(events, False)


async def let_finish(response: ClientResponse) -> None:
    """An application may store the turn after its end marker, which hanging up would cancel."""
    with suppress(TimeoutError, ClientError):
        async with asyncio.timeout(_SECONDS_TO_FINISH):
            await response.content.read()


def is_last(event: Event) -> bool:
    return bool(_ENDS.fullmatch(event.name)) or _has_end_flag(event, True)


def _has_end_flag(event: Event, value: bool) -> bool:
    """The flag of a tool or a step says that this is done, and not the stream."""
    return any(event.get(flag) is value for flag in _END_FLAGS) and not _PART_EVENT.search(event.name)


def finish_reason(event: Event) -> str:
    """As any provider writes it; empty if the event has none."""
    places = [event.value, event.get("delta"), event.get("choices"), event.get("candidates")]
    if isinstance(response := event.get("response"), dict) and response.get("incomplete_details"):
        return str(response["incomplete_details"].get("reason"))
    for place in places:
        holder = place[0] if isinstance(place, list) and place else place
        for key in ("finish_reason", "finishReason", "stop_reason", "done_reason"):
            if isinstance(holder, dict) and holder.get(key):
                return str(holder[key]).lower()
    return ""


def broke_off() -> CallError:
    return CallError("unfinished", "The stream ended without its end marker, such as data: [DONE]", "retry")


class Endings:
    """Whether an endpoint marks the ends of its streams. If it does, one without a marker broke off."""

    def __init__(self) -> None:
        self._uses_markers = False
        self._calls = 0
        self._known = asyncio.Event()

    @contextmanager
    def call(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls:
                self._known.set()

    async def check(self, stream: Stream) -> None:
        if stream.has_end_marker:
            self._uses_markers = True
            self._known.set()
            return
        # A broken stream ends sooner than whole ones, so the first calls wait for each other.
        await self._known.wait()
        if self._uses_markers:
            raise broke_off()


def _promises_marker(event: Event) -> bool:
    """Whether it belongs to a protocol in which every stream has one."""
    if _PROVIDER_TYPES.fullmatch(event.name) or _has_end_flag(event, False):
        return True
    return isinstance(event.get("choices") or event.get("candidates"), list)


def _event(name: str, text: str) -> Event:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return Event(name, text, None)
    own = value.get("type") or value.get("event") if isinstance(value, dict) else None
    return Event(own if isinstance(own, str) and name != "error" else name, text, value)


async def _server_sent(response: ClientResponse) -> AsyncGenerator[Event]:
    import httpx2

    async def content() -> AsyncIterator[bytes]:
        async for chunk in response.content.iter_any():
            yield chunk
        # The parser drops a last event that no blank line follows.
        yield b"\n\n"

    headers, request = {"Content-Type": _SSE}, httpx2.Request("POST", "/")
    wrapped = httpx2.Response(
        200, headers=headers, content=content(), request=request, default_encoding="utf-8-sig"
    )
    async for event in httpx2.EventSource(wrapped, max_event_size=None):
        if event.data or event.event != "message":
            yield _event(event.event, event.data)


async def _json_lines(response: ClientResponse) -> AsyncGenerator[Event]:
    # Split as bytes, since a string in JSON may hold other line breaks, such as U+2028.
    while line := await response.content.readuntil(max_size=2**30):
        if text := line.decode("utf-8-sig", "replace").strip():
            event = _event("message", text)
            if event.value is None and text != "[DONE]":
                raise CallError("unfinished", "A line of the stream is not JSON", "retry")
            yield event
