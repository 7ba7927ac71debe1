import math

import pytest

from metal import MetalError, ModelOptions, Request
from metal.backends.hosted.openai import OpenAIBackend
from tests.support.server import Completion, Failure, Raw, rejected

LABELS = {"choices": ("positive", "negative"), "probabilities": True}


@pytest.mark.parametrize(
    ("model", "params", "sent"),
    [
        ("gpt-6-luna", {}, {"reasoning_effort": "none", "temperature": 0, "max_completion_tokens": 16}),
        ("gpt-6-luna", {"reasoning_effort": "low"}, {"max_completion_tokens": 4112}),
        ("gpt-6.1-sol", {}, {"max_completion_tokens": 4112}),
        ("gpt-4.1-mini", {}, {"temperature": 0, "max_completion_tokens": 16}),
        ("llama3.2", {}, {"temperature": 0, "max_tokens": 16}),
        ("deepseek-r1:8b", {}, {"temperature": 0, "max_tokens": 4112}),
        ("llama3.2", {"max_completion_tokens": 9, "top_k": 3}, {"temperature": 0}),
    ],
)
def test_each_model_gets_parameters_that_it_takes(connect, server, model, params, sent):
    connect(OpenAIBackend, model, **params)("Go", max_tokens=16)
    assert server.paths == ["/v1/chat/completions"]
    assert server.requests == [
        {"model": model, "messages": [{"role": "user", "content": "Go"}], **sent, **params}
    ]


def test_a_model_that_must_reason_offers_no_logprobs():
    assert OpenAIBackend("gpt-6-luna", ModelOptions()).probability_source == "logprobs"
    assert OpenAIBackend("gpt-6-astra", ModelOptions()).probability_source is None


def test_the_token_limit_is_renamed_once_however_many_calls_were_in_flight(connect, server):
    message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    server.respond = lambda prompt, body: Failure(400, message) if "max_tokens" in body else "fine"
    ask = connect(OpenAIBackend)
    assert [error.action for error in ask.together([Request("Go")] * 4)] == ["retry"] * 4
    assert ask("Go").text == ask(max_tokens=7).text == "fine"
    assert ask.backend.details()["parameters_sent"] == {"temperature": 0, "max_completion_tokens": 7}


def test_the_token_limit_is_never_silently_dropped(connect, server):
    server.respond = lambda prompt, body: rejected(next(name for name in body if name.endswith("tokens")))
    ask = connect(OpenAIBackend)
    assert "max_completion_tokens" in ask.settled().message
    assert all(any(name.endswith("tokens") for name in body) for body in server.requests)


def test_a_model_that_cannot_skip_reasoning_after_all_gets_headroom(connect, server):
    server.respond = lambda prompt, body: rejected("reasoning_effort") if "reasoning_effort" in body else "ok"
    ask = connect(OpenAIBackend, "gpt-6-sol")
    ask(max_tokens=16)
    ask(max_tokens=16)
    assert [body["max_completion_tokens"] for body in server.requests] == [16, 4112]


def test_refusals_and_filtered_prompts_are_replies(connect, server):
    ask = connect(OpenAIBackend)
    server.respond = lambda prompt, body: Completion("I can't help with that.", "refusal")
    reply = ask()
    assert (reply.text, reply.finish) == ("I can't help with that.", "refusal")
    server.respond = lambda prompt, body: Failure(400, "The response was filtered.", "content_filter")
    assert ask().finish == "blocked"


def test_content_in_parts_and_the_served_version(connect, server):
    parts = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "yes"}]
    server.respond = lambda prompt, body: Raw(
        {"model": "m-2026", "choices": [{"message": {"content": parts}}]}
    )
    ask = connect(OpenAIBackend)
    reply = ask()
    assert (reply.text, reply.input_tokens) == ("yes", None)
    assert ask.backend.details()["served_models"] == ["m-2026"]


def test_logprobs_become_class_probabilities(connect, server):
    top = {"Positive": math.log(0.5), " pos": math.log(0.1), "negative": math.log(0.2), "The": math.log(0.1)}
    server.respond = lambda prompt, body: Completion(logprobs=top)
    assert connect(OpenAIBackend)(**LABELS).probabilities == pytest.approx((0.75, 0.25))
    assert (server.requests[0]["logprobs"], server.requests[0]["top_logprobs"]) == (True, 5)


def test_a_server_without_logprobs_still_answers(connect, server):
    server.respond = lambda prompt, body: rejected("logprobs") if "top_logprobs" in body else "positive"
    ask = connect(OpenAIBackend)
    assert ask(**LABELS).action == "retry"
    reply = ask(**LABELS)
    assert (reply.text, reply.probabilities) == ("positive", None)


def test_the_whole_route_is_accepted_as_a_base_url(connect, server):
    connect(OpenAIBackend, url=f"{server.url}/chat/completions")()
    assert server.paths == ["/v1/chat/completions"]


def test_the_sdks_own_variables_apply_and_no_key_is_invented(connect, server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    connect(OpenAIBackend)()
    [headers] = server.headers
    assert (headers["openai-organization"], headers["content-type"]) == ("org-1", "application/json")
    assert headers["user-agent"].startswith("AsyncOpenAI")
    assert "authorization" not in headers


def test_a_redirect_is_followed(connect, server):
    answers = iter([Raw("", 307, {"Location": "/v2/chat/completions"}), "moved"])
    server.respond = lambda prompt, body: next(answers)
    assert connect(OpenAIBackend)().text == "moved"


def test_streaming_cannot_be_switched_on():
    with pytest.raises(MetalError, match="cannot set 'stream'"):
        OpenAIBackend("m", ModelOptions(params={"stream": True}))
