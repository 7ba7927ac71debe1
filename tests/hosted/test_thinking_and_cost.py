"""Thinking is learnt from replies, and everything that is billed is counted."""

import json
from pathlib import Path

import pytest

from metal import ModelOptions, Request
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.azure import AzureBackend
from metal.backends.hosted.gemini import GeminiBackend
from metal.backends.hosted.openai import OpenAIBackend
from tests.support.server import Failure, Raw

RUN = ("run", "--task", "sentiment", "--limit", 4, "--out", "out", "--base-url")
THOUGHT_TOKENS = 300


def completion(content="positive", finish="stop", usage=None, model="m", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    usage = usage or {"prompt_tokens": 9, "completion_tokens": 1}
    return Raw({"model": model, "choices": [choice], "usage": usage})


def facts():
    return json.loads(Path("out/run.json").read_text())


@pytest.mark.parametrize(
    "cut",
    [
        completion("", "length", reasoning="The user"),
        completion(None, "length", reasoning_content="The user"),
        completion("<think>It is negative, or", "length"),
        completion("pos", "length", {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 25}),
    ],
)
def test_a_model_of_any_name_gets_room_once_a_reply_shows_thinking(cli, server, cut):
    server.respond = lambda prompt, body: completion() if body["max_tokens"] > THOUGHT_TOKENS else cut
    cli(*RUN, server.url, "--llm", "openai:my-own", "--concurrency", 2)
    assert facts()["counts"]["failures"] == {}
    assert facts()["model"]["reasoning_headroom"] == 4096
    assert sum(body["max_tokens"] < THOUGHT_TOKENS for body in server.requests) <= 2
    assert '"length"' not in Path("out/replies.jsonl").read_text()


def test_a_model_that_only_rambles_gets_no_more_room(connect, server):
    server.respond = lambda prompt, body: completion("Well, it is", "length")
    ask = connect(OpenAIBackend)
    assert [ask(max_tokens=16).finish for _ in range(2)] == ["length"] * 2
    assert [body["max_tokens"] for body in server.requests] == [16, 16]


def test_the_users_own_limit_is_never_raised(connect, server):
    server.respond = lambda prompt, body: completion("", "length", reasoning="The user")
    assert connect(OpenAIBackend, max_tokens=20)().finish == "length"


@pytest.mark.parametrize(
    "message",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 4112. The context length is 4096",
        "This model's maximum context length is 4096 tokens. However, you requested 4150 tokens",
    ],
)
def test_room_for_thinking_shrinks_to_fit_a_small_context(cli, server, message):
    server.respond = lambda prompt, body: Failure(400, message) if body["max_tokens"] > 4000 else "positive"
    cli(*RUN, server.url, "--llm", "openai:qwen3-coder")
    assert (facts()["counts"]["failures"], facts()["model"]["reasoning_headroom"]) == ({}, 1024)


def test_one_long_prompt_takes_no_room_from_the_others(connect, server):
    too_long = Failure(400, "maximum context length is 8192 tokens")
    server.respond = lambda prompt, body: too_long if prompt == "long" else "fine"
    ask = connect(OpenAIBackend, "qwen3")
    assert [ask("long").reason for _ in range(3)] == ["rejected-parameter", "rejected-parameter", "too-long"]
    ask(max_tokens=16)
    assert server.requests[-1]["max_tokens"] == 4112


@pytest.mark.parametrize("concurrency", [(), ("--concurrency", 64)])
def test_thinking_left_out_of_completion_tokens_counts_against_the_budget(cli, server, concurrency):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 1010}
    server.respond = lambda prompt, body: completion(usage=usage)
    flags = ("--llm", "openai:m", "--price", "1,5", "--max-cost", 0.1, *concurrency)
    assert cli(*RUN, server.url, *flags).exit_code == 3
    billed = len(server.requests) * (9 + 1001 * 5) / 1e6
    assert 0.08 < billed <= 0.1
    assert facts()["cost"] == pytest.approx(billed)


