"""Expected answers for choices and JSON, and a person's verdicts on conversations."""

import json
from pathlib import Path

import pytest

from metal import Record, Task
from metal_adaptive.person import asked_text

CHOICE = {"question": "Which is red?", "options": ["rose", "sky"]}


@pytest.mark.parametrize(
    ("task", "row", "reply", "right", "wrong"),
    [
        ('prompt = "{question} {options}"\noptions = "options"', CHOICE, "A", "rose", "B"),
        (
            'prompt = "{text}"\nanswer = "json"',
            {"text": "Bill"},
            '{"total": 12.0}',
            {"total": 12},
            {"total": 13},
        ),
    ],
    ids=["choice", "json"],
)
def test_an_expected_answer_is_read_by_the_tasks_kind(cli, server, task, row, reply, right, wrong):
    Path("t.toml").write_text(task)
    rows = [{**row, "id": "right", "label": right}, {**row, "id": "wrong", "label": wrong}]
    Path("d.json").write_text(json.dumps(rows))
    server.respond = lambda prompt, body: reply
    model = ("--llm", "openai:mock", "--base-url", server.url)
    assert cli("adaptive", "--task", "t.toml", "--data", "d.json", *model, "--out", "out").exit_code == 0
    order = Path("out/order.csv").read_text(encoding="utf-8")
    assert "right,true" in order
    assert "wrong,false" in order


def test_conversations_that_end_alike_are_different_inputs():
    task = Task("chat", fields=("messages",), answer="text", messages="messages")
    turns = [
        {"messages.1.user": first, "messages.2.assistant": "Hi", "messages.3.user": "Why?"} for first in "ab"
    ]
    assert len({asked_text(task, Record("1", fields)) for fields in turns}) == 2
