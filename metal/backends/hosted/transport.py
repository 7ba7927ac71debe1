"""JSON by POST, on aiohttp.

The SDKs' own methods are not used. They build the URL and headers and walk the typed parameters for every
call, which multiplies a call's CPU time, and they hide the pages and odd bodies that compatible servers
send with status 200.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from metal.backends.hosted.http_backend import ErrorResponse
from metal.support.version import __version__

_CONNECT_SECONDS = 10
_MOST_REDIRECTS = 5
_LONGEST_HEADER = 65536
_SEE_OTHER = 303
_OWN_HEADERS = {"Content-Type": "application/json", "User-Agent": f"metal/{__version__}"}


class Transport:
    """One server. Later headers replace earlier ones of the same name."""

    def __init__(self, address: str, query: Mapping[str, str], *headers: Mapping[str, object]) -> None:
        self._address = address
        self._query = dict(query)
        self._headers = {
            name.title(): value
            for group in (_OWN_HEADERS, *headers)
            for name, value in group.items()
            if isinstance(value, str)
        }
        self._client: aiohttp.ClientSession | None = None

    async def post(self, body: Any, route: str) -> tuple[bytes, Mapping[str, str]]:
        """The response's content and headers."""
        async with self.open(body, route) as response:
            return await response.read(), response.headers

    @asynccontextmanager
    async def open(
        self, body: Any, route: str = "", session: str = ""
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """One attempt, with no deadline once connected. Raises `ErrorResponse` or `ConnectionError`.

        `session` stands in for `{session}` in the address, the query and the headers.
        """
        address, query, headers = self._address + route, self._query, self._headers
        if session:
            address = address.replace("{session}", session)
            query = {name: value.replace("{session}", session) for name, value in query.items()}
            headers = {name: value.replace("{session}", session) for name, value in headers.items()}
        url = URL(address).with_query(query) if query else URL(address)
        try:
            async with await self._send(url, headers, json.dumps(body).encode()) as response:
                if response.status >= 300:
                    text = (await response.read()).decode(errors="replace")
                    raise ErrorResponse(response.status, response.headers, text)
                yield response
        except aiohttp.ClientError as error:
            raise ConnectionError(str(error) or type(error).__name__) from None

    async def _send(
        self, url: URL, headers: Mapping[str, str], content: bytes | None
    ) -> aiohttp.ClientResponse:
        self._client = self._client or _connect(url)
        for _ in range(_MOST_REDIRECTS):
            method = "POST" if content else "GET"
            response = await self._client.request(
                method, url, headers=headers, data=content, allow_redirects=False
            )
            if not (url_after := _redirect_within(url, response)):
                break
            await response.read()
            url = url_after
            if response.status == _SEE_OTHER:
                content = None
        return response

    async def close(self) -> None:
        if self._client:
            await self._client.close()


def _redirect_within(url: URL, response: aiohttp.ClientResponse) -> URL | None:
    """Headers hold keys, so they follow a redirect only within the server that they were meant for."""
    if not (300 <= response.status < 400 and "Location" in response.headers):
        return None
    try:
        moved = url.join(URL(response.headers["Location"]))
    except ValueError:
        return None
    return moved if (moved.scheme, moved.host, moved.port) == (url.scheme, url.host, url.port) else None


def _connect(url: URL) -> aiohttp.ClientSession:
    trust: Any = True
    if url.scheme == "https":
        # The certificates that the SDKs trust: the system's, or those of SSL_CERT_FILE.
        from httpx2 import create_ssl_context

        trust = create_ssl_context()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=trust),
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
        # A session's cookie would tie one input to the next.
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=_proxy_for(url),
        max_field_size=_LONGEST_HEADER,
    )


def _proxy_for(url: URL) -> str | None:
    """Found once. aiohttp's `trust_env` looks in a thread for every call, and adds passwords from .netrc."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
