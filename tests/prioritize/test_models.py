"""`metal prioritize --task`, with the real SDKs against a loopback server, and with a real model."""

import json
import math
import re
from pathlib import Path

import pytest

from metal_prioritize.generation import matches_reference
from tests.prioritize.helpers import ranked_ids, read_rows, write_rows
from tests.support.server import Completion, rejected

SIZE = 12


def belief(prompt):
    """The number in a text is the percentage for `positive`."""
    percent = re.search(r"\b\d\d\b", prompt)
    positive = int(percent[0]) / 100 if percent else 0.4
    return {"positive": positive, "negative": 0.99 - positive, "neutral": 0.01}


def states(prompt, body):
    return json.dumps(belief(prompt)) if "JSON" in prompt else "positive"


def gives_logprobs(prompt, body):
    return Completion(logprobs={label: math.log(p) for label, p in belief(prompt).items()})


@pytest.fixture
def ask(cli, server, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "test")
    rows = [{"id": n, "text": f"The big room cost {n} dollars", "label": "pos"} for n in range(60, 60 + SIZE)]
    write_rows("data.csv", rows)

    def run(respond, *options, llm="openai:mock", task="sentiment", code=0):
        server.respond = respond
        model = ("--llm", llm, "--base-url", server.url)
        result = cli(
            "prioritize", "--task", task, "--data", "data.csv", *model, "--out", "out", "--json", *options
        )
        assert result.exit_code == code, result.output
        return result.stderr if code else json.loads(result.stdout)

    return run


@pytest.mark.parametrize(
    ("respond", "llm", "source", "most_calls"),
    [
        (gives_logprobs, "openai:mock", "logprobs", SIZE),
        (states, "gemini:mock", "stated", SIZE),
        (states, "openai:mock", "stated", SIZE + 5),
        (
            lambda *call: rejected("logprobs") if "logprobs" in call[1] else states(*call),
            "openai:mock",
            "stated",
            SIZE + 10,
        ),
    ],
)
def test_the_source_is_the_best_that_the_model_offers(ask, server, respond, llm, source, most_calls):
    assert ask(respond, "--method", "maxp", llm=llm)["probability_source"] == source
    assert [float(row["score"]) for row in read_rows("out/ranking.csv")] == pytest.approx(
        [n / 100 for n in range(60, 60 + SIZE)]
    )
    calls = len(server.requests)
    assert calls <= most_calls
    ask(respond, "--method", "margin", llm=llm)
    assert len(server.requests) == calls


def test_one_shot_shows_an_example_of_each_label(ask, server):
    assert ask(states, "--confidence", "one-shot")["probability_source"] == "one-shot"
    assert {request["messages"][-1]["content"].count("Example: ") for request in server.requests} == {3}


def test_malformed_replies_are_repaired_or_counted(ask):
    replies = {"60": "Lovely!", "61": '{"positive": 80, "negative": 15, "neutral": 5}'}

    def respond(prompt, body):
        return next((reply for number, reply in replies.items() if number in prompt), states(prompt, body))

    facts = ask(respond, "--confidence", "stated")
    assert (facts["rejected"], facts["repaired"]) == ({"no-probabilities": 1}, {"renormalised": 1})
    assert "60" not in ranked_ids("out")


def test_a_model_that_only_names_labels_is_ranked_by_votes(ask):
    def respond(prompt, body):
        return "negative" if "65" in prompt and "big room" not in prompt else "positive"

    assert "--confidence votes" in ask(respond, code=3)
    ask(respond, "--confidence", "votes")
    assert ranked_ids("out")[0] == "65"


def test_the_probe_is_asked_only_when_auto_needs_it(ask, server):
    assert ask(gives_logprobs, "--class-prior", "uniform")["content_free"] is None
    assert len(server.requests) == SIZE
    assert ask(gives_logprobs)["content_free"] == pytest.approx([0.4, 0.59, 0.01])
    assert len(server.requests) == SIZE + 3


