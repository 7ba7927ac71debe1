"""Conversations, tools and schemas reach each provider in its own form."""

import json

import pytest

from metal import ModelOptions
from metal.backends.hosted.anthropic import AnthropicBackend
from metal.backends.hosted.gemini import GeminiBackend
from metal.core.messages import Message, Tool, ToolCall
from tests.support.server import Completion, Failure, calls

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = Tool("weather", "Today's weather.", json.dumps(CITY))
OSLO, ROME = ToolCall("weather", '{"city": "Oslo"}', "a"), ToolCall("weather", '{"city": "Rome"}', "b")
CONVERSATION = {
    "prompt": "Oslo or Rome?",
    "system": "Be brief.",
    "history": (Message("user", "Hi"), Message("assistant", "Hello")),
    "continuation": (
        Message("assistant", "", (OSLO, ROME)),
        Message("tool", "snow", tool_call_id="a"),
        Message("tool", "sun", tool_call_id="b"),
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
            {"role": "tool", "content": "snow", "tool_call_id": "a"},
            {"role": "tool", "content": "sun", "tool_call_id": "b"},
        ],
        "tools": [{"type": "function", "function": function}],
    }


def anthropic_form():
    made = [
        {"type": "tool_use", "id": c.id, "name": "weather", "input": json.loads(c.arguments)}
        for c in (OSLO, ROME)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": i, "content": r} for i, r in (("a", "snow"), ("b", "sun"))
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
        {"functionCall": {"name": "weather", "args": json.loads(c.arguments)}, "thoughtSignature": signature}
        for c in (OSLO, ROME)
    ]
    results = [{"functionResponse": {"name": "weather", "response": {"output": r}}} for r in ("snow", "sun")]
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


def test_a_model_without_tools_stops_the_run(connect, kind, server):
    server.respond = lambda prompt, body: Failure(400, "registry/gemma2 does not support tools")
    error = connect(kind)(tools=(WEATHER,))
    assert (error.action, "takes no tools" in error.message) == ("stop", True)


def test_one_bad_tool_costs_no_parameter(connect, kind, server):
    server.respond = lambda prompt, body: Failure(
        400, "Invalid schema for function 'heat': 'temperature' has no type"
    )
    ask = connect(kind, "claude-haiku-4-5")
    assert (ask(tools=(WEATHER,)).reason, ask.backend.rejected) == ("bad-request", set())


def native_schema(kind, body):
    if protocol(kind) == "gemini":
        return body["generationConfig"].get("responseJsonSchema")
    form = body.get("response_format", {}).get("json_schema") or body.get("output_config", {}).get(
        "format", {}
    )
    return form.get("schema")


def test_a_schema_is_structured_output_until_the_server_refuses_it(connect, kind, server):
    schema = {**CITY, "additionalProperties": False}
    ask = connect(kind)
    ask("Where?", schema=json.dumps(schema))
    assert (native_schema(kind, server.requests[0]), server.prompts) == (schema, ["Where?"])

    refusal = Failure(400, "Structured output is not available for this model")
    server.respond = lambda prompt, body: refusal if native_schema(kind, body) else "{}"
    assert ask("Where?", schema=json.dumps(schema)).action == "retry"
    assert ask("Where?", schema=json.dumps(schema)).text == "{}"
    assert json.dumps(schema) in server.prompts[-1]
    assert "written into the prompt" in ask.backend.details()["warnings"][0]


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


def test_a_call_that_gemini_could_not_write_is_the_models_answer(connect, server):
    server.respond = lambda prompt, body: Completion(None, "MALFORMED_FUNCTION_CALL")
    [call] = connect(GeminiBackend)(tools=(WEATHER,)).tool_calls
    with pytest.raises(json.JSONDecodeError):
        json.loads(call.arguments)
