import csv
import json
from pathlib import Path

import pytest

import metal
from metal.core.case import make_pair
from metal.toolkit import Judge, derive_edits
from metal_perturbations.checks import Meaning, Rewrites
from tests.support.catalogue import BY_NAME

ROOT = Path(__file__).parents[2]
EXAMPLES = (
    "The staff were friendly and the soup was delicious.",
    "We waited 20 minutes for a coffee. The cups were dirty.",
    "Sarah did not like the color, and it's heavy.",
    "He left New Zealand, and nobody missed him.",
    "My favourite café in the old town serves crème brûlée.",
    "Which is a fruit? (A) leek (B) plum (C) kale",
    "int twice(int x) { int y = 2 * x; return y; }",
)
OLDEST = "At 39, Manning was the oldest quarterback in the final."
QUESTION = "Who was the oldest quarterback in the final?"


def shown(cli, *arguments):
    result = cli("perturb", "--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def questions(*contexts):
    with Path("qa.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "context"), *((QUESTION, text) for text in contexts)])
    return "--task", "qa", "--data", "qa.csv", "--perturb", "antonym"


def test_a_reversal_is_asked_only_where_its_context_can_answer_it(cli):
    arguments = questions(
        OLDEST, f"{OLDEST} Newton was the youngest quarterback.", f"{OLDEST} The youngest fan was two.", ""
    )
    lost = "no answer in context"
    assert [row["reason"] for row in shown(cli, *arguments)] == [lost, "", lost, ""]
    assert [row["reason"] for row in shown(cli, *arguments, "--check", "none")] == [""] * 4


@pytest.mark.parametrize(
    ("question", "context"),
    [
        (QUESTION, f"{OLDEST} Newton was the youngest."),
        ("Which team won the final?", "The Broncos beat the Panthers in the final."),
        ("Is the lake large?", "The lake covers half of the county."),
    ],
)
def test_a_context_may_answer_a_reversal_without_its_words(cli, question, context):
    Path("qa.jsonl").write_text(json.dumps({"question": question, "context": context}))
    [row] = shown(cli, "--task", "qa", "--data", "qa.jsonl", "--perturb", "antonym")
    assert row["reason"] == ""


def test_a_skipped_pair_costs_no_call_and_keeps_its_reason():
    asked = []

    def model(prompt):
        asked.append(prompt)
        return "Manning"

    data = [{"question": QUESTION, "context": OLDEST}]
    metal.run("qa", model, data, perturb=["antonym", "uppercase"], out="run", quiet=True)
    assert not any("youngest" in prompt for prompt in asked)
    assert "no-answer-in-context" in Path("run/verdicts.csv").read_text()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "The check 'mine' failed: ZeroDivisionError"),
        ("None", "The check 'mine' failed: TypeError"),
        ("[]", "gave 0 results for 1 pairs"),
        ("[False for _ in pairs]", "must give a reason or None"),
    ],
)
def test_a_failing_check_is_a_clear_error(cli, body, message):
    source = (
        f"import metal\nclass M(metal.EditCheck):\n name = 'mine'\n def check(_, pairs, j): return {body}"
    )
    Path("mine.py").write_text(source)
    result = cli("perturb", "--plugin", "mine.py", "--perturb", "typo", "The soup was cold.")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_an_opt_in_check_runs_only_when_named(cli):
    arguments = ("--plugin", ROOT / "examples" / "check.py", "--perturb", "typo", "awful")
    assert shown(cli, *arguments)[0]["reason"] == ""
    assert shown(cli, *arguments, "--check", "spare-verdicts")[0]["reason"] == "verdict edited"


class Recording(Judge):
    """Finds that only "cold" changes the meaning."""

    def __init__(self):
        self.read = []

    def entailment(self, pairs):
        self.read += pairs
        return [(0.99, 0.0) if ("cold" in a) == ("cold" in b) else (0.01, 0.9) for a, b in pairs]


