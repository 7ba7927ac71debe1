"""Lists, options, conversations, tools and schemas, in data and in task files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import MetalError, Record, Task
from metal.core.messages import Message, Tool, ToolCall
from metal.core.settings import Settings
from metal.inputs.records import load_records
from metal.inputs.task_file import check_task, task_from_data, task_to_data
from metal.toolkit import load_task, read_records

RAG = Task("rag", "{passages} {question}", ("question", "passages"), "text", lists=("passages",))
QA = Task("qa", "{context} {question}", ("question", "context"), "text", optional=("context",))
CHOICE = Task("choice", "{question} {options}", ("question", "options"), "choice", options="options")
CHAT = Task("chat", fields=("messages",), answer="text", messages="messages")
TOOLS = Task("tools", "{text}", answer="tool-call")
PARAMETERS = {"type": "object", "properties": {"days": {"type": "number"}}}
WEATHER = {"name": "weather", "description": "Forecast.", "parameters": PARAMETERS}
USER = {"role": "user", "content": "Hi"}


def one(row, task):
    """The row's input, which must be the same from Python and from each kind of file."""
    frame = pd.DataFrame([row])
    frame.to_csv("a.csv", index=False)
    Path("a.jsonl").write_text(json.dumps(row))
    [record] = read_records([row], task)
    assert (
        read_records("a.jsonl", task) == read_records("a.csv", task) == read_records(frame, task) == [record]
    )
    return record


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q", "passages": ["It's", "b"]},
        {"user_input": "Q", "retrieved_contexts": ["It's", "", "b"]},
        {"input": "Q", "context": None, "retrieval_context": ["It's", "b"]},
        {"question": "Q", "contexts": [{"text": "It's", "score": 1}, {"page_content": "b"}]},
        {"question": "Q", "passages": str(np.array(["It's", "b"]))},
        {"question": "Q", "passage_1": "It's", "passage_2": "b", "passage_3": None},
        {"question": "Q", "passages.1": "It's", "passages.2": "b"},
        {"messages": [{"role": "user", "content": "Q"}], "passages": ["It's", "b"]},
    ],
)
def test_lists(row):
    assert one(row, RAG).fields == {"question": "Q", "passages.1": "It's", "passages.2": "b"}


def test_a_text_is_a_list_of_one_and_parquet_holds_real_lists():
    assert one({"question": "Q", "context": "[1] Oslo"}, RAG).fields["passages.1"] == "[1] Oslo"
    pd.DataFrame({"question": ["Q"], "passages": [["a", "b"]]}).to_parquet("a.parquet")
    assert read_records("a.parquet", RAG) == read_records(pd.read_parquet("a.parquet"), RAG)
    assert read_records("a.parquet", RAG)[0].fields["passages.2"] == "b"


@pytest.mark.parametrize(
    "options",
    [
        {"options": [7, "no"]},
        {"choices": ["A) 7", "(b) no"]},
        {"options": {"B": "no", "A": "7"}},
        {"choices": {"text": ["7", "no"], "label": ["A", "B"]}},
        {"options": "A. 7\nB. no"},
        {"A": "7", "B": "no", "C": ""},
        {"Option 1": "7", "Option 2": "no"},
        {"answer_a": "7", "answer_b": "no"},
    ],
)
def test_options(options):
    record = one({"question": "Q", **options, "answer": "B"}, CHOICE)
    assert record == Record("1", {"question": "Q", "options.1": "7", "options.2": "no"}, "B")


def test_a_context_is_sent_or_named():
    assert one({"question": "Q", "contexts": ["a", "b"]}, QA).fields["context"] == "a\n\nb"
    assert read_records([{"question": "Q", "context": ["a"]}], QA)[0].fields["context"] == '["a"]'
    row = {"question": "Q", "options": ["a", "b"], "context": "C"}
    assert (
        "'context', which the task 'choice' does not"
        in load_records([row], CHOICE, Settings())[1]["warnings"][0]
    )
    assert not load_records([{**row, "retrieval_context": ["d"]}], RAG, Settings())[1]["warnings"]


CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"days": 1}'}}


