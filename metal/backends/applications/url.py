"""`--llm URL`: an application behind its own endpoint."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl
from uuid import uuid4

from metal.backends.applications.application import (
    OWN_NAMES,
    Application,
    as_reply,
    conversation_field,
    loses_turns,
    offered_values,
    read_message,
)
from metal.backends.hosted.http_backend import ErrorResponse, HttpBackend
from metal.core.extension.backend import CallError, ModelOptions, Reply, Request
from metal.core.task import Task
from metal.support.errors import MetalError, suggest
from metal.support.imports import collector_paused
from metal.support.secrets import digest, fingerprints, public_url

if TYPE_CHECKING:
    from metal.backends.applications.events import Event
    from metal.backends.hosted.faults import Fault

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w-]*)\}")
_ERROR_KEYS = {"error", "message", "detail", "code", "status", "ok", "success", "request_id"}
_NULL = "\0null"
_PAGE = re.compile(r"(?i)\s*(?:<!doctype|<html)")
_UNDECLARED_STREAM = re.compile(
    r"(?:(?::|id:|retry:).*\n\s*)*(?:data|event):"  # server-sent events
    r'|(?:\{".*\}\r?\n){2}'  # JSON Lines
    r'|(?:[0-9a-k]:[{\["].*\n){2}'  # the data streams of Vercel's AI SDK 4
)
_ACCEPTED = 202


class UrlBackend(Application, HttpBackend):
    """An application that takes JSON by POST: --llm URL, with --param body=JSON and reply=JMESPATH."""

    name = "url"

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(public_url(model), options)
        self.url = model
        query = dict(parse_qsl(model.partition("?")[2]))
        self._fingerprints = fingerprints(options.headers, query)
        if digests := self._fingerprints.get("query_digests"):
            # A query's values are hidden, and two variants still need two names.
            self.model += "#" + "".join(digest[:4] for digest in digests.values())
        self._fixed = dict(options.params)
        self._template, self._path = self._fixed.pop("body", None), self._fixed.pop("reply", None)
        if not isinstance(self._template, dict | list | None):
            raise MetalError(
                '--param body= is not a JSON object or list. Write it as in \'body={"query": "{text}"}\', '
                "with quotes around each placeholder."
            )
        if self._template is not None and self._fixed:
            raise MetalError(
                f"Put '{next(iter(self._fixed))}' into --param body=, which is all that is sent."
            )
        self._placeholders = set(_PLACEHOLDER.findall(json.dumps(self._template, ensure_ascii=False)))
        self._has_session = "{session}" in repr((model, options.params, options.headers))
        self._has_answered = False

    def identity(self) -> Mapping[str, Any]:
        params = dict(self.options.params)
        return {"backend": self.name, "model": self.model, "params": params, **self._fingerprints}

    def credentials_digest(self) -> str:
        from metal.backends.hosted.endpoint import Endpoint

        endpoint = Endpoint.parse(self.url, self._headers())
        sent = sorted((name.lower(), value) for name, value in {**endpoint.query, **endpoint.headers}.items())
        in_identity = {name for digests in self._fingerprints.values() for name in digests}
        secrets = [item for item in sent if item[0] not in in_identity]
        return digest(repr(secrets)) if secrets else ""

    def _headers(self) -> Mapping[str, str]:
        from metal.backends.hosted.endpoint import named_key

        if variable := self.options.key_env:
            return {"Authorization": f"Bearer {named_key(variable)}", **self.options.headers}
        return self.options.headers

    def names_taken(self, task: Task) -> Collection[str]:
        return {*task.fields, "tools"} if self._template is None else self._placeholders

    def check(self, request: Request) -> None:
        taken = self._taken(request)
        known = {*OWN_NAMES, "session", "last", *request.values, conversation_field(request) or "messages"}
        if unknown := sorted(set(taken) - known):
            raise MetalError(
                f"--param body= has {{{unknown[0]}}}, which is no field. {suggest(unknown[0], known)}"
            )
        if not set(taken) - ({"session"} - request.values.keys()):
            example = next(iter(request.values), "messages")
            raise MetalError(f'--param body= sends nothing of the input. Use a field, as in "{{{example}}}".')
        if self._keeps_history(request):
            self._check_session(request)
        elif loses_turns(request, {"prompt" if name == "last" else name for name in taken}):
            raise MetalError(
                f"{self.model} cannot take a conversation. Say where the turns go, as in "
                '--param \'body={"messages": "{messages}"}\', or if it keeps its own history, '
                '--param \'body={"session_id": "{session}", "message": "{last}"}\'.'
            )

    def _check_session(self, request: Request) -> None:
        if request.continuation:
            raise MetalError(
                f"{self.model} gets only the user's turns, so it cannot be given a tool's result. "
                'Put "{messages}" into --param body=, or end each input with a turn of the user\'s.'
            )
        if self.task is None:
            return
        for selector in self.task.perturb:
            name, _, part = selector.partition(".")
            if name == self.task.messages and part in ("system", "assistant", "tool"):
                raise MetalError(
                    f"{self.model} gets only the user's turns, so '{selector}' cannot be tested."
                )

    def _keeps_history(self, request: Request) -> bool:
        """Whether it takes a conversation turn by turn."""
        own = self._placeholders - request.values.keys()
        whole = ("messages", "history", conversation_field(request))
        return self._has_session and "last" in own and own.isdisjoint(whole)

    def _turns(self, request: Request) -> list[Request]:
        """A request for each call. An application that keeps the history writes its own side of it."""
        if not self._keeps_history(request):
            return [request]
        said = [turn.content for turn in request.history if turn.role == "user"]
        return [*(replace(request, prompt=text, schema=None) for text in said), request]

    def calls_needed(self, request: Request) -> int:
        return len(self._turns(request))

    def _taken(self, request: Request) -> Collection[str]:
        if self._template is not None:
            return self._placeholders
        names = [*request.values, *filter(None, [conversation_field(request)])] or ["prompt"]
        return [*names, "tools"] if request.tools else names

    def prepare(self) -> None:
        import jmespath

        from metal.backends.hosted.endpoint import Endpoint

        if self._transport is not None:
            return
        try:
            self._finder = jmespath.compile(str(self._path or "@"))
        except jmespath.exceptions.JMESPathError as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise MetalError(f"--param reply={self._path} is not JMESPath: {problem}.") from None
        endpoint = Endpoint.parse(self.url, self._headers())
        with collector_paused():
            from metal.backends.applications.events import Endings
            from metal.backends.hosted.transport import Transport

        self._endings = Endings()
        # Frameworks tell /chat from /chat/.
        address = endpoint.address + ("/" if self.url.partition("?")[0].endswith("/") else "")
        self._transport = Transport(address, endpoint.query, endpoint.headers)

    async def attempt(self, request: Request) -> Reply:
        from metal.backends.hosted.faults import Fault

        self.check(request)
        # New for each attempt, since nobody knows whether a turn that failed has reached the history.
        session = str(uuid4()) if self._has_session else ""
        try:
            for turn in self._turns(request):
                reply = await self._call(turn, session)
                self._has_answered = True
        except ErrorResponse as response:
            fault = Fault.read(*response.args)
            if finish := fault.finish():
                return Reply(finish=finish)
            raise self._failure(fault) from None
        return reply

    async def _call(self, request: Request, session: str) -> Reply:
        from metal.backends.applications.events import is_stream, let_finish, read_stream

        assert self._transport is not None, "prepare() comes first"
        started, stream = time.perf_counter(), None
        with self._endings.call():
            async with (
                self.time_limit(),
                self._transport.open(self._body(request, session), session=session) as response,
            ):
                if is_stream(response):
                    stream = await read_stream(response)
                else:
                    text = (await response.text(errors="replace")).removeprefix("\ufeff")
                latency = time.perf_counter() - started
                await let_finish(response)
        if stream:
            await self._endings.check(stream)
            reply = self._read_events(stream.events, request)
        elif response.status == _ACCEPTED:
            message = (
                f"{self.model} answered HTTP 202: it has taken on a job, and has no answer yet. Test a "
                "function that posts the input and waits for the result, with --llm python:MODULE:FUNCTION."
            )
            raise CallError("reply-shape", message, "stop")
        else:
            reply = self._read(text, request)
        reply.latency = latency
        return reply

    def _body(self, request: Request, session: str) -> Any:
        taken = self._taken(request)
        values = offered_values(request, taken)
        if self._template is not None:
            return _filled(self._template, {"session": session, "last": values["prompt"], **values})
        return {name: values[name] for name in taken} | _filled(self._fixed, {"session": session})

    def _failure(self, fault: Fault) -> CallError:
        """An application's complaint may quote the input, so its words cannot stop the run."""
        error = fault.classify(self.model, self.model, self.key_hint)
        if error.action != "stop" or fault.status in (401, 402, 407, 429):
            return error
        if fault.status >= 500 and fault.status != 501:
            return CallError("server-error", fault.summary, "retry")
        reasons = {400: "bad-request", 403: "forbidden", 422: "bad-request"}
        return CallError(reasons.get(fault.status, "not-found"), f"{self.model} answered {fault.summary}")

    def _read_events(self, events: Sequence[Event], request: Request) -> Reply:
        from metal.backends.applications import streamed_answer

        shown = " ".join(event.text for event in events[:20])
        try:
            found = streamed_answer.joined(events, self._find_piece if self._path else None)
            calls = streamed_answer.tool_calls(events)
        except (ValueError, AttributeError, LookupError, TypeError):
            found, calls = None, ()
        if found is None and not calls:
            problem = (
                f"has nothing at reply={self._path}"
                if self._path
                else "does not say which part is the answer"
            )
            raise self._other_shape(f"is a stream that {problem}", shown)
        reply = as_reply("" if found is None else found, request, self.answer_traits, self.model)
        # Elsewhere, the calls in a stream are the application's own way to its answer.
        if request.tools or "tools" in self.answer_traits:
            reply.tool_calls = reply.tool_calls or calls
            if not reply.tool_calls and streamed_answer.hints_at_calls(events):
                raise self._other_shape("is a stream whose tool calls have a form of their own", shown)
        streamed_answer.mark_finish(reply, events)
        return reply

    def _find_piece(self, event: Any) -> Any:
        found = self._finder.search(event)
        # A condition, as in event=='final' && text, gives false for the other events.
        return None if found is False and "&&" in self._finder.expression else found

    def _read(self, text: str, request: Request) -> Reply:
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            if _UNDECLARED_STREAM.match(text.lstrip()):
                advice = "Serve it as text/event-stream or application/x-ndjson."
                raise self._other_shape(
                    "looks like a stream, but has another media type", text, advice
                ) from None
            if text.strip() and (self._path or _PAGE.match(text)):
                raise self._other_shape("is not JSON", text) from None
            return Reply(text)
        try:
            found = self._finder.search(body)
            is_null = found is None and self._finder.search(_nulls_marked(body)) == _NULL
        except ValueError:
            found, is_null = None, False
        wants_data = request.schema or "json" in self.answer_traits
        # An extracted record may well have a field called "error".
        failed = isinstance(body, dict) and bool(body.get("error"))
        failed = failed and (found is None or (found is body and body.keys() <= _ERROR_KEYS))
        if failed and (self._has_answered or is_null or (wants_data and found is body)):
            raise ErrorResponse(200, {}, body)
        if found is None and not is_null:
            raise self._other_shape(f"has nothing at reply={self._path}", text)
        # Ids and timings beside the answer would pass for changes, and an unread call for no call.
        while isinstance(found, dict) and not (self._path or wants_data or self._is_message(found, request)):
            if len(found) != 1 or failed:
                raise self._other_shape("does not say which part is the answer", text)
            [found] = found.values()
        if found is None:
            raise CallError("null-content", "The reply's answer is null")
        return as_reply(found, request, self.answer_traits, self.model)

    def _is_message(self, value: Any, request: Request) -> bool:
        return read_message(value, request, self.answer_traits) is not None

    def _other_shape(
        self, problem: str, text: str, advice: str = "Name the answer with --param reply=JMESPATH."
    ) -> CallError:
        from metal.backends.hosted.faults import one_line

        message = f"The reply of {self.model} {problem}. It was: {one_line(text)}"
        return CallError("reply-shape", f"{message} {advice}", "stop")


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """A placeholder that is a whole string becomes the value itself, be it a list or an object."""
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values.get(whole[1], template)
    return _PLACEHOLDER.sub(lambda match: _as_text(values.get(match[1], match[0])), template)


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value or ""


def _nulls_marked(value: Any) -> Any:
    """JMESPath gives null both for a null and for a key that is missing."""
    if isinstance(value, dict):
        return {key: _nulls_marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_nulls_marked, value))
    return _NULL if value is None else value
