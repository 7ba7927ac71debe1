"""OpenAI's and Anthropic's SDKs at their lowest level: their headers, proxy settings and aiohttp client.

`chat.completions.create` is not used. It builds the URL and headers and walks the typed parameters for
every call, which doubles a call's CPU time, and it hides the pages and odd bodies that compatible servers
send with status 200.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import aiohttp
import httpx2

from metal.backends.hosted.base import ErrorResponse

_CONNECT_SECONDS = 10
_MOST_REDIRECTS = 5


class Transport:
    """Builds the URL and headers once. Later headers replace earlier ones of the same name."""

    def __init__(
        self, http: httpx2.AsyncClient, url: str, query: Mapping[str, str], *headers: Mapping[str, object]
    ) -> None:
        self._http = http
        self._headers = http.headers.copy()
        for group in headers:
            self._headers.update({name: value for name, value in group.items() if isinstance(value, str)})
        self._url = httpx2.URL(url, params=query) if query else httpx2.URL(url)

    async def post(self, body: Any) -> httpx2.Response:
        """One attempt, with no deadline once connected. Raises `ErrorResponse` or `ConnectionError`."""
        url, content = self._url, json.dumps(body).encode()
        for _ in range(_MOST_REDIRECTS):
            response = await self._send(url, content)
            moved = response.next_request
            # Headers hold keys, so they follow a redirect only within the server that they were meant for.
            if not moved or (moved.url.scheme, moved.url.netloc) != (url.scheme, url.netloc):
                break
            url = moved.url
        if not response.is_success:
            raise ErrorResponse(response.status_code, response.headers, response.text)
        return response

    async def _send(self, url: httpx2.URL, content: bytes) -> httpx2.Response:
        limits = {"timeout": {"connect": _CONNECT_SECONDS}}
        # Given a stream, httpx2 leaves Host and Content-Length to aiohttp, which saves a tenth of a call.
        stream = httpx2.ByteStream(content)
        request = httpx2.Request("POST", url, headers=self._headers, stream=stream, extensions=limits)
        request.read()
        try:
            return await self._http.send(request, follow_redirects=False)
        except (httpx2.RequestError, aiohttp.ClientError) as error:
            # The SDK's aiohttp transport calls a dropped connection a time-out, so types say little here.
            raise ConnectionError(str(error) or type(error).__name__) from None

    async def close(self) -> None:
        await self._http.aclose()
