"""`metal review`, and what later runs make of a review."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

import metal
from benchmarks.simulated.classifiers import flipped, reviews, steady
from tests.support.files import read_rows

FILE = Path("metal-reviews.jsonl")
shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")


def deaf(text):
    return flipped(steady(text)) if "NUMBER 3 " in text or "NUMBER 4 " in text else steady(text)


def run(model=deaf, **settings):
    return metal.run("sentiment", model, reviews(10), perturb=shout, **settings)


def filled_in(*opinions, **dialect):
    rows = sorted(read_rows("run/violations.csv"), key=lambda row: row["input_id"])
    with Path("filled.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows({**row, "review": opinion} for row, opinion in zip(rows, opinions, strict=True))
    return "filled.csv"


def test_a_bad_edit_is_excused_for_any_model_and_the_run_says_so(cli):
    run(out="run")
    assert cli("review", "run", "--from", filled_in("Bad edit", "real", delimiter=";")).exit_code == 0
    later = run(lambda text: "neutral" if deaf(text) != steady(text) else steady(text), out="later")
    assert list(later.verdicts.reason).count("bad-edit") == 1
    assert later.summary.violated[0] == 1
    assert "Reviews excused 1 edit. Of 2 reviewed, 50% were real." in cli("report", "later").stdout
    assert list(run().violations.review) == ["real"]


def test_the_same_answer_belongs_to_the_two_replies_and_excuses_repeats_too(cli):
    def wavering(text):
        calls.append(text)
        return {"positive": ("positive", "neutral")[len(calls) % 2]}.get(steady(text), "negative")

    calls = []
    run(lambda text: "neutral" if "NUMBER 4 " in text else steady(text), out="run")
    assert cli("review", "run", input="s\n").exit_code == 0
    assert run(wavering).summary[["violated", "noise"]].values.tolist() == [[0, 0]]
    assert run().summary.violated[0] == 2


def test_replay_accepts_a_fix_of_the_original_once_that_is_called_wrong(cli):
    Path("app.py").write_text(
        "from benchmarks.simulated.classifiers import *\n"
        "broken = lambda text: flipped(steady(text)) if 'number 3 ' in text else steady(text)"
    )
    run("python:app:broken", out="run")
    replay = ("replay", "run", "--llm", "python:app:steady")
    assert cli(*replay).exit_code == 1
    cli("review", "run", input="o\n")
    assert cli(*replay).exit_code == 0


def test_one_by_one_saves_each_answer_at_once_and_does_not_ask_twice(cli):
    run(out="run")
    first = cli("review", "run", input="r\n")
    assert "1 of 2" in first.stdout
    assert [json.loads(line)["format_version"] for line in FILE.read_text().splitlines()] == [1]
    assert "1 of 1" in cli("review", "run", input="q\n").stdout


def test_the_later_lines_of_a_reply_stay_under_its_caption(cli):
    run(lambda text: "neutral\nSorry." if text.isupper() else steady(text), out="run")
    assert "answer  neutral\n             Sorry." in cli("review", "run", input="q\n").stdout


def test_the_workbook_takes_reviews(cli):
    run(out="run")
    cli("report", "run", "--xlsx")
    book = openpyxl.load_workbook("run/report.xlsx")
    sheet = book["Violations"]
    sheet.cell(2, [cell.value for cell in sheet[1]].index("review") + 1, "bad-edit")
    book.save("filled.xlsx")
    assert "Recorded 1 review" in cli("review", "run", "--from", "filled.xlsx").stdout
    assert run().summary.violated[0] == 1


def test_a_stale_or_mistyped_file_records_nothing(cli):
    run(out="run")
    run(lambda text: "neutral" if text.isupper() else steady(text), out="other")
    stale = cli("review", "other", "--from", filled_in("real", "real"))
    mistyped = cli("review", "run", "--from", filled_in("real", "bad-edti"))
    assert (stale.exit_code, mistyped.exit_code) == (2, 2)
    assert "another run's" in stale.stderr
    assert "bad-edit" in mistyped.stderr
    assert not FILE.exists()


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", '{"format_version": 99}', '{"format_version": 1}', "[]"])
def test_a_damaged_file_stops_a_run_before_any_call_and_stays_as_it_is(cli, line):
    run(out="run")
    cli("review", "run", input="r\n")
    FILE.write_text(damaged := f"{FILE.read_text()}{line}\n")
    with pytest.raises(metal.MetalError, match="line 2"):
        run(lambda text: pytest.fail("asked"))
    assert cli("review", "run", "--from", filled_in("real", "real")).exit_code == 2
    assert FILE.read_text() == damaged


def test_reviews_lie_beside_the_settings(cli):
    Path("project").mkdir()
    Path("project/metal.toml").write_text("seed = 0\n")
    run(out="run")
    cli("review", "run", "--config", "project/metal.toml", input="b\nb\n")
    assert not FILE.exists()
    assert run(config="project/metal.toml").summary.violated[0] == 0
