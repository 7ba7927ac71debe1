import asyncio

import pytest

from metal import CallError, ModelOptions, Request
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.azure import AzureBackend
from metal.backends.hosted.gemini import GeminiBackend
from metal.backends.hosted.openai import OpenAIBackend
from metal.backends.hosted.vertex import VertexBackend

KINDS = [OpenAIBackend, AnthropicBackend, GeminiBackend, AzureBackend, VertexBackend]


@pytest.fixture(autouse=True)
def keys(isolated, monkeypatch):
    """Without a key, the cloud SDKs would look for credentials elsewhere."""
    for name in ("ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "key-for-loopback")


@pytest.fixture
def connect(server):
    """Gives a function that prepares a back end on the test server and returns its `Caller`."""
    callers = []

    def connected(kind, model="some-model", url=None, timeout=20, headers=None, **params):
        backend = kind(model, ModelOptions(url or server.url, params, timeout, headers or {}))
        backend.prepare()
        callers.append(Caller(backend, runner))
        return callers[-1]

    with asyncio.Runner() as runner:
        yield connected
        for caller in callers:
            runner.run(caller.backend.close())


@pytest.fixture(params=KINDS, ids=lambda kind: kind.name)
def kind(request):
    return request.param


class Caller:
    def __init__(self, backend, runner):
        self.backend, self._runner = backend, runner

    def __call__(self, prompt="Is it good?", **fields):
        """The reply, or the CallError."""
        return self.together([Request(prompt, **fields)])[0]

    def settled(self, prompt="Is it good?", **fields):
        """The outcome once the back end has nothing left to try without."""
        return self.ask(Request(prompt, **fields))

    def ask(self, request):
        for _ in range(16):
            [outcome] = self.together([request])
            if getattr(outcome, "reason", None) != "rejected-parameter" or outcome.action != "retry":
                return outcome
        raise AssertionError("The back end never settles")

    def together(self, requests):
        async def attempt(request):
            try:
                return await self.backend.ask(request)
            except CallError as error:
                return error

        async def attempt_all():
            return await asyncio.gather(*map(attempt, requests))

        return self._runner.run(attempt_all())
