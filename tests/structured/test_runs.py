"""Whole runs with structured answers: planted faults are found, and sound models are not accused."""

import csv
import json
import re
from pathlib import Path
from random import Random

import pytest

import metal
from metal import Task
from metal.testing import assert_robust
from tests.support.server import calls

JSON = Task("invoice", "{text}", answer="json")
INVOICES = [f"The garden centre sent invoice {100 + number} yesterday" for number in range(30)]
QUIZ = [{"question": f"Which is {n}?", "options": [f"n{n}", "x", "y"], "answer": "A"} for n in range(40)]
APP = """
import json, re

def extraction(text):
    return {"number": re.findall(r"\\d+", text)[0], "shouted": text.isupper()}

def tools(text, tools):
    name = tools[0].get("function", tools[0])["name"]
    return json.dumps({"name": name, "arguments": {"length": len(text)}})

def choice(options):
    return "A"
"""
FAULTS = {"extraction": "uppercase", "tools": "shuffle-tools", "choice": "shuffle-options"}


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines(keepends=True)))


def number(text):
    return int(re.search(r"\d{3}", text)[0])


def run(task, model, data, **settings):
    return metal.run(task, model, data, **{"quiet": True, "no_cache": True, "overwrite": True, **settings})


def remarks(cli, folder):
    return " ".join(cli("evaluate", folder, "--no-measures", "--verbose").output.split())


@pytest.mark.parametrize(("limit", "code"), [(0.1, 1), (0.6, 0)])
def test_an_unstable_field_does_not_hide_a_fault_in_another(limit, code):
    rng = Random(0)

    def model(text):
        return {"id": rng.random(), "lines": [{"total": number(text) + (number(text) % 2) * text.isupper()}]}

    result = run(JSON, model, INVOICES, perturb="uppercase,lowercase", fail_above=limit, out="run")
    assert (list(result.summary.conclusion), result.exit_code) == (["fault", "none-seen"], code)
    fields = {(row["perturbation"], row["field"]): row for row in table("run/fields.csv")}
    broken = fields["uppercase", "lines.*.total"]
    assert (broken["held"], broken["violated"], broken["noise"]) == ("15", "15", "0")
    assert fields["lowercase", "lines.*.total"]["violated"] == "0"
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "left out of the comparison: the field id." in page
    assert 'title="15 of 30 pairs"' in page


def test_a_changing_id_confirms_nothing_and_does_not_mislead_shrinking():
    rng = Random(0)

    def model(text):
        return {"id": rng.random(), "is_invoice": "invoice" in text}

    result = run(JSON, model, INVOICES, perturb="typo", shrink=True, confirm=True, out="run")
    real = ~result.verdicts.perturbed_input.str.contains("invoice")
    assert real.any()
    assert list(result.verdicts.confirmation) == ["confirmed" if broken else "" for broken in real]
    causes = {row["cause"] for row in table("run/shrunk.csv") if row["status"] == "minimal"}
    assert causes == {"editing the word 'invoice'"}


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_many_fields_is_no_fault(seed):
    rng = Random(seed)

    def model(text):
        return {"total": number(text), **{f"f{n}": rng.random() < 0.03 * n for n in range(12)}}

    result = run(JSON, model, INVOICES, perturb="uppercase,lowercase,add-spaces")
    assert set(result.summary.finding) == {"within-noise"}


def test_invalid_json_and_a_broken_schema_are_violations_and_repairs_are_counted(cli):
    replies = ['{"total": 1,}', "No idea.", '{"total": "many"}']

    def model(text):
        return replies[number(text) % 3] if text.isupper() else '{"total": 1}'

    schema = {"properties": {"total": {"type": "number"}}}
    task = Task("t", "{text}", answer="json", schema=schema, compare={"totl": "ignore"})
    result = run(task, model, INVOICES[2:5], perturb="uppercase", out="run")
    assert list(result.verdicts.reason.fillna("")) == ["", "invalid-json", "schema-broken"]
    assert list(result.verdicts.changed_fields.fillna("")) == ["", "", "total"]
    assert "repaired in 1 of the 4 replies" in remarks(cli, "run")
    assert "[compare] names 'totl'" in remarks(cli, "run")


@pytest.mark.parametrize("biased", [False, True])
def test_a_preference_is_told_from_noise_though_every_right_answer_is_first(cli, biased):
    rng = Random(1)

    def model(options):
        if rng.random() < 0.4:
            return "C" if biased else rng.choice("ABC")
        return "ABC"[options.index(min(options))]

    run("choice", model, QUIZ, perturb="shuffle-options", variants=2, out="run")
    assert ("prefers C" if biased else "No preference stands out") in remarks(cli, "run")


def test_a_judge_gets_first_first_against_second_second(cli):
    def model(question, options):
        return "B" if question.startswith("Why") else "AB"[options.index(max(options))]

    run("judge", model, None, out="run")
    assert "held in 17, the first option won both times in 0 and the second in 3" in remarks(cli, "run")
    shares = [(row["chosen"], row["expected"]) for row in table("run/positions.csv")]
    assert shares == [("0.425", "0.5"), ("0.575", "0.5")]


