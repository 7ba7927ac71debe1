"""`metal prioritize` on choices, lists and conversations, and its warning on lopsided pools."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from metal_prioritize.methods.auto import expected_shift
from tests.prioritize.helpers import pool_of, ranked_ids, read_rows, write_rows
from tests.support.server import Completion

CHOICE = 'prompt = "{question}\\n{options}\\nAnswer with a letter."\noptions = "options"'


@pytest.fixture
def prioritize(cli, server):
    def run(task, rows, respond, *options):
        Path("t.toml").write_text(task)
        Path("d.jsonl").write_text("\n".join(map(json.dumps, rows)))
        server.respond = respond
        model = ("--llm", "openai:mock", "--base-url", server.url)
        result = cli("prioritize", "--task", "t.toml", "--data", "d.jsonl", *model, "--out", "out", *options)
        assert result.exit_code == 0, result.output
        return result

    return run


def questions():
    """Two to four options, with the expected one given as its letter or its text."""
    for n in range(12):
        options = ["plum", "fig", "pear", "lime"][: 2 + n % 3]
        options.insert(n % 2, options.pop(1))
        answer = "fig" if n % 4 < 2 else "AB"[n % 2]
        yield {
            "id": n,
            "question": f"Which fruit is in the big crate {n + 10}?",
            "options": options,
            "answer": answer,
        }


def belief(prompt):
    """Sure of the fig, but for two crates, where it leans to the plum."""
    letters = {text: letter for letter, text in re.findall(r"^([A-D])\. (.*)$", prompt, re.MULTILINE)}
    if "fig" not in letters:
        return dict.fromkeys("ABCD", 0.25)
    shares = {"plum": 0.55, "fig": 0.4} if re.search(r"\b1[36]\b", prompt) else {"fig": 0.9}
    return {letter: shares.get(text, 0.02) for text, letter in letters.items()}


def respond(prompt, body):
    shares = belief(prompt)
    if "JSON" in prompt:
        return json.dumps(shares)
    return Completion(max(shares, key=shares.get), logprobs={k: math.log(p) for k, p in shares.items()})


@pytest.mark.parametrize("options", [(), ("--confidence", "stated"), ("--mucs", "--mutants", "2")])
def test_a_choices_faults_come_first(prioritize, options):
    result = prioritize(CHOICE, questions(), respond, "--budget", "2", *options)
    assert "2 of 12 answers are wrong" in result.stdout
    assert set(ranked_ids("out")[:2]) == {"3", "6"}
    assert list(read_rows("out/probabilities.csv")[0])[4:] == ["p_A", "p_B", "p_C", "p_D"]


def test_a_choices_sheet_shows_letters_and_takes_them(prioritize):
    prioritize(CHOICE, questions(), respond, "--budget", "2")
    rows = sorted(read_rows("out/sheet-1.csv"), key=lambda row: row["id"])
    assert (rows[0]["options"], rows[0]["predicted"]) == ("A. plum\nB. fig", "A")
    write_rows("out/sheet-1.csv", [{**rows[0], "label": "b"}])
    assert "1 of 1 answer is wrong" in prioritize(CHOICE, questions(), respond, "--labels", "out").stdout


def test_votes_on_a_choice_are_its_letters(prioritize):
    result = prioritize(CHOICE, questions(), respond, "--confidence", "votes", "--mutants", "2")
    assert "2 of 12 answers are wrong" in result.stdout


def test_a_letter_that_few_inputs_have_is_not_taken_for_bias():
    vectors = np.array([[0.5, 0.5, 0]] * 20 + [[1 / 3] * 3])
    pool = replace(pool_of(vectors), offered=vectors > 0)
    assert expected_shift(pool, vectors) == pytest.approx([0, 0, 0])


@pytest.mark.parametrize("labels", ["", 'labels = ["yes", "no"]'])
def test_mutants_edit_a_conversations_last_turn_and_keep_its_history(prioritize, server, labels):
    history = [{"role": "user", "content": "Hello there"}, {"role": "assistant", "content": "Good morning"}]
    rows = [
        {"messages": [*history[: 2 * n], {"role": "user", "content": "Is the shop open now?"}]}
        for n in (0, 1)
    ]
    stated = '{"yes": 0.75, "no": 0.25}'
    options = ("--mutants", "3", "--budget", "2", *(("--confidence", "stated") if labels else ()))
    prioritize(f'messages = "messages"\n{labels}', rows, lambda *_: stated if labels else "Yes", *options)
    sent = [request["messages"] for request in server.requests]
    assert {json.dumps(turns[:-1]) for turns in sent} == {"[]", json.dumps(history)}
    assert len({turns[-1]["content"] for turns in sent}) > 3
    assert any("assistant: Good morning" in row["messages"] for row in read_rows("out/sheet-1.csv"))


def test_mutants_edit_a_lists_items(prioritize, server):
    rows = [{"passages": ["The mill stands in the old town.", "Monks built it."][:n]} for n in (1, 2)]
    prioritize('prompt = "{passages}"\nlists = ["passages"]', rows, lambda *_: "Yes", "--budget", "2")
    assert len(server.requests) > 10
    assert {row["passages"].count("[") for row in read_rows("out/sheet-1.csv")} == {1, 2}


def test_a_tie_is_a_class_after_the_letters(cli):
    Path("judging.py").write_text("def ask(prompt): return 'tie'")
    options = ("--confidence", "votes", "--mutants", "2", "--limit", "3", "--out", "out", "--json")
    result = cli("prioritize", "--task", "judge", "--llm", "python:judging:ask", *options)
    assert json.loads(result.stdout)["classes"] == ["A", "B", "tie"]
    assert {row["predicted"] for row in read_rows("out/ranking.csv")} == {"tie"}