@pytest.mark.parametrize(
    ("usage", "params", "millionths"),
    [
        ({}, {}, 1000 * 0.1 + 100 * 0.5),
        ({"prompt_tokens_details": {"cached_tokens": 800}}, {}, 200 * 0.1 + 800 * 0.01 + 100 * 0.5),
        ({"prompt_tokens_details": {"cache_write_tokens": 1000}}, {}, 1000 * 0.125 + 100 * 0.5),
        ({"prompt_tokens": 500_000}, {}, 500_000 * 0.2 + 100 * 0.75),
        ({}, {"service_tier": "flex"}, (1000 * 0.1 + 100 * 0.5) / 2),
    ],
)
def test_each_call_is_priced_as_the_provider_bills_it(connect, server, usage, params, millionths):
    server.respond = lambda prompt, body: completion(
        usage={"prompt_tokens": 1000, "completion_tokens": 100, **usage}
    )
    assert connect(OpenAIBackend, "gpt-6-luna", **params)().cost == pytest.approx(millionths / 1e6)


def test_other_providers_cached_tokens_are_cheaper_too(connect, server):
    usage = {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 0}
    server.respond = lambda prompt, body: Raw({"content": [], "stop_reason": "end_turn", "usage": usage})
    reply = connect(AnthropicBackend, "claude-haiku-5-5")()
    assert (reply.input_tokens, reply.cost) == (1000, pytest.approx((200 * 0.1 + 800 * 0.01) / 1e6))
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 800}
    candidate = {"content": {"parts": [{"text": "yes"}]}}
    server.respond = lambda prompt, body: Raw({"candidates": [candidate], "usageMetadata": usage})
    assert 200 * 0.3 < connect(GeminiBackend, "gemini-3.5-flash-lite")().cost * 1e6 < 500 * 0.3


def test_a_dearer_mode_is_priced_as_such_or_not_at_all(connect, server):
    def cost(speed):
        usage = {"input_tokens": 1000, "output_tokens": 100, "speed": speed}
        server.respond = lambda prompt, body: Raw({"content": [], "stop_reason": "end_turn", "usage": usage})
        return connect(AnthropicBackend, "claude-opus-5-5", speed="fast")().cost

    assert cost("fast") == pytest.approx(2 * cost("standard"))
    assert GeminiBackend("models/gemini-3.5-flash-lite", ModelOptions()).price is not None
    assert (
        GeminiBackend("gemini-3.5-flash-lite", ModelOptions(params={"service_tier": "priority"})).price
        is None
    )


def test_a_deployment_is_priced_by_the_model_that_answered(connect, server):
    server.respond = lambda prompt, body: completion(model="gpt-6-luna")
    ask = connect(AzureBackend, "production-eu")
    assert (ask.backend.price, ask().cost) == (None, pytest.approx((9 * 0.1 + 0.5) / 1e6))


def test_a_local_server_gets_no_hosted_price_and_a_gateway_its_own():
    def price(url):
        return OpenAIBackend("openai/gpt-oss-20b", ModelOptions(url)).price

    assert price("http://127.0.0.1:9/v1") is None
    assert price("https://openrouter.ai/api/v1") is not None


def test_a_given_price_wins_even_over_cached_replies(cli, server):
    cli(*RUN, server.url, "--llm", "gpt")
    tokens = facts()["tokens"]
    assert facts()["cost"] == pytest.approx((tokens["input"] * 0.1 + tokens["output"] * 0.5) / 1e6)
    cli(*RUN, server.url, "--llm", "gpt", "--price", "2,8")
    assert facts()["counts"]["calls"] == 0
    assert facts()["cost"] == pytest.approx((tokens["input"] * 2 + tokens["output"] * 8) / 1e6)


def test_a_refused_temperature_is_reported_again_from_the_cache(cli, server):
    refusal = Failure(400, "Unsupported value: 'temperature' does not support 0.", param="temperature")
    server.respond = lambda prompt, body: refusal if "temperature" in body else "positive"
    for _ in range(2):
        result = cli(*RUN, server.url, "--llm", "openai:gpt-5.6-terra")
        assert "refused temperature=0" in result.output
        assert "refused temperature=0" in Path("out/report.html").read_text()
        assert facts()["model"]["parameters_rejected"] == ["temperature"]
    assert facts()["counts"]["calls"] == 0


def test_a_gateways_name_for_a_model_gets_its_parameters():
    parameters = OpenAIBackend("openai/gpt-6-luna", ModelOptions()).parameters(Request("Go", max_tokens=16))
    assert parameters == {"reasoning_effort": "none", "temperature": 0, "max_tokens": 16}
