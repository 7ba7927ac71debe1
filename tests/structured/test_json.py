"""JSON replies: read as models write them, and compared field by field."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import Judgement, Judging, Reply, Task
from metal.answers.kinds import built_in_kind
from metal.toolkit import Judge, read_answer

TASK = Task("t", "{text}", answer="json")
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
LONG = "The parcel was delivered to the front desk on "


class LastWord(Judge):
    """Two texts agree if they end alike."""

    def __init__(self):
        self.batches = []

    def compare(self, pairs):
        self.batches.append(len(pairs))
        same = [pair.first.split()[-1] == pair.second.split()[-1] for pair in pairs]
        return [Judgement("held" if agrees else "violated") for agrees in same]


def compare(first, second, task=TASK, inputs=({}, {}), **rules):
    task = replace(task, compare=rules)
    answers = [
        read_answer(task, Reply(json.dumps(value)), fields)
        for value, fields in zip((first, second), inputs, strict=True)
    ]
    return built_in_kind(task).compare(*answers, Judging(task, None, judge=LastWord()))


@pytest.mark.parametrize(
    ("reply", "repaired"),
    [
        ('{"b": 2.0, "a": "x"}', False),
        ('```json\n{"a": "x", "b": 2}\n```', False),
        ('Sure! As [1] says, it is {"a": "x", "b": 2}. Use {} for nothing.', False),
        ('<think>Perhaps {"a": "y"}?</think>{"a": "x", "b": 2}', False),
        ('The form is {"a": "...", "b": 0}, so:\n```\n{"a": "x", "b": 2}\n```', False),
        ("{'a': 'x', 'b': 2,}", True),
        ('{a: "x", // the name\n b: 2}', True),
        ('Here:\n{"a": "x", "b": 2', True),
        ('```\n{"a": x, "b": 1 + 1, "c": 3}\n```\nThat is:\n```\n{"a": "x", "b": 2}\n```', False),
    ],
)
def test_json_is_read_as_models_write_it(reply, repaired):
    answer = read_answer(TASK, Reply(reply))
    assert (answer.value, answer.data.repaired) == ('{"a": "x", "b": 2}', repaired)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (Reply("The total is 12, see [1]."), "invalid-json"),
        (Reply('{"inner": {"total": 1}, "note": "broke o'), "invalid-json"),
        (Reply('{"total": 12, "paid": '), "invalid-json"),
        (Reply("[" * 5000), "invalid-json"),
        (Reply('{"total": 12', "length"), "truncated"),
        (Reply("I'm sorry, I can't help with that."), "refusal"),
        (Reply('{"total": "12"}'), "schema-broken"),
    ],
)
def test_what_cannot_be_read_has_its_own_reason(reply, problem):
    assert read_answer(replace(TASK, schema=SCHEMA), reply).problem == problem


@pytest.mark.parametrize(
    "bare", ["6 * 100 = 600", "$1,250.50", "(1 + 2) / 3", "12 kg", "2026-03-01", "10:30"]
)
def test_repair_keeps_all_of_an_unquoted_value(bare):
    answer = read_answer(TASK, Reply(f"""{{"a": 'b: 1 + 1', "b": {bare}, "c": 2, // two\n"d": {bare}}}"""))
    assert answer.data.value == {"a": "b: 1 + 1", "b": bare, "c": 2, "d": bare}


def test_a_broken_schema_names_the_field():
    assert read_answer(replace(TASK, schema=SCHEMA), Reply('{"sum": 1}')).data.fields == ("total",)


@pytest.mark.parametrize(
    ("first", "second", "rules", "fields"),
    [
        ({"a": 12, "b": " Oslo"}, {"b": "OSLO ", "a": 12.0}, {}, ()),
        ({"a": {"b": [1, 2]}, "c": 1}, {"a": {"b": [1, 3]}, "d": 1}, {}, ("a.b.1", "c", "d")),
        ({"a": True, "b": 1, "c": None}, {"a": 1, "b": "1"}, {}, ("a", "b", "c")),
        ({"a": LONG + "Monday"}, {"a": "It came on Monday"}, {}, ()),
        ({"a": LONG + "Monday"}, {"a": LONG + "Friday"}, {}, ("a",)),
        ({"a": LONG + "Monday"}, {"a": "It came on Monday"}, {"a": "exact"}, ("a",)),
        ({"a": "Oslo"}, {"a": "oslo"}, {"a": "exact"}, ("a",)),
        ({"a": "on Monday"}, {"a": "Monday"}, {"a": "meaning"}, ()),
        ({"a": {"x": 1}, "b": 1}, {"b": 1}, {"a": "ignore"}, ()),
        ({"a": {"x": 1, "y": 1}}, {"a": {"x": 2, "y": 2}}, {"a": "ignore", "a.y": "exact"}, ("a.y",)),
        ({"a": [{"p": 0.3}, {"p": 1}]}, {"a": [{"p": 0.4}, {"p": 1.2}]}, {"a.*.p": 0.1}, ("a.1.p",)),
        ({"a": ["x", "y"]}, {"a": ["y", "x"]}, {}, ("a.0", "a.1")),
        ({"a": ["x", "y"]}, {"a": ["Y", "x"]}, {"a": "set"}, ()),
        ({"a": [{"n": 1, "p": 5}, {"n": 2}]}, {"a": [{"n": 2}, {"n": 1, "p": 6}]}, {"a": "set"}, ("a.0.p",)),
        ({"a": [1]}, {"a": [1, 2]}, {"a": "set"}, ("a",)),
    ],
)
def test_only_changes_that_count_are_named(first, second, rules, fields):
    judgement = compare(first, second, **rules)
    assert (judgement.verdict, judgement.fields) == ("violated" if fields else "held", fields)


def test_a_value_that_repeats_the_edit_holds_and_another_does_not():
    inputs = ({"text": "Bill from Harbor Lane to Oak"}, {"text": "Bill from Habror Lane to Oak"})
    assert compare({"v": "Harbor Lane"}, {"v": "Habror Lane"}, inputs=inputs).verdict == "held"
    assert compare({"v": "Harbor Lane"}, {"v": "Oak"}, inputs=inputs).verdict == "violated"


def test_a_cited_number_moves_with_its_passage():
    task = replace(TASK, lists=("p",))
    inputs = ({"p.1": "x", "p.2": "y", "p.3": "z"}, {"p.1": "z", "p.2": "x", "p.3": "y"})
    first = {"answer": "Oslo [1]", "sources": [1, 3], "count": 1}
    assert (
        compare(first, {"answer": "Oslo [2]", "sources": [1, 2], "count": 1}, task, inputs).verdict == "held"
    )
    assert compare(first, first, task, inputs).fields == ("answer", "sources.0")


def test_long_strings_reach_the_judge_in_one_batch():
    judge = LastWord()
    first, *others = (read_answer(TASK, Reply(json.dumps({"a": LONG + day}))) for day in "abcd")
    built_in_kind(TASK).prepare([(first, other) for other in others], Judging(TASK, None, judge=judge))
    assert judge.batches == [3]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.dictionaries(st.text("ab", min_size=1), VALUES, min_size=1), st.text('{}[]":,\\`a1 \n', max_size=30)
)
def test_any_object_survives_a_fence_and_no_text_crashes_the_reader(value, junk):
    answer = read_answer(TASK, Reply(f"Here it is:\n```json\n{json.dumps(value, indent=1)}\n```\nDone."))
    assert json.loads(answer.value) == value
    broken = read_answer(TASK, Reply(junk))
    assert (broken.value is None) != (broken.problem is None)
