import json
from pathlib import Path
from random import Random

import numpy as np
import pytest

from tests.prioritize.helpers import probs_rows, ranked_ids, read_rows, simulated_model, write_rows

VECTORS, TRUTH = simulated_model([1 / 3] * 3, bias=np.array([1.0, 0, -1]), size=120)
ENCODER = "def embed(texts):\n    return [[1, len(text), int(text.split()[-1]) % 7] for text in texts]\n"


@pytest.fixture
def rank(cli):
    def run(content, *options, out="out", code=0):
        if isinstance(content, str):
            Path("probs.csv").write_text(content, encoding="utf-8")
        else:
            write_rows("probs.csv", content)
        result = cli("prioritize", "--probs", "probs.csv", "--out", out, *options)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def every_method(monkeypatch, tmp_path):
    Path("encoder.py").write_text(ENCODER)
    monkeypatch.syspath_prepend(tmp_path)
    rows = probs_rows(*simulated_model([1 / 3] * 3, size=30, seed=1))
    write_rows("train.csv", [{**row, "text": f"another {row['text']}"} for row in rows])
    return "--method", "all", "--train", "train.csv", "--encoder", "python:encoder:embed"


def with_mutants(rows):
    rng = np.random.default_rng(0)
    return [
        {**row, "mutant": mutant}
        | (
            dict(zip(("p_cat", "p_dog", "p_fox"), rng.dirichlet([1, 1, 1]).round(1), strict=True))
            if mutant
            else {}
        )
        for row in rows
        for mutant in range(4)
    ]


def test_a_labelled_pool_is_ranked_and_measured(rank):
    facts = json.loads(rank(probs_rows(VECTORS, TRUTH), "--method", "margin,auto", "--json").stdout)
    top_two = np.sort(VECTORS, axis=1)[:, -2:]
    order = np.argsort(top_two[:, 1] - top_two[:, 0])
    faults = VECTORS.argmax(axis=1) != TRUTH
    assert ranked_ids("out", "margin") == [f"{row:04}" for row in order]
    assert list(read_rows("out/ranking.csv")[0]) == ["method", "rank", "id", "score", "predicted"]
    assert float(read_rows("out/trc.csv")[0]["trc"]) == pytest.approx(faults[order[:12]].mean())
    assert float(read_rows("out/calibration.csv")[0]["accuracy"]) == pytest.approx(1 - faults.mean())
    assert facts["evaluation"]["faults"] == faults.sum()
    assert json.loads(Path("out/run.json").read_text())["evaluation"] == facts["evaluation"]
    assert "TRC by budget" in Path("out/report.html").read_text(encoding="utf-8")


def test_rankings_ignore_the_labels_and_the_order_of_the_rows(rank, every_method):
    tied = VECTORS.round(1)
    facts = json.loads(rank(with_mutants(probs_rows(tied, TRUTH)), *every_method, "--json").stdout)
    assert (len(facts["methods"]), facts["training_labels"]) == (11, 30)
    assert len(read_rows("out/smoothing.csv")) == 9
    expected = Path("out/ranking.csv").read_bytes()

    rows = with_mutants(probs_rows(tied))
    Random(0).shuffle(rows)
    rank(rows, *every_method)
    assert Path("out/ranking.csv").read_bytes() == expected
    assert not Path("out/trc.csv").exists()


def test_ties_follow_the_seed(rank):
    rows = probs_rows([[0.5, 0.3, 0.2]] * 20)
    assert "same probabilities" in rank(rows).stdout
    rank(rows, "--seed", 1, out="other")
    assert sorted(ranked_ids("out")) != ranked_ids("out") != ranked_ids("other")


def test_mutants_are_averaged_without_the_original_which_still_gives_the_answer(rank):
    rank("id,mutant,p_a,p_b\nx,1,.2,.8\nx,0,.9,.1\nx,2,.4,.6\ny,0,.8,.2\ny,1,nan,1\n", "--method", "maxp")
    rows = [(row["id"], row["score"], row["predicted"]) for row in read_rows("out/ranking.csv")]
    assert rows == [("x", "0.7", "a"), ("y", "0.8", "a")]


