"""What a function returns is read through the same mapping as a log."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import CallError, Message, MetalError, Request, Tool
from metal.backends.applications.application import as_reply
from tests.inputs.test_messages import ASK, OSLO, RESULT, USE, USER, langchain_messages, said, turns

WITH_TOOLS = Request(ASK, tools=(Tool("track"),))


def results_with_a_call(city):
    arguments = {"city": city}
    use = {**USE, "input": arguments}
    return [
        [{"type": "text", "text": "Let me look."}, use],
        [
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "name": "track", "arguments": arguments},
        ],
        {
            "message": {
                "role": "assistant",
                "tool_calls": [{"function": {"name": "track", "args": arguments}}],
            }
        },
        {"output": {"message": said("assistant", {"toolUse": {"name": "track", "input": arguments}})}},
        {"messages": [{"type": "human", "content": ASK}, {"type": "ai", "content": [use]}]},
        {"messages": [USER, said("assistant", use), RESULT, said("assistant", "There.")], "step": "end"},
        [{"tool_name": "track", "args": arguments, "part_kind": "tool-call"}],
        {"text": "", "toolCalls": [{"toolName": "track", "input": arguments}]},
        {"tool": "track", "tool_input": arguments, "log": "Hm.", "type": "AgentAction"},
    ]


@pytest.mark.parametrize("result", results_with_a_call("Bergen"))
def test_a_functions_call_is_read_out_of_any_envelope(result):
    [call] = as_reply(result, WITH_TOOLS, (), "f").tool_calls
    assert (call.name, json.loads(call.arguments)) == ("track", {"city": "Bergen"})


def test_the_objects_of_sdks_are_read():
    from anthropic.types import TextBlock, ToolUseBlock
    from google.genai import types
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

    parts = [types.Part(text="Wait"), types.Part.from_function_call(name="track", args=OSLO)]
    for result in (
        [TextBlock(type="text", text="Wait"), ToolUseBlock(**USE)],
        types.GenerateContentResponse(candidates=[types.Candidate(content=types.ModelContent(parts))]),
        ModelResponse([TextPart("Wait"), ToolCallPart("track", OSLO)]),
        langchain_messages()[1].model_copy(update={"content": "Wait"}),
    ):
        reply = as_reply(result, WITH_TOOLS, (), "f")
        assert (reply.text, [call[:2] for call in reply.tool_calls]) == (
            "Wait",
            [("track", json.dumps(OSLO))],
        )


def test_an_agents_state_reads_as_its_closing_words_unless_data_is_wanted():
    state = {"messages": [USER, said("assistant", USE), RESULT, said("assistant", "There.")]}
    reply = as_reply(state, Request(ASK), (), "f")
    assert (reply.text, reply.tool_calls) == ("There.", ())
    assert json.loads(as_reply(state, Request(ASK), ("json",), "f").text) == state
    assert json.loads(as_reply({**state, "mood": "calm"}, Request(ASK), (), "f").text)["mood"] == "calm"


def test_commentary_is_not_the_answer():
    output = [{**said("assistant", "Let me see."), "phase": "commentary"}, said("assistant", "There.")]
    assert as_reply({"object": "response", "output": output}, Request(ASK), (), "f").text == "There."


@pytest.mark.parametrize(
    "result",
    [
        said("assistant", "Wait", {"type": "invoke", "target": "track"}),
        {"role": "assistant", "content": "Wait", "actions": [{"track": OSLO}]},
        [{"type": "text", "text": "Wait"}, {"track": OSLO}],
    ],
)
def test_a_call_of_an_unknown_shape_never_reads_as_no_call(result):
    with pytest.raises(CallError, match="cannot read"):
        as_reply(result, WITH_TOOLS, (), "f")


def test_what_an_application_adds_to_its_message_is_no_call_where_none_can_be_made():
    result = {**said("assistant", "There."), "actions": [{"label": "Track"}], "files": ["a"], "items": [{}]}
    assert as_reply(result, Request(ASK), (), "f").text == "There."


KEYS = (
    "role content text type name function tool_calls parts id toolUse data kwargs messages output lc".split()
)
WORDS = [None, 1, True, "", "user", "assistant", "tool", "text", "function_call", "tool_result", "x"]
VALUES = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES, st.sampled_from(["assistant", "tool", "function_call"]))
def test_any_value_gives_messages_or_a_named_problem(value, role):
    turn = {"role": role, "content": value}
    with suppress(MetalError):
        assert turns([USER, turn])[0] == Message("user", ASK)
    for result in (value, turn):
        with suppress(CallError):
            assert isinstance(as_reply(result, WITH_TOOLS, (), "f").text, str)
