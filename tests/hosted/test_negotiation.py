"""A default that a model refuses is found by asking without it, whatever the service's words."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import Message, ModelOptions, Request, Tool, ToolCall
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.faults import Fault
from metal.backends.hosted.gemini import GeminiBackend
from metal.backends.hosted.negotiation import Negotiation, Refusal
from metal.backends.hosted.openai import OpenAIBackend
from metal.backends.hosted.vertex import VertexBackend
from tests.support.server import Failure, calls

SONNET = (
    'To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of '
    '{"type": "disabled"}. The model does not think before responding.'
)
OPUS = (
    '"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive" and '
    '"output_config.effort" to control thinking behavior.'
)
SCHEMA = json.dumps({"type": "object", "properties": {"city": {"type": "string"}}})


@pytest.mark.parametrize("message", [SONNET, OPUS, "Nope."])
def test_claude_that_must_think_gets_room_and_keeps_its_schema(connect, server, message):
    server.respond = lambda prompt, body: Failure(400, message) if "thinking" in body else "{}"
    ask = connect(AnthropicBackend, "claude-opus-5-5")
    assert ask.settled(max_tokens=16, schema=SCHEMA).text == ask("Next", max_tokens=16).text == "{}"
    assert [body["max_tokens"] for body in server.requests] == [16, 4112, 4112]
    assert "format" in server.requests[1]["output_config"]
    assert "warnings" not in ask.backend.details()


@pytest.mark.parametrize("task", ["sentiment", "tools"])
def test_a_run_gets_through_and_its_replies_stay_cached(cli, server, task):
    answer = calls(("get_weather", {"city": "Oslo"})) if task == "tools" else "positive"
    server.respond = lambda prompt, body: Failure(400, SONNET) if "thinking" in body else answer
    for _ in range(2):
        flags = ("--llm", "anthropic:claude-sonnet-5-5", "--base-url", server.root, "--limit", 3)
        assert cli("run", "--task", task, *flags, "--perturb", "uppercase", "--out", "out").exit_code == 0
        counts = json.loads(Path("out/run.json").read_text())["counts"]
        assert counts["failures"] == {}
    assert counts["calls"] == 0


def test_claude_is_left_to_think_where_it_has_tools_or_an_effort(connect, server):
    connect(AnthropicBackend)(tools=(Tool("weather"),))
    connect(AnthropicBackend, output_config={"effort": "max"})()
    connect(AnthropicBackend)()
    assert ["thinking" in body for body in server.requests] == [False, False, True]


def test_an_effort_leaves_claudes_cached_replies_valid():
    options = ModelOptions("http://127.0.0.1:9", {"output_config": {"effort": "low"}})
    identity = AnthropicBackend("claude-opus-5", options).identity()
    assert (identity["params"]["thinking"], identity["reasoning_headroom"]) == ({"type": "disabled"}, 0)


def test_only_the_default_at_fault_is_given_up(connect, server):
    vague = Failure(400, "Request contains an invalid argument.")
    server.respond = lambda prompt, body: vague if "safetySettings" in body else "fine"
    ask = connect(GeminiBackend)
    assert ask.settled().text == "fine"
    assert ask.backend.rejected == {"safety_settings"}


def test_a_bad_input_costs_no_default_and_once_others_got_through_no_extra_call(connect, kind, server):
    server.respond = lambda prompt, body: (
        Failure(400, "That input is malformed.") if "bad" in prompt else "ok"
    )
    ask = connect(kind)
    error = ask.settled("bad")
    assert (error.reason, error.action, ask("good").text) == ("bad-request", "skip", "ok")
    sent = len(server.requests)
    assert (ask("bad too").reason, len(server.requests), ask.backend.rejected) == (
        "bad-request",
        sent + 1,
        set(),
    )


def test_the_stand_in_signature_is_tried_in_its_other_form(connect, server):
    refusal = Failure(400, "Function call is missing a valid thought_signature in functionCall parts.")
    server.respond = lambda prompt, body: "ok" if "skip_thought_signature_validator" in str(body) else refusal
    turns = (Message("assistant", "", (ToolCall("weather"),)), Message("tool", "sun"))
    assert connect(VertexBackend).settled(continuation=turns).text == "ok"
    assert len(server.requests) == 2


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sets(st.sampled_from(["seed", "temperature", "thinking"])), st.booleans())
def test_any_refused_defaults_are_found(refused, says_which):
    negotiation, request = Negotiation(), Request("Go")
    while left := sorted(refused - (without := negotiation.without(request))):
        fault = Fault.read(400, {}, left[0] if says_which else "No.")
        sent = [name for name in ("seed", "temperature", "thinking") if name not in without]
        assert negotiation.refused(request, without, Refusal(fault, sent, ())) is None
    assert without == refused or (len(refused) > 1 and not says_which)


@pytest.mark.parametrize(
    ("kind", "model", "params", "headroom"),
    [
        (OpenAIBackend, "gpt-6-luna", {"reasoning_effort": "none", "temperature": 0}, 0),
        (OpenAIBackend, "gpt-6-astra", {}, 4096),
        (OpenAIBackend, "gpt-5.6-terra", {"temperature": 0}, 4096),
        (OpenAIBackend, "llama3.2", {"temperature": 0}, 0),
        (AnthropicBackend, "claude-haiku-5-5", {"thinking": {"type": "disabled"}}, 0),
        (AnthropicBackend, "claude-haiku-4-5", {"thinking": {"type": "disabled"}, "temperature": 0}, 0),
    ],
)
def test_a_model_keeps_the_identity_under_which_its_replies_are_cached(kind, model, params, headroom):
    url = "http://127.0.0.1:9/v1"
    expected = {"backend": kind.name, "model": model, "base_url": url, "params": params}
    assert kind(model, ModelOptions(url)).identity() == {**expected, "reasoning_headroom": headroom}