@pytest.mark.parametrize(
    "row",
    [
        {
            "messages": [
                {"role": "developer", "content": "Be brief."},
                {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
                {"role": "assistant", "content": None, "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "c1", "content": "Sun"},
                {"role": "user", "content": "So?"},
                {"role": "assistant", "content": "Sunny."},
            ],
            "tools": [{"type": "function", "function": WEATHER}],
        },
        {
            "system": "Be brief.",
            "messages": [
                USER,
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": {"days": 1}}],
                },
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Sun"}]},
                {"role": "user", "content": "So?"},
                {"role": "assistant", "content": [{"type": "text", "text": "Sunny."}]},
            ],
            "tools": [{"name": "weather", "description": "Forecast.", "input_schema": PARAMETERS}],
        },
    ],
    ids=["openai", "anthropic"],
)
def test_a_conversation_reaches_the_request_as_turns(row):
    record = one(row, CHAT)
    request = CHAT.request(record.fields)
    assert (request.system, request.prompt, record.label) == ("Be brief.", "So?", "Sunny.")
    assert request.history == (
        Message("user", "Hi"),
        Message("assistant", "", (ToolCall("weather", '{"days": 1}', "c1"),)),
        Message("tool", "Sun", (), "c1"),
    )
    assert request.tools == (Tool("weather", "Forecast.", json.dumps(PARAMETERS)),)
    assert read_records([record], CHAT) == [record]


def test_a_closing_call_is_the_label():
    record = one({"messages": [USER, {"role": "assistant", "tool_calls": [CALL]}]}, CHAT)
    assert json.loads(record.label) == [{"name": "weather", "arguments": {"days": 1}}]


def test_conversations_that_cannot_be_sent_are_skipped():
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}
    rows = [{"messages": turns} for turns in ([{"role": "assistant", "content": "Hi"}], [image], [USER])]
    records, facts = load_records(rows, CHAT, Settings())
    assert [record.id for record in records] == ["3"]
    assert "no user turn (item 1)" in facts["warnings"][0]
    assert "not text (item 2)" in facts["warnings"][1]


def test_pythons_type_names_in_tools_become_json_schemas():
    tool = {**WEATHER, "parameters": {"type": "dict", "properties": {"days": {"type": "float"}}}}
    [sent] = TOOLS.request(one({"text": "Hi", "tools": [tool]}, TOOLS).fields).tools
    assert json.loads(sent.parameters) == PARAMETERS


def test_the_subjects_name_is_a_note():
    row = {"resume": "A CV", "Full name": "Ada Quill"}
    assert one(row, Task("t", "{text}", role="subject")).fields == {"text": "A CV", "@note.name": "Ada Quill"}
    assert one(row, Task("t", "{text}")).fields == {"text": "A CV"}


@pytest.mark.parametrize(
    ("task", "row", "message"),
    [
        (RAG, {"question": "Q", "passages": '["a", "b'}, "item 1: 'passages' begins like a list"),
        (RAG, {"question": "Q", "passages": [{"url": "x"}]}, "without 'text'.*keys are url"),
        (RAG, {"question": "Q", "passages": []}, "nothing in 'passages'"),
        (CHOICE, {"question": "Q", "options": "yes, no"}, "from 2 to 26 options.*has 1"),
        (CHOICE, {"question": "Q", "options": list(range(27))}, "has 27"),
        (CHAT, {"messages": [USER, {"role": "coach", "content": "x"}]}, "number 2, whose role is 'coach'"),
        (TOOLS, {"text": "Hi"}, "no 'tools' column"),
        (TOOLS, {"text": "Hi", "tools": [WEATHER, WEATHER]}, "two tools called 'weather'"),
        (TOOLS, {"text": "Hi", "tools": [{"name": "a", "parameters": {"required": 1}}]}, r"at \$.required"),
    ],
)
def test_bad_values_name_their_place_and_cause(task, row, message):
    with pytest.raises(MetalError, match=message):
        read_records([row], task)


