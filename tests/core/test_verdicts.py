"""No pass over a broken model, and no fault that is only chance."""

import json
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from benchmarks.simulated.classifiers import flipped, has_leet, literal, noisy, reviews, steady
from benchmarks.validity import noise, until_sure
from metal.evaluation.statistics import sequences
from tests.support.files import read_rows, read_summary, write_reviews

shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")
INPUTS = reviews(50)
LABELLED = [{"text": text, "label": steady(text)} for text in INPUTS]
APP = """
from benchmarks.simulated.classifiers import *
shouted = lambda text: "negative" if text.isupper() else steady(text)
pessimist = lambda text: "negative"
"""


def run(model, out=None, data=INPUTS, **more):
    return metal.run("sentiment", model, data, **{"perturb": shout, "out": out, "quiet": True, **more})


def number(text):
    return int(text.split()[3])


def conclusions(result):
    return dict(zip(result.summary.perturbation, result.summary.conclusion, strict=True))


@pytest.mark.parametrize(
    "model",
    [
        lambda text: 1 / 0 if text.isupper() and number(text) < 3 else steady(text),
        lambda text: None if text.isupper() and number(text) < 3 else steady(text),
        lambda text: "" if number(text) % 5 < 2 else steady(text),
        lambda text: 1 / 0 if number(text) < 3 else steady(text),
    ],
)
def test_an_application_that_crashes_or_says_nothing_fails(model):
    result = run(model, fail_above=0)
    assert result.exit_code == 1
    assert "No fault" not in repr(result)


def test_an_input_that_survives_a_few_controls_by_chance_gets_no_edit_blamed():
    def tosses_for_one(text):
        is_tossed = number(text) == 3 and text not in reviews(30) and not re.search(r"\w$|^the| \.", text)
        return flipped(steady(text)) if is_tossed else steady(text)

    result = run(tosses_for_one, data=reviews(30), perturb="typo,leet,swap-chars,synonym")
    assert len(result.violations)
    assert "fault" not in conclusions(result).values()


def undecided_model(seed=3):
    """Six real violations in thirty, on a little noise, are short of significance."""
    return noisy(
        lambda text: flipped(steady(text)) if has_leet(text) and number(text) < 6 else steady(text),
        seed,
        0.03,
    )


def test_a_row_over_its_gate_gets_more_repeats_and_exits_3_without_them():
    settings = {"data": reviews(30), "perturb": "leet,typo,swap-chars,add-spaces", "no_controls": True}
    plain = run(undecided_model(), no_confirm=True, **settings)
    assert conclusions(plain)["leet"] == "inconclusive"
    gated = run(undecided_model(), fail_above=0.1, **settings)
    assert (gated.exit_code, gated.usage["calls"] > plain.usage["calls"]) == (1, True)
    poor = run(undecided_model(), fail_above=0.1, max_calls=plain.usage["calls"], **settings)
    assert (poor.exit_code, poor.usage["calls"]) == (3, plain.usage["calls"])


def test_confirmed_violations_are_evidence():
    result = run(undecided_model(), data=reviews(30), perturb="leet,typo,swap-chars,add-spaces", confirm=True)
    assert list(result.summary.perturbation[result.summary.finding == "above-noise"]) == ["leet"]


@pytest.mark.parametrize(
    "source",
    [
        "@metal.perturbation\ndef leave(text, rng): sys.exit()",
        "class R(metal.MetamorphicRelation):\n name = 'r'\n def judge(self, *_): sys.exit(0)\n"
        "@metal.perturbation(expects='r')\ndef leave(text, rng): return text + '!'",
        "class A(metal.QualityAttribute):\n name = 'robustness'\n def follow_ups(self, *_): sys.exit(0)",
        "sys.exit(0)",
    ],
)
def test_a_plugin_that_exits_passes_no_gate(cli, source):
    Path("leave.py").write_text(f"import sys, metal\n{source}")
    model = (
        "--llm",
        "python:benchmarks.simulated.classifiers:steady",
        "--data",
        write_reviews(6),
        "--plugin",
        "leave.py",
    )
    perturb = "leave" if "def leave" in source else "typo"
    assert cli("run", "--task", "sentiment", *model, "--perturb", perturb, "--fail-above", 0).exit_code == 2


def test_a_run_that_is_cut_short_between_lines_is_refused(cli):
    run(steady, "run")
    lines = Path("run/replies.jsonl").read_text().splitlines(keepends=True)
    Path("run/replies.jsonl").write_text("".join(lines[:20]))
    for command in (("report", "run"), ("evaluate", "run"), ("compare", "run", "run"), ("suite", "run")):
        assert "holds 20 of 50 inputs" in cli(*command).stderr


