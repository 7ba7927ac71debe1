"""The openai SDK at its lowest level: its credentials, headers, proxy settings and aiohttp client.

`chat.completions.create` is not used. It builds the URL and headers and walks the typed parameters for
every call, which doubles a call's CPU time, and it hides the pages and odd bodies that compatible servers
send with status 200.
"""

from __future__ import annotations

import aiohttp
import httpx2
import openai

from metal.backends.endpoint import Endpoint

_ROUTE = "/chat/completions"
_CONNECT_SECONDS = 10


class Transport:
    """Builds the URL and headers once."""

    def __init__(self, endpoint: Endpoint, key: str | None) -> None:
        self._http = openai.DefaultAioHttpClient()
        address = endpoint.address.removesuffix(_ROUTE)
        client = openai.AsyncOpenAI(api_key=key or "none", base_url=address, http_client=self._http)
        headers = {**(client.auth_headers if key else {}), **client.default_headers, **endpoint.headers}
        self._headers = self._http.headers.copy()
        self._headers.update({name: value for name, value in headers.items() if isinstance(value, str)})
        self._url = httpx2.URL(address + _ROUTE, params=endpoint.query or None)

    async def post(self, content: bytes) -> httpx2.Response:
        """One attempt, with no deadline once connected. Raises `ConnectionError` if no response comes."""
        limits = {"timeout": {"connect": _CONNECT_SECONDS}}
        request = httpx2.Request("POST", self._url, headers=self._headers, content=content, extensions=limits)
        try:
            return await self._http.send(request)
        except (httpx2.RequestError, aiohttp.ClientError) as error:
            # The SDK's aiohttp transport calls a dropped connection a time-out, so types say little here.
            raise ConnectionError(str(error) or type(error).__name__) from None

    async def close(self) -> None:
        await self._http.aclose()
