"""What every back end behind a URL shares, be it a provider's model or an application."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from metal.core.extension.backend import Backend, CallError, Reply, Request
from metal.core.messages import ToolCall
from metal.support.secrets import hide_echoes, hide_known, public_url

if TYPE_CHECKING:
    from metal.backends.hosted.transport import Transport


class ErrorResponse(Exception):
    """Holds the status, headers and body of an error."""


class HttpBackend(Backend):
    """Anything behind a URL: one attempt within the time limit, whose reply holds no secret."""

    supports = frozenset({"history", "tools", "schema"})
    url: str
    key_hint: str = "--header"
    _transport: Transport | None = None

    @cached_property
    def shown_url(self) -> str:
        return public_url(self.url)

    @asynccontextmanager
    async def time_limit(self) -> AsyncIterator[None]:
        """Around one call. Its time-out or `ConnectionError` becomes a `CallError`."""
        import asyncio

        try:
            async with asyncio.timeout(self.options.timeout):
                yield
        except TimeoutError:
            message = f"No reply from {self.shown_url} within {self.options.timeout:g} s (see --timeout)"
            raise CallError("timeout", message, "retry") from None
        except ConnectionError as error:
            message = f"The connection to {self.shown_url} failed: {hide_echoes(str(error))}"
            raise CallError("connection", message, "retry") from None

    async def attempt(self, request: Request) -> Reply:
        """Raises `CallError` if the call fails."""
        raise NotImplementedError

    async def ask(self, request: Request) -> Reply:
        started = time.perf_counter()
        reply = await self.attempt(request)
        reply.latency = reply.latency or time.perf_counter() - started
        reply.text = _storable(reply.text)
        if reply.tool_calls:
            reply.tool_calls = tuple(ToolCall(*map(_storable, call)) for call in reply.tool_calls)
            reply.signed_turn = _storable(reply.signed_turn)
        return reply

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            await transport.close()


def _storable(text: str) -> str:
    # JSON can carry half of a surrogate pair, which no file or database would take.
    return hide_known(text).encode(errors="replace").decode()
