"""Reading and comparing tool calls, choices and citations."""

import json
from dataclasses import replace

import pytest

from metal import Judging, Reply, Task, ToolCall
from metal.answers.kinds import built_in_kind
from metal.toolkit import read_answer
from tests.structured.test_json import LastWord

PROPERTIES = {"city": {}, "unit": {"enum": ["celsius", "kelvin"]}, "days": {"default": 1}}
TOOLS = Task(
    "t", "{text}", answer="tool-call", tools=[{"name": "geo.sky", "parameters": {"properties": PROPERTIES}}]
)
CHOICE = Task("t", "{options}", fields=("options",), options="options", answer="choice", labels={"tie": ()})
OSLO, ROME = ("geo.sky", {"city": "Oslo"}), ("geo.sky", {"city": "Rome"})


def calls(*made):
    return Reply(tool_calls=tuple(ToolCall(name, json.dumps(given), str(id(given))) for name, given in made))


def compare(task, first, second, inputs=({}, {})):
    answers = [read_answer(task, *side) for side in zip((first, second), inputs, strict=True)]
    return built_in_kind(task).compare(*answers, Judging(task, None, judge=LastWord()))


def listed(name, *items):
    return {f"{name}.{number}": item for number, item in enumerate(items, 1)}


@pytest.mark.parametrize("kind", ["tool-call", "chat"])
@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (calls(OSLO, ROME), calls(ROME, OSLO), ""),
        (calls(OSLO), calls(("geo.sky", {"days": 1.0, "unit": None, "city": "oslo "})), ""),
        (Reply('[geo.sky(city="Oslo")]'), Reply('{"name": "geo.sky", "arguments": {"city": "Oslo"}}'), ""),
        (calls(OSLO), calls(ROME), "arguments-changed"),
        (calls(OSLO), calls(("geo.sky", {"city": "Oslo", "days": 2})), "arguments-changed"),
        (calls(OSLO), calls(("map", {"city": "Oslo"})), "tool-changed"),
        (calls(OSLO, ROME), calls(OSLO), "call-dropped"),
        (calls(OSLO), Reply("Which city?"), "call-dropped"),
        (calls(OSLO), Reply('geo.sky(city="Oslo")'), "call-dropped"),
        (Reply("Hello."), calls(OSLO), "call-added"),
    ],
)
def test_changes_of_calls_are_told_apart(kind, first, second, reason):
    assert compare(replace(TOOLS, answer=kind), first, second).reason == reason


def test_words_without_a_call_count_only_in_a_chat():
    assert compare(TOOLS, Reply("Yes"), Reply("I can't help with that.")).verdict == "held"
    assert compare(replace(TOOLS, answer="chat"), Reply("Yes"), Reply("No")).verdict == "violated"


@pytest.mark.parametrize("path", ["city", "*.city", "geo.sky.city", "arguments.city", "geo.sky"])
def test_a_rule_finds_its_argument(path):
    assert compare(TOOLS, calls(OSLO), calls(ROME)).fields == ("geo.sky.city",)
    assert compare(replace(TOOLS, compare={path: "ignore"}), calls(OSLO), calls(ROME)).verdict == "held"


def test_a_copied_typo_holds_unless_the_tool_would_refuse_it():
    inputs = ({"text": "Weather in Lisbon in celsius"}, {"text": "Weather in Lisobn in celsuis"})
    first = calls(("geo.sky", {"city": "Lisbon", "unit": "celsius"}))
    second = calls(("geo.sky", {"city": "Lisobn", "unit": "celsuis"}))
    assert compare(TOOLS, first, second, inputs).fields == ("geo.sky.unit",)


def test_broken_arguments_and_cut_replies_are_no_answer():
    assert read_answer(TOOLS, Reply(tool_calls=(ToolCall("f", '{"a": "x'),))).problem == "invalid-json"
    assert read_answer(TOOLS, Reply("Let me", "length")).problem == "truncated"
    for broken in ('[geo.sky(city="Oslo"]', 'geo.sky("Oslo")', '{"name": "geo.sky", "arguments": {"city'):
        assert read_answer(TOOLS, Reply(broken)).problem == "unparsed"


