"""What every provider's back end must do, through its real SDK against the loopback server."""

import base64
import json
import pickle
import re
import subprocess
import sys
import threading

import pytest

from metal import MetalError, ModelOptions, Request
from metal.backends.hosted.endpoint import read_headers
from tests.support.server import (
    BAD_KEY,
    DROP,
    HTML,
    QUOTA,
    SERVER_ERROR,
    TOO_LONG,
    UNKNOWN_MODEL,
    Completion,
    Failure,
    Raw,
    Server,
    rate_limit,
    rejected,
)

KEY = "correct-horse-battery"


def test_reply_has_text_tokens_and_its_own_latency(connect, kind, server):
    server.respond = lambda prompt, body: Completion(f"Świetne 🎧 {prompt}", delay=0.05)
    reply = connect(kind)("three {word} prompt", system="Be brief.")
    assert (reply.text, reply.finish) == ("Świetne 🎧 three {word} prompt", "stop")
    assert (reply.input_tokens, reply.output_tokens) == (3, 2)
    assert reply.latency >= 0.05
    assert "Be brief." in json.dumps(server.requests[0])


@pytest.mark.parametrize(
    ("fault", "reason", "action"),
    [
        (rate_limit(), "rate-limit", "throttle"),
        (SERVER_ERROR, "server-error", "retry"),
        (Raw("<title>Bad gateway</title>", 502, {"Content-Type": "text/html"}), "server-error", "retry"),
        (Raw({"error": {"code": 503, "message": "Overloaded"}}), "server-error", "throttle"),
        (Failure(529, "Overloaded", "overloaded_error"), "server-error", "throttle"),
        (Failure(499, "The operation was cancelled."), "server-error", "retry"),
        (Failure(403, "Forbidden"), "forbidden", "skip"),
        (Failure(408), "timeout", "retry"),
        (DROP, "connection", "retry"),
        (Raw("{", headers={"Content-Length": 50, "Connection": "close"}), "connection", "retry"),
        (Raw("{}", headers={"Content-Length": "not HTTP"}), "connection", "retry"),
        (Raw("{}", headers={"Content-Encoding": "gzip"}), "connection", "retry"),
        (HTML, "html-reply", "retry"),
        (Raw(""), "html-reply", "retry"),
        (TOO_LONG, "too-long", "skip"),
        (Raw({"choices": None, "candidates": None}), "null-content", "skip"),
        (Raw([1, 2]), "null-content", "skip"),
        (BAD_KEY, "bad-key", "stop"),
        (UNKNOWN_MODEL, "unknown-model", "stop"),
        (QUOTA, "quota", "stop"),
    ],
)
def test_each_fault_is_classified_after_one_attempt(connect, kind, server, fault, reason, action):
    server.respond = lambda prompt, body: fault
    error = connect(kind)()
    assert (error.reason, error.action) == (reason, action)
    assert len(server.requests) == 1


def test_an_error_that_only_claims_to_be_json_is_retried(connect, kind, server):
    server.respond = lambda prompt, body: Raw("upstream failed", 502)
    assert connect(kind)().action == "retry"


def test_the_providers_delay_is_passed_on(connect, kind, server):
    server.respond = lambda prompt, body: rate_limit(7)
    assert connect(kind)().delay == 7
    server.respond = lambda prompt, body: Failure(503, headers={"Retry-After": "300"})
    assert connect(kind)().delay == 300


def test_silence_is_a_timeout(connect, kind, server):
    server.respond = lambda prompt, body: Completion(delay=30)
    error = connect(kind, timeout=0.2)()
    assert (error.reason, error.action) == ("timeout", "retry")


def test_a_closed_port_is_a_connection_fault(connect, kind):
    with Server() as gone:
        pass
    error = connect(kind, url=gone.url)()
    assert (error.reason, error.action) == ("connection", "retry")
    assert gone.url in error.message


