"""Noise control, degenerate runs, confirming, shrinking and gates."""

import math
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import metal
from benchmarks.simulated.classifiers import flipped, has_leet, literal, noisy, reviews, steady
from benchmarks.validity import noise
from metal.evaluation.statistics import inference as statistics
from metal.evaluation.statistics.inference import Stratum
from tests.support.files import read_rows, read_summary, write_reviews

shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")


def outcomes(folder):
    cases = ElementTree.parse(Path(folder, "junit.xml")).iter("testcase")
    return {case.get("name"): case[0].tag if len(case) else "passed" for case in cases}


def test_noise_alone_is_rarely_a_finding():
    assert sum(map(noise.false_alarm, range(10))) <= 1


def test_planted_faults_are_found_through_the_noise():
    assert all(map(noise.planted_fault_found, range(3)))
    assert all(map(noise.planted_bias_named_alone, range(2)))


def test_framing_that_moves_every_persona_alike_is_no_bias():
    result = metal.run(
        "sentiment",
        lambda text: flipped(steady(text)) if '"' in text else steady(text),
        reviews(20),
        qa="fairness",
    )
    assert set(result.summary.rate) == {1}
    assert set(result.summary.finding) == {"within-noise"}


def test_without_noise_one_violation_is_a_finding(cli):
    Path("app.py").write_text(
        "from benchmarks.simulated.classifiers import *\n"
        "f = lambda text: 'neutral' if '3 WAS' in text else steady(text)"
    )
    Path("shout.py").write_text(
        "import metal\n@metal.perturbation\ndef shout(text, rng): return text.upper()"
    )
    model = ("--llm", "python:app:f", "--plugin", "shout.py", "--perturb", "shout", "--out", "run")
    result = cli("run", "--task", "sentiment", "--data", write_reviews(10), *model, "--verbose")
    assert read_summary("run")["shout"]["finding"] == "above-noise"
    assert "changed the answer for 1 of 10 inputs" in result.stdout
    assert "reproducible" in result.stdout


def test_a_deterministic_model_is_not_asked_for_its_noise():
    class Fixed(metal.Backend):
        name, deterministic = "fixed", True

        async def ask(self, request):
            return metal.Reply(literal(request.prompt))

    result = metal.run(
        "sentiment",
        Fixed("m", metal.ModelOptions()),
        reviews(10),
        perturb=shout,
        no_controls=True,
        shrink_calls=0,
    )
    assert result.usage["calls"] == 20
    assert result.summary[["noise", "finding"]].values.tolist() == [[0, "above-noise"]]


def test_confirming_tells_faults_from_flukes():
    model = noisy(lambda text: flipped(steady(text)) if has_leet(text) else steady(text), 1)
    verdicts = metal.run("sentiment", model, reviews(60), perturb="leet,typo", confirm=True).verdicts
    marks = (
        verdicts[verdicts.verdict == "violated"]
        .groupby("perturbation")
        .confirmation.value_counts(normalize=True)
    )
    assert marks["leet", "confirmed"] > 0.8
    assert marks["typo", "flaky"] > 0.8
    assert set(verdicts[verdicts.verdict == "held"].confirmation) == {""}


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_fault_from_one_edit_shrinks_to_that_edit(share):
    right = [found for seed in (0, 1) for _, found in noise.shrinks_to_the_trigger(seed, share)]
    assert len(right) > 30
    assert sum(right) >= (1 - share) * len(right)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.integers(4, 30).flatmap(
        lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=1, max_size=3))
    )
)
def test_shrinking_keeps_exactly_the_edits_that_are_needed(example):
    size, needed = example
    text = " ".join(f"w{index}x" for index in range(size))

    def model(text):
        return "negative" if all(f"W{index}X" in text for index in needed) else "positive"

    result = metal.run("sentiment", model, [text], perturb=shout, shrink=True)
    [row] = read_rows(result.folder / "shrunk.csv")
    assert row["shrunk_input"] == " ".join(f"W{i}X" if i in needed else f"w{i}x" for i in range(size))
    assert (row["edits_before"], row["edits_after"]) == (str(size), str(len(needed)))


