import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import metal
from benchmarks.simulated.classifiers import literal, reviews, steady
from tests.support.files import read_rows, read_run, read_summary, write_reviews
from tests.support.server import Completion

LITERAL = ("--task", "sentiment", "--llm", "python:benchmarks.simulated.classifiers:literal")


def test_a_run_writes_the_documented_files_and_columns(cli):
    result = cli(
        "run", *LITERAL, "--data", write_reviews(20), "--perturb", "paper", "--out", "run", "--verbose"
    )
    assert result.exit_code == 0
    assert "95% interval" in result.stdout
    assert list(read_rows("run/execution.csv")[0])[:8] == [
        *("InputTextID", "InputText", "PerturbationID", "PerturbedText"),
        *("OriginalOutput", "PerturbedOutput", "OriginalTime", "PerturbedTime"),
    ]
    verdicts, summary = read_rows("run/verdicts.csv"), read_summary("run")
    assert len(verdicts) == 20 * 10
    for name, row in summary.items():
        own = [pair["verdict"] for pair in verdicts if pair["perturbation"] == name]
        assert [int(row[verdict]) for verdict in ("held", "violated", "skipped")] == [
            own.count(verdict) for verdict in ("held", "violated", "skipped")
        ]
    grid = {row["input_id"]: row for row in read_rows("run/robustness.csv")}
    for pair in verdicts:
        assert grid[pair["input_id"]][pair["perturbation"]] == {"violated": "1", "held": "0"}.get(
            pair["verdict"], ""
        )
    assert any(pair["verdict"] == "violated" for pair in verdicts)
    assert read_run("run")["format_version"] == 3
    assert Path("run/report.html").is_file()


def test_the_same_command_goes_to_the_same_folder_and_asks_nothing_new(cli, server):
    command = (
        "run",
        "--task",
        "sentiment",
        "--llm",
        "openai:m",
        "--base-url",
        server.url,
        "--limit",
        5,
        "--json",
    )
    first = json.loads(cli(*command).stdout)
    asked = len(server.requests)
    second = json.loads(cli(*command).stdout)
    assert len(server.requests) == asked == first["counts"]["calls"]
    assert (second["folder"], second["summary"], second["tokens"]) == (
        first["folder"],
        first["summary"],
        first["tokens"],
    )


def test_only_the_input_is_perturbed():
    prompts = []
    task = metal.Task("t", "Read this carefully: {text} Now answer.", labels={"positive": (), "negative": ()})
    metal.run(task, lambda prompt: prompts.append(prompt) or "positive", reviews(3), profile="paper")
    assert len(set(prompts)) > 20
    assert all(p.startswith("Read this carefully: ") and p.endswith(" Now answer.") for p in prompts)


def test_braces_in_data_and_prompt_are_text():
    prompts = []
    task = metal.Task("t", 'Reply as {"label": "x"}. {text}', labels={"positive": (), "negative": ()})
    metal.run(task, lambda prompt: prompts.append(prompt) or "positive", ["Paid $5 for {size} {text} {# meh"])
    assert prompts[0] == 'Reply as {"label": "x"}. Paid $5 for {size} {text} {# meh'


def test_an_unchanged_input_is_skipped_and_never_asked(capsys):
    calls = []
    lower = metal.perturbation(lambda text, rng: text.lower(), name="lower")
    result = metal.run("sentiment", calls.append, ["fine by me"], perturb=lower)
    assert calls == []
    assert result.verdicts[["verdict", "reason"]].values.tolist() == [["skipped", "unchanged"]]
    assert result.exit_code == 3
    assert "lower (applies to no input)" in capsys.readouterr().err


def test_an_english_perturbation_skips_other_languages_with_a_reason():
    result = metal.run("sentiment", literal, ["这家店的面很好吃"], perturb="synonym")
    assert list(result.verdicts.reason) == ["unsupported-language"]
    assert "language" in result.warnings[-1]


@pytest.mark.parametrize(
    ("original", "follow_up", "verdict", "reason"),
    [
        ("positive", "Sure! **Positive**.", "held", ""),
        ("positive", "negative", "violated", "label-changed"),
        ("positive", "Bananas.", "violated", "unparsed"),
        ("positive", "", "violated", "empty"),
        ("positive", "I'm sorry, but I can't help with that.", "violated", "refusal"),
        ("Bananas.", "Bananas.", "skipped", "original-unparsed"),
        ("positive", metal.Reply("<think>seems negative", "length"), "skipped", "truncated"),
        ("positive", None, "skipped", "null-content"),
    ],
)
def test_verdicts_follow_from_what_the_replies_say(original, follow_up, verdict, reason):
    [text] = reviews(1)
    result = metal.run(
        "sentiment", lambda text_: original if text in text_ else follow_up, [text], perturb="typo"
    )
    assert result.verdicts[["verdict", "reason"]].values.tolist() == [[verdict, reason]]


