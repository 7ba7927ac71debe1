import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal.backends.hosted.faults import Fault

EXCEEDED = "You exceeded your current quota, please check your plan and billing details."


def classify(status, body, headers=None):
    return Fault.read(status, headers or {}, body).classify("m", "http://127.0.0.1", "KEY")


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (429, error("", code="credit_balance_exhausted"), "quota"),
        (429, error("", type="billing_not_active"), "quota"),
        (400, error("", code="project_spend_limit_exceeded"), "quota"),
        (402, "Payment required", "quota"),
        (429, error(EXCEEDED, details=[{"violations": [{"quotaId": "RequestsPerMinute"}]}]), "rate-limit"),
        (429, [error(EXCEEDED, details=[{"violations": [{"quotaId": "RequestsPerDay"}]}])], "quota"),
        (429, error("Request too large for m on tokens per min: Limit 30000, Requested 40000."), "too-long"),
        (400, error("Bad", details=[{"reason": "API_KEY_INVALID"}]), "bad-key"),
        (400, error("User location is not supported.", status="FAILED_PRECONDITION"), "bad-key"),
        (403, error("Project has no access to it.", code="model_not_found"), "unknown-model"),
        (400, error("gpt-9.1 is not a valid model ID"), "unknown-model"),
        (404, "404 page not found", "unknown-model"),
        (400, error("The input token count (9) exceeds the maximum number of tokens allowed."), "too-long"),
        (400, error("The request is too big.", type="exceed_context_size_error"), "too-long"),
        (400, {"message": "'max_tokens' is too large. The maximum context length is 64."}, "too-long"),
        (413, "<html>Too large</html>", "too-long"),
        (422, {"detail": [{"msg": "Field required"}]}, "bad-request"),
        (529, {"error": "Overloaded"}, "server-error"),
    ],
)
def test_each_providers_wording(status, body, reason):
    assert classify(status, body).reason == reason


@pytest.mark.parametrize(
    ("headers", "body", "delay"),
    [
        ({"Retry-After": "2"}, "", 2),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, "", 1.5),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:00 GMT"}, "", 0),
        ({"Retry-After": "-3"}, "", 0),
        ({"Retry-After": "nan"}, "", None),
        ({"Retry-After": "soon"}, "", None),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30s"}, "", 90),
        ({"x-ratelimit-remaining-tokens": "900", "x-ratelimit-reset-tokens": "1m30s"}, "", None),
        ({}, error("", details=[{"retryDelay": "7.5s"}]), 7.5),
        ({}, error("Please try again in 20ms. Visit the docs."), 0.02),
        ({}, error("Please retry after 6 seconds."), 6),
    ],
)
def test_each_form_of_delay(headers, body, delay):
    assert classify(429, body, headers).delay == pytest.approx(delay)


def test_a_date_is_a_delay_from_now():
    header = {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}
    assert classify(429, "", header).delay == pytest.approx(3600, abs=120)


def test_a_parameter_is_named_in_any_spelling_but_not_inside_a_word():
    fault = Fault.read(400, {}, error("Unknown field generationConfig.maxOutputTokens", param="top_p"))
    assert [name for name in ("max_output_tokens", "top_p", "n", "max_tokens") if fault.names(name)] == [
        "max_output_tokens",
        "top_p",
    ]


KEYS = st.sampled_from(["error", "message", "code", "details", "violations", "retryDelay", "param"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([200, 302, 400, 429, 500]), JSON, st.text(max_size=12))
def test_any_error_body_gives_one_line_and_a_sane_delay(status, body, retry_after):
    outcome = classify(status, body, {"Retry-After": retry_after})
    assert "\n" not in outcome.message
    assert outcome.delay is None or outcome.delay >= 0
