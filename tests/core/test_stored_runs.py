"""What is done with a run after it: evaluate, report, compare, replay, and who may write where."""

import csv
import json
import math
import shlex
import shutil
import sqlite3
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from benchmarks.simulated.classifiers import literal, noisy, reviews, steady
from metal.evaluation.measures import perturbation_quality, shapley_of_maximum
from metal.workflows.evaluate import report
from tests.support.files import read_rows, read_run, read_summary, write_reviews

STORED = Path(__file__).parent / "stored"
LITERAL, STEADY = (
    "python:benchmarks.simulated.classifiers:literal",
    "python:benchmarks.simulated.classifiers:steady",
)
shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")


def run(model, out, count=40, **more):
    return metal.run(
        "sentiment", model, reviews(count), **{"perturb": [shout, "insert-word"], "out": out, **more}
    )


def test_evaluate_judges_again_from_the_folder_alone(cli):
    run(
        lambda text: "Bravo." if text.isupper() and literal(text.lower()) == "positive" else literal(text),
        "run",
    )
    assert read_summary("run")["shout"]["violated"] == "20"
    Path("lenient.toml").write_text('prompt = "{text}"\n[labels]\npositive = ["bravo"]\nnegative = []\n')
    assert cli("evaluate", "run", "--task", "lenient.toml", "--out", "again", "--no-measures").exit_code == 0
    assert read_summary("again")["shout"]["violated"] == "0"
    assert read_summary("run")["shout"]["violated"] == "20"
    assert cli("evaluate", "run", "--no-measures", "--fail-above", "0.1").exit_code == 1


@pytest.mark.model
def test_evaluate_computes_the_measures(cli):
    run(literal, "run", count=6)
    assert not Path("run/measures.csv").exists()
    cli("evaluate", "run")
    measures = {row["perturbation"]: row for row in read_rows("run/measures.csv")}
    assert [float(measures["shout"][name]) for name in ("asr", "quality", "efm", "shapley")] == pytest.approx(
        [0.5, 1, 0.5, 0.5], abs=1e-4
    )
    assert 0.5 < float(measures["insert-word"]["quality"]) < 1


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from("abcde"), st.sampled_from([0, 0.2, 0.5, 0.9]), min_size=1))
def test_shapley_values_match_their_definition(weights):
    def value(coalition):
        return max((weights[name] for name in coalition), default=0)

    n = len(weights)
    for name, share in shapley_of_maximum(weights).items():
        coalitions = [c for size in range(n) for c in combinations(weights.keys() - {name}, size)]
        assert share == pytest.approx(
            sum((value((*c, name)) - value(c)) / (n * math.comb(n - 1, len(c))) for c in coalitions)
        )


def test_quality_rewards_kept_meaning_or_for_antonyms_lost_meaning():
    def encoder(texts):
        return np.array([{"a": [1, 0], "b": [0.6, 0.8]}[text] for text in texts])

    assert perturbation_quality(["a", "a"], ["b"], False, encoder) == pytest.approx(0.3)
    assert perturbation_quality(["a", "a"], ["b"], True, encoder) == pytest.approx(0.2)


def test_the_original_tools_runs_evaluate(cli):
    suffix, name = (
        " Analyse the sentiment of this text.",
        "CreatedFunctions_Iteration1_sentiment analysis_GPT.csv",
    )
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                [
                    "InputTextID",
                    "InputText",
                    "PerturbationID",
                    "PerturbedText",
                    "OriginalOutput",
                    "PerturbedOutput",
                    "OriginalTime",
                    "PerturbedTime",
                ],
                [
                    "a",
                    "Nice." + suffix,
                    "Introducing Typos",
                    "Nxce." + suffix,
                    "It is positive.",
                    "Positive",
                    1.5,
                    2,
                ],
                [
                    "a",
                    "Nice." + suffix,
                    "Replacing words with their antonyms",
                    "Nasty." + suffix,
                    "It is positive.",
                    "positive",
                    1.5,
                    2,
                ],
                ["b", "Bad." + suffix, "Introducing Typos", "Bad." + suffix, "negative", "negative", 1, 1],
                ["c", "So." + suffix, "Introducing Typos", "Sx." + suffix, "", "", 1, 1],
                *[[""] * 8] * 3,
            ]
        )
    assert cli("evaluate", name, "--out", "run", "--no-measures").exit_code == 0
    assert [(row["input"], row["perturbation"], row["verdict"]) for row in read_rows("run/verdicts.csv")] == [
        ("Nice.", "typo", "held"),
        ("Nice.", "antonym", "violated"),
        ("Bad.", "typo", "skipped"),
        ("So.", "typo", "skipped"),
    ]
    assert read_rows("run/execution.csv")[0]["InputText"] == "Nice." + suffix
    assert "--task" in cli("evaluate", Path(name).rename("mine.csv")).stderr