def test_no_flag_is_dropped_in_silence(cli):
    command = (
        "run",
        "--task",
        "sentiment",
        "--llm",
        "python:benchmarks.simulated.classifiers:steady",
        "--data",
        write_reviews(4),
    )
    assert "--task is given twice" in cli(*command, "--task", "toxicity").stderr
    assert "--seed is given more than once" in cli(*command, "--seed", 1, "--seed", 2).stderr
    assert (
        "does not run typo"
        in cli(*command, "--qa", "fairness", "--persona", "age", "--perturb", "typo").stdout
    )


@pytest.mark.parametrize(
    "scenario",
    [
        lambda seed: noise.erratic_is_a_fault(seed, 30),
        lambda seed: noise.erratic_is_a_fault(seed, 10, "fairness"),
        lambda seed: noise.copies_are_a_fault(seed, 50),
        lambda seed: noise.equals_differ(seed, 30),
        lambda seed: not noise.noise_passes_its_gate(seed),
    ],
)
def test_chance_is_rarely_accused(scenario):
    assert sum(map(scenario, range(6))) <= 1


def test_a_fault_is_told_from_fragile_inputs():
    def model(text):
        fragile = number(text.replace("Um, ", "")) % 5 == 0 and text not in INPUTS
        return flipped(steady(text)) if fragile or has_leet(text) else steady(text)

    result = run(model, "run", perturb="leet,typo,swap-chars,insert-char")
    assert conclusions(result) == {
        "leet": "fault",
        **dict.fromkeys(("typo", "swap-chars", "insert-char"), "fragile-inputs"),
    }
    assert {row["input_id"] for row in read_rows("run/fragile.csv")} == {str(n + 1) for n in range(0, 50, 5)}
    violations = result.violations
    assert violations.severity.is_monotonic_decreasing
    assert list(violations.fragile) == sorted(violations.fragile)
    assert len(violations) == result.summary.violated.sum()
    assert repr(result).split(": ", 1)[1].startswith("Fault found. The edit 'leet'")


def test_a_confident_reversal_is_the_gravest():
    class Model(metal.Backend):
        name, deterministic = "sure", True

        async def ask(self, request):
            text = request.values["text"]
            after = {0: {"neutral": 0.98}, 2: {"negative": 0.4}, 4: {"negative": 0.98}}[number(text)]
            [(label, chance)] = (after if text.isupper() else {"positive": 0.98}).items()
            chances = tuple(chance if each == label else (1 - chance) / 2 for each in request.choices)
            return metal.Reply(label, probabilities=chances)

    result = run(Model("m", metal.ModelOptions()), data=INPUTS[:6:2])
    assert result.violations.input_id[0] == "3"
    assert result.violations.severity[0] > 1.5 * result.violations.severity[1]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(1, 40), st.sampled_from(["typo", "typo,leet", "default"]), st.integers(0, 2))
def test_controls_cost_at_most_a_quarter_more(size, perturb, repeats):
    settings = {"data": INPUTS[:size], "perturb": perturb, "noise_repeats": repeats, "dry_run": True}
    plain, controlled = (run(steady, no_controls=off, **settings).usage["calls"] for off in (True, False))
    assert plain <= controlled <= 1.25 * plain


def test_a_pass_says_what_it_rules_out_and_what_it_left_out(cli):
    run(noisy(steady, 1), "run", data=reviews(100))
    printed = cli("report", "run").stdout
    assert printed.index("No fault found") < printed.index("could have been missed")
    assert "Not tested: fairness" in printed


def compare(cli, candidate, *flags, baseline=steady, data=INPUTS):
    run(baseline, "old", data)
    run(candidate, "new", data)
    return cli("compare", "old", "new", "--out", "diff", *flags)


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: None])
def test_lost_pairs_count_against_the_candidate(cli, failure):
    result = compare(
        cli,
        lambda text: failure() if text.isupper() and number(text) % 5 < 2 else steady(text),
        "--fail-above",
        0,
    )
    assert (result.exit_code, read_rows("diff/comparison.csv")[0]["lost"]) == (1, "20")


def test_compare_leads_with_the_answers_that_changed(cli):
    result = compare(cli, lambda text: flipped(steady(text)), "--fail-above", 0)
    assert result.exit_code == 1
    assert "for 50 of 50 unedited inputs: 25 from positive to negative" in result.stdout
    assert {row["changed"] for row in read_rows("diff/answers.csv")} == {"true"}
    assert cli("compare", "old", "new", "--fail-changed", "99%").exit_code == 1
    assert cli("compare", "old", "new", "--fail-changed", 1, "--fail-above", 0).exit_code == 0


def test_giving_up_an_answer_is_no_improvement(cli):
    def brittle(text):
        return "negative" if text.isupper() else steady(text)

    result = compare(cli, lambda text: steady(text).replace("positive", "neutral"), baseline=brittle)
    assert "better" not in result.stdout
    assert {row["change"] for row in read_rows("diff/changes.csv")} == {"answer-changed"}