def test_unusable_vectors_are_counted_and_others_renormalised(rank):
    result = rank("id;P_a;p_b\nv;30;10\nw;-0,1;1,1\nx;0;0\ny;inf;1\nz;;1\nu;60%;0,4\n", "--method", "maxp")
    assert [(row["id"], row["score"]) for row in read_rows("out/ranking.csv")] == [
        ("u", "0.6"),
        ("v", "0.75"),
    ]
    reasons = {row["id"]: row["reason"] for row in read_rows("out/rejected.csv")}
    assert reasons == {"w": "negative", "x": "all-zero", "y": "not-a-number", "z": "not-a-number"}
    assert "Skipped 4 of the inputs" in result.stderr
    assert "1 renormalised" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_spreadsheets_totals_row_is_no_input(rank):
    assert "1 totals-row" in rank("id,p_a,p_b\nx,.6,.4\ny,.7,.3\nTotal,1.3,.7\n").stderr
    assert sorted(ranked_ids("out")) == ["x", "y"]


def test_only_the_labelled_part_is_measured(rank):
    result = rank("p_a,p_b c,gold\n.6,.4,B-C\n.7,.3,\n.8,.2,a\n.9,.1,what\n", "--column", "label=gold")
    assert "1 of 2 answers are wrong" in result.stdout
    assert "1 'what'" in result.stderr


def test_a_pool_without_faults_has_no_trc(rank):
    rank("id,p_a,p_b,label\nx,.6,.4,a\n")
    assert {row["trc"] for row in read_rows("out/trc.csv")} == {""}


def test_limit_counts_inputs_and_not_mutants(rank):
    rank(with_mutants(probs_rows(VECTORS)), "--limit", 3)
    assert sorted(ranked_ids("out")) == ["0000", "0001", "0002"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,p_a\nx,1\n", (), "at least two classes"),
        ("id,p_a,p_b\n", (), "only a header"),
        ("id,p_a,p_b\nx,1,0\nx,0,1\n", (), "line 3: the id 'x' is a duplicate"),
        ("id,mutant,p_a,p_b\nx,1,1,0\n", (), "has no original"),
        ("id,mutant,p_a,p_b\nx,0.5,1,0\n", (), "whole number"),
        ("id,p_a,p_b\nx,-0.1,-2.3\n", (), "softmax"),
        ("id,p_a,p_b\nx,1,0\n", ("--method", "ats"), "at least three classes"),
        ("id,p_a,p_b\nx,1,0\n", ("--method", "nns"), "'text' column"),
        ("id,p_a,p_b\nx,1,0\n", ("--method", "marign"), "Did you mean 'margin'"),
        ("id,p_a,p_b\nx,1,0\n", ("--mucs",), "'mutant' column"),
        ("id,p_a,p_b\nx,1,0\n", ("--llm", "gpt"), "does not go with --llm"),
        ("id,text,label,p_a,p_b\nx,hi,a,1,0\n", ("--train", "probs.csv"), "not in the pool"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(rank, content, options, message):
    assert message in " ".join(rank(content, *options, code=2).stderr.split())
    assert not Path("out").exists()


def test_the_training_set_may_order_its_classes_differently(rank, every_method):
    rank(probs_rows(VECTORS), *every_method)
    expected = ranked_ids("out", "testrank")
    write_rows("train.csv", [dict(reversed(row.items())) for row in read_rows("train.csv")])
    rank(probs_rows(VECTORS), *every_method)
    assert ranked_ids("out", "testrank") == expected


PLUGIN = '''
from metal_prioritize import Prioritizer

class Longest(Prioritizer):
    """The longest text first."""
    name = "longest"
    def score(self, pool):
        return [len(text) for text in pool.texts]

class Short(Prioritizer):
    name = "short"
    def score(self, pool):
        return [1]

class Vandal(Prioritizer):
    name = "vandal"
    def score(self, pool):
        pool.probabilities[:] = 0
'''


def test_a_plugin_file_adds_methods_and_a_broken_one_costs_only_itself(rank, cli):
    Path("mine.py").write_text(PLUGIN)
    content = "id,text,p_a,p_b\nx,ab,1,0\ny,abc,1,0\nz,a,1,0\n"
    result = rank(content, "--plugin", "mine.py", "--method", "vandal,short,longest")
    assert ranked_ids("out", "longest") == ["y", "x", "z"]
    assert "a number for each of the 3 inputs" in result.stderr
    assert "read-only" in result.stderr
    assert "The longest text first." in cli("list", "prioritizers", "--plugin", "mine.py").stdout
