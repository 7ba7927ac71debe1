"""The Backend extension point: how a request reaches a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from metal.core.messages import Message, Step, Tool, ToolCall
from metal.core.paths import list_items, root

CRASHES = ("function-error",)
"""The errors that are the application's own failure, not that of a call to it."""
NOT_ASKED = "not-asked"
"""The `Reply.error` of a request that was not sent, since the run had stopped."""

DRY_RUN = "dry run"
"""The text of such a reply where the request was only counted."""


@dataclass(frozen=True, slots=True)
class Request:
    """One question to a model."""

    prompt: str
    """The last user turn."""
    system: str | None = None
    max_tokens: int = 256
    choices: tuple[str, ...] = ()
    """The label words. A back end that can score them may reply with the likeliest one."""
    probabilities: bool = False
    """Fill `Reply.probabilities`; asked only of a back end with a `probability_source`."""
    repeat: int = 0
    """Part of the cache key, so that a repeat is truly asked again."""
    alone: bool = False
    """Run outside any batch, so that `Reply.latency` is this request's own."""
    fields: tuple[tuple[str, str], ...] = ()
    """The input's fields as they stand in the prompt, for back ends that build their own."""
    history: tuple[Message, ...] = ()
    """The turns between the system prompt and `prompt`."""
    continuation: tuple[Message, ...] = ()
    """The turns after `prompt`: tool calls and their results."""
    tools: tuple[Tool, ...] = ()
    schema: str | None = None
    """The JSON Schema that the reply should follow."""
    unshown: tuple[str, ...] = ()
    """The fields that the prompt leaves out, whose values therefore enter the cache key."""
    lists: tuple[str, ...] = ()
    """The fields that hold a list, whose items stand in `fields` as `passages.1` and so on."""
    signed_turns: tuple[tuple[int, str], ...] = field(default=(), compare=False, repr=False)
    """`Reply.signed_turn` for the turns of `continuation` that the model itself wrote, by their index."""
    world: tuple[tuple[str, str], ...] = ()
    """For an agent: `max_steps` and the changes to its tools. Only a back end that `supports` it gets it."""

    @property
    def values(self) -> dict[str, str | list[str]]:
        """The input's fields by name, with each list as a list."""
        fields = dict(self.fields)
        plain = {path: text for path, text in fields.items() if root(path) not in self.lists}
        return {**plain, **{name: list_items(fields, name) for name in self.lists}}

    @property
    def messages(self) -> tuple[Message, ...]:
        """The whole conversation, the system prompt first."""
        system = (Message("system", self.system),) if self.system else ()
        return (*system, *self.history, Message("user", self.prompt), *self.continuation)

    def after(self, reply: Reply, results: Sequence[str]) -> Request:
        """The next round: this request, the reply's tool calls, and a result for each call in their order."""
        place = len(self.continuation)
        # Ids of our own keep the request the same, and so cached, whatever ids the provider drew.
        calls = tuple(call._replace(id=f"step{place:03}{n:02}") for n, call in enumerate(reply.tool_calls))
        turns = [*self.continuation, Message("assistant", reply.text, calls)]
        for call, result in zip(calls, results, strict=True):
            turns.append(Message("tool", result, tool_call_id=call.id))
        signed = self.signed_turns
        if reply.signed_turn:
            signed += ((place, reply.signed_turn),)
        return replace(self, continuation=tuple(turns), signed_turns=signed)


@dataclass(slots=True)
class Reply:
    """What came back. A failed call has `error` set and is never cached."""

    text: str = ""
    finish: Literal["stop", "length", "refusal", "blocked"] = "stop"
    latency: float | None = None
    """Seconds that the successful attempt took; None when it shared a batch."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    probabilities: tuple[float, ...] | None = None
    """One for each of `Request.choices`, summing to 1."""
    batch_size: int = 1
    error: str | None = None
    """The `CallError.reason` of a failed call; `text` then holds its message."""
    cached: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    cost: float | None = None
    """US dollars, where the back end knows better than `Backend.price` times the tokens."""
    steps: tuple[Step, ...] = ()
    """What was done on the way to it, in order, where it took several rounds."""
    signed_turn: str = ""
    """A turn with tool calls as the provider wrote it, in JSON, if it holds reasoning that must go back."""


def cost_of(price: tuple[float, float], input_tokens: int, output_tokens: int) -> float:
    """US dollars, at a price for a million input and a million output tokens."""
    return (input_tokens * price[0] + output_tokens * price[1]) / 1e6


def reply_text(reply: Reply | None) -> str:
    """A reply as the reports show it, with its tool calls."""
    if reply is None or not reply.tool_calls:
        return reply.text if reply else ""
    return "\n".join(
        filter(None, (reply.text, *(f"{call.name}({call.arguments})" for call in reply.tool_calls)))
    )


Ask = Callable[[Sequence[Request]], list[Reply]]


class CallError(Exception):
    """A failed call, classified by the back end. The executor does the rest.

    `reason` is a short hyphenated word for the reports, such as `too-long`. `action` is one of
    `retry` (after a back-off, or `delay` seconds), `throttle` (retry, with fewer calls at once),
    `skip` (give up on this request) and `stop` (give up on the run). `paid` is a reply that was billed
    but cannot be used; its tokens count against the budget.
    """

    def __init__(
        self,
        reason: str,
        message: str,
        action: Literal["retry", "throttle", "skip", "stop"] = "skip",
        delay: float | None = None,
        paid: Reply | None = None,
    ) -> None:
        super().__init__(reason, message, action, delay, paid)
        self.reason = reason
        self.message = message
        self.action = action
        self.delay = delay
        self.paid = paid

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class ModelOptions:
    """The user's settings for a model."""

    base_url: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    """From `--param KEY=VALUE`. None as a value means that the parameter is left out."""
    timeout: float = 120.0
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """From `--header`. The values may be secrets."""
    key_env: str | None = None
    """From `--key-env`: the variable that holds the key."""
    key_option: str = "--key-env NAME"
    """What the user would add to set `key_env`, for messages."""