def test_our_own_execution_file_evaluates_to_the_same_verdicts(cli):
    texts = ["=A1 was lovely", *reviews(5)]
    result = metal.run("sentiment", literal, texts, perturb="typo", profile="paper", out="run")
    cli("evaluate", "run/execution.csv", "--task", "sentiment", "--out", "again", "--no-measures")
    assert [row["verdict"] for row in read_rows("again/verdicts.csv")] == list(result.verdicts.verdict)
    assert [row["input"] for row in read_rows("again/verdicts.csv")] == [
        row["input"] for row in read_rows("run/verdicts.csv")
    ]


def test_compare_finds_what_broke_and_gates_on_it(cli):
    run(steady, "old")
    metal.run("sentiment", literal, reviews(40)[::-1], perturb=[shout, "insert-word"], out="new")
    assert cli("compare", "old", "new", "--fail-above", "0", "--out", "diff").exit_code == 1
    row = read_rows("diff/comparison.csv")[0]
    assert (row["perturbation"], row["difference"], row["newly_broken"], row["change"]) == (
        "shout",
        "0.5",
        "20",
        "worse",
    )
    assert 0.3 < float(row["difference_low"]) < 0.5 < float(row["difference_high"]) < 0.7
    assert {row["change"] for row in read_rows("diff/changes.csv")} == {"newly-broken"}
    back = cli("compare", "new", "old", "--fail-above", "0")
    assert (back.exit_code, "better on shout" in back.stdout) == (0, True)


def test_compare_blames_nothing_on_noise_and_passes_no_degenerate_run(cli):
    run(noisy(steady, 1), "a", count=100)
    run(noisy(steady, 2), "b", count=100)
    run(lambda text: "neutral", "degenerate", count=100)
    assert cli("compare", "a", "b", "--fail-above", "0").exit_code == 0
    assert cli("compare", "a", "degenerate", "--fail-above", "0").exit_code == 1


def test_compare_says_when_runs_are_not_comparable(cli):
    run(literal, "a", perturb="typo")
    run(literal, "seed", perturb="typo", seed=1)
    run(literal, "fewer", perturb="typo", count=30)
    refused = cli("compare", "a", "seed")
    assert (refused.exit_code, "not comparable" in refused.stderr, "seed" in refused.stderr) == (
        2,
        True,
        True,
    )
    assert "only partly comparable" in cli("compare", "a", "fewer").stderr


def test_a_suite_replays_exactly_without_its_perturbation(cli):
    verdicts = run(literal, "run").verdicts
    assert "20 violations" in cli("suite", "run", "--out", "suite.jsonl").stdout
    shutil.rmtree("run")
    assert cli("replay", "suite.jsonl", "--llm", LITERAL, "--out", "still").exit_code == 1
    replayed = [row["perturbed_input"] for row in read_rows("still/verdicts.csv")]
    assert replayed == list(verdicts[verdicts.verdict == "violated"].perturbed_input)
    assert cli("replay", "suite.jsonl", "--llm", STEADY).exit_code == 0


def test_the_reports_command_reproduces_its_violation(cli):
    run(LITERAL, "my run")
    violation = report(Path("my run"), print).findings.violations[0]
    assert cli(*shlex.split(violation.command)[1:], "--out", "one").exit_code == 1
    [row] = read_rows("one/verdicts.csv")
    assert (row["input_id"], row["verdict"]) == (violation.input_id, "violated")


def test_out_never_destroys_another_run_or_a_users_files():
    Path("run").mkdir()
    Path("run/notes.csv").write_text("mine")
    run(literal, "run", count=4, shrink=True)
    before = Path("run/verdicts.csv").read_bytes()
    for other in ({"seed": 1}, {"count": 5}, {"model": steady}):
        with pytest.raises(metal.MetalError, match="different run"):
            run(**{"model": literal, "out": "run", "count": 4, **other})
    assert Path("run/verdicts.csv").read_bytes() == before
    run(steady, "run", count=5, overwrite=True)
    assert (Path("run/notes.csv").read_text(), read_rows("run/shrunk.csv")) == ("mine", [])
    Path("theirs").mkdir()
    Path("theirs/summary.csv").write_text("mine")
    with pytest.raises(metal.MetalError, match=r"summary\.csv"):
        run(literal, "theirs", overwrite=True)
    assert Path("theirs/summary.csv").read_text() == "mine"


def test_a_stopped_rerun_leaves_finished_results_alone():
    run(literal, "run", count=4)
    before = Path("run/verdicts.csv").read_bytes()
    with pytest.raises(metal.IncompleteError, match="left as they were"):
        run(literal, "run", count=4, max_calls=3)
    assert Path("run/verdicts.csv").read_bytes() == before


def test_an_uncached_run_gets_a_folder_of_its_own_each_time(cli):
    command = (
        "run",
        "--task",
        "sentiment",
        "--llm",
        LITERAL,
        "--data",
        write_reviews(2),
        "--no-cache",
        "--json",
    )
    assert len({json.loads(cli(*command).stdout)["folder"] for _ in range(2)}) == 2


