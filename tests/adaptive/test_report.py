"""The first screen shows the inputs that were found, and `metal report` shows it again."""

import shutil
from pathlib import Path

import pytest

from tests.prioritize.test_report import first_screen

STORED = Path(__file__).with_name("stored")
JARGON = ("APFD", "racle", "failure", "pairs", "control", "fragile")


@pytest.fixture
def adaptive(cli):
    Path("soup.py").write_text("def ask(text): return 'negative' if 'soup' in text else 'positive'")
    things = ["soup", "bread", "cheese"]
    rows = (f"The {things[n % 3]} at table {n} was lovely.,positive\n" for n in range(45))
    Path("d.csv").write_text("text,label\n" + "".join(rows))
    model = ("--task", "sentiment", "--llm", "python:soup:ask", "--data", "d.csv")
    return lambda *options: cli("adaptive", *model, "--strategy", "random", "--out", "out", *options).stdout


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ((), ["15 wrong answers found", "15 inputs got 'negative' in place of 'positive'", "The soup at"]),
        (("--perturb", "uppercase"), ["Faults found in 15 of the 45", "'uppercase' broke", "THE SOUP AT"]),
    ],
)
def test_the_first_screen_has_the_inputs_and_comes_again(adaptive, cli, options, shown):
    said, page = adaptive(*options), Path("out/report.html").read_bytes()
    assert all(text in said for text in shown)
    assert "bread" not in said.lower()
    assert len(said.splitlines()) <= 30
    assert "soup" in first_screen("out")
    assert not any(word in (said + first_screen("out")).replace("failures.csv", "") for word in JARGON)
    Path("out/report.html").unlink()
    assert cli("report", "out").stdout == said.partition("\n")[2]
    assert Path("out/report.html").read_bytes() == page
    assert "APFD" in cli("report", "out", "--verbose").stdout


def test_a_run_that_stopped_says_so_again(adaptive, cli):
    adaptive("--max-calls", 10)
    said = cli("report", "out").stdout
    assert "The run is incomplete" in said
    assert "inputs not yet tried" in said


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("expected-2", ["3 wrong answers found", "[r3] The room was not good.  ->  positive"]),
        ("relations-2", ["Faults found in", "   edited    "]),
    ],
)
def test_a_folder_of_format_2_opens(cli, name, shown):
    shutil.copytree(STORED / name, "old")
    said = cli("report", "old").stdout
    assert all(text in said for text in shown)
    assert "The room was" in first_screen("old") or "<ins>" in first_screen("old")
