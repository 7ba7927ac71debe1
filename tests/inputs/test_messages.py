"""Logs in each provider's and framework's shape give the same messages."""

import json
from dataclasses import replace

import pytest

from metal import Message, MetalError, Task, ToolCall
from metal.core.paths import conversation
from metal.core.settings import Settings
from metal.inputs.records import load_records

CHAT = Task("chat", fields=("messages",), answer="text", messages="messages")
RAG = Task("rag", "{passages} {question}", ("question", "passages"), "text", lists=("passages",))
ASK, FOUND, OSLO = "where is my parcel", "at the depot", {"city": "Oslo"}
USER = {"role": "user", "content": ASK}
CALL = {"id": "c", "type": "function", "function": {"name": "track", "arguments": json.dumps(OSLO)}}
RESULT = {"role": "tool", "content": FOUND, "tool_call_id": "c"}
USE = {"type": "tool_use", "id": "c", "name": "track", "input": OSLO}


def read(row, task=CHAT):
    [record], facts = load_records([row], task, Settings())
    return record, facts["warnings"]


def turns(row):
    return conversation(read(row if isinstance(row, dict) else {"messages": row})[0].fields, "messages")


def said(role, *parts):
    return {"role": role, "content": list(parts)}


def constructed(name, **members):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": members}


LOGS = {
    "sharegpt": [
        {"from": "human", "value": ASK},
        {"from": "function_call", "value": json.dumps({"name": "track", "arguments": OSLO})},
        {"from": "observation", "value": FOUND},
    ],
    "vercel": [
        USER,
        said("assistant", {"type": "tool-call", "toolCallId": "c", "toolName": "track", "input": OSLO}),
        said("tool", {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": FOUND}}),
    ],
    "vercel-ui": [
        {"role": "user", "parts": [{"type": "text", "text": ASK}]},
        said(
            "assistant",
            {"type": "step-start"},
            {"type": "tool-track", "toolCallId": "c", "input": OSLO, "output": FOUND},
        ),
    ],
    "inspect": [
        USER,
        {"role": "assistant", "tool_calls": [{"id": "c", "function": "track", "arguments": OSLO}]},
        RESULT,
    ],
    "opentelemetry": [
        {"role": "user", "parts": [{"type": "text", "content": ASK}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "fc", "name": "track", "arguments": OSLO}],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "call", "response": FOUND}]},
    ],
    "responses": [
        USER,
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "track", "arguments": json.dumps(OSLO)},
        {"type": "function_call_output", "call_id": "c", "output": FOUND},
    ],
    "bedrock": [
        said("user", {"text": ASK}),
        said("assistant", {"toolUse": {"toolUseId": "c", "name": "track", "input": OSLO}}),
        said("user", {"toolResult": {"toolUseId": "c", "content": [{"text": FOUND}]}}),
    ],
    "old-openai": [
        USER,
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"role": "function", "name": "track", "content": FOUND},
    ],
    "call-listed-twice": [
        {"type": "human", "content": ASK},
        {"type": "ai", "content": [USE], "tool_calls": [{"id": "c", "name": "track", "args": OSLO}]},
        {"type": "tool", "content": FOUND, "tool_call_id": "c"},
    ],
    "call-among-extras": [USER, {"role": "assistant", "additional_kwargs": {"tool_calls": [CALL]}}, RESULT],
    "vercel-with-its-text-twice": [
        USER,
        {
            "role": "assistant",
            "content": " ",
            "parts": [{"type": "tool-invocation", "toolInvocation": {**USE, "result": FOUND}}],
        },
    ],
    "haystack": [
        said("user", {"text": ASK}),
        said("assistant", {"tool_call": {"tool_name": "track", "arguments": OSLO, "id": "c"}}),
        said("tool", {"tool_call_result": {"result": FOUND, "origin": {"id": "c"}, "error": False}}),
    ],
    "autogen": [
        {"type": "UserMessage", "content": ASK, "source": "user"},
        {"type": "AssistantMessage", "content": [{"id": "c", **CALL["function"]}]},
        {"type": "FunctionExecutionResultMessage", "content": [{"content": FOUND, "call_id": "c"}]},
    ],
    "semantic-kernel": [
        {"role": "user", "items": [{"content_type": "text", "text": ASK}]},
        {"role": "assistant", "items": [{"content_type": "function_call", "id": "c", **CALL["function"]}]},
        {"role": "tool", "items": [{"content_type": "function_result", "id": "c", "result": FOUND}]},
    ],
    "assistants-and-a-thought": [
        said("user", {"type": "text", "text": {"value": ASK, "annotations": []}}),
        {"role": "assistant", "channel": "analysis", "content": "They sound worried."},
        said("assistant", USE),
        RESULT,
    ],
    "gemini-without-a-role": [{"parts": [{"text": ASK}]}, said("model", USE), RESULT],
    "nested": [[USER], [{"role": "assistant", "tool_calls": [CALL]}, RESULT]],
    "pair-and-blank-turn": [["human", ASK], said("user", " "), said("assistant", USE), RESULT],
}


