"""One agent's run, written as each tracing tool exports it, gives one and the same conversation."""

import json
import random
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

from metal import MetalError, Task
from metal.core.paths import conversation, tools_in
from metal.core.settings import Settings
from metal.inputs.records import load_records

CHAT = Task("chat", fields=("messages",), answer="text", messages="messages")
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TRACK = {"name": "track", "description": "Find a parcel.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": TRACK}]
CALL = {"id": "c", "type": "function", "function": {"name": "track", "arguments": '{"city": "Tromsø"}'}}


def run(question="Where is it?"):
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": question},
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "At the depot", "tool_call_id": "c"},
        {"role": "assistant", "content": "At the depot."},
    ]


def flattened(value, path):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, inner in items for key, leaf in flattened(inner, f"{path}.{name}").items()}


def as_parts(turn):
    if turn["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": "c", "response": turn["content"]}]
    elif "tool_calls" in turn:
        parts = [{"type": "tool_call", "id": "c", "name": "track", "arguments": {"city": "Tromsø"}}]
    else:
        parts = [{"type": "text", "content": turn["content"]}]
    return {"role": turn["role"], "parts": parts}


def span(trace, id, attributes, **others):
    return {"name": "chat", "trace_id": trace, "span_id": id, "attributes": attributes, **others}


def opentelemetry(trace, id, turns, answer):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.system_instructions": json.dumps(as_parts(turns[0])["parts"]),
        "gen_ai.input.messages": json.dumps(list(map(as_parts, turns[1:]))),
        "gen_ai.output.messages": json.dumps([as_parts(answer)]),
        "gen_ai.tool.definitions": json.dumps(TOOLS),
    }
    return span(trace, id, attributes)


def console_exporter(trace, id, turns, answer):
    attributes = opentelemetry(trace, id, turns, answer)["attributes"]
    return {"name": "chat", "context": {"trace_id": trace, "span_id": id}, "attributes": attributes}


def otlp_pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def otlp(trace, id, turns, answer):
    pairs = otlp_pairs(opentelemetry(trace, id, turns, answer)["attributes"])
    spans = [{"name": "chat", "traceId": trace, "spanId": id, "attributes": pairs}]
    return {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [{"spans": spans}]}]}


def older_attributes(trace, id, turns, answer):
    functions = flattened([{**TRACK, "parameters": json.dumps(SCHEMA)}], "llm.request.functions")
    return span(
        trace, id, flattened(turns, "gen_ai.prompt") | flattened([answer], "gen_ai.completion") | functions
    )


def older_events(trace, id, turns, answer):
    events = [{"name": f"gen_ai.{turn['role']}.message", "attributes": {**turn, "id": "c"}} for turn in turns]
    events.append({"name": "gen_ai.choice", "attributes": {"message": json.dumps(answer)}})
    return span(trace, id, {"gen_ai.tool.definitions": json.dumps(TOOLS)}, events=events)


def openinference(trace, id, turns, answer):
    def wrapped(turn):
        return {
            "message": {**turn, "tool_calls": [{"tool_call": call} for call in turn.get("tool_calls", ())]}
        }

    attributes = {
        "openinference.span.kind": "LLM",
        **flattened(list(map(wrapped, turns)), "llm.input_messages"),
        **flattened([wrapped(answer)], "llm.output_messages"),
        **flattened([{"tool": {"json_schema": json.dumps(tool)}} for tool in TOOLS], "llm.tools"),
    }
    return span(trace, id, dict(sorted(attributes.items())))


def langfuse(trace, id, turns, answer):
    given = json.dumps({"messages": turns, "tools": TOOLS})
    return {"id": id, "traceId": trace, "type": "GENERATION", "input": given, "output": json.dumps(answer)}


def langsmith(trace, id, turns, answer):
    def dumped(turn):
        name = {"user": "Human", "assistant": "AI"}.get(turn["role"], turn["role"].title())
        members = {key: value for key, value in turn.items() if key != "role"}
        return {"lc": 1, "type": "constructor", "id": ["langchain", f"{name}Message"], "kwargs": members}

    return {
        **{"id": id, "trace_id": trace, "run_type": "llm", "session_id": "project"},
        "inputs": {"messages": [list(map(dumped, turns))]},
        "outputs": {"generations": [[{"text": answer["content"], "message": dumped(answer)}]]},
        "extra": {"invocation_params": {"tools": TOOLS}},
    }


