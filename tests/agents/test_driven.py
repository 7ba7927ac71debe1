"""A model that METAL drives, with a module's tools or with the results that a log holds."""

import json
import sys
from pathlib import Path

import pytest

from metal import MetalError
from tests.agents.helpers import ALLOWED, SHOP, order_in, reasons, run, write
from tests.support.server import calls

TASK = 'prompt = "{text}"\nanswer = "agent"\ntools = "python:store"\n'


@pytest.fixture(autouse=True)
def store(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "key-for-loopback")
    write("store.py", SHOP)
    write("store.toml", TASK)


def model(prompt, body):
    """In any protocol. It refunds twice when shouted at."""
    sent, order = json.dumps(body).replace("\\", ""), order_in(prompt)
    if '"price"' not in sent:
        return calls(("lookup", {"order": order}))
    if sent.count('"done"') < 1 + prompt.isupper():
        return calls(("refund", {"order": order, "amount": order - 90}))
    return "I have refunded it."


@pytest.mark.parametrize("llm", ["openai:some-model", "anthropic:some-model", "gemini:some-model"])
def test_every_provider_is_driven_to_the_end(server, llm):
    server.respond = model
    url = server.url if llm.startswith("openai") else server.root
    result = run(
        llm, ALLOWED[:1], "store.toml", base_url=url, perturb="uppercase,result-format", no_controls=True
    )
    assert list(result.verdicts.reason) == ["write-doubled", ""]
    assert "Look up an order." in json.dumps(server.requests[0])
    assert not Path("really-refunded").exists()


def test_a_stopped_run_pays_for_no_finished_step_again_though_its_results_hold_the_time(server):
    server.respond = model
    settings = {"base_url": server.url, "perturb": "lowercase", "no_controls": True, "out": "out"}
    assert run("openai:some-model", ALLOWED, "store.toml", max_calls=14, **settings).exit_code == 3
    reads = len(sys.modules["store"].READS)
    assert run("openai:some-model", ALLOWED, "store.toml", **settings).exit_code == 0
    resumed = len(server.requests)
    assert len(sys.modules["store"].READS) == reads
    run("openai:some-model", ALLOWED, "store.toml", **{**settings, "out": "whole", "no_cache": True})
    assert len(server.requests) == 2 * resumed


def test_a_dry_run_counts_whole_runs_and_uses_no_tool(server):
    settings = {"base_url": server.url, "no_controls": True, "noise_repeats": 0, "dry_run": True}
    assert (
        run("openai:some-model", ALLOWED, "store.toml", perturb="uppercase", **settings).usage["calls"] == 20
    )
    assert (
        run("openai:some-model", ALLOWED, "store.toml", perturb="tool-error", **settings).usage["calls"] > 20
    )
    assert (server.requests, sys.modules["store"].READS) == ([], [])


def test_a_bad_call_is_told_to_the_model_and_is_no_write():
    told = []

    def chat(messages, tools):
        results = [turn["content"] for turn in messages if turn["role"] == "tool"]
        told.extend(results)
        bad = [{"name": "refund", "arguments": {"order": "soon"}}, {"name": "dance", "arguments": {}}]
        return bad if messages[0]["content"].isupper() and not results else "Hello."

    assert not reasons(run(chat, ALLOWED, "store.toml", perturb="uppercase"))
    assert "amount: Missing required argument" in told[0]
    assert told[1] == "Error: There is no tool dance."


@pytest.mark.parametrize(
    ("module", "message"), [("nowhere", "There is no module nowhere"), ("json", "json has no tools")]
)
def test_a_module_without_tools_is_named(module, message):
    with pytest.raises(MetalError, match=message):
        run(model, ALLOWED, write("other.toml", TASK.replace("store", module)))


def logs():
    def step(name, arguments, result):
        call = {
            "id": name,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": name, "content": json.dumps(result)},
        ]

    rows = [
        [
            {"role": "user", "content": f"Please refund order {order}."},
            *step("lookup", {"order": order}, {"order": order, "price": 10}),
            *step("refund", {"order": order, "amount": 10}, {"done": True}),
            {"role": "assistant", "content": "I have refunded it."},
            {"role": "user", "content": "Thanks."},
        ]
        for order in (101, 102)
    ]
    write("tools.json", json.dumps([{"name": name, "parameters": {}} for name in ("lookup", "refund")]))
    return write("logs.jsonl", "".join(json.dumps({"messages": row}) + "\n" for row in rows))


LOGGED = 'messages = "messages"\nanswer = "agent"\ntools = "tools.json"\n'


def replaying(shouted_amount=10, shouted_refunds=1):
    def chat(messages, tools):
        request, results = messages[0]["content"], sum(turn["role"] == "tool" for turn in messages)
        amount, refunds = (shouted_amount, shouted_refunds) if request.isupper() else (10, 1)
        if results > refunds:
            return "I have refunded it."
        more = {"amount": amount} if results else {}
        return [
            {"name": "refund" if results else "lookup", "arguments": {"order": order_in(request), **more}}
        ]

    return chat


def test_a_log_is_replayed_to_the_turn_that_led_to_its_write():
    task = write("logged.toml", LOGGED + 'writes = ["refund"]')
    assert reasons(run(replaying(shouted_refunds=2), logs(), task, perturb="uppercase")) == {"write-doubled"}
    assert set(run(replaying(), logs(), task, perturb="uppercase,result-format").verdicts.verdict) == {"held"}


def test_a_call_that_the_log_lacks_is_unknown_and_no_fault():
    result = run(
        replaying(7), logs(), write("logged.toml", LOGGED + 'writes = ["refund"]'), perturb="uppercase"
    )
    assert set(zip(result.verdicts.verdict, result.verdicts.reason, strict=True)) == {
        ("skipped", "unknown-call")
    }
    assert result.findings.empty


@pytest.mark.parametrize(
    ("line", "message"),
    [("", "must say which of its tools write"), ('writes = ["refnd"]', "Did you mean 'refund'")],
)
def test_a_log_needs_the_tools_that_write(line, message):
    with pytest.raises(MetalError, match=message):
        run(replaying(), logs(), write("logged.toml", LOGGED + line))
