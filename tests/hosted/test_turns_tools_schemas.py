"""Conversations, tools and schemas reach each provider in its own form."""

import json
from pathlib import Path

import pytest

import metal
from metal import ModelOptions
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.gemini import GeminiBackend
from metal.core.messages import Message, Tool, ToolCall
from tests.support.server import Completion, Failure, calls

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = Tool("weather", "Today's weather.", json.dumps(CITY))
OSLO = ToolCall("weather", '{"city": "Oslo"}', "call00400")
ROME = ToolCall("weather", '{"city": "Rome"}', "call00401")
LONG_ID = "ws_" + "0" * 50
CONVERSATION = {
    "prompt": "Oslo or Rome?",
    "system": "Be brief.",
    "history": (Message("user", "Hi"), Message("assistant", "Hello")),
    "continuation": (
        Message("assistant", "", (OSLO._replace(id=LONG_ID), ROME._replace(id="b:1"))),
        Message("tool", "sun", tool_call_id="b:1"),
        Message("tool", "snow", tool_call_id=LONG_ID),
    ),
    "tools": (WEATHER,),
}


def protocol(kind):
    return {"azure": "openai", "vertex": "gemini"}.get(kind.name, kind.name)


def openai_form():
    made = [
        {"id": c.id, "type": "function", "function": {"name": "weather", "arguments": c.arguments}}
        for c in (OSLO, ROME)
    ]
    function = {"name": "weather", "description": WEATHER.description, "parameters": CITY}
    return {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "Hello"},
            {"role": "user", "content": "Oslo or Rome?"},
            {"role": "assistant", "content": None, "tool_calls": made},
            {"role": "tool", "content": "snow", "tool_call_id": OSLO.id},
            {"role": "tool", "content": "sun", "tool_call_id": ROME.id},
        ],
        "tools": [{"type": "function", "function": function}],
    }


def anthropic_form():
    made = [
        {"type": "tool_use", "id": c.id, "name": "weather", "input": json.loads(c.arguments)}
        for c in (OSLO, ROME)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": i, "content": r}
        for i, r in ((OSLO.id, "snow"), (ROME.id, "sun"))
    ]
    return {
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "Hello"},
            {"role": "user", "content": "Oslo or Rome?"},
            {"role": "assistant", "content": made},
            {"role": "user", "content": results},
        ],
        "tools": [{"name": "weather", "description": WEATHER.description, "input_schema": CITY}],
    }


def gemini_form():
    signature = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
    made = [
        {
            "functionCall": {"id": c.id, "name": "weather", "args": json.loads(c.arguments)},
            "thoughtSignature": signature,
        }
        for c in (OSLO, ROME)
    ]
    results = [
        {"functionResponse": {"id": c.id, "name": "weather", "response": {"output": r}}}
        for c, r in ((OSLO, "snow"), (ROME, "sun"))
    ]
    function = {"name": "weather", "description": WEATHER.description, "parameters_json_schema": CITY}
    return {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "Hi"}]},
            {"role": "model", "parts": [{"text": "Hello"}]},
            {"role": "user", "parts": [{"text": "Oslo or Rome?"}]},
            {"role": "model", "parts": made},
            {"role": "user", "parts": results},
        ],
        "tools": [{"functionDeclarations": [function]}],
    }


def test_a_whole_conversation_is_sent_natively(connect, kind, server):
    server.respond = lambda prompt, body: "Rome"
    assert connect(kind)(**CONVERSATION).text == "Rome"
    expected = {"openai": openai_form, "anthropic": anthropic_form, "gemini": gemini_form}[protocol(kind)]()
    assert {key: server.requests[0][key] for key in expected} == expected


def test_calls_come_back_with_the_names_that_the_user_gave(connect, kind, server):
    server.respond = lambda prompt, body: calls(("math_gcd_2", {"a": "Å"}), ("math_gcd", {}))
    reply = connect(kind)(tools=(Tool("math.gcd"), Tool("math_gcd")))
    assert [(c.name, json.loads(c.arguments)) for c in reply.tool_calls] == [
        ("math.gcd", {"a": "Å"}),
        ("math_gcd", {}),
    ]
    assert "math.gcd" not in json.dumps(server.requests[0])


def test_a_model_without_tools_stops_the_run_in_the_servers_words(cli, server):
    server.respond = lambda prompt, body: Failure(400, "registry/gemma2 does not support tools")
    result = cli("run", "--task", "tools", "--llm", "openai:gemma2", "--base-url", server.url)
    assert (result.exit_code, "gemma2 does not support tools" in result.output) == (3, True)
    assert len(server.requests) < 80


def test_one_bad_tool_costs_no_parameter(connect, kind, server):
    server.respond = lambda prompt, body: Failure(
        400, "Invalid schema for function 'heat': 'temperature' has no type"
    )
    ask = connect(kind, "claude-haiku-4-5")
    assert (ask.settled(tools=(WEATHER,)).reason, ask.backend.rejected) == ("bad-request", set())


def native_schema(kind, body):
    if protocol(kind) == "gemini":
        return body["generationConfig"].get("responseJsonSchema")
    form = body.get("response_format", {}).get("json_schema") or body.get("output_config", {}).get(
        "format", {}
    )
    return (form or body.get("text", {}).get("format", {})).get("schema")