def test_a_dry_run_counts_every_call_and_a_budget_stops_resumably(ask, server):
    estimate = ask(gives_logprobs, "--mucs", "--dry-run")["calls"]
    assert not server.requests
    assert not Path("out").exists()
    assert "resumes" in ask(gives_logprobs, "--mucs", "--max-calls", 30, code=3)
    assert ask(gives_logprobs, "--mucs")["mutants"] > 9 * SIZE
    assert len(server.requests) == estimate


def test_saved_probabilities_rank_the_same_without_the_model(ask, cli):
    methods = ("--method", "margin,ats,bald")
    ask(gives_logprobs, "--mutants", 3, *methods)
    assert cli("prioritize", "--probs", "out/probabilities.csv", *methods, "--out", "again").exit_code == 0
    assert read_rows("again/ranking.csv") == read_rows("out/ranking.csv")


def test_free_text_is_ranked_by_how_its_mutants_disagree(ask, monkeypatch, tmp_path):
    Path("letters.py").write_text("def embed(texts):\n    return [[t.count(c) for c in 'PR'] for t in texts]")
    monkeypatch.syspath_prepend(tmp_path)
    shaky = "Which old city holds the number 2 spot?"
    rows = [{"id": n, "question": shaky.replace("2", str(n)), "answer": "Paris"} for n in range(1, 5)]
    write_rows("data.csv", rows)

    def respond(prompt, body):
        return "Rome" if shaky in prompt else None if "4" in prompt else "It is Paris."

    options = ("--method", "all", "--budget", 2, "--encoder", "python:letters:embed", "--retries", 0)
    facts = ask(respond, *options, task="qa")
    assert set(facts["not_applicable"]) == {"mcp", "nns", "ats", "testrank"}
    assert (facts["inputs"], facts["evaluation"]["faults"]) == (3, 1)
    assert [ranked_ids("out", method)[0] for method in ("auto", "entropy")] == ["2", "2"]
    sheet = read_rows(facts["sheet"])
    write_rows(
        facts["sheet"], [{**row, "label": label} for row, label in zip(sheet, ("wrong", "OK"), strict=True)]
    )
    assert ask(respond, *options, "--labels", "out", task="qa")["handed_back"]["faults"] == 1


def test_scores_are_ranked_by_how_far_they_move(ask):
    Path("rate.toml").write_text('name = "rate"\nprompt = "Rate: {text}"\nanswer = "score"\n')
    labels = {61: "5", 62: "5", 63: "unsure"}
    write_rows("data.csv", [{"id": n, "text": f"The room cost {n}", "label": labels[n]} for n in labels])
    facts = ask(lambda prompt, body: "2" if prompt == "Rate: The room cost 62" else "5", task="rate.toml")
    first = read_rows("out/ranking.csv")[0]
    assert (first["id"], first["score"]) == ("62", "3")
    assert (facts["evaluation"]["labelled"], facts["evaluation"]["faults"]) == (2, 1)


@pytest.mark.parametrize(
    ("answer", "reference", "matches"),
    [
        ("It was the Danube, a long river in Europe.", "The Danube", True),
        ("Lee", "Hoesung Lee", True),
        ("1998", "199", False),
        ("黄河", "是黄河", True),
        ("B", "A", False),
        ("the north coast", "the south bank", False),
    ],
)
def test_an_answer_against_its_reference(answer, reference, matches):
    assert matches_reference(answer, reference) is matches


@pytest.mark.model
def test_a_real_model_gives_likelihoods_that_put_its_faults_first(cli):
    options = ("--llm", "hf:google/flan-t5-small", "--limit", 24, "--mutants", 2, "--json")
    facts = json.loads(cli("prioritize", "--task", "sentiment", *options).stdout)
    assert (facts["probability_source"], facts["rejected"]) == ("likelihood", {})
    assert all(method["auroc"] > 0.6 for method in facts["evaluation"]["methods"])
