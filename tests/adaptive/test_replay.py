import json
from pathlib import Path

import pytest

import metal
from metal_adaptive.replay import read_recording


def recording(*rows, **options):
    Path("r.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return read_recording("r.jsonl", **options)


@pytest.mark.parametrize(
    ("passed", "tau", "expected"),
    [
        (False, 0.5, False),
        ("FALSE", 0.5, False),
        (" pass ", 0.5, True),
        (0, 0.5, False),
        (1, 1, True),
        ([True, False], 0.5, True),
        ([True, False], 0.75, False),
        ([1, 1, 1, 0], 0.75, True),
        (0.6, 0.75, False),
        ("80%", 0.75, True),
    ],
)
def test_verdicts_are_read_against_tau(passed, tau, expected):
    assert recording({"id": 1, "input": "a", "passed": passed}, tau=tau).outcomes[0].passed is expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": 2, "input": "b"}, "'passed' is empty or missing"),
        ({"id": 2, "input": "b", "passed": "maybe"}, "'passed' is 'maybe'"),
        ({"id": 2, "input": "b", "passed": 2}, "'passed' is '2'"),
        ({"id": 2, "input": "b", "passed": []}, "'passed' is '\\[\\]'"),
        ({"id": 2, "passed": True}, "'input' is empty or missing"),
        ({"id": 1, "input": "b", "passed": True}, "the id '1' is also that of r.jsonl, line 1"),
    ],
)
def test_a_bad_line_is_named(row, message):
    with pytest.raises(metal.MetalError, match=f"r.jsonl, line 2: {message}"):
        recording({"id": 1, "input": "a", "passed": True}, row)


def test_a_missing_field_is_named():
    with pytest.raises(metal.MetalError, match="no 'passed' field; it has 'id', 'input', 'ok'"):
        recording({"id": 1, "input": "a", "ok": True})


def test_variables_are_joined_in_order_of_name_and_ids_default_to_rows():
    (case,) = recording({"input": {"b": "second", "a": 1}, "passed": True}).cases
    assert (case.id, case.text) == ("1", "1\nsecond")


def test_answer_pairs_are_kinds_only_where_answers_are_few():
    def kinds(targets):
        rows = [{"input": "x", "passed": False, "target": target, "prediction": "no"} for target in targets]
        return recording(*rows).outcomes[0].kinds

    assert kinds(["yes", "maybe"] * 5) == ("yes → no",)
    assert kinds(list("abcdefghij")) == ()