def checked(check, judge, edited, expects="same"):
    task = metal.Task("task", "{text}", answer="text")
    record = metal.Record("1", {"text": "We came early. The soup was hot. We left."})
    follow_up = metal.FollowUp("synonym", None, {"text": derive_edits(record.text, edited)}, expects=expects)
    pair = make_pair("robustness", follow_up, record, task)
    return check.check([(record, pair)], metal.Judging(task, None, judge=judge))[0]


def test_the_judge_reads_only_the_reworded_sentence_both_ways():
    judge = Recording()
    assert checked(Meaning(), judge, "We came early. The soup was cold. We left.") == "edit-changed-meaning"
    assert judge.read == [
        ("The soup was hot.", "The soup was cold."),
        ("The soup was cold.", "The soup was hot."),
    ]
    assert checked(Meaning(), judge, "We came early. The broth was hot. We left.") is None


def test_typos_and_reversals_are_not_put_to_the_judge():
    judge = Recording()
    assert checked(Rewrites(), judge, "We came EARLY. The sopu was hot. We le ft.") is None
    assert checked(Rewrites(), judge, "We came early. The soup was cold. We left.", "different") is None
    assert judge.read == []


def test_a_check_that_was_asked_for_does_not_pass_what_it_could_not_read():
    edited = "We came early. The soup was cold. We left."
    with pytest.raises(metal.MetalError, match="needs an NLI judge"):
        checked(Meaning(), Judge(), edited)
    assert checked(Rewrites(), Judge(), edited) is None


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"task": "sentiment"}, ["answerable"]),
        ({"task": "sentiment", "perturb_with": "self"}, ["answerable"]),
        ({"task": "sentiment", "perturb_with": "self", "judge": "nli"}, ["answerable", "rewrites"]),
        ({"task": "qa", "perturb_with": "self"}, ["answerable", "rewrites"]),
        ({"task": "qa", "perturb_with": "self", "dry_run": True}, ["answerable"]),
        ({"task": "sentiment", "check": "none,meaning"}, ["meaning"]),
    ],
)
def test_a_label_task_gets_no_check_that_loads_a_model_by_default(settings, names):
    from metal.core.settings import Settings, checked_settings
    from metal.plugin_host.checks import select_checks
    from metal.plugin_host.registry import Registry

    assert [
        check.name for check in select_checks(Settings(**checked_settings(settings)), Registry())
    ] == names


def test_every_edit_of_a_text_can_be_shown_without_a_task(cli):
    rows = [row for text in EXAMPLES for row in shown(cli, "--perturb", ",".join(BY_NAME), text)]
    assert {row["perturbation"] for row in rows if row["perturbed_input"]} == set(BY_NAME)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("remove-sentence", "One sentence."), "it needs two sentences"),
        (
            ("synonym", "--language", "de", "Das Essen war gut."),
            "it is for en, and the text's language is de",
        ),
        (("uppercase", "--variants", 2, "good"), "the text has no further variant"),
        (("swap-names", "--task", "qa", "Where did Anna go?"), "a label or a score for its answer"),
    ],
)
def test_does_not_apply_says_why(cli, arguments, reason):
    assert reason in cli("perturb", "--perturb", *arguments).stdout


@pytest.mark.model
def test_the_real_judge_skips_a_rewrite_that_asks_something_else():
    rewrites = {
        "Who built the mill?": "Who constructed the mill?",
        "Who sold the farm?": "Who burned the farm?",
    }

    def writer(text):
        return rewrites[text]

    data = [{"question": question} for question in rewrites]
    settings = {"perturb": "synonym", "perturb_with": writer, "out": "run", "quiet": True}
    metal.run("qa", lambda prompt: "The monks", data, **settings)
    rows = csv.DictReader(Path("run/verdicts.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["reason"] for row in rows] == ["", "edit-changed-meaning"]
