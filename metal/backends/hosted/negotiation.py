"""Finds which of METAL's own choices a model refuses, by asking again without them.

No wording is relied on. A choice is given up for the run only once a request that was refused has got
through without it, so neither a bad input nor a message that merely mentions a parameter costs one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from metal.core.extension.backend import Request

if TYPE_CHECKING:
    from metal.backends.hosted.faults import Fault

Choices = frozenset[str]

_MOST_ATTEMPTS = 10


class Refusal(NamedTuple):
    fault: Fault
    defaults: Sequence[str]
    """The parameters that were sent unasked, which can simply be left out."""
    forms: Sequence[str]
    """Choices that have another form to fall back on, such as the name of the token limit."""

    @property
    def suspects(self) -> list[str]:
        return [*self.defaults, *self.forms]

    @property
    def named(self) -> list[str]:
        return [name for name in self.suspects if self.fault.names(name)]


class Negotiation:
    def __init__(self) -> None:
        self.rejected: Choices = frozenset()
        self._accepted: set[tuple[object, ...]] = set()
        self._refusals: dict[Request, dict[Choices, Refusal]] = {}

    def without(self, request: Request) -> Choices:
        """What to leave out of this request's next attempt."""
        if self._refusals and request in self._refusals:
            return next(self._untried(request), self.rejected)
        return self.rejected

    def is_settled(self, request: Request) -> bool:
        """Whether a request like this one has got through."""
        return _shape(request) in self._accepted

    def worked(self, request: Request, without: Choices) -> None:
        self.rejected |= without
        self._accepted.add(_shape(request))
        if self._refusals:
            self._refusals.pop(request, None)

    def refused(self, request: Request, without: Choices, refusal: Refusal) -> Fault | None:
        """None if there is more to try. Otherwise the fault that best says what is wrong."""
        refusals = self._refusals.setdefault(request, {})
        refusals[without] = refusal
        if next(self._untried(request), None) is not None:
            return None
        unexplained = (
            each for each in refusals.values() if each.fault.status in (400, 422) and not each.named
        )
        return next(unexplained, next(iter(refusals.values()))).fault

    def _untried(self, request: Request) -> Iterator[Choices]:
        refusals = self._refusals[request]
        for without in self._candidates(request, refusals) if len(refusals) < _MOST_ATTEMPTS else ():
            if without | self.rejected not in refusals:
                yield without | self.rejected

    def _candidates(self, request: Request, refusals: dict[Choices, Refusal]) -> Iterator[Choices]:
        # Another request may have found the cause in the meantime.
        yield self.rejected
        for without, refusal in reversed(refusals.items()):
            yield from (without | {name} for name in refusal.named)
        first = next(iter(refusals.values()))
        if first.fault.status != 403 and not self.is_settled(request):
            yield from (frozenset({name}) for name in first.suspects)
            yield frozenset(first.defaults)


def _shape(request: Request) -> tuple[object, ...]:
    """What METAL's choices, and a model's objections to them, depend on."""
    has_calls = any(turn.tool_calls for turn in (*request.history, *request.continuation))
    return (
        bool(request.tools),
        request.schema,
        request.probabilities,
        has_calls,
        bool(request.signed_turns),
    )