def test_a_schema_is_structured_output_until_the_server_refuses_it(connect, kind, server):
    schema = {**CITY, "additionalProperties": False}
    ask = connect(kind)
    ask("Where?", schema=json.dumps(schema))
    assert (native_schema(kind, server.requests[0]), server.prompts) == (schema, ["Where?"])

    refusal = Failure(400, "Structured output is not available for this model")
    server.respond = lambda prompt, body: refusal if native_schema(kind, body) else "{}"
    ask = connect(kind)
    assert ask.settled("Where?", schema=json.dumps(schema)).text == "{}"
    assert json.dumps(schema) in server.prompts[-1]
    assert "written into the prompt" in ask.backend.details()["warnings"][0]
    assert ask.backend.rejected == {"schema"}


@pytest.mark.parametrize(
    ("name", "parameter"), [("openai", "response_format"), ("gemini", "responseMimeType")]
)
def test_the_users_own_format_leaves_the_schema_to_the_prompt(name, parameter):
    from metal.backends.hosted.openai import OpenAIBackend

    kind = {"openai": OpenAIBackend, "gemini": GeminiBackend}[name]
    assert kind("m", ModelOptions(params={parameter: None})).supports == {"history", "tools"}
    assert "schema" in kind("m", ModelOptions()).supports


def test_anthropic_gets_a_schema_in_the_form_it_takes_unless_that_would_empty_it(connect, server):
    ask = connect(AnthropicBackend)
    bounded = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}}
    free = {"type": "object", "properties": {"prices": {"type": "object"}}}
    for schema in (bounded, free, {}):
        ask(schema=json.dumps(schema))
    first, *others = (native_schema(AnthropicBackend, body) for body in server.requests)
    assert first["additionalProperties"] is False
    assert first["properties"] == {"age": {"type": "integer", "description": "{minimum: 0}"}}
    assert others == [free, {}]


def test_anthropic_gets_no_dangling_reference(connect, server):
    schema = {
        "type": "object",
        "properties": {"at": {"$ref": "#/definitions/at"}},
        "definitions": {"at": CITY},
    }
    connect(AnthropicBackend)(schema=json.dumps(schema))
    sent = native_schema(AnthropicBackend, server.requests[0])
    assert (sent["properties"]["at"], list(sent["$defs"])) == ({"$ref": "#/$defs/at"}, ["at"])


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"])
def test_a_call_that_gemini_could_not_write_is_the_models_answer(connect, server, reason):
    server.respond = lambda prompt, body: Completion(None, reason)
    [call] = connect(GeminiBackend)(tools=(WEATHER,)).tool_calls
    with pytest.raises(json.JSONDecodeError):
        json.loads(call.arguments)


def test_output_that_never_fitted_the_schema_is_a_violation_and_no_outage(server):
    def respond(prompt, body):
        return Completion('{"city": "Oslo"}', "schema_enforcement_failed" if "OSLO" in prompt else "stop")

    server.respond = respond
    task = metal.Task("where", "{text}", answer="json", schema=CITY)
    metal.run(
        task=task,
        data=["I live in Oslo."],
        llm="claude",
        base_url=server.root,
        perturb="uppercase",
        out="out",
    )
    assert "invalid-json" in Path("out/violations.csv").read_text()
    assert json.loads(Path("out/run.json").read_text())["counts"]["retries"] == {}


def test_a_log_with_gaps_is_sent_in_a_form_that_the_services_take(connect, server):
    call = ToolCall("weather", "{}", "call_0")
    history = (
        *(Message("user", "Oslo?"), Message("assistant", "", (call,)), Message("user", "  ")),
        *(Message("assistant", " ", (call,)), Message("tool", "sun", tool_call_id="call_0")),
        *(Message("assistant", "Sunny."), Message("tool", "stray", tool_call_id="gone")),
    )
    connect(AnthropicBackend)(history=history, tools=(WEATHER,))
    _, first, no_result, second, result, _, last = (
        turn["content"] for turn in server.requests[0]["messages"]
    )
    assert [block["type"] for block in first + no_result + second + result] == ["tool_use", "tool_result"] * 2
    assert first[0]["id"] == no_result[0]["tool_use_id"] != second[0]["id"] == result[0]["tool_use_id"]
    assert (result[0]["content"], last[0]["text"]) == ("sun", "stray")


@pytest.mark.parametrize("route", ["/chat/completions", "/responses"])
def test_strict_is_sent_as_declared_and_has_cached_replies_of_its_own(server, route):
    def sent(**declared):
        task = metal.Task("where", "{text}", **declared)
        before = len(server.requests)
        metal.run(task=task, data=["Oslo?"], llm="gpt", base_url=server.url + route, perturb="uppercase")
        return server.requests[before]

    server.respond = lambda prompt, body: '{"city": "Oslo"}'
    for strict in (False, True):
        wrapper = {"name": "place", "strict": strict, "schema": CITY}
        body = sent(answer="json", schema={"type": "json_schema", "json_schema": wrapper})
        form = body["text"]["format"] if "text" in body else body["response_format"]["json_schema"]
        assert (form.get("strict", False), form["schema"]) == (strict, CITY)
        function = {"name": "weather", "strict": strict, "parameters": CITY}
        [tool] = sent(answer="tool-call", tools=[{"type": "function", "function": function}])["tools"]
        tool = tool.get("function", tool)
        assert (tool.get("strict", False), tool["parameters"]) == (strict, CITY)
    assert form["name"] == "place"