WRITERS = [
    opentelemetry,
    console_exporter,
    otlp,
    older_attributes,
    older_events,
    openinference,
    langfuse,
    langsmith,
]


def calls(write, turns, trace="t"):
    answers = [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]
    return [write(trace, f"{trace}-{place}", turns[:place], turns[place]) for place in answers]


def load(source, **options):
    if isinstance(source, list | dict):
        Path("a.json").write_text(json.dumps(source))
        source = "a.json"
    return load_records(source, CHAT, Settings(**options))


def write_lines(spans):
    Path("a.jsonl").write_text("".join(json.dumps(each) + "\n" for each in spans))
    return "a.jsonl"


@pytest.mark.parametrize("write", WRITERS)
def test_each_export_gives_the_conversation_with_its_tools_and_results(write):
    spans = [span("t", "tool", {"gen_ai.operation.name": "execute_tool"}), *calls(write, run())]
    [expected], _ = load([{"id": "t", "messages": run(), "tools": TOOLS}])
    for source in (spans, spans[::-1], {"data": spans, "meta": {"page": 1}}, write_lines(spans)):
        records, facts = load(source)
        assert (records, facts["warnings"]) == ([expected], [])
    assert json.loads(tools_in(expected.fields)[0].parameters) == SCHEMA
    assert conversation(expected.fields, "messages")[-1].content == "At the depot"


@pytest.mark.parametrize("write", [opentelemetry, openinference, langfuse, langsmith])
def test_a_span_a_row_gives_the_same(write):
    spans = calls(write, run("A?"), "a") + calls(write, run("B?"), "b")
    pd.DataFrame(spans).to_csv("a.csv")
    expected, _ = load(spans)
    assert len(expected) == 2
    for source in ("a.csv", pd.DataFrame(spans), pd.json_normalize(spans), iter(spans)):
        assert load(source)[0] == expected
    assert load("a.csv", limit=1)[0] == expected[:1]


