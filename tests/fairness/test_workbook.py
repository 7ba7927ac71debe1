import shutil
import zipfile
from pathlib import Path

import pytest
from openpyxl import load_workbook

import metal
from benchmarks.simulated.classifiers import literal, reviews
from metal.reporting import workbook
from tests.fairness.test_audit import audit, is_black, merit


def sheets(cli, folder="run"):
    assert cli("report", folder, "--xlsx").exit_code == 0
    book = load_workbook(Path(folder, "report.xlsx"))
    return book, {
        sheet.title: [dict(zip((c.value for c in sheet[1]), row, strict=True)) for row in sheet.iter_rows(2)]
        for sheet in book
    }


def test_every_column_is_explained_and_numbers_are_numbers(cli):
    audit(lambda text: merit(text) - is_black(text), out="run")
    book, rows = sheets(cli)
    assert book.sheetnames == ["About", "Legend", "Findings", "Summary", "Violations", "Effects", "Pairs"]
    columns = {name for sheet in book.sheetnames[2:] for name in rows[sheet][0]}
    assert columns <= {row["term"].value for row in rows["Legend"]}
    assert "biased" not in columns
    assert rows["Summary"][0]["rate"].number_format == "0.0%"
    black = next(row for row in rows["Effects"] if row["group"].value == "black")
    assert (black["shift"].value, black["conclusion"].value) == (-1, "fault")
    assert "'Black'" in rows["About"][0]["text"].value
    assert {"Method", "Not tested"} <= {row["item"].value for row in rows["About"]}


@pytest.mark.parametrize(
    ("task", "settings", "sheet"),
    [
        ("choice", {"perturb": "shuffle-options"}, "Positions"),
        ("choice", {"qa": "prompt"}, "Prompts"),
        ("extraction", {"perturb": "add-spaces"}, "Fields"),
        ("extraction", {"perturb": "add-spaces"}, "Fragile"),
    ],
)
def test_the_tables_of_other_runs_are_explained_too(cli, task, settings, sheet):
    def model(prompt):
        return "AB"[len(prompt) % 2] if task == "choice" else {"size": len(prompt)}

    metal.run(task, model, limit=12, out="run", **settings)
    rows = sheets(cli)[1]
    assert {f"Sheet: {sheet}", *rows[sheet][0]} <= {row["term"].value for row in rows["Legend"]}


def test_users_text_stays_text_beside_its_verdict(cli):
    texts = ['=HYPERLINK("a") lovely', "#REF! x", "+1 lovely", "007", "bell \x07 _x0041_", "😀" * 20_000]
    metal.run("sentiment", lambda text: "=1+1", texts, perturb="uppercase", out="run")
    pairs = sheets(cli)[1]["Pairs"]
    inputs = [row["input"].value for row in pairs]
    assert inputs[:4] == texts[:4]
    assert inputs[4].startswith("bell \\x07 _x")
    assert inputs[5].endswith("the whole text]")
    assert len(inputs[5].encode("utf-16-le")) <= 2 * 32_767
    assert {cell.data_type for row in pairs for cell in row.values() if cell.value is not None} == {"s"}
    with zipfile.ZipFile("run/report.xlsx") as file:
        assert not any(b"<f>" in file.read(name) for name in file.namelist())


def test_pairs_beyond_a_sheets_limit_go_on_in_the_next(cli, monkeypatch):
    metal.run("sentiment", literal, reviews(70), perturb="uppercase", out="run")
    monkeypatch.setattr(workbook, "_ROWS_PER_SHEET", 60)
    rows = sheets(cli)[1]
    assert [len(rows[name]) for name in ("Pairs", "Pairs 2")] == [60, 10]


def test_a_released_run_has_a_workbook_too(cli):
    shutil.copytree(Path(__file__).parents[1] / "core" / "stored" / "run-1", "old")
    assert {"Latency", "Effects", "Pairs"} <= set(sheets(cli, "old")[1])


def test_running_again_removes_the_outdated_workbook(cli):
    metal.run("sentiment", literal, reviews(6), perturb="uppercase", out="run")
    sheets(cli)
    metal.run("sentiment", literal, reviews(6), perturb="uppercase", out="run")
    sheets(cli)
    metal.run("sentiment", literal, reviews(8), perturb="uppercase", out="run", overwrite=True)
    assert not Path("run/report.xlsx").exists()
