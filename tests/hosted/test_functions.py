"""What a `python:` function is given, and what it may return."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import metal
from metal import Message, MetalError, ModelOptions, Request, Task, Tool, ToolCall
from metal.backends.applications.function import FunctionBackend
from metal.toolkit import conversation_fields

TURNS = [Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "Rain?")]
DICTS = [{"role": turn.role, "content": turn.content} for turn in TURNS]
CHAT = Task("chat", fields=("dialogue",), messages="dialogue", answer="text")
ABOUT_RAIN = CHAT.request(conversation_fields("dialogue", TURNS))
WITH_TOOLS = Request("Rain?", tools=(Tool("weather"),))
BARE = {"name": "weather", "arguments": {"city": "Oslo"}}
WRAPPED = {"type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [WRAPPED]}


def backend_of(function, task=None):
    backend = FunctionBackend("f", ModelOptions(), function)
    backend.task = task
    backend.prepare()
    return backend


def ask(function, request):
    [(_, reply)] = backend_of(function).ask_batch([request])
    return reply


@pytest.mark.parametrize(
    "function",
    [
        lambda messages: messages,
        lambda dialogue: dialogue,
        lambda anything: anything,
        lambda message, history: [*history, {"role": "user", "content": message}],
    ],
)
def test_a_function_gets_the_whole_conversation(function):
    assert json.loads(ask(function, ABOUT_RAIN).text) == DICTS


@pytest.mark.parametrize(
    "function", [lambda prompt: "", lambda text: "", lambda p: "", lambda text, history: ""]
)
def test_a_function_that_would_miss_turns_is_refused(function):
    challenge = Request("Sure?", fields=(("text", "Good"),), history=tuple(TURNS[:2]))
    with pytest.raises(MetalError, match="parameter named messages"):
        ask(function, challenge)


def test_a_callable_without_a_signature_is_refused_with_advice():
    with pytest.raises(MetalError, match="function of your own"):
        backend_of(max)


def test_the_system_prompt_comes_once():
    request = Request("Hi", "Be brief")
    assert ask(lambda messages: len(messages), request).text == "2"
    assert ask(lambda system, messages: f"{system} {len(messages)}", request).text == "Be brief 1"


def test_a_function_gets_lists_tools_and_the_schema():
    task = Task(
        "t", "{passages}", ("passages",), lists=("passages",), schema={"type": "object"}, tools=[BARE]
    )
    request = task.request({"passages.1": "a", "passages.2": "b"})
    reply = ask(
        lambda passages, tools, schema: json.dumps([passages, tools[0]["function"]["name"], schema]), request
    )
    assert json.loads(reply.text) == [["a", "b"], "weather", {"type": "object"}]
    assert '{"type": "object"}' in ask(lambda prompt: prompt, request).text


def test_a_function_keeps_its_own_tools_where_the_task_has_none():
    assert ask(lambda prompt, tools="mine": tools, Request("Hi")).text == "mine"


@pytest.mark.parametrize(
    ("function", "ignored"),
    [
        (lambda text: "", {"@prompt", "@system", "@tools"}),
        (lambda whole: "", {"@system", "@tools"}),
        (lambda prompt, system: "", {"@tools"}),
        (lambda messages, tools: "", set()),
    ],
)
def test_what_a_function_does_not_take_is_declared(function, ignored):
    assert backend_of(function, Task("t", "Rate: {text}")).ignores == ignored


@pytest.mark.parametrize(
    "result",
    [
        BARE,
        [BARE],
        WRAPPED,
        [WRAPPED],
        MESSAGE,
        {"tool_calls": [BARE]},
        {"choices": [{"message": MESSAGE}]},
        ToolCall("weather", '{"city": "Oslo"}'),
        [ToolCall("weather", {"city": "Oslo"})],
        Message("assistant", "", (ToolCall("weather", '{"city": "Oslo"}'),)),
        SimpleNamespace(content=None, tool_calls=[SimpleNamespace(function=SimpleNamespace(**BARE))]),
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "name": "weather", "input": {"city": "Oslo"}}],
        },
        {"role": "model", "parts": [{"function_call": {"name": "weather", "args": {"city": "Oslo"}}}]},
        {"type": "ai", "content": "", "tool_calls": [{"name": "weather", "args": {"city": "Oslo"}}]},
        {"object": "response", "output": [{"type": "function_call", **BARE}]},
    ],
)
def test_tool_calls_are_read_in_every_usual_shape(result):
    reply = ask(lambda prompt: result, WITH_TOOLS)
    assert (reply.text, reply.tool_calls) == ("", (ToolCall("weather", '{"city": "Oslo"}'),))


def test_an_sdk_message_is_read():
    from openai.types.chat import ChatCompletionMessage

    message = ChatCompletionMessage(role="assistant", content="Wait", tool_calls=[{"id": "1", **WRAPPED}])
    reply = ask(lambda prompt: message, WITH_TOOLS)
    assert (reply.text, reply.tool_calls) == ("Wait", (ToolCall("weather", '{"city": "Oslo"}', "1"),))


@pytest.mark.parametrize("result", [BARE, {"name": "Ann"}, {"role": "assistant"}, {"choices": ["a"]}, []])
def test_data_stays_json(result):
    reply = ask(lambda prompt: result, Request("Extract"))
    assert (json.loads(reply.text), reply.tool_calls) == (result, ())


def test_a_dataclass_is_json_unless_it_has_a_text_of_its_own():
    @dataclass
    class Invoice:
        total: int

    class Answer(Invoice):
        def __str__(self):
            return "twelve"

    assert ask(lambda prompt: Invoice(12), Request("")).text == '{"total": 12}'
    assert ask(lambda prompt: Answer(12), Request("")).text == "twelve"


def test_a_function_that_takes_text_gets_text_under_a_task_of_conversations():
    seen = []

    def named(text):
        seen.append(text)
        return "Yes."

    def typed(said: str):
        return named(said)

    settings = {"perturb": "uppercase", "judge": "embedding", "quiet": True, "no_controls": True}
    for function in (named, typed):
        metal.run("chat", function, ["Are you open?"], **settings)
    assert set(seen) == {"Are you open?", "ARE YOU OPEN?"}
    turns = [{"role": role, "content": "Hello"} for role in ("user", "assistant", "user")]
    with pytest.raises(metal.MetalError, match="parameter named messages"):
        metal.run("chat", named, [{"messages": turns}], **settings)
