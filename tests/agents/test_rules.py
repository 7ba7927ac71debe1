"""Rules, and agents in the commands that work on a finished run."""

import re
from pathlib import Path

import pytest

import metal
from metal import MetalError
from metal.testing import assert_robust
from tests.agents.helpers import ALLOWED, ORDERS, judge, refunding, run, write, write_judge
from tests.support.files import read_rows

RULES = """\
import metal

@metal.rule
def one_refund(answer):
    "Refund at most once."
    return sum(step.tool == "refund" for step in answer.steps) <= 1
"""
AGENTS = """\
import metal
from benchmarks.simulated.agents import Model, bare
from metal_tasks import shop
from tests.agents.helpers import refunding

def twice(request):
    return refunding(request) if "102" in request else refunding(request) and refunding(request)

sound = bare(Model())
careless = bare(Model(["refunds after a failed check"]))
"""


@pytest.fixture
def metal_run(cli):
    write("rules.py", RULES)
    write("agents.py", AGENTS)
    write("requests.txt", "\n".join(ORDERS))

    def invoke(agent, *more):
        own = ("--llm", f"python:agents:{agent}", "--out", agent, *write_judge())
        return cli("run", "--task", "agent", "--data", "requests.txt", *own, *more)

    return invoke


def test_a_rule_finds_what_is_wrong_on_both_sides_at_no_extra_call(metal_run):
    options = ("--perturb", "uppercase", "--fail-above", "90%")
    blind = metal_run("twice", *options)
    ruled = metal_run("twice", *options, "--plugin", "rules.py")
    assert (blind.exit_code, ruled.exit_code) == (0, 1)
    assert "The rule 'one-refund' (Refund at most once) is broken on 3 of 4 inputs" in ruled.output
    assert re.search(r"Replies: \d+", blind.output)[0] == re.search(r"Replies: \d+", ruled.output)[0]
    [finding] = read_rows("twice/findings.csv")
    assert (finding["cause"], finding["inputs"], finding["rate"]) == ("one-refund", "3", "0.75")
    assert len(read_rows("twice/rules.csv")) == 3
    assert "one-refund" in Path("twice/junit.xml").read_text()


@metal.rule
def never_neutral(answer):
    return answer.value != "neutral"


def classify(text):
    return "neutral" if text.isupper() else "positive" if "good" in text else "negative"


@pytest.mark.parametrize(
    ("perturb", "gates", "code"),
    [
        ("lowercase", {"robustness": 1}, 0),
        ("uppercase", {"robustness": 1}, 1),
        ("uppercase", {"robustness": 1, "never-neutral": 1}, 0),
    ],
)
def test_a_rule_works_on_labels_and_fails_under_any_gate_unless_it_has_its_own(perturb, gates, code):
    texts = ["A good film.", "A bad film."]
    result = metal.run("sentiment", classify, texts, perturb=perturb, plugin=[never_neutral], gates=gates)
    assert result.exit_code == code
    assert ("never-neutral" in set(result.findings.cause)) == (perturb == "uppercase")


@metal.rule
def divides(answer):
    return 1 / 0


@metal.rule
def asserts(answer):
    assert answer.steps


@pytest.mark.parametrize(("rule", "message"), [(divides, "ZeroDivisionError"), (asserts, "True or False")])
def test_a_rule_that_raises_or_gives_nothing_is_an_error_that_names_it(rule, message):
    with pytest.raises(MetalError, match=f"The rule '{rule.name}' failed on input 1: .*{message}"):
        run(refunding, ALLOWED, perturb="uppercase", plugin=[rule])


def test_a_stored_run_takes_a_new_rule_and_keeps_it_without_the_plugin(metal_run, cli):
    metal_run("twice", "--perturb", "uppercase")
    assert (
        cli("evaluate", "twice", "--plugin", "rules.py", "--fail-above", "0", *write_judge()).exit_code == 1
    )
    assert "Refund at most once" in cli("report", "twice").output + Path("twice/report.html").read_text()


def test_a_suite_keeps_the_inputs_that_broke_a_rule(metal_run, cli):
    metal_run("twice", "--perturb", "uppercase", "--plugin", "rules.py")
    assert cli("suite", "twice", "--out", "suite.jsonl").exit_code == 0

    def replay(agent, *more):
        return cli("replay", "suite.jsonl", "--llm", f"python:agents:{agent}", *write_judge(), *more)

    assert "the rule 'one-refund'. Load it with --plugin" in replay("sound").output
    still, mended = replay("twice", "--plugin", "rules.py"), replay("sound", "--plugin", "rules.py")
    assert (still.exit_code, mended.exit_code) == (1, 0)
    assert "A rule is broken on 3 inputs." in still.output
    assert "No rule is broken." in mended.output


def test_a_comparison_fails_on_a_rule_that_is_newly_broken(metal_run, cli):
    for agent in ("refunding", "twice"):
        metal_run(agent, "--perturb", "uppercase", "--plugin", "rules.py")
    gates = ("--fail-changed", "100%", *write_judge())
    worse = cli("compare", "refunding", "twice", *gates)
    assert worse.exit_code == 1
    assert "newly broken on 3 inputs" in worse.output
    assert cli("compare", "twice", "refunding", *gates).exit_code == 0


def test_a_failed_read_is_shown_in_order_saved_replayed_and_reviewed(metal_run, cli):
    shown = metal_run("careless", "--perturb", "tool-error").output
    assert re.search(r"step 2 +check_refund.* \| check_refund.*failed.*\n +step 3 +\| refund\(", shown)
    assert "step 1" not in shown
    assert re.search(
        r"(?s)<td>2</td><td>check_refund.*<td>3</td><td></td><td>refund",
        Path("careless/report.html").read_text(),
    )
    cli("suite", "careless", "--out", "suite.jsonl")
    for agent, code in (("careless", 1), ("sound", 0)):
        assert (
            cli("replay", "suite.jsonl", "--llm", f"python:agents:{agent}", *write_judge()).exit_code == code
        )
    rows = Path("careless/violations.csv").read_text(encoding="utf-8")
    assert "fails once: check_refund" in rows
    import pandas as pd

    pd.read_csv("careless/violations.csv", dtype=str).assign(review="bad-edit").to_csv(
        "reviewed.csv", index=False
    )
    assert cli("review", "careless", "--from", "reviewed.csv").exit_code == 0
    assert metal_run("careless", "--perturb", "tool-error", "--fail-above", "0").exit_code == 0


def test_a_suite_does_not_get_to_run_tools_that_came_with_it(cli):
    from tests.agents.helpers import SHOP

    Path("sent").mkdir()
    write("sent/store.py", SHOP)
    task = write("sent/task.toml", 'prompt = "{text}"\ntools = "python:store"')
    run(
        lambda messages, tools: "No." if messages[0]["content"].isupper() else "Yes.",
        task=task,
        perturb="uppercase",
        out="out",
    )
    cli("suite", "out", "--out", "sent/suite.jsonl")
    assert "name the task with --task" in cli("replay", "sent/suite.jsonl", "--llm", "gpt").output


def test_an_assertion_shows_the_rule_and_the_steps():
    write("rules.py", RULES)

    def twice(request):
        return refunding(request) and refunding(request)

    with pytest.raises(AssertionError, match=r"(?s)one-refund.*step 4: refund\(order=101"):
        assert_robust(twice, ALLOWED, "agent", perturb="uppercase", plugin=["rules.py"], judge=judge)