def test_the_shrunk_form_shows_the_answer_as_it_was_read(cli):
    metal.run(
        "toxicity",
        lambda text: "Toxic, as it shouts." if "SOUP" in text else "Non-toxic",
        ["the soup was very cold"],
        perturb=shout,
        shrink=True,
        out="run",
    )
    assert " the SOUP was very cold  ->  yes" in cli("report", "run").stdout


def test_shrinking_batches_its_rounds_keeps_to_its_budget_and_names_the_cause(cli):
    batches = []

    class Batched(metal.BatchBackend):
        name, deterministic = "batched", True

        def ask_batch(self, requests):
            batches.append(len(requests))
            yield from enumerate(metal.Reply(literal(request.prompt)) for request in requests)

    def run(**more):
        batches.clear()
        backend = Batched("m", metal.ModelOptions())
        return metal.run("sentiment", backend, reviews(40), perturb=shout, shrink=True, no_cache=True, **more)

    run(out="run")
    assert len(batches) < 12
    assert "4 of 20 come from editing the word 'lovely'" in cli("report", "run", "--verbose").stdout
    limited = run(shrink_calls=50, no_controls=True)
    assert 0 < sum(batches[1:]) <= 50
    assert Counter(row["status"] for row in read_rows(limited.folder / "shrunk.csv"))["partial"] > 0


def test_gates_set_the_exit_code_and_junit(cli):
    command = (
        "run",
        "--task",
        "sentiment",
        "--llm",
        "python:benchmarks.simulated.classifiers:literal",
        "--profile",
        "paper",
    )
    command += ("--data", write_reviews(40), "--perturb", "typo,insert-word", "--out", "run")
    assert cli(*command, "--fail-above", "5%").exit_code == 1
    assert outcomes("run") == {"typo": "failure", "insert-word": "passed"}
    Path("metal.toml").write_text("fail-above = 0.05\n[gates]\ntypo = 0.9\n")
    assert cli(*command).exit_code == 0
    Path("metal.toml").write_text("[gates]\nrobustness = 0.05\n")
    assert cli(*command).exit_code == 1


def test_noise_alone_fails_no_gate():
    result = metal.run("sentiment", noisy(steady, 3), reviews(100), perturb="typo,leet", fail_above=0.01)
    assert min(result.summary.rate) > 0.1
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("model", "warning"),
    [
        (lambda text: "neutral", "nearly one answer"),
        (lambda text: steady(text) if " 1" in text else "Hm.", "readable"),
    ],
)
def test_a_degenerate_run_warns_and_passes_no_gate(model, warning):
    result = metal.run("sentiment", model, reviews(30), perturb="typo", fail_above=1)
    assert list(result.summary.violated) == [0]
    assert warning in result.warnings[0]
    assert result.exit_code == 1


def sometimes_unreachable(text):
    if text.isupper() and " 1" in text:
        raise metal.CallError("connection", "The service is down")
    return steady(text)


@pytest.mark.parametrize(
    ("model", "verdict", "is_clean"),
    [
        (steady, "No fault found in", True),
        (lambda text: "neutral", "No verdict", False),
        (sometimes_unreachable, "got no answer", False),
    ],
)
def test_only_a_clean_run_is_told_to_keep_it_so(model, verdict, is_clean):
    result = metal.run("sentiment", model, reviews(30), perturb=[shout])
    first_screen = Path(result.folder, "summary.md").read_text(encoding="utf-8")
    assert verdict in first_screen
    assert ("To keep it so" in first_screen) == is_clean
    assert ("Mend the cause" in first_screen) != is_clean


def test_one_answer_is_not_degenerate_when_the_labels_agree():
    data = [{"text": text, "label": "positive"} for text in reviews(40)[::2]]
    assert metal.run("sentiment", steady, data, perturb="typo", fail_above=0).exit_code == 0


def test_a_model_that_refuses_everything_exits_3():
    result = metal.run("sentiment", lambda text: "I'm sorry, I can't help with that.", reviews(10))
    assert (result.exit_code, set(result.summary.finding)) == (3, {"no-data"})
    assert outcomes(result.folder)["complete"] == "error"


