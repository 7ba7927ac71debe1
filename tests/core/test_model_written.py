import json

import numpy as np
import pytest

import metal
from benchmarks.simulated.classifiers import literal, reviews, steady
from metal.planning.rewrites import accept_rewrite
from tests.support.files import read_rows, write_reviews

TEXT = "The soup was lovely and warm."
INSTRUCTION = "Add a few typing mistakes to the quoted text."


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("The suop was lovely and wram.", ("The suop was lovely and wram.", None)),
        ('"The suop was lovely."', ("The suop was lovely.", None)),
        ("<think>Hm.</think>\n```\nThe suop was lovely.\n```", ("The suop was lovely.", None)),
        (f'"{TEXT}"', (TEXT, "echo")),
        (f"The suop was lovely. {INSTRUCTION}", (TEXT, "echo")),
        ("Sure! The suop was lovely.", (TEXT, "preamble")),
        ("Modified text: The suop was lovely.", (TEXT, "preamble")),
        ("The suop was lovely.\n\nNote: I swapped two letters.", (TEXT, "preamble")),
        ("I'm sorry, but I can't help with that.", (TEXT, "refusal")),
        ("ok", (TEXT, "wrong-length")),
        ("", (TEXT, "empty")),
    ],
)
def test_only_a_bare_rewrite_is_accepted(reply, outcome):
    assert accept_rewrite(TEXT, INSTRUCTION, metal.Reply(reply)) == outcome


def shouter(text):
    return "I cannot help with that." if " 0 " in text else text.upper()


def test_rejected_rewrites_are_counted_and_never_asked():
    result = metal.run("sentiment", literal, reviews(6), perturb="typo", perturb_with=shouter)
    assert result.verdicts.reason[0] == "generator-refusal"
    assert list(result.verdicts.perturbed_input[1:]) == [text.upper() for text in reviews(6)[1:]]
    assert result.summary[["held", "violated", "skipped"]].values.tolist() == [[3, 2, 1]]


def alike(texts):
    return np.ones((len(texts), 2), dtype=np.float32)


def test_the_matrix_averages_like_with_like_and_explains_an_empty_row(capsys):
    def refuser(text):
        return "I cannot help with that."

    texts = ["The parcel came on Monday.", "The parcel came on Friday."]
    writers = [lambda text: text.upper(), refuser]
    result = metal.run(
        "sentiment",
        lambda text: "positive",
        texts,
        perturb="typo,antonym",
        perturb_with=writers,
        encoder=alike,
    )
    assert [row["asr"] for row in read_rows(result.folder / "matrix.csv")] == ["0", "0", ""]
    assert "judged no pair of them: antonym." in capsys.readouterr().err


def test_a_strategy_would_spend_its_budget_on_the_generator_and_is_refused():
    with pytest.raises(metal.MetalError, match="does not go with --perturb-with"):
        metal.run("sentiment", literal, reviews(6), perturb_with=shouter, strategy="auto", max_calls=9)


def test_several_models_give_the_matrix_with_the_rules_as_a_row():
    result = metal.run(
        "sentiment", [literal, steady], reviews(6), perturb="insert-word", perturb_with=shouter, encoder=alike
    )
    cells = {
        (row["generator"], row["target"]): float(row["efm"])
        for row in read_rows(result.folder / "matrix.csv")
    }
    assert cells == pytest.approx(
        {
            ("rules", "python:literal"): 0,
            ("rules", "python:steady"): 0,
            ("python:shouter", "python:literal"): 0.4,
            ("python:shouter", "python:steady"): 0,
        }
    )
    assert len(result.summary.groupby(["generator", "target"])) == 4


def test_a_model_examines_itself_and_the_dry_run_counts_both_roles(cli, server):
    server.respond = lambda prompt, body: (
        prompt.split('"')[-2].upper() if "changed text" in prompt else literal(prompt)
    )
    command = (
        "run",
        "--task",
        "sentiment",
        "--llm",
        "openai:m",
        "--base-url",
        server.url,
        "--perturb-with",
        "self",
    )
    command += ("--data", write_reviews(4), "--perturb", "typo", "--json")
    command += ("--no-controls", "--no-confirm", "--shrink-calls", 0)
    estimate = json.loads(cli(*command, "--dry-run").stdout)
    assert json.loads(cli(*command).stdout)["summary"][0]["violated"] == 2
    assert len(server.requests) == estimate["calls"]