def test_messages_in_log_records_of_their_own_are_joined():
    records = [
        {
            "traceId": "t",
            "spanId": "s",
            "eventName": name,
            "body": {"kvlistValue": {"values": otlp_pairs(body)}},
        }
        for name, body in (
            ("gen_ai.user.message", {"content": "Hi"}),
            ("gen_ai.choice", {"message": "Hello"}),
        )
    ]
    [record], _ = load({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    assert (record.fields, record.label) == ({"messages.1.user": "Hi"}, "Hello")


def test_a_run_that_langsmith_uploads_in_halves_is_one():
    [_, whole] = calls(langsmith, run())
    halves = {"post": [{**whole, "outputs": {}}], "patch": [{**whole, "inputs": None, "dotted_order": "1"}]}
    assert load(halves)[0] == load([whole])[0]


@pytest.mark.parametrize("seed", range(5))
def test_each_conversation_is_kept_once_and_whole_in_any_order(seed):
    rng, spans, lengths = random.Random(seed), [], {}
    for number in range(8):
        turns = run(question := f"Where is parcel {number}?")
        for _ in range(rng.randrange(7)):  # past ten turns, whose numbers must not sort as text
            turns += [{"role": "user", "content": "And?"}, {"role": "assistant", "content": "Soon."}]
        lengths[question] = len(turns) - 1
        # Each turn is a trace of its own, with the time in its system prompt.
        for place in range(2, len(turns), 2):
            timed = [{"role": "system", "content": f"It is {place}."}, *turns[1:place]]
            spans.append(openinference(f"{number}-{place}", "s", timed, turns[place]))
    spans += rng.sample(spans, 3)
    rng.shuffle(spans)
    found = [conversation(record.fields, "messages") for record in load(spans)[0]]
    assert sorted((turns[1].content, len(turns)) for turns in found) == sorted(lengths.items())
    assert all(turns[-1].role in ("user", "tool") for turns in found)


def test_sessions_and_agents_that_begin_alike_stay_apart():
    short = [{**each, "sessionId": "one"} for each in calls(langfuse, run()[:3], "a")]
    long = [{**each, "sessionId": "two"} for each in calls(langfuse, run(), "b")]
    router = [{"role": "system", "content": "Route."}, run()[1], {"role": "assistant", "content": "parcels"}]
    routed = {**langfuse("b", "r", router[:2], router[2]), "sessionId": "two"}
    assert [record.id for record in load([*short, routed, *long])[0]] == ["one", "two", "two-2"]


def test_an_agents_own_span_counts_only_where_its_calls_are_missing():
    [outer] = calls(opentelemetry, [*run()[:2], run()[-1]], "t")
    outer["attributes"]["gen_ai.operation.name"] = "invoke_agent"
    inner = calls(opentelemetry, run())
    assert load([*inner, {**outer, "span_id": "agent"}])[0] == load(inner)[0]
    assert load([outer])[0][0].label == "At the depot."


def test_tools_are_taken_from_whichever_span_around_a_call_has_them():
    inner = calls(opentelemetry, run())
    expected = load(inner)
    tools = {"gen_ai.tool.definitions": json.dumps(TOOLS)}
    for each in inner:
        each["parent_span_id"] = "agent"
        del each["attributes"]["gen_ai.tool.definitions"]
    agent = span("t", "agent", {"gen_ai.operation.name": "invoke_agent", **tools})
    silent = span("t", "wrapper", {"gen_ai.operation.name": "chat"})
    assert load([*inner, silent, agent]) == expected
    twin = span("t", "twin", {**inner[-1]["attributes"], **tools})
    assert load([twin, inner[-1]]) == expected


def test_a_call_with_a_broken_tool_costs_only_its_conversation():
    broken = {**langfuse("x", "x", [], {}), "input": {"messages": run("B?")[:2], "tools": [{"size": 1}]}}
    records, facts = load([broken, *calls(langfuse, run())])
    assert [record.id for record in records] == ["t"]
    assert "without a 'name'" in facts["warnings"][0]


def test_what_cannot_be_read_is_named():
    silent = span("s", "s", {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"})
    with pytest.raises(MetalError, match="no messages, which tracing records only where content capture"):
        load([silent])
    strange = {**langfuse("x", "x", [], {}), "input": {"query": {"city": "Oslo"}}}
    records, facts = load([*calls(langfuse, run()), strange])
    assert (len(records), facts["skipped"]) == (1, 1)
    assert "its keys are 'query'" in facts["warnings"][0]
    Path("cut.json").write_text(json.dumps(calls(langfuse, run()))[:-40])
    with pytest.raises(MetalError, match="not valid JSON"):
        load("cut.json")


def test_messages_that_the_exporter_cut_short_are_skipped_and_not_sent_as_json():
    cut = opentelemetry("x", "x", run()[:2], run()[-1])
    cut["attributes"]["gen_ai.input.messages"] = cut["attributes"]["gen_ai.input.messages"][:-9]
    records, facts = load([*calls(opentelemetry, run()), cut])
    assert (len(records), facts["skipped"]) == (1, 1)
    assert "not valid JSON" in facts["warnings"][0]


def test_other_data_with_trace_ids_is_a_table_and_so_is_an_export_whose_column_is_named():
    rows = [{"trace_id": "t", "run_type": "chain", "id": n, "inputs": {"question": "Hi"}} for n in "ab"]
    assert len(load(rows)[0]) == len(load(rows, limit=2)[0]) == 2
    records, _ = load(calls(langfuse, run()), column=("input",))
    assert len(records) == 2


def test_a_limit_reads_only_the_beginning_of_an_export():
    padded = "Where is it? " * 500
    spans = [each for n in range(600) for each in calls(otlp, run(f"{padded}{n}"), f"t{n}")]
    resources = [resource for each in spans for resource in each["resourceSpans"]]
    Path("big.json").write_text(json.dumps({"resourceSpans": resources}))
    expected = load(spans[:6])[0]
    tracemalloc.start()
    records, _ = load("big.json", limit=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert records == expected
    assert peak < Path("big.json").stat().st_size / 2
