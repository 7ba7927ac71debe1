import pytest

from metal import MetalError
from metal.backends.hosted.gemini import GeminiBackend
from tests.support.server import Raw


def test_the_request_has_headroom_and_no_filters(connect, server):
    ask = connect(GeminiBackend, "gemini-3.5-flash-lite", topP=0.5)
    ask("Go", max_tokens=16)
    [body] = server.requests
    assert server.paths == ["/v1/models/gemini-3.5-flash-lite:generateContent"]
    assert body["generationConfig"] == {"temperature": 0, "topP": 0.5, "maxOutputTokens": 4112}
    assert [setting["threshold"] for setting in body["safetySettings"]] == ["OFF"] * 4
    assert ask.backend.probability_source is None


def test_a_model_with_fixed_sampling_and_no_thinking(connect, server):
    connect(GeminiBackend, "gemini-4-hydrogen", thinking_config={"thinking_budget": 0})(max_tokens=16)
    config = server.requests[0]["generationConfig"]
    assert config["maxOutputTokens"] == 16
    assert "temperature" not in config


def test_moving_aliases_use_the_beta_api(connect, server):
    connect(GeminiBackend, "gemini-flash-latest", url=server.root)()
    assert server.paths[0].startswith("/v1beta/models/")


def test_google_api_key_wins(connect, server, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "first-of-two")
    monkeypatch.setenv("GEMINI_API_KEY", "second-of-two")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.root)
    connect(GeminiBackend)()
    assert server.headers[0]["x-goog-api-key"] == "first-of-two"


def test_thoughts_are_billed_but_are_not_the_answer(connect, server):
    parts = [{"text": "negative?", "thought": True}, {"text": "posi"}, {"text": "tive"}]
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 2, "thoughtsTokenCount": 40}
    candidate = {"content": {"parts": parts}, "finishReason": "STOP"}
    server.respond = lambda prompt, body: Raw({"candidates": [candidate], "usageMetadata": usage})
    reply = connect(GeminiBackend)()
    assert (reply.text, reply.output_tokens) == ("positive", 42)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'"),
        ({"temperature": "warm"}, "--param temperature: Input should be a valid number"),
    ],
)
def test_a_mistaken_parameter_is_found_before_any_call(connect, params, message):
    with pytest.raises(MetalError, match=message):
        connect(GeminiBackend, **params)
