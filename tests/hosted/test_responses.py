"""The Responses API is used where a model needs it, and signed reasoning goes back on every API."""

import json
import math
from pathlib import Path

import pytest
from openai import OpenAI
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from metal import Request, Tool
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.azure import AzureBackend
from metal.backends.hosted.gemini import GeminiBackend
from metal.backends.hosted.openai import OpenAIBackend
from metal.storage.cache import ReplyCache
from tests.hosted.test_turns_tools_schemas import CITY, CONVERSATION, OSLO, ROME
from tests.support.server import Completion, Failure, Raw, calls, rejected

NO_TOOLS = Failure(
    400,
    "Function tools with reasoning_effort are not supported for gpt-5.6-sol in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)
ONLY_RESPONSES = Failure(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
TOOLS = (Tool("weather"),)


@pytest.fixture
def ask(connect, server):
    return connect(OpenAIBackend, "gpt-6-luna", url=f"{server.url}/responses")


def response(*items, **more):
    return Raw({"object": "response", "status": "completed", "output": items, **more})


def message(text, **more):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
        **more,
    }


@pytest.mark.parametrize(
    ("kind", "model", "refusal"),
    [
        (OpenAIBackend, "gpt-5.6-sol", NO_TOOLS),
        (OpenAIBackend, "gateways-own-name", NO_TOOLS),
        (OpenAIBackend, "gpt-6.1-pro", ONLY_RESPONSES),
        (
            OpenAIBackend,
            "gpt-6-codex",
            Failure(404, "This is not a chat model. Did you mean v1/completions?"),
        ),
        (AzureBackend, "production-eu", Failure(400, "The requested operation is unsupported.")),
    ],
)
def test_a_model_that_needs_it_gets_it(connect, server, kind, model, refusal):
    def respond(prompt, body):
        if "messages" in body:
            return refusal
        return rejected("temperature") if "temperature" in body else calls(("weather", {"city": "Oslo"}))

    server.respond = respond
    ask = connect(kind, model)
    assert ask.settled(tools=TOOLS).tool_calls[0][:2] == ("weather", '{"city": "Oslo"}')
    assert ask("Next", tools=TOOLS).tool_calls
    assert server.paths[-1] == "/v1/responses"


def test_a_compatible_server_keeps_chat_completions(connect, server):
    for status in (400, 404):
        server.respond = lambda prompt, body, status=status: Failure(status, "No /v1/chat/completions here")
        connect(OpenAIBackend, "llama3.2").settled(tools=TOOLS)
    assert set(server.paths) == {"/v1/chat/completions"}


def test_a_gateway_without_it_is_reported_in_the_models_words(connect, server):
    server.respond = lambda prompt, body: NO_TOOLS if "messages" in body else Failure(404, "Not found")
    error = connect(OpenAIBackend, "gpt-6-astra").settled(tools=TOOLS)
    assert (error.reason, "set reasoning_effort to 'none'" in error.message) == ("bad-request", True)


def test_the_request_is_one_that_the_sdk_describes(ask, server):
    ask(**CONVERSATION, schema=json.dumps(CITY), max_tokens=4)
    [body] = server.requests
    made = [
        {"type": "function_call", "call_id": call.id, "name": "weather", "arguments": call.arguments}
        for call in (OSLO, ROME)
    ]
    assert body["input"][3:] == [
        {"role": "user", "content": "Oslo or Rome?"},
        *made,
        {"type": "function_call_output", "call_id": OSLO.id, "output": "snow"},
        {"type": "function_call_output", "call_id": ROME.id, "output": "sun"},
    ]
    assert (body["store"], body["max_output_tokens"], body["reasoning"]) == (False, 16, {"effort": "none"})
    assert (body["tools"][0]["strict"], body["text"]["format"]["schema"]) == (False, CITY)
    assert TypeAdapter(ResponseCreateParamsNonStreaming).validate_python(body).keys() == body.keys()


def test_the_sdk_sends_the_same_request_and_reads_the_same_reply(ask, server):
    server.respond = lambda prompt, body: (
        calls(("weather", {"city": "Oslo"})) if body.get("tools") else "Sun."
    )
    with OpenAI(base_url=server.url, api_key="key-for-loopback") as sdk:
        for fields in ({"tools": TOOLS}, {"schema": json.dumps(CITY)}):
            reply = ask(**fields)
            theirs = sdk.responses.create(**server.requests[-1])
            made = [(item.name, item.arguments) for item in theirs.output if item.type == "function_call"]
            assert (reply.text, [call[:2] for call in reply.tool_calls]) == (theirs.output_text, made)
            assert (server.paths[-1], server.requests[-1]) == (server.paths[-2], server.requests[-2])


def test_logprobs_tokens_and_cost(ask, server):
    server.respond = lambda prompt, body: Completion(
        "yes", logprobs={"yes": math.log(0.6), "no": math.log(0.2)}
    )
    reply = ask("Is it?", choices=("yes", "no"), probabilities=True)
    assert (*reply.probabilities, reply.cost) == pytest.approx((0.75, 0.25, (2 * 0.1 + 2 * 0.5) / 1e6))
    assert (server.requests[0]["include"], server.requests[0]["top_logprobs"]) == (
        ["message.output_text.logprobs"],
        5,
    )


def failed(code):
    return response(status="failed", error={"code": code, "message": "It failed."})


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (response(message("Let me see.", phase="commentary"), message("Yes.")), ("Yes.", "stop")),
        (Completion("No way.", "refusal"), ("No way.", "refusal")),
        (Completion("Well, it", "length"), ("Well, it", "length")),
        (Completion(None, "blocked"), ("", "blocked")),
        (failed("misalignment_policy_violation"), ("", "blocked")),
        (failed("server_error"), ("server-error", "retry")),
        (failed("rate_limit_exceeded"), ("rate-limit", "throttle")),
        (Completion("Half", "reasoning_deadline_exceeded"), ("unfinished", "retry")),
        (response(), ("null-content", "skip")),
        (
            response(
                {"type": "reasoning"}, status="incomplete", incomplete_details={"reason": "max_output_tokens"}
            ),
            ("thinking", "retry"),
        ),
    ],
)
def test_status_200_is_no_success_in_itself(ask, server, outcome, expected):
    server.respond = lambda prompt, body: outcome
    got = ask()
    assert ((got.reason, got.action) if isinstance(got, Exception) else (got.text, got.finish)) == expected


