"""What the providers' back ends share: the address, its key and the negotiated parameters."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from metal.backends.chat_format import with_plain_tool_names, with_schema_in_prompt
from metal.backends.hosted.endpoint import find_key, named_key, origin
from metal.backends.hosted.fields import token_count
from metal.backends.hosted.headroom import REASONING_HEADROOM, Headroom
from metal.backends.hosted.http_backend import ErrorResponse, HttpBackend
from metal.backends.hosted.negotiation import Choices, Negotiation, Refusal
from metal.backends.hosted.prices import Tariff, Tokens, call_cost, list_price
from metal.core.extension.backend import CallError, ModelOptions, Reply, Request
from metal.support.errors import MetalError
from metal.support.secrets import fingerprints, hide_known

if TYPE_CHECKING:
    from metal.backends.hosted.faults import Fault

SIGNED_TURNS = "encrypted_reasoning"
"""The choice to send a model's own reasoning back with the results of its calls."""
_SCHEMA = "schema"


class _CutWhileThinkingError(Exception):
    """Holds a reply whose token limit went on thinking."""


class HostedBackend(HttpBackend):
    """A provider's model. Subclasses say what to send and how to read the answer."""

    default_url: ClassVar[str]
    url_variable: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]
    own_hosts: ClassVar[str]
    """A pattern for the provider's own hosts."""
    reserved: ClassVar[tuple[str, ...]]
    """Parameters that --param may not set, because METAL could not read the reply."""
    provider: str | None
    """Whose prices apply, as genai-prices names them; None leaves that to the URL."""
    limit_names: tuple[str, ...]
    """The names that the token limit may go by, in the order to try them."""
    schema_parameters: ClassVar[tuple[str, ...]] = ()
    """Where structured output is asked for. If --param sets one, the schema goes into the prompt."""
    route_choice: ClassVar[str | None] = None
    """Which of its `forms` is the choice of an API, and so the only one that could explain a 404."""
    limit_fills_context: ClassVar[bool] = False
    """The server may refuse a prompt because the token limit does not fit beside it."""

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        if not model:
            raise MetalError(f"Name a model, as in --llm {self.name}:MODEL.")
        for name in self.reserved:
            if name in options.params:
                raise MetalError(f"--param cannot set '{name}' for the {self.name} back end.")
        url = (options.base_url or os.environ.get(self.url_variable, "")).strip() or self.default_url
        address, mark, query = url.partition("?")
        self.url = address.rstrip("/") + mark + query
        paired = os.environ.get(self.url_variable, "")
        self._at_provider = bool(re.fullmatch(f"https://(?:{self.own_hosts})", origin(self.url)))
        self.is_trusted = self._at_provider or origin(self.url) == origin(paired)
        """The provider's own variables may go to this address."""
        self.key_hint = options.key_env or self.key_variables[-1]
        if not (self.is_trusted or options.key_env):
            self.key_hint = f"its key, since {self.key_hint} is not sent there: add {options.key_option}"
        self._negotiation = Negotiation()
        self.sent: dict[str, Any] = {}
        self.served_models: set[str] = set()
        self._headroom = Headroom()
        self._given_price: tuple[float, float] | None = None
        self._most_output = 0
        if not options.params.keys().isdisjoint(self.schema_parameters):
            self.supports -= {_SCHEMA}

    @property
    def target(self) -> Literal["model", "server"]:
        return "model" if self._at_provider else "server"

    @property
    def rejected(self) -> Choices:
        return self._negotiation.rejected

    @property
    def price(self) -> tuple[float, float] | None:
        return self._given_price or list_price(self.tariff({}))

    @price.setter
    def price(self, given: tuple[float, float] | None) -> None:
        self._given_price = given

    def reply_cost(self, reply: Reply, input_tokens: int, output_tokens: int) -> float | None:
        if reply.cost is None or self._given_price:
            return super().reply_cost(reply, input_tokens, output_tokens)
        return reply.cost

    def tariff(self, body: Mapping[str, Any]) -> Tariff:
        """The prices of the call that got this response, which may be empty."""
        tier = body.get("service_tier") or self.options.params.get("service_tier")
        return Tariff(self.model, self.provider, self.shown_url, str(tier) if tier else None)

    def defaults(self) -> dict[str, Any]:
        """A first guess at the parameters to send, apart from the token limit.

        With `reasons`, it is part of the cache key, so neither may change for a model's name. Nor need they:
        what a model refuses is found by asking.
        """
        raise NotImplementedError

    def defaults_for(self, request: Request) -> dict[str, Any]:
        return self.defaults()

    def forms(
        self, request: Request, parameters: Mapping[str, Any], without: Choices, fault: Fault
    ) -> list[str]:
        """Those choices in a refused request that have another form, which `without` would ask for."""
        forms = [_SCHEMA] if request.schema else []
        if request.signed_turns:
            forms.append(SIGNED_TURNS)
        if self.options.params.keys().isdisjoint(self.limit_names):
            forms += (name for name in self.limit_names[:-1] if name in parameters)
        return forms

    def reasons(self, parameters: Mapping[str, Any]) -> bool:
        """A first guess at whether the model thinks before it answers, given these parameters."""
        raise NotImplementedError

    async def send(self, request: Request, parameters: Mapping[str, Any], without: Choices) -> Reply:
        """Raises `ErrorResponse`, `ConnectionError` or `CallError` if the call fails."""
        raise NotImplementedError

    def read(self, body: Any, request: Request) -> Reply:
        """The reply in a response's JSON. May trip over JSON of the wrong shape."""
        raise NotImplementedError

    def tokens(self, body: Any) -> Tokens:
        """What the response says was billed, thinking included."""
        raise NotImplementedError

    def was_thinking(self, body: Any, reply: Reply) -> bool:
        """Whether a reply that reached its token limit spent some of it on thinking."""
        raise NotImplementedError

    def identity(self) -> Mapping[str, Any]:
        parameters = {**self.defaults(), **self.options.params}
        return {
            "backend": self.name,
            "model": self.model,
            "base_url": self.shown_url,
            "params": parameters,
            "reasoning_headroom": REASONING_HEADROOM if self.reasons(parameters) else 0,
            **fingerprints(self.options.headers),
        }

    def details(self) -> Mapping[str, Any]:
        facts = {
            "parameters_sent": self.sent,
            "parameters_rejected": sorted(self.rejected),
            "served_models": sorted(self.served_models),
            "reasoning_headroom": self._headroom.learnt,
            "warnings": list(self._warnings()),
        }
        return {name: value for name, value in facts.items() if value}

    def _warnings(self) -> Iterator[str]:
        if "temperature" in self.rejected:
            yield (
                f"{self.model} refused temperature=0, so it sampled its replies, which raises the noise. "
                "A model that reasons may accept it with --param reasoning_effort=none."
            )
        if _SCHEMA in self.rejected:
            yield f"{self.model} refused the schema as structured output, so it was written into the prompt."

    def output_limit(self, request: Request) -> int:
        limit = self._limit(self.parameters(request)) or request.max_tokens + REASONING_HEADROOM
        # Some servers bill thinking on top of the limit.
        return max(limit, self._most_output)

    def _limit(self, parameters: Mapping[str, Any]) -> int | None:
        return next(filter(None, (token_count(parameters.get(name)) for name in self.limit_names)), None)

    def find_key(self) -> str | None:
        if self.options.key_env:
            return named_key(self.options.key_env)
        return find_key(self.key_variables) if self.is_trusted else None

    def require_key(self) -> str | None:
        """The API key, which only somebody else's server may do without."""
        key = self.find_key()
        if key is None and self._at_provider and not self.options.headers:
            raise MetalError(
                f"{self.model} needs an API key: set {self.key_hint}, "
                "or give --base-url for a server of your own."
            )
        return key

    def parameters(self, request: Request) -> dict[str, Any]:
        without = self._negotiation.without(request)
        chosen = {name: value for name, value in self.defaults_for(request).items() if name not in without}
        chosen.update(self.options.params)
        if not any(name in chosen for name in self.limit_names):
            name = next(name for name in self.limit_names if name not in without)
            chosen[name] = request.max_tokens + self._headroom.tokens(request, self.reasons(chosen))
        return {name: value for name, value in chosen.items() if value is not None}

    async def attempt(self, request: Request) -> Reply:
        without, parameters = self._negotiation.without(request), self.parameters(request)
        headroom = None
        if self.options.params.keys().isdisjoint(self.limit_names):
            headroom = (self._limit(parameters) or 0) - request.max_tokens
        sent, names = with_plain_tool_names(request)
        if _SCHEMA in without:
            sent = with_schema_in_prompt(sent)
        if SIGNED_TURNS in without:
            sent = replace(sent, signed_turns=())
        try:
            async with self.time_limit():
                reply = await self.send(sent, parameters, without)
        except _CutWhileThinkingError as cut:
            self._negotiation.worked(request, without)
            if headroom is not None and self._headroom.raise_above(request, headroom):
                message = f"{self.model} thinks before it answers, so it is given more tokens"
                raise CallError("thinking", message, "retry", 0, cut.args[0]) from None
            reply = cut.args[0]
        except ErrorResponse as response:
            from metal.backends.hosted.faults import Fault

            fault = Fault.read(*response.args)
            crowded = self.limit_fills_context and fault.lacks_room()
            if headroom and crowded and self._headroom.lower_below(request, headroom):
                message = f"{self.model} has less room for thinking ({fault.summary})"
                raise CallError("rejected-parameter", message, "retry", 0) from None
            if not (finish := fault.finish()):
                raise self._failure(fault, request, parameters, without) from None
            reply = Reply(finish=finish)
        else:
            self._negotiation.worked(request, without)
        self._headroom.worked(request, headroom or 0)
        reply.tool_calls = tuple(c._replace(name=names.get(c.name, c.name)) for c in reply.tool_calls)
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
            from metal.backends.hosted.faults import one_line, page_summary

            page = page_summary(text if isinstance(text, str) else text.decode(errors="replace"))
            message = f"{self.shown_url} sent a page instead of JSON: {one_line(page) or 'empty'}"
            raise CallError("html-reply", message, "retry") from None
        if isinstance(body, dict) and body.get("error"):
            raise ErrorResponse(200, headers, body)
        paid = None
        try:
            paid = self._bill(body)
            reply = self.read(body, request)
            reply.input_tokens, reply.output_tokens = paid.input_tokens, paid.output_tokens
            reply.cost = paid.cost
            if reply.finish == "length" and self.was_thinking(body, reply):
                raise _CutWhileThinkingError(reply)
        except (AttributeError, LookupError, TypeError):
            error = CallError("null-content", "The reply has no content")
        except CallError as raised:
            error = raised
        else:
            return reply
        raise CallError(
            error.reason, error.message, error.action, paid=paid if paid and paid.input_tokens else None
        )

    def _bill(self, body: Any) -> Reply:
        tokens = self.tokens(body)
        self._most_output = max(self._most_output, tokens.output or 0)
        cost = None if self._given_price else call_cost(self.tariff(body), tokens)
        return Reply(input_tokens=tokens.input, output_tokens=tokens.output, cost=cost)

    def _failure(
        self, fault: Fault, request: Request, parameters: Mapping[str, Any], without: Choices
    ) -> CallError:
        """A refusal that one of METAL's own choices could explain is tried again without that choice."""
        error = fault.classify(self.model, self.shown_url, self.key_hint)
        if error.reason not in ("bad-request", "forbidden") and not fault.lacks_route():
            return error
        given = self.options.params
        defaults = [name for name in self.defaults_for(request) if name in parameters and name not in given]
        forms = [name for name in self.forms(request, parameters, without, fault) if name not in without]
        if fault.lacks_route():
            refusal = Refusal(fault, (), [name for name in forms if name == self.route_choice])
        else:
            refusal = Refusal(fault, defaults, forms)
        if not (refusal.named or self._negotiation.is_settled(request)):
            for name in given.keys() & parameters.keys():
                # A message may quote the input.
                if fault.names(name) and name not in request.prompt.split():
                    message = (
                        f"{self.model} rejects the parameter '{name}', set with --param ({fault.summary})"
                    )
                    return CallError("rejected-parameter", message, "stop")
        if final := self._negotiation.refused(request, without, refusal):
            return final.classify(self.model, self.shown_url, self.key_hint)
        changed = ", ".join(sorted(self._negotiation.without(request) - without))
        message = f"{self.model} is asked again without {changed} ({fault.summary})"
        return CallError("rejected-parameter", message, "retry", 0)