def langchain_messages():
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    call = AIMessage("", tool_calls=[{"id": "c", "name": "track", "args": OSLO}])
    return [HumanMessage(ASK), call, ToolMessage(FOUND, tool_call_id="c")]


def langchain_logs():
    from langchain_core.load import dumpd
    from langchain_core.messages import messages_to_dict

    messages = langchain_messages()
    return [messages_to_dict(messages), [dumpd(messages)], [m.model_dump() for m in messages], repr(messages)]


def pydantic_ai_logs():
    from pydantic_ai import messages as m

    messages = [
        m.ModelRequest([m.UserPromptPart(ASK)]),
        m.ModelResponse([m.ThinkingPart("Hm."), m.ToolCallPart("track", OSLO, "c")]),
        m.ModelRequest([m.ToolReturnPart("track", FOUND, "c")]),
    ]
    return [m.ModelMessagesTypeAdapter.dump_json(messages).decode()]


def is_the_exchange(found):
    [asked, calling, result] = found
    [call] = calling.tool_calls
    assert asked == Message("user", ASK)
    assert (calling.content, call.name, json.loads(call.arguments)) == ("", "track", OSLO)
    return result == Message("tool", FOUND, (), call.id)


@pytest.mark.parametrize("name", LOGS)
def test_each_shape_gives_a_question_a_call_and_its_result(name):
    assert is_the_exchange(turns(LOGS[name]))


@pytest.mark.parametrize("logs", [langchain_logs, pydantic_ai_logs])
def test_what_frameworks_really_write_does_too(logs):
    for log in logs():
        assert is_the_exchange(turns({"messages": log}))


def test_geminis_results_are_tied_by_name_and_its_thoughts_are_left_out():
    calls = [{"functionCall": {"name": name, "args": {}}, "thoughtSignature": "x"} for name in "ab"]
    results = [{"function_response": {"name": name, "response": {"of": name}}, "text": None} for name in "ba"]
    contents = [
        {"role": "user", "parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"text": "They sound worried.", "thought": True}, *calls]},
        {"role": "user", "parts": results},
    ]
    assert turns({"contents": contents})[1:] == [
        Message("assistant", "", (ToolCall("a"), ToolCall("b"))),
        Message("tool", '{"of": "a"}'),
        Message("tool", '{"of": "b"}'),
    ]


@pytest.mark.parametrize(
    "ties", [lambda id: {"id": id}, lambda id: {"additional_kwargs": {"tool_call_id": id}}]
)
def test_results_out_of_order_stay_with_their_calls(ties):
    results = [{"role": "tool", "content": f"of {id}", **ties(id)} for id in "ba"]
    found = turns([USER, said("assistant", {**USE, "id": "a"}, {**USE, "id": "b"}), *results])
    assert [(turn.content, turn.tool_call_id) for turn in found[2:]] == [("of b", "b"), ("of a", "a")]


def test_a_turn_that_holds_its_results_speaks_after_them():
    answer = {"role": "assistant", "content": "There.", "tools_called": [{**USE, "output": FOUND}]}
    assert is_the_exchange(turns([USER, answer]))
    assert read({"messages": [USER, answer]})[0].label == "There."


@pytest.mark.parametrize("history", [[["Hi", "Hello"]], [said("USER", "Hi"), said("CHATBOT", "Hello")]])
def test_a_history_goes_before_the_question(history):
    found = turns({"chat_history": history, "message": ASK})
    assert [turn[:2] for turn in found] == [("user", "Hi"), ("assistant", "Hello"), ("user", ASK)]
    assert "are not sent" in read({"input": [USER], "previous_response_id": "r"})[1][0]


def test_an_expected_message_is_its_text():
    assert read({"input": [USER], "expectedOutput": said("assistant", "There.")})[0].label == "There."


@pytest.mark.parametrize(
    "row",
    [
        {"preamble": "Be brief", "message": ASK},
        {"system": [{"type": "text", "text": "Be brief", "cache_control": {}}], "messages": [USER]},
        {"instructions": "Be brief", "input": [USER]},
        {"system_instruction": {"parts": [{"text": "Be brief"}]}, "messages": [USER]},
        {"contents": [USER], "config": {"systemInstruction": "Be brief"}},
        {"custom_id": "1", "body": {"system": [{"text": "Be brief"}], "messages": [USER]}},
        {"input": json.dumps(json.dumps({"system": "Be brief", "messages": [USER]}))},
    ],
)
def test_a_system_prompt_is_found_wherever_it_is_logged(row):
    assert turns(row) == [Message("system", "Be brief"), Message("user", ASK)]


@pytest.mark.parametrize(
    "data",
    [
        {"text": FOUND, "eta": "Friday"},
        [{"text": FOUND, "score": 1}],
        ["a", "b"],
        [],
        0,
        False,
        {"text": "a"},
    ],
)
def test_a_result_that_is_data_reaches_the_model_whole(data):
    assert json.loads(turns([USER, said("assistant", USE), {**RESULT, "content": data}])[2].content) == data


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ([USER, RESULT], "result without its call"),
        ([USER, said("assistant", USE), RESULT, RESULT], "result without its call"),
        ([{**USER, "images": ["AAAA"]}], "an image"),
        ([USER, {"role": "assistant", "utterance": "Soon."}, USER], "'utterance' but no 'content'"),
        ([{"role": "user", "content": {"text": ASK, "order": 7}}], "'text, order'"),
        ([USER, said("assistant", {"type": "hologram"})], "unknown type 'hologram'"),
        ([USER, {"role": "assistant", "content": "x", "tool_requests": [USE]}], "may hold tool calls"),
        ([USER, said("assistant", {"type": "tool_use", "name": "a", "payload": OSLO})], "'payload'"),
    ],
)
def test_a_log_that_would_be_altered_is_named_and_left_out(log, reason):
    with pytest.raises(MetalError, match=reason):
        turns(log)