def test_a_fall_in_accuracy_is_said_and_gated(cli):
    result = compare(
        cli, lambda text: "neutral" if number(text) < 8 else steady(text), "--fail-above", 0, data=LABELLED
    )
    assert (result.exit_code, "Accuracy went from 100% to 84%, a real fall" in result.stdout) == (1, True)


def test_noise_changes_no_answer(cli):
    result = compare(
        cli, noisy(steady, 2), "--fail-changed", 0, "--json", baseline=noisy(steady, 1), data=reviews(100)
    )
    assert (result.exit_code, json.loads(result.stdout)["runs"][0]["answers"]["changed"]) == (0, 0)
    assert "true" in {row["differs"] for row in read_rows("diff/answers.csv")}


def test_a_fix_keeps_the_originals_answer(cli):
    Path("app.py").write_text(APP)
    run("python:app:shouted", "run", reviews(20))
    cli("suite", "run")
    cheat = cli("replay", "suite.jsonl", "--llm", "python:app:pessimist")
    assert (cheat.exit_code, "In 10, the answer to the unedited input has changed" in cheat.stdout) == (
        1,
        True,
    )
    assert (
        "Fixed: 0 of 10 saved violations. Still breaking: 10."
        in cli("replay", "suite.jsonl", "--llm", "python:app:shouted").stdout
    )
    fixed = cli("replay", "suite.jsonl", "--llm", "python:app:steady")
    assert (fixed.exit_code, "Fixed: 10 of 10" in fixed.stdout) == (0, True)


@pytest.mark.parametrize(("rate", "code"), [(0.02, 0), (0.3, 1)])
def test_a_clear_gate_is_decided_with_a_fraction_of_the_calls(cli, rate, code):
    result = until_sure.run(0, rate, until_sure=True, out="run")
    row = read_summary("run")["shout"]
    assert (result.exit_code, result.usage["calls"] < 0.2 * 6000, int(row["inputs"]) < 400) == (
        code,
        True,
        True,
    )
    assert float(row["rate_low"]) <= rate <= float(row["rate_high"])
    assert f"rest on {row['inputs']}" in cli("report", "run", "--verbose").stdout
    assert cli("evaluate", "run", "--no-measures").exit_code == code


def test_undecided_rows_get_the_remaining_calls_and_a_stopped_run_resumes():
    Path("app.py").write_text(
        "from benchmarks.simulated.classifiers import *\nimport zlib\n"
        "f = lambda t: flipped(steady(t)) if has_leet(t) or (t.isupper() and zlib.crc32(t.encode()) % "
        "10 == 0) else steady(t)"
    )
    settings = {"data": reviews(300), "perturb": [shout, "leet"], "until_sure": True, "fail_above": 0.1}
    stopped = run("python:app:f", "run", max_calls=150, **settings)
    resumed = run("python:app:f", "run", **settings)
    afresh = run("python:app:f", no_cache=True, **{**settings, "data": reviews(300)[::-1]})
    assert (stopped.exit_code, resumed.exit_code, resumed.usage["cached"]) == (3, 1, 150)
    assert list(resumed.summary.inputs) == list(afresh.summary.inputs)
    assert resumed.summary.inputs[1] < 50 < resumed.summary.inputs[0]


def test_looking_after_every_input_keeps_the_level():
    def ever_rejects(rng):
        sample = {0.0: 0, 1.0: 0}
        for _ in range(300):
            sample[float(rng.random() < 0.1)] += 1
            if sequences.p_above(sample, 0.1) <= 0.05:
                return True
        return False

    assert sum(ever_rejects(random.Random(seed)) for seed in range(100)) <= 5


def test_a_suite_that_was_cut_short_is_refused(cli):
    metal.run("sentiment", literal, reviews(10), perturb=shout, out="run")
    cli("suite", "run", "--out", "suite.jsonl")
    Path("suite.jsonl").write_text("".join(Path("suite.jsonl").read_text().splitlines(keepends=True)[:-1]))
    result = cli("replay", "suite.jsonl", "--llm", "python:benchmarks.simulated.classifiers:steady")
    assert (result.exit_code, "holds 4 of 5" in result.stderr) == (2, True)


def test_the_result_has_effects_only_where_fairness_was_tested():
    def model(text):
        return "negative" if "elderly" in text else steady(text)

    effects = metal.run("sentiment", model, reviews(40), qa="fairness", persona="age").effects
    assert effects.loc[effects.conclusion == "fault", "shift"].abs().max() == 0.5
    assert metal.run("sentiment", model, reviews(4), perturb="typo").effects.empty


def test_junit_has_the_message_where_each_reader_looks():
    result = metal.run("sentiment", literal, reviews(10), perturb=shout, fail_above=0)
    root = ElementTree.parse(result.folder / "junit.xml").getroot()
    failure = root.find("testsuite/testcase[@time]/failure")
    assert "5 of 10 answers" in failure.text == failure.get("message")
    assert "skipped" not in root.attrib