@pytest.mark.parametrize(
    ("completion", "finish"),
    [
        (Completion(None, "blocked"), "blocked"),
        (Completion(None, "blocked-prompt"), "blocked"),
        (Completion(None, "length"), "length"),
    ],
)
def test_a_block_or_a_budget_spent_thinking_is_a_reply(connect, kind, server, completion, finish):
    server.respond = lambda prompt, body: completion
    reply = connect(kind, "a-thinking-model")()
    if kind.name == "anthropic" and finish == "blocked":
        finish = "refusal"
    assert (reply.text, reply.finish) == ("", finish)


def test_half_a_surrogate_pair_does_not_reach_the_cache(connect, kind, server):
    server.respond = lambda prompt, body: "cut \ud83d"
    assert connect(kind)().text == "cut ?"


def test_headers_are_sent_and_no_value_comes_back(connect, kind, server):
    server.respond = lambda prompt, body: Failure(400, "Tenant acme7 may not use Bearer open-sesame-1")
    ask = connect(kind, headers=read_headers(["X-Tenant: acme7", "Authorization: Bearer open-sesame-1"]))
    error = ask.settled()
    assert (server.headers[0]["x-tenant"], server.headers[0]["authorization"]) == (
        "acme7",
        "Bearer open-sesame-1",
    )
    assert error.message == "HTTP 400: Tenant [hidden] may not use [hidden]"
    assert not re.search("acme7|sesame", f"{ask.backend.identity()} {ask.backend.options}")


def test_a_redirect_takes_no_key_to_another_server(connect, kind, server):
    with Server() as other:
        server.respond = lambda prompt, body: Raw("", 307, {"Location": f"{other.url}/chat/completions"})
        assert connect(kind)().action == "stop"
    assert other.requests == []


@pytest.mark.parametrize("reason", ["abort", "insufficient_system_resource", "OTHER", "MALFORMED_RESPONSE"])
@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
def test_half_a_reply_is_paid_for_but_not_used(connect, kind, server, reason):
    server.respond = lambda prompt, body: Completion("The summary begins and", reason)
    error = connect(kind)()
    assert (error.reason, error.action, error.paid.output_tokens) == ("unfinished", "retry", 2)


def test_more_than_a_hundred_calls_can_be_in_flight(connect, kind, server):
    everyone = threading.Barrier(110, timeout=15)
    server.respond = lambda prompt, body: str(everyone.wait())
    replies = connect(kind).together([Request("Go")] * 110)
    assert len({reply.text for reply in replies}) == server.peak == 110


def test_a_rejected_parameter_is_dropped_even_with_calls_in_flight(connect, kind, server):
    server.respond = lambda prompt, body: rejected("temperature") if "temperature" in str(body) else "fine"
    ask = connect(kind, "claude-haiku-4-5")
    errors = ask.together([Request("Go")] * 5)
    assert {(error.reason, error.action, error.delay) for error in errors} == {
        ("rejected-parameter", "retry", 0)
    }
    assert ask("Go").text == ask().text == "fine"
    assert "temperature" not in ask.backend.details()["parameters_sent"]
    assert ask.backend.details()["parameters_rejected"] == ["temperature"]


def test_the_users_own_parameter_is_never_dropped(connect, kind, server):
    server.respond = lambda prompt, body: rejected("temperature")
    error = connect(kind, temperature=0.7)()
    assert (error.reason, error.action) == ("rejected-parameter", "stop")
    assert "--param" in error.message


def test_a_null_parameter_is_left_out(connect, kind, server):
    connect(kind, temperature=None, **{kind("m", ModelOptions()).limit_names[0]: None})()
    assert not any(word in json.dumps(server.requests[0]).lower() for word in ("temperature", "tokens"))


def test_a_missing_key_is_one_line_before_anything_is_sent(kind, monkeypatch):
    monkeypatch.delenv(kind.key_variables[0], raising=False)
    # The loopback address stands for the provider's.
    monkeypatch.setattr(kind, "own_hosts", ".*")
    monkeypatch.setenv(kind.url_variable, "https://127.0.0.1:9")
    with pytest.raises(MetalError, match=r"^[^\n]*needs an API key: set \w+_API_KEY[^\n]*$"):
        kind("some-model", ModelOptions()).prepare()


