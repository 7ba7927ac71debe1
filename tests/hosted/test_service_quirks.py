"""Errors as particular services write them, and the cloud providers' addresses."""

import csv
import re
from pathlib import Path

import pytest

from metal import MetalError, ModelOptions
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.azure import AzureBackend
from metal.backends.hosted.gemini import GeminiBackend
from metal.backends.hosted.openai import OpenAIBackend
from metal.backends.hosted.vertex import VertexBackend
from tests.support.server import Completion, Failure, Raw


def error(status, message, **more):
    return Raw({"error": {"message": message, **more}}, status)


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        (OpenAIBackend, error(403, "Request blocked: prompt injection patterns detected")),
        (OpenAIBackend, error(403, "Forbidden", metadata={"error_type": "content_policy_violation"})),
        (
            OpenAIBackend,
            error(400, "Provider returned error", metadata={"raw": '{"error": {"code": "content_filter"}}'}),
        ),
        (OpenAIBackend, error(400, "This was flagged.", code="bio_policy")),
        (OpenAIBackend, error(400, "This was flagged.", code="cyber_policy")),
        (
            OpenAIBackend,
            error(
                400, "System detected potentially unsafe or sensitive content", type="invalid_request_error"
            ),
        ),
        (OpenAIBackend, Completion("Half", "sensitive")),
        (AzureBackend, error(400, "The prompt was filtered.", code="content_filter")),
        (GeminiBackend, Completion(None, "ESCALATION")),
        (VertexBackend, Completion(None, "MODEL_ARMOR")),
    ],
)
def test_a_filter_is_the_answer_to_that_input(connect, server, kind, response):
    server.respond = lambda prompt, body: response
    assert connect(kind)(system="Be brief.").finish == "blocked"


@pytest.mark.parametrize(
    ("kind", "response", "reason", "action", "shown"),
    [
        (
            OpenAIBackend,
            error(402, "Too much in flight", metadata={"limit_source": "openrouter_in_flight_budget"}),
            *("rate-limit", "throttle", "in flight"),
        ),
        (
            OpenAIBackend,
            error(
                400,
                "Provider returned error",
                metadata={"raw": '{"error": {"message": "prompt is too long"}}'},
            ),
            *("too-long", "skip", "prompt is too long"),
        ),
        (
            OpenAIBackend,
            Raw({"choices": [{"error": {"code": 429, "message": "Slow down"}, "finish_reason": "error"}]}),
            *("rate-limit", "throttle", "Slow down"),
        ),
        (OpenAIBackend, Completion("Half", "model_length"), "too-long", "skip", "context was full"),
        (
            OpenAIBackend,
            error(400, "System is busy", type="invalid_request_error"),
            "bad-request",
            "skip",
            "busy",
        ),
        (
            AzureBackend,
            error(404, "No such API", code="DeploymentNotFound"),
            "unknown-model",
            "stop",
            "some-model",
        ),
        (
            AnthropicBackend,
            error(429, "Limit reached", details={"error_code": "enforced_spend_limit_reached"}),
            *("quota", "stop", "used up"),
        ),
        (
            AnthropicBackend,
            error(400, "You have reached your specified API usage limits"),
            "quota",
            "stop",
            "used up",
        ),
        (AnthropicBackend, Completion("Half", "model_context_window_exceeded"), "too-long", "skip", "full"),
        (GeminiBackend, Completion(None, "PUP_LIMITED_DISABLED"), "restricted", "stop", "restricted"),
        (GeminiBackend, Completion(None), "null-content", "retry", "no text"),
        (OpenAIBackend, Completion(None), "null-content", "skip", "null"),
    ],
)
def test_what_a_service_means(connect, server, kind, response, reason, action, shown):
    server.respond = lambda prompt, body: response
    failure = connect(kind).settled(system="Be brief.")
    assert (failure.reason, failure.action) == (reason, action)
    assert shown in failure.message


def test_forbidden_logprobs_are_dropped_and_not_blamed_on_the_key(connect, server):
    refusal = Failure(403, "You are not allowed to request logprobs from this model")
    server.respond = lambda prompt, body: refusal if "logprobs" in body else "yes"
    ask = connect(OpenAIBackend)
    first, second = (ask(choices=("yes", "no"), probabilities=True) for _ in range(2))
    assert (first.reason, first.action, second.text) == ("rejected-parameter", "retry", "yes")


@pytest.mark.parametrize(
    ("kind", "given", "path", "header"),
    [
        (AnthropicBackend, "", "/v1/messages", "x-api-key"),
        (AnthropicBackend, "/v1/messages", "/v1/messages", "x-api-key"),
        (AzureBackend, "/", "/openai/v1/chat/completions", "api-key"),
        (AzureBackend, "/openai/v1/", "/openai/v1/chat/completions", "api-key"),
        (
            AzureBackend,
            "/openai/deployments/eu/chat/completions?api-version=2026",
            "/openai/deployments/eu/chat/completions?api-version=2026",
            "api-key",
        ),
        (VertexBackend, "", "/v1beta1/publishers/google/models/some-model:generateContent", "x-goog-api-key"),
    ],
)
def test_each_provider_gets_its_route_and_only_its_own_key(
    connect, server, monkeypatch, kind, given, path, header
):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "only-for-openai")
    monkeypatch.setenv(kind.url_variable, server.root)
    assert connect(kind, url=server.root + given)().text == "positive"
    assert (server.paths, server.headers[0][header]) == ([path], "key-for-loopback")
    assert "only-for-openai" not in str(server.headers)


def test_azure_asks_for_its_address(monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    with pytest.raises(MetalError, match="set AZURE_OPENAI_ENDPOINT"):
        AzureBackend("eu", ModelOptions())


def test_vertex_prefers_a_project_to_a_key_that_was_not_named(monkeypatch):
    assert VertexBackend("m", ModelOptions()).credentials()["api_key"] == "key-for-loopback"
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "mine")
    found = VertexBackend("m", ModelOptions()).credentials()
    assert found == {"vertexai": True, "project": "mine", "location": "global"}
    assert "project" not in VertexBackend("m", ModelOptions(key_env="GOOGLE_API_KEY")).credentials()


@pytest.mark.parametrize("llm", ["claude", "azure:eu", "vertex:gemini-3.5-flash-lite"])
def test_a_run_finds_the_planted_fault_and_no_other(cli, server, llm):
    server.respond = lambda prompt, body: "negative" if re.search(r"[a-z]\d|\d[a-z]", prompt) else "positive"
    flags = ("--limit", 20, "--perturb", "leet,delete-char", "--out", "out")
    assert cli("run", "--task", "sentiment", "--llm", llm, "--base-url", server.root, *flags).exit_code == 0
    with Path("out/summary.csv").open(encoding="utf-8-sig") as file:
        faults = {row["perturbation"] for row in csv.DictReader(file) if row["conclusion"] == "fault"}
    assert faults & {"leet", "delete-char"} == {"leet"}