def test_a_call_without_a_result_is_pointed_out():
    assert "result is not in the log" in read({"messages": [USER, said("assistant", USE), USER]})[1][0]


def test_an_agent_starts_at_the_turn_that_led_to_its_work():
    agent = Task("agent", fields=("messages",), answer="agent", messages="messages")
    refund = said("assistant", {**USE, "name": "refund"})
    log = [USER, refund, {**RESULT, "is_error": True}, said("user", "And?"), said("assistant", USE), RESULT]
    row = {"messages": [*log, said("user", "Thanks")], "tools": [{"name": "track"}, {"name": "refund"}]}
    fields = read(row, agent)[0].fields
    assert conversation(fields, "messages")[-1] == Message("user", "And?")
    assert json.loads(fields["@note.recorded"]) == [
        {"tool": "refund", "arguments": OSLO, "result": FOUND, "earlier": True, "error": True},
        {"tool": "track", "arguments": OSLO, "result": FOUND},
    ]
    writing = read(row, replace(agent, writes=("refund",)))[0]
    assert conversation(writing.fields, "messages") == [Message("user", ASK)]
    assert read({"messages": row["messages"]}, agent)[0].fields["messages.7.user"] == "Thanks"


def test_a_providers_own_tool_is_left_out_and_pointed_out():
    record, warnings = read({"messages": [USER], "tools": [{"type": "web_search"}, {"name": "track"}]})
    assert record.text.startswith("tools: track\n")
    assert "provider's own tool" in warnings[0]


@pytest.mark.parametrize(
    "row",
    [
        {"context": "Pool at 7.|Sauna at 10.", "retrieval_context": None},
        {"contexts": "[Doc(metadata={}, page_content='Pool at 7.'), Doc(page_content='Sauna at 10.')]"},
        {"contexts": "[Hit(node=Node(text='Pool at 7.'), score=np.float32(0.5)), Hit(text='Sauna at 10.')]"},
        {"documents": [["Pool at 7.", "Sauna at 10."]]},
        {"contexts": {"ids": [["1", "2"]], "documents": [["Pool at 7.", "Sauna at 10."]]}},
        {"contexts": [[{"page_content": "Pool at 7."}, 0.5], [{"metadata": {"text": "Sauna at 10."}}, 0.4]]},
        {"contexts": '{"Pool at 7.","Sauna at 10."}'},
        {"contexts": json.dumps(json.dumps(["Pool at 7.", "Sauna at 10."]))},
    ],
)
def test_passages_arrive_as_they_were_saved(row):
    record, warnings = read({"input": "When?", **row}, RAG)
    assert (record.fields["passages.1"], record.fields["passages.2"], warnings) == (
        "Pool at 7.",
        "Sauna at 10.",
        [],
    )


@pytest.mark.parametrize(
    "text", ["a|b", "a\n\nb", "('a', 'b')", "[1] a [2] b", "A.; B.", 'c("a", "b")', ['["a", "b"]']]
)
def test_passages_that_may_be_joined_are_pointed_out(text):
    assert "sent as one item" in read({"question": "When?", "context": text}, RAG)[1][0]
    assert not read({"question": "When?", "context": "The pool opens at 7, daily. Come early."}, RAG)[1]