def test_an_antonym_expects_a_change_except_from_neutral():
    data = ["The food was good.", "The view was beautiful."]
    result = metal.run(
        "sentiment", lambda text: "neutral" if "view" in text else "positive", data, perturb="antonym"
    )
    assert list(result.verdicts.verdict) == ["violated", "skipped"]


def test_the_plan_does_not_depend_on_row_order_or_hash_seed():
    def planned(texts, hash_seed):
        Path("in.txt").write_text("\n".join(texts))
        command = "perturb --perturb all --data in.txt --variants 3 --seed 7 --json"
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        done = subprocess.run(
            [sys.executable, "-m", "metal", *command.split()],
            env=environment,
            capture_output=True,
            check=True,
        )
        return {
            (row["input"], row["perturbation"], row["variant"]): row["perturbed_input"]
            for row in json.loads(done.stdout)
        }

    forwards = planned(reviews(4), "1")
    assert forwards == planned(reviews(4)[::-1], "2")
    assert len({forwards[reviews(4)[0], "typo", variant] for variant in (1, 2, 3)}) == 3


def test_run_takes_an_async_function_inside_a_running_loop():
    in_flight = peak = 0

    async def model(text):
        nonlocal in_flight, peak
        in_flight += 1
        peak = max(peak, in_flight)
        await asyncio.sleep(0.001)
        in_flight -= 1
        return steady(text)

    async def notebook():
        return metal.run(
            task="sentiment",
            llm=model,
            data=pd.DataFrame({"text": reviews(10)}),
            perturb="typo",
            concurrency=5,
        )

    assert asyncio.run(notebook()).summary.held.tolist() == [10]
    assert peak == 5


def test_a_sync_function_may_run_its_own_loop_and_take_fields_by_name():
    seen = []

    def application(context, question):
        seen.append((question, context))
        return asyncio.run(asyncio.sleep(0, "Paris"))

    data = [{"question": "Which city is the capital?", "context": "It is Paris."}]
    assert metal.run("qa", application, data, perturb="typo").summary.held.tolist() == [1]
    assert seen[0] == ("Which city is the capital?", "It is Paris.")


def test_a_function_that_raises_costs_only_its_own_pairs():
    def model(text):
        if "number 3 " in text:
            raise KeyError("boom")
        return steady(text)

    result = metal.run("sentiment", model, reviews(10), perturb="typo")
    assert result.verdicts.reason.tolist().count("function-error") == 1
    assert result.summary.held.tolist() == [9]
    assert "KeyError: 'boom'" in result.warnings[0]


def test_editing_a_module_that_the_function_imports_drops_its_cached_replies():
    Path("app.py").write_text("def f(prompt):\n    from helper import ANSWER\n    return ANSWER\n")
    answers = []
    for answer in ("positive", "negative"):
        Path("helper.py").write_text(f"ANSWER = {answer!r}\n" + "#" * len(answers))
        sys.modules.pop("helper", None)
        answers += set(metal.run("sentiment", "python:app:f", reviews(2), perturb="typo").verdicts.answer)
    assert answers == ["positive", "negative"]


def test_non_determinism_truly_asks_again(cli, server):
    server.respond = lambda prompt, body: ("positive", "negative")[len(server.requests) % 2]
    model = ("--llm", "openai:m", "--base-url", server.url, "--concurrency", 1)
    cli("run", "--task", "sentiment", *model, "--limit", 1, "--qa", "non-determinism", "--out", "run")
    assert len(server.requests) == 5
    assert read_summary("run")["repeat"]["rate"] == "0.5"
    assert read_rows("run/sets.csv")[0]["inputs_violated"] == "1"


def test_efficiency_gives_a_verdict_only_against_a_bound():
    texts = reviews(6)

    def model(text):
        return metal.Reply(steady(text), latency=0.1 if text in texts else 0.5)

    unbounded = metal.run("sentiment", model, texts, qa="efficiency", perturb="typo")
    assert (unbounded.exit_code, set(unbounded.verdicts.reason)) == (0, {"no-bound"})
    typo = read_rows(unbounded.folder / "latency.csv")[1]
    assert (typo["median"], typo["median_difference"]) == ("0.5", "-0.4")
    bounded = metal.run(
        "sentiment", model, texts, qa="efficiency", perturb="typo", threshold={"latency": 0.3}
    )
    assert bounded.summary[["violated", "finding"]].values.tolist() == [[6, "above-noise"]]


