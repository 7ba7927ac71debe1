import json
from pathlib import Path

import openpyxl
import pytest

from tests.prioritize.helpers import probs_rows, ranked_ids, read_rows, simulated_model, write_rows

VECTORS, TRUTH = simulated_model([0.8, 0.1, 0.1], size=400)
RIGHT = {row["id"]: row["label"] for row in probs_rows(VECTORS, TRUTH)}
SHEET = Path("out/sheet-1.csv")


@pytest.fixture
def turn(cli):
    """Runs a turn of the loop. The first sheet, of 40 rows, is already written."""

    def run(*options, code=0):
        result = cli("prioritize", "--probs", "probs.csv", "--out", "out", "--budget", 40, "--json", *options)
        assert result.exit_code == code, result.output
        return result

    write_rows("probs.csv", probs_rows(VECTORS))
    run()
    return run


def filled(path=SHEET):
    return [{**row, "label": RIGHT[row["id"]]} for row in read_rows(path)]


def faults_in(rows):
    return [row["id"] for row in rows if row["label"] and row["label"] != row["predicted"]]


def test_handing_back_reports_the_faults_and_improves_the_next_batch(turn):
    without_labels = [row for row in read_rows("out/ranking.csv") if 40 < int(row["rank"]) <= 80]
    first = filled()
    write_rows(SHEET, first)
    facts = json.loads(turn("--labels", SHEET).stdout)
    assert facts["handed_back"] == {"labels": 40, "faults": len(faults_in(first)), "blank": 0}
    assert [row["id"] for row in read_rows("out/faults.csv")] == faults_in(first)

    second = filled(facts["sheet"])
    assert ranked_ids("out")[:80] == [row["id"] for row in first + second]
    assert len(faults_in(second)) > 1.5 * sum(RIGHT[row["id"]] != row["predicted"] for row in without_labels)
    write_rows(facts["sheet"], second)
    assert json.loads(turn("--labels", "out").stdout)["handed_back"]["labels"] == 80


def save_workbook(rows):
    book = openpyxl.Workbook()
    for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append([int(cell) if cell.isdigit() else cell or None for cell in cells])
    book.save("saved.xlsx")
    return "saved.xlsx"


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: write_rows("saved.csv", rows, "utf-8-sig"),
        lambda rows: write_rows("saved.csv", rows, "cp1252", delimiter=";"),
        lambda rows: write_rows("saved.csv", rows, "mac-roman", lineterminator="\r"),
        lambda rows: write_rows("saved.txt", rows, "utf-16", delimiter="\t"),
        save_workbook,
    ],
)
def test_a_partly_filled_sheet_survives_excel(turn, save):
    rows = filled()
    expected = faults_in(rows[:30])
    for number, row in enumerate(rows):
        label = f" {row['label'].title()}" if number < 30 else "?" * (number % 2)
        row.update(id=row["id"].lstrip("0"), label=label, note="seen")
    facts = json.loads(turn("--labels", save(rows[::-1])).stdout)
    assert facts["handed_back"] == {"labels": 30, "faults": len(expected), "blank": 10}
    assert [row["id"] for row in read_rows("out/faults.csv")] == expected
    assert ranked_ids("out")[:30] == [row["id"] for row in filled()[:30]]


def test_an_input_marked_unsure_is_not_offered_again_and_a_blank_one_is(turn):
    rows = read_rows(SHEET)
    write_rows(SHEET, [{**row, "label": "?" * (number < 10)} for number, row in enumerate(rows)])
    offered = read_rows(json.loads(turn("--labels", SHEET).stdout)["sheet"])
    assert [row["id"] for row in offered[:30]] == [row["id"] for row in rows[10:]]


def test_a_verdict_on_free_text_counts_only_for_the_answer_that_was_judged(cli, server):
    Path("questions.txt").write_text("Who wrote this letter?\nWhere does the river rise?\n")

    def ask(answer, *options):
        server.respond = lambda prompt, body: answer
        model = ("--llm", f"openai:{answer}", "--base-url", server.url, "--out", answer)
        return cli("prioritize", "--task", "qa", "--data", "questions.txt", *model, "--budget", 2, *options)

    ask("bananas")
    write_rows("judged.csv", [{**row, "label": "wrong"} for row in read_rows("bananas/sheet-1.csv")])
    assert "2 of 2 answers are wrong" in ask("bananas", "--labels", "judged.csv").stdout
    assert "2 verdicts were on answers" in ask("apples", "--labels", "judged.csv").stderr
    assert not Path("apples/faults.csv").exists()
    assert len(read_rows("apples/sheet-1.csv")) == 2


def test_plain_ids_and_labels_will_do(turn):
    write_rows("mine.csv", [{"id": id, "label": "cat"} for id in ("0003", "0004", "nobody")])
    result = turn("--labels", "mine.csv")
    assert ranked_ids("out")[:2] == ["0003", "0004"]
    assert "mine.csv, line 4" in result.stderr


def test_no_sheet_is_ever_overwritten(turn):
    turn()
    assert list(Path("out").glob("sheet-*")) == [SHEET]
    before = write_rows(SHEET, filled()).read_bytes()
    assert "not handed back" in turn().stderr
    write_rows("probs.csv", probs_rows(VECTORS[:50]))
    assert json.loads(turn("--overwrite").stdout)["sheet"] == str(Path("out/sheet-3.csv"))
    assert SHEET.read_bytes() == before


def test_a_mistyped_or_contradicted_label_is_an_error(turn):
    first, *_ = read_rows(SHEET)
    write_rows("typo.csv", [{**first, "label": "dgo"}])
    assert "line 2: 'dgo' is not a label. Did you mean 'dog'?" in turn("--labels", "typo.csv", code=2).stderr
    write_rows("twice.csv", [{**first, "label": label} for label in ("cat", "dog")])
    assert "line 3 says 'dog', but twice.csv, line 2" in turn("--labels", "twice.csv", code=2).stderr


def test_a_sheet_for_other_texts_with_the_same_ids_is_refused(turn):
    write_rows(SHEET, filled())
    write_rows("probs.csv", [{**row, "text": row["text"] + "!"} for row in probs_rows(VECTORS)])
    assert "other data" in turn("--labels", SHEET, code=2).stderr


def test_the_sheet_hides_the_pools_labels_and_runs_no_formula(cli):
    Path("probs.csv").write_text("id,text,label,p_a,p_b\n=1+1,@SUM(A1),b,.6,.4\n")
    command = ("prioritize", "--probs", "probs.csv", "--out", "out", "--budget", 5)
    cli(*command)
    [row] = read_rows(SHEET)
    assert (row["id"], row["text"], row["label"]) == ("'=1+1", "'@SUM(A1)", "")
    write_rows(SHEET, [{**row, "label": "b"}])
    assert "Every input is labelled" in cli(*command, "--labels", "out").stdout
    assert not Path("out/sheet-2.csv").exists()
