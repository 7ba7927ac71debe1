"""What the hosted back ends share: the endpoint, negotiated parameters and one timed attempt."""

from __future__ import annotations

import gc
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from metal.core.backend import Backend, CallError, ModelOptions, Reply, Request
from metal.support.errors import MetalError
from metal.support.secrets import hide_known, public_url, redact

REASONING_HEADROOM = 4096
"""Tokens added to the limit of a model that thinks, since its thinking counts against it."""


class ErrorResponse(Exception):
    """Raised by `HostedBackend.send` with the status, headers and body of an error."""


class HostedBackend(Backend):
    """A model behind an HTTP API. Subclasses say what to send and how to read the answer."""

    default_url: ClassVar[str]
    url_variable: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]
    prices: ClassVar[Mapping[str, tuple[float, float]]]
    reserved: ClassVar[tuple[str, ...]]
    """Parameters that --param may not set, because METAL could not read the reply."""
    limit_names: tuple[str, ...]
    """The names that the token limit may go by, in the order to try them."""

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        if not model:
            example = next(iter(self.aliases.values()))
            raise MetalError(f"Name a model, as in --llm {self.name}:{example}.")
        for name in self.reserved:
            if name in options.params:
                raise MetalError(f"--param cannot set '{name}' for the {self.name} back end.")
        url = (options.base_url or os.environ.get(self.url_variable, "")).strip() or self.default_url
        address, mark, query = url.partition("?")
        self.url = address.rstrip("/") + mark + query
        self.price = self.prices.get(model)
        self.rejected: set[str] = set()
        self.sent: dict[str, Any] = {}
        self.served_models: set[str] = set()

    @property
    def shown_url(self) -> str:
        return public_url(self.url)

    def defaults(self) -> dict[str, Any]:
        """The parameters sent unless the user or the server objects, apart from the token limit."""
        raise NotImplementedError

    def reasons(self, parameters: Mapping[str, Any]) -> bool:
        """Whether the model may think before it answers, given these parameters."""
        raise NotImplementedError

    async def send(self, request: Request, parameters: Mapping[str, Any]) -> Reply:
        """Raises `ErrorResponse`, `ConnectionError` or `CallError` if the call fails."""
        raise NotImplementedError

    def read(self, body: Any, request: Request) -> Reply:
        """The reply in a response's JSON. May trip over JSON of the wrong shape."""
        raise NotImplementedError

    def identity(self) -> Mapping[str, Any]:
        parameters = {**self.defaults(), **self.options.params}
        return {
            "backend": self.name,
            "model": self.model,
            "base_url": self.shown_url,
            "params": parameters,
            "reasoning_headroom": REASONING_HEADROOM if self.reasons(parameters) else 0,
        }

    def details(self) -> Mapping[str, Any]:
        facts = {
            "parameters_sent": self.sent,
            "parameters_rejected": sorted(self.rejected),
            "served_models": sorted(self.served_models),
        }
        return {name: value for name, value in facts.items() if value}

    def output_limit(self, request: Request) -> int:
        parameters = self.parameters(request)
        limits = (token_count(parameters.get(name)) for name in self.limit_names)
        return next(filter(None, limits), request.max_tokens + REASONING_HEADROOM)

    def require_key(self) -> str | None:
        """The API key, which only somebody else's server may do without."""
        from metal.backends.endpoint import find_key

        key = find_key(self.key_variables)
        if key is None and self.url.startswith(self.default_url):
            raise MetalError(
                f"{self.model} needs an API key: set {self.key_variables[-1]}, "
                "or give --base-url for a server of your own."
            )
        return key

    def parameters(self, request: Request) -> dict[str, Any]:
        chosen = {name: value for name, value in self.defaults().items() if name not in self.rejected}
        chosen.update(self.options.params)
        if not any(name in chosen for name in self.limit_names):
            name = next(name for name in self.limit_names if name not in self.rejected)
            chosen[name] = request.max_tokens + (REASONING_HEADROOM if self.reasons(chosen) else 0)
        return {name: value for name, value in chosen.items() if value is not None}

    async def ask(self, request: Request) -> Reply:
        import asyncio

        parameters = self.parameters(request)
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self.options.timeout):
                reply = await self.send(request, parameters)
        except ErrorResponse as response:
            reply = self._explain(response, request, parameters)
        except TimeoutError:
            message = f"No reply from {self.shown_url} within {self.options.timeout:g} s (see --timeout)"
            raise CallError("timeout", message, "retry") from None
        except ConnectionError as error:
            message = f"The connection to {self.shown_url} failed: {redact(str(error))}"
            raise CallError("connection", message, "retry") from None
        reply.latency = time.perf_counter() - started
        # JSON can carry half of a surrogate pair, which no file or database would take.
        reply.text = hide_known(reply.text).encode(errors="replace").decode()
        self.sent = parameters
        return reply

    def note_served(self, model: object) -> None:
        """Record the version that the server says it ran, which an alias may hide."""
        if isinstance(model, str) and model not in self.served_models:
            self.served_models.add(hide_known(model))

    def read_success(self, text: str | bytes, headers: Mapping[str, str], request: Request) -> Reply:
        """The reply in a response with status 200, which proxies also give to pages and errors."""
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            from metal.backends.faults import one_line, page_summary

            page = page_summary(text if isinstance(text, str) else text.decode(errors="replace"))
            message = f"{self.shown_url} sent a page instead of JSON: {one_line(page) or 'empty'}"
            raise CallError("html-reply", message, "retry") from None
        if isinstance(body, dict) and body.get("error"):
            raise ErrorResponse(200, headers, body)
        try:
            return self.read(body, request)
        except (AttributeError, LookupError, TypeError):
            raise CallError("null-content", "The reply has no content") from None

    def _explain(self, response: ErrorResponse, request: Request, parameters: Mapping[str, Any]) -> Reply:
        from metal.backends.faults import Fault

        fault = Fault.read(*response.args)
        if finish := fault.finish():
            return Reply(finish=finish)
        error = fault.classify(self.model, self.shown_url, self.key_variables[-1])
        if error.reason == "bad-request":
            if name := fault.rejected(parameters):
                error = self._give_up(name, fault.summary)
            elif request.system and fault.rejected(("system", "system_instruction", "developer")):
                message = f"{self.model} takes no system prompt; move it into the prompt ({fault.summary})"
                error = CallError("rejected-parameter", message, "stop")
        raise error from None

    def _give_up(self, name: str, summary: str) -> CallError:
        """Stop sending a parameter. Calls already in flight with it come here too, harmlessly."""
        rejects = f"{self.model} rejects the parameter '{name}'"
        if name in self.options.params:
            return CallError("rejected-parameter", f"{rejects}, set with --param ({summary})", "stop")
        if self.rejected | {name} >= set(self.limit_names):
            message = f"{rejects}; set it with --param {name}=N, or omit it with --param {name}=null"
            return CallError("rejected-parameter", f"{message} ({summary})", "stop")
        self.rejected.add(name)
        return CallError("rejected-parameter", f"{rejects}, so it is no longer sent", "retry", 0)


def token_count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**32 else None


@contextmanager
def collector_paused() -> Iterator[None]:
    """An SDK's import makes thousands of classes and no garbage; scanning them takes a fifth of it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