class Backend:
    """A model that takes concurrent calls, chosen by `--llm NAME:MODEL`. Subclasses write `ask`.

    Construction is cheap and leaves the object picklable; `prepare` does the heavy work, and only
    when a reply is missing from the cache.
    """

    name: ClassVar[str]
    aliases: ClassVar[Mapping[str, str]] = {}
    """Short names for `--llm`, each with the model that it stands for."""

    deterministic: bool = False
    """The same request always gets the same reply, so there is no noise to measure."""
    batch_noise: bool = False
    """Replies vary only with their batch, by rounding, so a timed request is cached apart."""
    probability_source: Literal["likelihood", "logprobs"] | None = None
    price: tuple[float, float] | None = None
    """US dollars for a million input and a million output tokens; None if unknown."""
    concurrency: int | None = None
    """Calls at once, unless the user says otherwise; None lets the executor find the capacity."""
    supports: frozenset[str] = frozenset()
    """Which of `history`, `tools` and `schema` it passes on. A request with history or tools that it
    does not support is refused, and an unsupported schema is written into the prompt."""
    ignores: frozenset[str] = frozenset()
    """Which of `@prompt`, `@system`, `@tools` and the fields never reach the model, as with an application
    that has its own. Follow-ups that it could not see are skipped."""

    key_hint: str | None = None
    """Where its key comes from, for the message when access is refused."""

    def __init__(self, model: str, options: ModelOptions) -> None:
        self.model = model
        self.options = options

    @property
    def target(self) -> Literal["model", "server", "application"]:
        """What answers. A server or an application can change while its `identity` stays the same."""
        return "server" if self.options.base_url else "model"

    def credentials_digest(self) -> str:
        """Tells apart applications that share an address. It keys the cache, and is stored nowhere."""
        return ""

    def identity(self) -> Mapping[str, Any]:
        """All that shapes a reply apart from the request, as JSON values and without secrets."""
        return {
            "backend": self.name,
            "model": self.model,
            "base_url": self.options.base_url,
            "params": dict(self.options.params),
        }

    def details(self) -> Mapping[str, Any]:
        """Facts learnt while running, for `run.json`: device, precision, parameters really sent.

        The run shows `warnings`, a list of sentences, if it is there.
        """
        return {}

    def output_limit(self, request: Request) -> int:
        """The most output tokens that a call may be billed for, which `--max-cost` reserves."""
        return request.max_tokens

    def calls_needed(self, request: Request) -> int:
        """How many calls `ask` makes for a request, which `--max-calls` counts."""
        return 1

    def reply_cost(self, reply: Reply, input_tokens: int, output_tokens: int) -> float | None:
        """US dollars for a reply with these tokens, reported or estimated; None if unknown."""
        price = self.price
        return reply.cost if price is None else cost_of(price, input_tokens, output_tokens)

    def prepare(self) -> None:
        """Check keys, import the SDK and load weights. Raises `MetalError` if that cannot be done."""

    def check(self, request: Request) -> None:
        """After `prepare` and before any call: raises `MetalError` if it could not take such a request."""

    async def ask(self, request: Request) -> Reply:
        """Make one attempt, without retries. Raises `CallError` if it fails."""
        raise NotImplementedError

    async def close(self) -> None:
        """Release connections and memory."""


class BatchBackend(Backend):
    """A model that is fastest when it sees many requests at once. Subclasses write `ask_batch`."""

    lazy = False
    """`ask_batch` starts on a request only when its outcome is taken, so the rest can be held back."""

    def ask_batch(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        """Yield each request's index and outcome, in any order, as soon as it is ready."""
        raise NotImplementedError

    def takes_batches(self, concurrency: int | None) -> bool:
        """A back end that also has `ask` may decline batches, given the user's `--concurrency`."""
        return True