def test_a_key_that_no_header_could_carry_is_not_shown(connect, kind, server, monkeypatch):
    monkeypatch.setenv(kind.url_variable, server.root)
    monkeypatch.setenv(kind.key_variables[0], "first-half\nsecond-half")
    with pytest.raises(MetalError, match="line break") as raised:
        connect(kind)
    assert "half" not in str(raised.value)


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1:port"])
def test_a_malformed_base_url_is_named_without_its_password(connect, kind, url):
    with pytest.raises(MetalError, match="is not an address") as raised:
        connect(kind, url=url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("echo", [lambda text: Failure(401, text), lambda text: Raw(text), str])
def test_keys_are_sent_but_never_come_back(connect, kind, server, monkeypatch, echo):
    monkeypatch.setenv(kind.url_variable, server.root)
    monkeypatch.setenv(kind.key_variables[0], f" {KEY}\n")
    server.respond = lambda prompt, body: echo(f"You sent {KEY}")
    outcome = connect(kind)()
    assert KEY in str(server.headers[0])
    assert "You sent [hidden]" in repr(outcome)


def test_credentials_in_the_url_are_sent_but_not_recorded(connect, kind, server):
    url = server.url.replace("//", "//me:open%20sesame@") + "?api-version=2026&key=query-secret"
    server.respond = lambda prompt, body: Failure(403, f"{server.paths} {server.headers[0]['authorization']}")
    ask = connect(kind, url=url)
    error = ask()
    basic = base64.b64encode(b"me:open sesame").decode()
    assert server.headers[0]["authorization"] == f"Basic {basic}"
    assert server.paths[0].endswith("?api-version=2026&key=query-secret")
    recorded = f"{error.args} {ask.backend.identity()} {ask.backend.details()}"
    assert "api-version=2026" in recorded
    assert not any(secret in recorded for secret in ("sesame", "query-secret", basic))


def test_identity_holds_all_that_shapes_a_reply(kind, monkeypatch):
    def identity(model="a", **options):
        return json.dumps(kind(model, ModelOptions(**options)).identity())

    plain = identity()
    assert identity(timeout=5) == plain
    others = [identity("b"), identity(params={"temperature": 1}), identity(base_url="http://127.0.0.1:1")]
    monkeypatch.setenv(kind.url_variable, "http://127.0.0.1:2")
    assert len({plain, identity(), *others}) == 5
    assert identity() == identity(base_url="http://127.0.0.1:2/")


def test_a_budget_reserves_the_limit_that_is_really_sent(kind):
    def limit(**params):
        return kind("a-thinking-model", ModelOptions(params=params)).output_limit(
            Request("Go", max_tokens=16)
        )

    assert limit() == (16 if kind.name == "anthropic" else 4112)
    assert limit(**{kind("m", ModelOptions()).limit_names[0]: 9000}) == 9000


def test_only_known_prices_are_claimed(kind):
    known = {"azure": "gpt-6-luna", "vertex": "gemini-3.5-flash-lite"}.get(kind.name)
    assert kind(known or next(iter(kind.aliases.values())), ModelOptions()).price is not None
    assert kind("some-model", ModelOptions()).price is None


def test_a_back_end_can_be_sent_to_a_worker(kind):
    backend = kind("some-model", ModelOptions())
    assert pickle.loads(pickle.dumps(backend)).identity() == backend.identity()


def test_a_cached_run_imports_no_sdk(kind):
    script = (
        f"import sys, metal; from {kind.__module__} import {kind.__name__} as Kind;"
        "backend = Kind('m', metal.ModelOptions()); backend.identity(); backend.details();"
        "print(*{'openai', 'anthropic', 'genai_prices', 'google.genai', 'aiohttp', 'asyncio'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