@pytest.mark.parametrize(
    ("version", "model"),
    [
        (1, LITERAL),
        (2, "python:benchmarks.simulated.classifiers:router"),
        (3, "python:benchmarks.simulated.agents:careless"),
    ],
)
def test_a_stored_run_folder_and_suite_open_whole(cli, version, model):
    shutil.copytree(STORED / f"run-{version}", "run")
    stored = {name: read_rows(f"run/{name}.csv") for name in ("summary", "verdicts", "shrunk")}
    assert cli("report", "run").exit_code == 0
    assert cli("evaluate", "run", "--no-measures", "--out", "again").exit_code == 0
    for name, rows in stored.items():
        # What the counts show is concluded by today's rule.
        columns = [column for column in rows[0] if column != "conclusion"]
        again = read_rows(f"again/{name}.csv")
        assert [[row[c] for c in columns] for row in again] == [[row[c] for c in columns] for row in rows]
    assert cli("replay", STORED / f"suite-{version}.jsonl", "--llm", model).exit_code == 1


def test_a_file_of_reviews_of_format_1_still_excuses(cli):
    shutil.copytree(STORED / "run-3", "run")
    cli("evaluate", "run", "--no-measures", "--reviews", STORED / "reviews-1.jsonl", "--out", "again")
    assert [row["review"] for row in read_rows("again/violations.csv")] == ["real", ""]
    assert len(read_rows("run/violations.csv")) == 3


def test_a_cache_of_format_1_still_answers(monkeypatch):
    shutil.copytree(STORED / "cache-1", "cache")
    monkeypatch.setenv("METAL_CACHE_DIR", "cache")
    task = metal.Task("stored", "Sentiment of: {text}", labels={"positive": (), "negative": ()})
    # Nothing listens at the address that the replies were cached for, so they can only come from the file.
    result = metal.run(
        task,
        "openai:stored",
        ["A lovely day."],
        perturb=shout,
        noise_repeats=1,
        no_controls=True,
        no_confirm=True,
        shrink_calls=0,
        base_url="http://127.0.0.1:9/v1",
    )
    assert result.verdicts[["output", "perturbed_output"]].values.tolist() == [["positive", "negative"]]
    assert (result.usage["cached"], result.usage["calls"]) == (3, 0)


def test_newer_formats_are_refused(cli, monkeypatch):
    run(LITERAL, "run", count=2)
    Path("run/run.json").write_text(json.dumps({**read_run("run"), "format_version": 99}))
    with closing(sqlite3.connect(".cache/replies.sqlite")) as cache:
        cache.execute("PRAGMA user_version = 2")
    for command in (
        ("evaluate", "run"),
        ("report", "run"),
        ("cache",),
        ("run", "--task", "sentiment", "--llm", LITERAL),
    ):
        result = cli(*command)
        assert (result.exit_code, "Upgrade METAL" in result.stderr) == (2, True)


def test_a_damaged_run_names_file_and_line(cli):
    run(literal, "run", count=3)
    Path("run/replies.jsonl").write_bytes(Path("run/replies.jsonl").read_bytes()[:-40])
    assert "replies.jsonl, line 3" in cli("evaluate", "run").stderr


def test_a_rerun_spares_a_file_that_the_user_has_put_in_its_folder():
    run(literal, "run", count=4)
    Path("run/picks.csv").write_text("mine")
    with pytest.raises(metal.MetalError, match=r"picks\.csv"):
        run(literal, "run", count=4)
    assert Path("run/picks.csv").read_text() == "mine"


def test_judging_by_another_task_leaves_the_run_as_it_was(cli):
    run(literal, "run", count=4)
    before = Path("run/verdicts.csv").read_bytes()
    assert (
        json.loads(cli("evaluate", "run", "--task", "news", "--no-measures", "--json").stdout)["folder"]
        != "run"
    )
    assert cli("compare", "run", "run", "--out", "run", "--overwrite").exit_code == 2
    assert Path("run/verdicts.csv").read_bytes() == before


def test_a_suite_fails_on_a_noisy_model_that_still_breaks_and_on_a_constant_one(cli):
    Path("app.py").write_text(
        "from benchmarks.simulated.classifiers import *\n"
        "broken = lambda text: steady(text) if text in reviews(6) else flipped(steady(text))\n"
        "shaky = noisy(broken, 1, share=0.15)\n"
        "constant = lambda text: 'neutral'\n"
    )
    run("python:app:broken", "small", count=6, perturb="typo,leet,insert-char,delete-char,add-spaces")
    assert cli("replay", "small", "--llm", "python:app:shaky", "--out", "shaky").exit_code == 1
    assert any(float(row["noise"]) for row in read_summary("shaky").values())
    run(lambda text: "neutral" if text.isupper() else steady(text), "varied", count=10)
    assert cli("replay", "varied", "--llm", "python:app:constant").exit_code == 1
