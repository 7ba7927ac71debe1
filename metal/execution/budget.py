"""Counts calls, tokens and money, and holds every call to `--max-calls` and `--max-cost`."""

from __future__ import annotations

from metal.core.extension.backend import Backend, Reply, Request, cost_of
from metal.support.text import estimate_tokens

_CHAT_FRAME_TOKENS = 8
# Mangled text takes more tokens than prose, so the cap assumes a token for every two bytes.
_CAUTION = 2


def estimate_input_tokens(request: Request) -> int:
    turns = (*request.history, *request.continuation)
    texts = [request.prompt, request.system or "", request.schema or "", *map(str, request.tools)]
    texts += (turn.content + "".join(call.arguments for call in turn.tool_calls) for turn in turns)
    return estimate_tokens("".join(texts)) + _CHAT_FRAME_TOKENS * (1 + len(turns))


def tokens_of(request: Request, reply: Reply) -> tuple[int, int]:
    """As the model reported them, or else estimated."""
    return (
        estimate_input_tokens(request) if reply.input_tokens is None else reply.input_tokens,
        estimate_tokens(reply.text) if reply.output_tokens is None else reply.output_tokens,
    )


class Budget:
    """Shared by every model of a command. A call reserves its worst cost until its reply is in."""

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self.max_calls = max_calls
        self.max_cost = max_cost
        self._calls = 0
        self._out_of_calls = False
        self._spent = 0.0
        self._held = 0.0
        self._open = 0
        self._margin = 0.0

    def reserve(self, request: Request, backend: Backend) -> float | None:
        """The amount held for one call, or None if it does not fit now."""
        calls = backend.calls_needed(request)
        self._out_of_calls = self.max_calls is not None and self._calls + calls > self.max_calls
        if self._out_of_calls:
            return None
        worst = 0.0
        if self.max_cost is not None and backend.price is not None:
            worst = self._margin + cost_of(
                backend.price, _CAUTION * estimate_input_tokens(request), backend.output_limit(request)
            )
            # Some providers bill thinking beyond the token limit. The first bill shows it, so it comes alone.
            awaits_first_bill = worst and self._open and not self._spent
            if awaits_first_bill or self._spent + self._held + worst > self.max_cost:
                return None
        self._calls += calls
        self._open += 1
        self._held += worst
        return worst

    def settle(self, held: float, cost: float) -> None:
        self._open -= 1
        self._held = self._held - held if self._open else 0.0
        self._spent += cost
        if cost > held > 0:
            self._margin = max(self._margin, _CAUTION * cost)

    def release(self, held: float, calls: int) -> None:
        self._calls -= calls
        self.settle(held, 0.0)

    @property
    def may_free_up(self) -> bool:
        """Calls in flight hold money that they may not spend."""
        return self._open > 0 and not self._out_of_calls

    @property
    def exhausted_message(self) -> str:
        limit = f"--max-calls {self.max_calls}" if self._out_of_calls else f"--max-cost {self.max_cost:g}"
        return f"The budget ({limit}) is spent."