def test_a_run_with_tools_finds_the_planted_fault_and_keeps_its_cache(cli, server):
    def respond(prompt, body):
        return (
            NO_TOOLS if "messages" in body else calls(("refund" if prompt.isupper() else "get_weather", {}))
        )

    server.respond = respond
    flags = ("--llm", "openai:gpt-6-astra", "--base-url", server.url, "--limit", 6, "--out", "out")
    for _ in range(2):
        assert cli("run", "--task", "tools", *flags, "--perturb", "uppercase,add-spaces").exit_code == 0
    violations = Path("out/violations.csv").read_text()
    assert ("uppercase" in violations, "add-spaces" in violations) == (True, False)
    assert json.loads(Path("out/run.json").read_text())["counts"]["calls"] == 0


def claude_turn(n):
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": f"sig{n}"}
    blocks = [thought, {"type": "tool_use", "id": f"own{n}", "name": "weather", "input": {}}]
    return blocks, {"content": blocks, "stop_reason": "tool_use"}


def gemini_turn(n):
    parts = [
        {"functionCall": {"id": f"own{n}", "name": "weather", "args": {}}, "thoughtSignature": f"sig{n}"}
    ]
    return parts, {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}


def responses_turn(n):
    call = {
        "type": "function_call",
        "id": f"fc{n}",
        "call_id": f"own{n}",
        "name": "weather",
        "arguments": "{}",
    }
    items = [{"type": "reasoning", "id": f"rs{n}", "summary": [], "encrypted_content": f"sig{n}"}, call]
    return items, {"status": "completed", "output": items}


def gateway_turn(n):
    call = {"id": f"own{n}", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    turn = {
        "role": "assistant",
        "content": None,
        "tool_calls": [call],
        "reasoning_details": [{"data": f"sig{n}"}],
    }
    return [turn], {"choices": [{"message": turn, "finish_reason": "tool_calls"}]}


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


@pytest.mark.parametrize(
    ("kind", "route", "turn"),
    [
        (AnthropicBackend, "", claude_turn),
        (GeminiBackend, "", gemini_turn),
        (OpenAIBackend, "/responses", responses_turn),
        (OpenAIBackend, "", gateway_turn),
    ],
)
def test_signed_reasoning_goes_back_in_every_round_even_from_the_cache(connect, server, kind, route, turn):
    server.respond = lambda prompt, body: Raw(turn(len(server.requests))[1])
    request, cache = Request("Rain?", tools=TOOLS), ReplyCache(None)
    for number in (1, 2, 3):
        key = bytes([number])
        cache.put(key, "m", connect(kind, url=server.url + route).ask(request))
        request = request.after(cache.get([key])[key], [f"result{number}"])
    cache.close()
    sent = list(objects_in(server.requests[-1]))
    for number in (1, 2):
        assert all(item in sent for item in turn(number)[0])
        result = min(
            (str(item) for item in sent if f"result{number}" in str(item) and "own" in str(item)), key=len
        )
        assert f"own{number}" in result


def test_reasoning_that_a_gateway_will_not_take_back_is_left_out(connect, server):
    ask = connect(OpenAIBackend)
    server.respond = lambda prompt, body: Raw(gateway_turn(1)[1])
    request = Request("Rain?", tools=TOOLS)
    request = request.after(ask.ask(request), ["sun"])
    server.respond = lambda prompt, body: Failure(400, "Extra inputs") if "sig1" in str(body) else "Sunny."
    assert (ask.ask(request).text, ask.backend.rejected) == ("Sunny.", {"encrypted_reasoning"})
