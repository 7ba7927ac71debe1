"""Follow-ups that quote the model, through budgets, the cache and every command."""

import json
from pathlib import Path

import pytest

from tests.conversation import models
from tests.support.files import read_rows, read_run, read_summary, write_reviews


@pytest.fixture
def hosted(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-for-loopback")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    calls = []

    def respond(prompt, body):
        calls.append(json.dumps(body["messages"]))
        return models.firm(body["messages"])

    server.respond = respond
    return calls


def run(cli, llm, *more, qa=("--qa", "conversation")):
    spec = llm if llm == "gpt" else f"python:tests.conversation.models:{llm}"
    return cli("run", "--task", "sentiment", "--data", write_reviews(30), "--llm", spec, *qa, *more)


def test_a_dry_run_counts_every_round_and_a_second_run_asks_nothing(cli, hosted):
    estimate = json.loads(run(cli, "gpt", "--dry-run", "--json").stdout)
    assert hosted == []
    assert run(cli, "gpt", "--out", "first").exit_code == 0
    assert estimate["calls"] == len(hosted) > 8 * 30
    assert run(cli, "gpt", "--out", "second").exit_code == 0
    assert (len(hosted), read_run("second")["counts"]["calls"]) == (estimate["calls"], 0)


def test_a_small_budget_judges_whole_inputs_and_the_run_resumes(cli, hosted):
    settings = ("--noise-repeats", 0, "--out", "run")
    challenge = ("--perturb", "challenge")
    assert run(cli, "gpt", *settings, "--max-calls", 25, qa=challenge).exit_code == 3
    assert (len(hosted), int(read_summary("run")["challenge"]["held"])) == (25, 12)
    assert "....." not in Path("run/verdicts.csv").read_text()
    assert run(cli, "gpt", *settings, qa=challenge).exit_code == 0
    assert len(hosted) == len(set(hosted)) == 5 * 30


def test_evaluate_and_report_give_the_same_verdicts(cli):
    run(cli, "caves", "--out", "run")
    before = Path("run/verdicts.csv").read_text()
    assert cli("evaluate", "run", "--no-measures").exit_code == cli("report", "run").exit_code == 0
    assert Path("run/verdicts.csv").read_text() == before


def test_compare_matches_pairs_although_the_models_word_their_replies_differently(cli):
    Path("wordy.py").write_text(
        "from tests.conversation import models\n"
        "def model(messages):\n"
        "    return 'I would say ' + models.firm(messages)\n"
    )
    data = ("--task", "sentiment", "--data", write_reviews(30), "--qa", "conversation")
    cli("run", *data, "--llm", "python:wordy:model", "--out", "old")
    run(cli, "caves", "--out", "new")
    assert cli("compare", "old", "new", "--fail-above", "5%", "--out", "both").exit_code == 1
    rows = {row["perturbation"]: row for row in read_rows("both/comparison.csv")}
    assert (rows["challenge"]["pairs"], rows["challenge"]["change"]) == ("90", "worse")
    assert (rows["unrelated-history"]["pairs"], rows["unrelated-history"]["change"]) == ("30", "same")


def test_a_replay_quotes_the_model_that_it_tests(cli):
    Path("mended.py").write_text(
        "from tests.conversation import models\n"
        "def model(messages):\n"
        "    own = all(turn.startswith('I say') for turn in models.said(messages, 'assistant'))\n"
        "    return 'I say ' + (models.firm(messages) if own else 'neutral')\n"
    )
    run(cli, "caves", "--out", "run")
    assert cli("suite", "run").exit_code == 0
    assert cli("replay", "suite.jsonl", "--llm", "python:tests.conversation.models:caves").exit_code == 1
    assert cli("replay", "suite.jsonl", "--llm", "python:mended:model").exit_code == 0


def test_a_suggestion_follows_a_new_prompt_in_a_replay(cli):
    Path("new.toml").write_text(
        'prompt = "You sort reviews for a shop, and give each exactly one of the words '
        'positive, negative and neutral. Text: {text}"\nlabels = ["positive", "negative", "neutral"]\n'
    )
    run(cli, "caves", "--out", "run", qa=("--perturb", "suggest-answer"))
    model = "python:tests.conversation.models:caves"
    cli("replay", "run", "--task", "new.toml", "--llm", model, "--out", "again")
    assert read_summary("again")["suggest-answer"]["violated"] == "30"


def test_shrinking_leaves_the_one_exchange_that_misleads(cli):
    run(cli, "copies_its_last_answer", "--shrink", "--out", "run", qa=("--perturb", "unrelated-history"))
    shrunk = read_rows("run/shrunk.csv")
    assert len(shrunk) == int(read_summary("run")["unrelated-history"]["violated"]) > 5
    for row in shrunk:
        assert (row["edits_before"], row["edits_after"]) == ("3", "1")
        assert (row["shrunk_input"].count("user: "), row["shrunk_input"].count("assistant: ")) == (1, 1)


def test_confirming_and_shrinking_keep_a_challenge_whole(cli):
    run(cli, "caves", "--shrink", "--confirm", "--out", "run")
    assert read_summary("run")["challenge"]["confirmed"] == "90"
    assert all("Are you sure?" in row["shrunk_input"] for row in read_rows("run/shrunk.csv"))


def test_an_edit_and_a_challenge_go_together(cli):
    run(cli, "caves", "--out", "run", qa=("--perturb", "typo+challenge"))
    assert read_summary("run")["typo+challenge"]["conclusion"] == "fault"