KEYS = "role content text type name function parameters tool_calls properties $ref parts title A".split()
VALUES = st.recursive(
    st.sampled_from([None, 1, True, "", "user", "assistant", "object", "tool_result", "#/A", "x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES)
def test_any_value_gives_a_request_or_a_message(value):
    for task, column in ((RAG, "passages"), (CHOICE, "options"), (CHAT, "messages"), (TOOLS, "tools")):
        try:
            [record] = read_records([{"question": "Q", column: value}], task)
        except MetalError as error:
            outcome = "the data" in str(error)
        else:
            outcome = task.request(record.fields).prompt is not None
        assert outcome


def task_file(content):
    Path("tasks").mkdir(exist_ok=True)
    Path("tasks/t.toml").write_text(content if "messages" in content else 'prompt = "{text}"\n' + content)
    return check_task(load_task("tasks/t.toml"))


def test_schemas_and_tools_come_from_files_text_or_tables():
    Path("tasks").mkdir()
    Path("tasks/s.json").write_text(json.dumps({"name": "n", "schema": PARAMETERS}), encoding="utf-16")
    Path("tasks/tools.json").write_text(json.dumps({"tools": [{"type": "function", "function": WEATHER}]}))
    for content in (
        'schema = "s.json"',
        f"schema = '{json.dumps(PARAMETERS)}'",
        '[schema]\ntype = "object"\nproperties.days.type = "number"',
    ):
        task = task_file(content)
        assert (task.answer, task.schema) == ("json", PARAMETERS)
    task = task_file('tools = "tools.json"\n[compare]\nname = "Ignore"\ntotal.sum = 0.01')
    assert (task.answer, task.tools) == ("tool-call", [WEATHER])
    assert task.compare == {"name": "ignore", "total.sum": 0.01}
    assert task_to_data(task_from_data(task_to_data(task), "run.json")) == task_to_data(task)
    assert check_task(Task("t", "{text}", answer="json", schema=Path("tasks/s.json"))).schema == PARAMETERS


def test_a_chat_needs_no_prompt_and_a_choice_may_have_labels():
    assert task_file('messages = "log"\nperturb = ["log.user", "log.2"]').fields == ("log",)
    assert task_file('options = "text"\nlabels = ["tie"]').answer == "choice"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('schema = "missing.json"', "no file tasks/missing.json"),
        ("""schema = '{"vendor": "string"}'""", "is not a JSON Schema"),
        ("""schema = '{"type": "objekt"}'""", r"not a valid JSON Schema: at \$.type"),
        ("""schema = '{"$ref": "other.json"}'""", "'other.json', which is not within it"),
        ("""schema = '{"$ref": "#/$defs/a"}'""", "not within it"),
        ('tools = [{description = "x"}]', "number 1, without a 'name'"),
        ('lists = ["pasages"]', "'lists' names 'pasages', which is not a field"),
        ('answer = "choice"', "needs the field that holds its options"),
        ('options = "text"\nanswer = "score"', "'options' needs answer = \"choice\""),
        ('wordings = ["Say {txt}"]', "wording 1 lacks {text}"),
        ('wordings = ["{text} {more}"]', "wording 1 has {more}"),
        ('answer = "json"\n[compare]\ntotal = "roughly"', "gives 'total' the rule 'roughly'"),
        ('answer = "json"\n[compare]\ntotal = -1', "a tolerance of 0 or more"),
        ('answer = "json"\n[compare]\nsample = "a.csv"', r"stands below \[compare\]"),
        ('answer = "jsno"', "Did you mean 'json'"),
        ('messages = "m"\nperturb = ["m.last"]', "comes a number from 1 or a role"),
        ('messages = "m"\nfields = ["m", "extra"]', "never see 'extra'"),
    ],
)
def test_task_mistakes(content, message):
    with pytest.raises(MetalError, match=message):
        task_file(content)


def test_a_stored_task_names_no_file():
    Path("s.json").write_text(json.dumps(PARAMETERS))
    for key, answer in (("schema", "json"), ("tools", "tool-call")):
        with pytest.raises(MetalError, match=f"run.json: '{key}' is not a"):
            task_from_data({"prompt": "{text}", "answer": answer, key: "s.json"}, "run.json")
    assert task_from_data({"prompt": "{text}", "sample": "s.json"}, "run.json").sample is None


def test_loading_a_task_does_not_import_jsonschema():
    task_file(f"schema = '{json.dumps(PARAMETERS)}'")
    script = "import sys, metal.toolkit as t; t.load_task('tasks/t.toml'); print('jsonschema' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
