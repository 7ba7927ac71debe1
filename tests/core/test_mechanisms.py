"""Cache keys, wider requests, paths and kinds of answer: what the features are built on."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal import Edit, FollowUp, Message, MetalError, Reply, Request, Task, Tool, ToolCall
from metal.planning.rewrites import accept_rewrite
from metal.storage import suite_file
from metal.storage.codec import decode_reply, encode_reply, key_maker
from metal.toolkit import Session, load_task

STORED = Path(__file__).parent / "stored"


@metal.perturbation
def cat_to_dog(text, rng):
    return text.replace("cat", "dog")


class Echo(metal.Backend):
    name = "echo"

    async def ask(self, request):
        return Reply(json.dumps([list(message[:2]) for message in request.messages]))


@pytest.mark.parametrize("prompt", ["Name the animal.", "Is it a cat or a dog?"])
def test_an_edit_to_a_field_that_the_prompt_leaves_out_is_asked(prompt):
    task = Task("animal", prompt, fields=("doc",), labels={"cat": (), "dog": ()})
    result = metal.run(task, lambda doc: doc, [{"doc": "cat"}], perturb=cat_to_dog, quiet=True)
    assert result.verdicts[["answer", "perturbed_answer", "verdict"]].values.tolist() == [
        ["cat", "dog", "violated"]
    ]


SHORT = st.text("ab", max_size=2)
TURNS = st.lists(st.builds(Message, st.sampled_from(["user", "assistant"]), SHORT), max_size=1).map(tuple)


@st.composite
def requests(draw):
    task = Task("t", draw(st.sampled_from(["{x}{y}", "{x} ab ba", "ab"])), fields=("x", "y"), answer="text")
    return replace(
        task.request({"x": draw(SHORT), "y": draw(SHORT)}),
        history=draw(TURNS),
        continuation=draw(TURNS),
        tools=draw(st.sampled_from([(), (Tool("a"),)])),
        schema=draw(st.sampled_from([None, "{}"])),
    )


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(requests(), min_size=2, max_size=20))
def test_different_requests_have_different_keys(drawn):
    key, by_key = key_maker({}), {}
    for request in drawn:
        content = replace(request, unshown=())
        assert by_key.setdefault(key(request, False), content) == content


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Task("x", "{text}"), "needs two or more"),
        (Task("x", "{text}", answer="poem"), "Unknown answer 'poem'"),
        (Task("x", "{text}", answer="text", max_tokens=0), "at least 1"),
        (Task("x", "{text}", answer="text", perturb=("txt",)), "Did you mean 'text'"),
    ],
)
def test_a_python_task_is_checked_before_any_call(task, message):
    with pytest.raises(MetalError, match=message):
        metal.run(task, lambda text: pytest.fail("asked"), ["A cat."])


def test_a_python_task_survives_run_json(cli):
    task = Task("animal", "Name it.", fields=("doc",), labels=["cat", "dog"], traits=("shorts",))
    metal.run(task, lambda doc: doc, [{"doc": "cat"}], perturb=cat_to_dog, out="run", quiet=True)
    assert cli("evaluate", "run", "--no-measures").exit_code == 0


def test_a_task_file_and_the_settings_accept_the_same_values():
    Path("t.toml").write_text('prompt = "{text}"\nlanguage = "yue"\n[thresholds]\nsts = -0.2\n')
    task = Session(task="qa", language="yue", threshold={"sts": -0.2}).task
    assert (task.language, task.thresholds["sts"]) == ("yue", -0.2)
    assert (load_task("t.toml").language, load_task("t.toml").thresholds["sts"]) == ("yue", -0.2)


def test_a_generators_reasoning_is_no_part_of_its_rewrite():
    assert accept_rewrite("A cat.", "", Reply("<thought>ok</thought>A dog.")) == ("A dog.", None)


def test_an_older_suite_opens_after_the_format_has_moved_on(monkeypatch):
    monkeypatch.setattr(suite_file, "FORMAT_VERSION", 7)
    assert suite_file.read_suite_info(STORED / "suite-1.jsonl").task.name == "sentiment"


def test_tool_calls_are_stored_only_when_there_are_any():
    reply = Reply("", tool_calls=(ToolCall("find", '{"a": 1}', "call_1"),))
    assert decode_reply(json.loads(json.dumps(encode_reply(reply)))) == reply
    assert len(encode_reply(Reply("yes"))) == 9


@pytest.mark.parametrize("more", [{"history": (Message("user", "Hi"),)}, {"tools": (Tool("find"),)}])
def test_an_old_back_end_is_refused_what_it_would_drop(more):
    with (
        Session(llm=Echo("m", metal.ModelOptions())) as session,
        pytest.raises(MetalError, match="cannot take"),
    ):
        session.ask([Request("Well?", **more)])


def test_a_back_end_without_structured_output_is_told_the_schema():
    with Session(llm=Echo("m", metal.ModelOptions())) as session:
        [reply] = session.ask([Request("Well?", schema='{"type": "array"}')])
    assert json.loads(reply.text)[0][1].endswith('schema:\n{"type": "array"}')


def test_an_edit_reaches_the_prompt_and_the_system_prompt_by_path():
    task = Task("t", "Text: {text}", answer="text", system="Be brief.")
    edits = {"@prompt": (Edit(0, 4, "TEXT"),), "@system": (Edit(3, 8, "kind"),)}
    request = task.request(FollowUp("p", None, edits).apply({"text": "{a}"}, task))
    assert (request.prompt, request.system, request.fields) == ("TEXT: {a}", "Be kind.", (("text", "{a}"),))


def test_a_plugin_brings_its_own_kind_of_answer(cli):
    Path("parity.py").write_text(
        "import metal\n"
        "class Parity(metal.AnswerKind):\n"
        "    name = 'parity'\n"
        "    def read(self, text, reply, task, fields):\n"
        "        return metal.Answer(reply, str(int(text) % 2))\n"
        "    def compare(self, a, b, judging):\n"
        "        return metal.Judgement('held' if a.value == b.value else 'violated')\n"
    )
    task, replies = Task("t", "{text}", answer="parity"), {"dog": 4, "a dog": 5}
    settings = {"plugin": "parity.py", "perturb": cat_to_dog, "out": "run", "quiet": True}
    result = metal.run(task, lambda text: replies.get(text, 2), ["cat", "a cat"], **settings)
    assert list(result.verdicts.verdict) == ["held", "violated"]
    assert cli("report", "run").exit_code == 0
