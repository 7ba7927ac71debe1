"""The openai: back end against a real llama-server on loopback."""

import asyncio
import http.client
import socket
import subprocess
import time
from contextlib import closing, suppress

import pytest

from metal import CallError, ModelOptions, Request
from metal.backends.hosted.openai import OpenAIBackend
from metal.backends.llamacpp import LlamaCppBackend

pytestmark = pytest.mark.llamacpp

KEY = "llama-server-test-key"


@pytest.fixture(scope="module")
def url(tools):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [tools / "server/bin/llama-server", "-m", tools / "smol.gguf", "--host", "127.0.0.1"]
    command += ["--port", str(port), "-c", "512", "-np", "2", "-t", "1", "--offline", "--api-key", KEY]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_healthy(port):
                assert process.poll() is None, "llama-server ended"
                assert time.monotonic() < deadline, "llama-server did not start"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def is_healthy(port):
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture
def ask(url, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", KEY)

    async def once(request):
        backend = OpenAIBackend("smol", ModelOptions(url, key_env="SERVER_KEY"))
        backend.prepare()
        try:
            return await backend.ask(request)
        except CallError as error:
            return error
        finally:
            await backend.close()

    return lambda *arguments, **fields: asyncio.run(once(Request(*arguments, **fields)))


def test_it_generates_within_the_token_limit(ask):
    whole, cut = (ask("What is the capital of France?", max_tokens=most) for most in (12, 3))
    assert (whole.text, whole.finish, whole.input_tokens) == ("The capital of France is Paris.", "stop", 37)
    assert (cut.finish, cut.output_tokens) == ("length", 3)


def test_its_logprobs_are_close_to_the_exact_likelihoods(ask, gguf):
    prompt, fields = "Is Paris in France? Yes or no?", {"choices": ("yes", "no"), "probabilities": True}
    in_process = LlamaCppBackend(gguf, ModelOptions(params={"n_ctx": 64}))
    in_process.prepare()
    [(_, exact)] = in_process.ask_batch([Request(prompt, **fields)])
    assert ask(prompt, max_tokens=1, **fields).probabilities == pytest.approx(exact.probabilities, abs=0.03)


def test_its_errors_are_classified(ask, monkeypatch):
    assert ask("word " * 400).reason == "too-long"
    monkeypatch.setenv("SERVER_KEY", "a-wrong-key")
    assert ask("Hello").reason == "bad-key"


def test_a_whole_run(cli, url, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", KEY)
    flags = ["--task", "sentiment", "--limit", 2, "--perturb", "typo", "--noise-repeats", 0, "--out", "out"]
    flags += ["--key-env", "SERVER_KEY"]
    result = cli("run", "--llm", "openai:smol", "--base-url", url, "--param", "max_tokens=12", *flags)
    assert result.exit_code == 0, result.output