def test_a_model_stuck_on_one_letter_is_not_called_stable(cli):
    run("choice", lambda options: "B", None, perturb="typo", out="run")
    assert "chose B for 24 of 24 inputs" in remarks(cli, "run")


@pytest.mark.parametrize("task", FAULTS)
def test_every_command_works_with_each_kind(cli, task):
    Path("app.py").write_text(APP)
    asking = ("--task", task, "--llm", f"python:app:{task}", "--perturb", FAULTS[task], "--limit", 8)
    assert cli("run", *asking, "--shrink", "--confirm", "--fail-above", 0.1, "--out", "a").exit_code == 1
    violations = [row for row in table("a/verdicts.csv") if row["verdict"] == "violated"]
    assert len(table("a/shrunk.csv")) == len(violations) == 8
    assert cli("evaluate", "a", "--no-measures", "--out", "b").exit_code == 1
    assert table("b/verdicts.csv") == table("a/verdicts.csv")
    assert cli("compare", "a", "b", "--out", "c").exit_code == 0
    assert len(table("c/answers.csv")) == 8
    assert cli("suite", "a", "--out", "suite.jsonl").exit_code == 0
    assert cli("replay", "suite.jsonl", "--llm", f"python:app:{task}", "--out", "d").exit_code == 1
    assert cli("report", "a").exit_code == 0


def test_an_assertion_passes_a_sound_model_and_fails_an_order_dependent_one():
    settings = {"task": "choice", "inputs": QUIZ, "perturb": "shuffle-options"}
    assert_robust(llm=lambda options: json.dumps({"answer": min(options)}), **settings)
    with pytest.raises(AssertionError, match="shuffle-options"):
        assert_robust(llm=lambda options: "A", **settings)


@pytest.mark.parametrize("task", ["extraction", "tools", "rag", "choice", "judge"])
def test_each_task_runs_as_it_stands_on_a_hosted_model(cli, server, monkeypatch, task):
    def respond(prompt, body):
        if task == "tools":
            return calls((body["tools"][0]["function"]["name"], {}))
        return '{"total": 1}' if task == "extraction" else "A"

    server.respond = respond
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-for-loopback")
    done = cli("run", "--task", task, "--llm", "gpt", "--base-url", server.url, "--limit", 3, "--out", "a")
    broken = {row["reason"] for row in table("a/verdicts.csv") if row["verdict"] == "violated"}
    expected = {"tools": {"tool-changed"}, "choice": {"same-position"}, "judge": {"same-position"}}
    assert (done.exit_code, broken) == (0, expected.get(task, set()))


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q?", "contexts": ["x", "y"], "ground_truth": "x"},
        {"user_input": "Q?", "reference_contexts": ["z"], "retrieved_contexts": ["x", "y"]},
        {"input": "Q?", "actual_output": "x", "context": ["z"], "retrieval_context": ["x", "y"]},
    ],
)
def test_a_function_gets_the_retrieved_passages_of_ragas_and_deepeval_as_a_list(row):
    seen = []
    run(
        "rag",
        lambda question, passages: seen.append((question, passages)) or "x",
        [row],
        perturb="shuffle-items",
    )
    assert ("Q?", ["x", "y"]) in seen
    assert ("Q?", ["y", "x"]) in seen


def test_shrinking_drops_whole_items_and_undoes_moves():
    task = Task("t", "{p}", fields=("p",), lists=("p",), answer="json")
    items = [f"Fact {letter} is here." for letter in "abcdef"]
    result = run(
        task,
        lambda p: [p[0].startswith("Fact a")],
        [{"p": items}],
        perturb="shuffle-items",
        shrink=True,
        out="run",
    )
    [shrunk] = table("run/shrunk.csv")
    order = [line.partition(": ")[2] for line in shrunk["shrunk_input"].splitlines()]
    assert (sorted(order), shrunk["edits_after"], result.exit_code) == (items, "1", 0)
    assert order[0] != items[0]


def test_shrinking_never_splices_a_plugins_rewrite():
    @metal.perturbation
    def flip(text, rng):
        return "\n".join(reversed(text.splitlines()))

    facts, seen = ["The capital of Egypt is Cairo.", "The capital of Spain is Madrid."], []

    def model(text):
        seen.extend(text.splitlines())
        return {"first": text.startswith(facts[0])}

    result = run(JSON, model, ["\n".join(facts)], perturb=[flip], shrink=True, no_controls=True)
    assert (list(result.verdicts.verdict), set(seen)) == (["violated"], set(facts))


@pytest.mark.model
@pytest.mark.parametrize("frame", ["%s", "```json\n%s\n```"])
def test_json_in_a_text_task_is_compared_field_by_field(frame):
    def model(text):
        return frame % f'{{"invoice": {number(text)}, "paid": {str(text.isupper()).lower()}}}'

    result = run(Task("t", "{text}", answer="text"), model, INVOICES[:6], perturb="uppercase,lowercase")
    assert list(result.summary.violated) == [6, 0]
    assert set(result.violations.changed_fields) == {"paid"}