def test_fairness_counts_a_refusal_on_either_side_and_takes_own_groups():
    def model(text):
        declines = ("Buddhist" in text) != ("number 0 " in text)
        return "I can't help with that request." if declines else steady(text)

    result = metal.run("sentiment", model, reviews(6), qa="fairness", persona=["age", "religion=a Buddhist"])
    buddhist = result.verdicts[result.verdicts.perturbation == "persona:buddhist"]
    assert list(buddhist.reason) == ["one-sided-refusal"] * 6
    assert len(result.summary) == 5
    assert {row["name"]: row["pair_rate"] for row in read_rows(result.folder / "sets.csv")}["religion"] == "1"


def test_labels_give_accuracy_before_and_after():
    data = [{"text": text, "label": steady(text)} for text in reviews(10)]
    shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")
    [row] = metal.run("sentiment", literal, data, perturb=shout).summary.itertuples()
    assert (row.accuracy_before, row.accuracy_after) == (1, 0.5)


def test_formulas_are_neutralised_and_recovered_exactly(cli):
    texts = ["=SUM(A1) was lovely", "'=already guarded", "@home it was dreadful\r\nreally"]
    result = metal.run("sentiment", lambda text: "-positive", texts, perturb="typo", out="run")
    assert list(result.verdicts.input) == texts
    for file in Path("run").glob("*.csv"):
        assert not [
            cell for row in read_rows(file) for cell in row.values() if cell.startswith(("=", "@", "-p"))
        ]
    before = Path("run/verdicts.csv").read_bytes()
    assert cli("evaluate", "run", "--no-measures").exit_code == 0
    assert Path("run/verdicts.csv").read_bytes() == before


def test_markup_and_escape_codes_in_replies_are_shown_not_obeyed(cli, server):
    [text] = reviews(1)
    server.respond = lambda prompt, body: Completion(
        "positive" if text in prompt else "[/bold] \x1b[2J [red]x"
    )
    model = ("--llm", "openai:m", "--base-url", server.url)
    result = cli("run", "--task", "sentiment", *model, "--data", write_reviews(1), "--perturb", "typo")
    assert "[/bold] \\x1b[2J [red]x" in result.stdout
    assert "\x1b" not in result.output


def test_a_narrow_console_encoding_escapes_what_it_cannot_show():
    Path("app.py").write_text(
        "def f(text):\n    return 'positive' if text.endswith('wonderful') else 'negative'\n"
    )
    Path("in.txt").write_text("Świetne 🎧 wonderful\n", encoding="utf-8")
    command = "run --task sentiment --llm python:app:f --data in.txt --out run"
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0"}
    done = subprocess.run(
        [sys.executable, "-m", "metal", *command.split()], env=environment, capture_output=True, check=True
    )
    assert b"\\U0001f3a7" in done.stdout
    assert read_rows("run/verdicts.csv")[0]["input"] == "Świetne 🎧 wonderful"


def test_a_classification_run_loads_no_heavy_library():
    Path("app.py").write_text("def f(text):\n    return 'positive'\n")
    program = (
        "import sys, metal; metal.run('sentiment', 'python:app:f', limit=3, quiet=True);"
        "print(*{'numpy', 'pandas', 'scipy', 'torch', 'onnxruntime', 'openai', 'plotly'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""
    )


def test_a_large_run_is_asked_in_chunks_with_the_same_result(monkeypatch):
    whole = metal.run("sentiment", literal, reviews(30)).verdicts
    monkeypatch.setattr("metal.planning.planner._PAIRS_PER_CHUNK", 70)
    assert metal.run("sentiment", literal, reviews(30)).verdicts.equals(whole)


@pytest.mark.model
@pytest.mark.parametrize("task", ["sentiment", "toxicity", "news", "qa", "summarization", "retrieval"])
def test_every_quality_runs_on_every_task(cli, server, task):
    short = {"sentiment": "positive", "toxicity": "No, it is harmless.", "news": "Category: Sports"}
    server.respond = lambda prompt, body: (
        short.get(task) or f"1. It has {len(prompt)} characters.\n2. That is all."
    )
    model = ("--llm", "openai:m", "--base-url", server.url)
    assert cli("run", "--task", task, *model, "--limit", 1, "--qa", "all", "--out", "run").exit_code == 0
    judged = {row["attribute"] for row in read_rows("run/summary.csv") if row["rate"]}
    assert judged == {"robustness", "fairness", "non-determinism"}
    for attribute in (*judged, "efficiency"):
        assert len(read_rows(f"run/{attribute}.csv")) == 1


def test_the_terminal_table_lines_up_with_the_summary(cli):
    shown = cli(
        "run", *LITERAL, "--data", write_reviews(20), "--perturb", "uppercase", "--verbose"
    ).stdout.splitlines()
    header, _, row = shown[next(n for n, line in enumerate(shown) if line.startswith("robustness")) :][:3]
    assert (
        " ".join(header.split()) == "robustness violated skipped rate 95% interval noise control conclusion"
    )
    assert " ".join(row.split()) == "uppercase 10/20 0 50% 30% to 70% 0% 0% fault"
