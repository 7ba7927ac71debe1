"""The first screen shows inputs, and `metal report` shows it again, also for a folder of format 2."""

import json
import shutil
from pathlib import Path

import pytest

from tests.prioritize.helpers import write_rows

STORED = Path(__file__).with_name("stored")
JARGON = ("TRC", "AUROC", "fault", "mutant", "failure")


def first_screen(folder):
    return (
        Path(folder, "report.html").read_text(encoding="utf-8").partition("<header>")[2].split("</header>")[0]
    )


@pytest.fixture
def rank(cli):
    def run(*options, labelled=True):
        """Every answer is ham, and the five least sure of them are wrong."""
        rows = [
            {"id": f"m{n}", "text": f"Mail <{n}>", "p_spam": 0.49 - n / 100, "p_ham": 0.51 + n / 100}
            | ({"label": "spam" if n < 5 else "ham"} if labelled else {})
            for n in range(40)
        ]
        write_rows("p.csv", rows)
        return cli("prioritize", "--probs", "p.csv", "--out", "out", *options).stdout

    return run


def test_wrong_answers_come_first_and_the_measures_when_asked_for(rank):
    said = rank()
    assert "5 of 40 answers are wrong" in said
    assert "[m0] Mail <0>  ->  ham\n   expected  spam" in said
    assert "Mail <5>" not in said
    assert "Mail &lt;0&gt;" in first_screen("out")
    assert len(said.splitlines()) <= 30
    assert not any(word in said + first_screen("out") for word in JARGON)
    assert "mean TRC" in rank("--verbose")


def test_the_report_is_made_again_from_the_folder_alone(rank, cli):
    said, page = rank("--budget", 3, labelled=False), Path("out/report.html").read_bytes()
    assert said.index("Mail <0>") < said.index("Mail <1>") < said.index("sheet-1.csv")
    for name in ("out/report.html", "p.csv"):
        Path(name).unlink()
    assert cli("report", "out").stdout == said
    assert Path("out/report.html").read_bytes() == page
    assert json.loads(cli("report", "out", "--json").stdout)["suspects"][0]["id"] == "m0"
    assert "is for the folders of 'metal run'" in cli("report", "out", "--xlsx").stderr


def test_a_damaged_folder_is_named_and_keeps_its_page(rank, cli):
    rank()
    page = Path("out/report.html").read_bytes()
    Path("out/trc.csv").write_text("method,mucs\nauto,false\n")
    result = cli("report", "out")
    assert (result.exit_code, Path("out/report.html").read_bytes()) == (2, page)
    assert "results in out are damaged" in result.stderr


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("from-a-file-2", ["3 of 9 answers are wrong", "[r8] Awful coffee & a <b>bad</b> smell."]),
        ("with-labels-2", ["2 of 3 answers are wrong", "[r9] The lid cracked", "old/sheet-1.csv"]),
    ],
)
def test_a_folder_of_format_2_opens_with_its_texts_however_often(cli, name, shown):
    shutil.copytree(STORED / name, "old")
    stored = {file.read_bytes() for file in Path("old").iterdir() if file.name != "run.json"}
    for _ in range(2):
        said = cli("report", "old").stdout
        assert all(text in said for text in shown)
        assert "The room was not good." in first_screen("old")
    assert stored <= {file.read_bytes() for file in Path("old").glob("*.*")}