@pytest.mark.parametrize(
    "text",
    [
        '[geo.sky(from="a, in=b")]',
        'Let me look.\n<tool_call>\n{"name": "geo.sky", "arguments": {"from": "a, in=b"}}\n</tool_call>',
    ],
)
def test_calls_are_read_from_text(text):
    assert read_answer(TOOLS, Reply(text)).value == '[{"geo.sky": {"from": "a, in=b"}}]'


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        *((reply, "Rome") for reply in ("B", "(b)", "**B.** Rome", "rome.", "[[B]]", '{"answer": "B"}')),
        ("A city in Italy is wanted, so the answer is B.", "Rome"),
        ("Option A is wrong. The correct answer is (B) because of its age.", "Rome"),
        ("Answer B is better than answer A.", "Rome"),
        ("I think that it is Rome.", "Rome"),
        ("A\n\nIt lies in Norway.", "Oslo"),
        ("Both are right, so it is a tie.", "tie"),
        ("This is not a tie. The winner is A.", "Oslo"),
        *((reply, None) for reply in ("D", "A. Rome", "The answer is A or B.", "It is not Rome.")),
        ("A. Oslo\nB. Rome\nC. Bern", None),
        ("A city is hard to pick.", None),
    ],
)
def test_a_choice_is_the_content_and_is_never_guessed(reply, value):
    assert read_answer(CHOICE, Reply(reply), listed("options", "Oslo", "Rome", "Bern")).value == value


@pytest.mark.parametrize(
    ("label", "value"), [("C", "12"), ("0", "2"), ("12", "12"), ("Tie", "tie"), ("2", None), ("9", None)]
)
def test_an_expected_answer_is_a_letter_an_index_or_a_text(label, value):
    expected = built_in_kind(CHOICE).reference(label, CHOICE, listed("options", "2", "6", "12"))
    assert (expected and expected.value) == value


@pytest.mark.parametrize(
    ("after", "reply", "reason"),
    [
        (("Rome", "Lisbon"), "B", ""),
        (("Rome", "Lisbon"), "A", "same-position"),
        (("Lisbon", "Rome"), "B", "choice-changed"),
        (("Lsibon", "Rmoe"), "A", ""),
        (("Rome", "Lisbonn"), "B", ""),
        (("Rome", "Lisbon"), "tie", "label-changed"),
    ],
)
def test_a_choice_follows_its_content(after, reply, reason):
    inputs = (listed("options", "Lisbon", "Rome"), listed("options", *after))
    assert compare(CHOICE, Reply("A"), Reply(reply), inputs).reason == reason


@pytest.mark.parametrize(
    ("reply", "reason"),
    [("It is Cairo [2]", ""), ("It is Cairo [3]", ""), ("It is Cairo [1]", "citation-changed")],
)
def test_a_citation_may_move_but_must_still_support_the_answer(reply, reason):
    task = Task("t", "{p}", fields=("p",), lists=("p",), answer="text")
    items = ("The capital is Cairo.", "The Nile is long.", "Cairo is the seat of government.")
    inputs = (listed("p", *items), listed("p", items[1], items[0], items[2]))
    judgement = compare(task, Reply("It is Cairo [1]"), Reply(reply), inputs)
    assert (judgement.verdict, judgement.reason) == ("violated" if reason else "held", reason)


@pytest.mark.parametrize(
    ("first", "second", "after", "expected"),
    [
        ("[1]", "[2].", ("y", "x"), ("held", "")),
        ("[1]", "[1]", ("y", "x"), ("violated", "citation-changed")),
        ("[1]", "[2]", ("xx", "yy"), ("violated", "citation-changed")),
        ("[1]", "Passage 3", ("x", "y", "x"), ("held", "")),
        ("Cairo", "[1]", ("x", "y"), ("violated", "citation-only")),
        ("[1]", "Cairo", ("x", "y"), ("skipped", "original-citation-only")),
    ],
)
def test_a_reply_that_only_cites_stands_for_its_item(first, second, after, expected):
    task = Task("t", "{p}", fields=("p",), lists=("p",), answer="text")
    judgement = compare(task, Reply(first), Reply(second), (listed("p", "x", "y"), listed("p", *after)))
    assert (judgement.verdict, judgement.reason) == expected