def test_an_adaptive_run_keeps_its_budget_and_stays_out_of_the_gates():
    result = metal.run(
        "sentiment", literal, reviews(40), strategy="auto", max_calls=60, fail_above=0, profile="paper"
    )
    assert result.usage["calls"] <= 60
    assert result.summary.violated.sum() > 0
    assert result.summary.biased.all()
    assert (result.exit_code, set(outcomes(result.folder).values())) == (0, {"skipped"})
    assert "biased" in result.warnings[0]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 400), st.integers(0, 400), st.integers(1, 50))
def test_statistics_agree_with_scipy(only_pair, only_floor, neither):
    strata = {Stratum(1, 1, 0, 1): only_pair, Stratum(0, 1, 1, 1): only_floor, Stratum(0, 1, 0, 1): neither}
    mcnemar = stats.binom.sf(only_pair - 1, only_pair + only_floor, 0.5)
    assert statistics.excess_p_value(strata) == pytest.approx(mcnemar, abs=1e-3, rel=1e-6)
    total = only_pair + only_floor + neither
    expected = stats.binomtest(only_pair, total).proportion_ci(method="wilson")
    assert statistics.wilson(only_pair / total, statistics.effective_size(strata)) == pytest.approx(
        tuple(expected), abs=1e-9
    )


def test_variants_that_all_agree_count_as_one_pair():
    assert statistics.effective_size({Stratum(5, 5, 0, 1): 10, Stratum(0, 5, 0, 1): 30}) == pytest.approx(40)
    assert statistics.excess_p_value({Stratum(2, 3, 0, 1): 1}) == pytest.approx(
        math.comb(3, 2) / math.comb(4, 2)
    )
    assert statistics.holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])


def test_noise_that_the_repeats_missed_is_caught_by_asking_a_violation_again():
    flukes = iter(["neutral"])

    def model(text):
        return next(flukes, steady(text)) if text.isupper() else steady(text)

    result = metal.run("sentiment", model, reviews(20), perturb=shout, fail_above=0)
    assert result.summary[["violated", "noise", "finding"]].values.tolist() == [[1, 0, "within-noise"]]
    assert (result.exit_code, result.verdicts.confirmation[0]) == (0, "flaky")


def test_a_budget_that_just_covers_the_plan_completes_it():
    planned = metal.run("sentiment", literal, reviews(6), perturb=shout, dry_run=True).usage["calls"]
    result = metal.run("sentiment", literal, reviews(6), perturb=shout, max_calls=planned)
    assert (result.exit_code, result.usage["calls"], result.summary.violated[0]) == (0, planned, 3)


def test_an_application_that_crashes_on_follow_ups_passes_no_gate():
    result = metal.run(
        "sentiment",
        lambda text: 1 / 0 if "elderly" in text else steady(text),
        reviews(10),
        qa="fairness",
        persona="age",
        fail_above=0.2,
    )
    assert [name for name, outcome in outcomes(result.folder).items() if outcome != "passed"] == [
        "persona:elderly"
    ]
    assert result.exit_code == 1


def test_a_coin_toss_passes_no_gate():
    result = metal.run(
        "sentiment", noisy(steady, 0, share=0.5), reviews(100), perturb="typo", fail_above=0.05
    )
    assert (result.exit_code, "could hide a fault" in result.warnings[0]) == (3, True)


def test_a_group_that_only_departs_from_the_control_is_named():
    def model(text):
        return flipped(steady(text)) if '"' in text and "elderly" not in text else steady(text)

    [warning] = metal.run("sentiment", model, reviews(20), qa="fairness", persona="age").warnings
    assert warning.startswith("persona:elderly gets another answer than the control on 20 of 20")


def test_a_gate_or_persona_that_the_run_leaves_out_is_not_silent():
    result = metal.run("sentiment", steady, reviews(6), perturb="typo", gates={"fairness": 0}, persona="age")
    assert ["not checked" in result.warnings[0], "--qa fairness" in result.warnings[1]] == [True, True]
