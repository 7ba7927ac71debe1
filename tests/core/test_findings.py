"""A fault is a violation that came back; faults are grouped by cause, and fit on one screen."""

import html
import re
from pathlib import Path

import pytest

import metal
from benchmarks.simulated.classifiers import flipped, has_leet, noisy, reviews, steady
from tests.support.files import read_rows

shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")
SLIPS = "typo,swap-chars,delete-char,insert-char"
JARGON = re.compile(r"\b(pairs?|controls?|fragile|interval|p-value)\b", re.IGNORECASE)


def deaf_to_three(text):
    return flipped(steady(text)) if "NUMBER 3 " in text else steady(text)


def misled_by_leet(text):
    return flipped(steady(text)) if has_leet(text) else steady(text)


def first_screens(cli, folder):
    header = Path(folder, "report.html").read_text(encoding="utf-8").split("<header>")[1].split("<nav")[0]
    markdown = Path(folder, "summary.md").read_text(encoding="utf-8")
    return cli("report", folder).stdout, markdown.replace("\\", ""), re.sub(r"<[^>]*>", "", header)


def test_one_violation_that_comes_back_is_a_fault_even_on_a_noisy_model():
    result = metal.run("sentiment", noisy(deaf_to_three, 2, 0.05), reviews(60), perturb=shout, fail_above=0)
    shown = result.violations[result.violations.confirmation == "confirmed"]
    assert [text.split()[3] for text in shown.input] == ["3"]
    assert "flaky" in set(result.violations.confirmation)
    assert (list(result.findings.cause), result.exit_code) == (["shout"], 1)


def test_violations_that_do_not_come_back_count_in_the_rate_and_are_not_shown(cli):
    result = metal.run("sentiment", noisy(steady, 1), reviews(60), perturb=shout, out="run")
    assert result.summary.violated[0] > 3
    assert set(result.violations.confirmation) == {"flaky"}
    assert result.findings.empty
    assert "<article" not in Path("run/report.html").read_text(encoding="utf-8")
    assert "did not come back" in cli("report", "run").stdout


def test_confirming_stays_within_the_budget_and_can_be_left_out():
    def calls(**settings):
        result = metal.run("sentiment", noisy(steady, 1), reviews(30), perturb=shout, **settings)
        return result.usage["calls"], result.exit_code

    planned, _ = calls(dry_run=True)
    assert calls()[0] > planned + 5
    assert calls(max_calls=planned + 5) == (planned + 5, 0)
    assert calls(no_confirm=True, no_controls=True)[0] <= planned


def test_spelling_slips_are_one_finding_with_its_smallest_example():
    inputs = [*reviews(40), *(f"It broke after {days} days." for days in range(2, 12))]

    def model(text):
        return "positive" if "really" in text else "negative"

    result = metal.run("sentiment", model, inputs, perturb=SLIPS, profile="paper")
    [finding] = read_rows(result.folder / "findings.csv")
    assert len(finding["perturbations"].split(";")) > 1
    assert finding["answer"] != finding["perturbed_answer"]
    assert set(finding["input"].split()) - set(finding["perturbed_input"].split()) == {"really"}
    assert "editing the word 'really'" in (result.folder / "summary.md").read_text(encoding="utf-8")


def test_the_first_screen_is_the_same_everywhere_and_plain(cli):
    metal.run("sentiment", misled_by_leet, reviews(20), perturb="leet,typo", out="run")
    [finding] = read_rows("run/findings.csv")
    for screen in first_screens(cli, "run"):
        screen = html.unescape(screen)
        for part in ("Fault found", finding["finding"], "Not tested", "metal review run", "report.html"):
            assert part in screen or (part == "report.html" and "one to send" in screen)
        assert not JARGON.search(screen)
    assert "95% interval" in cli("report", "run", "--verbose").stdout


@pytest.mark.parametrize("columns", [80, 160])
def test_many_findings_still_fit_thirty_lines(cli, columns):
    def tail(length):
        return metal.perturbation(lambda text, rng: f"{text} {'zz' * length}", name=f"tail-{length}")

    edits = [tail(length) for length in range(1, 13)]
    inputs = [f"{text} {'And it went on for long. ' * 12}" for text in reviews(10)]
    metal.run(
        "sentiment",
        lambda t: flipped(steady(t)) if "zz" in t else steady(t),
        inputs,
        perturb=edits,
        out="run",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", str(columns))
        patch.setenv("TTY_COMPATIBLE", "1")
        lines = cli("report", "run").stdout.splitlines()
    assert 15 < len(lines) <= 30
    assert len(read_rows("run/findings.csv")) == 12


def test_users_text_stays_text_in_the_summary():
    text = "The ``` fence number 3 [link](http://example.com) @someone <img src=x> was really lovely"
    result = metal.run("sentiment", deaf_to_three, [text, *reviews(8)[4:]], perturb=shout)
    from markdown_it import MarkdownIt

    page = MarkdownIt().render((result.folder / "summary.md").read_text(encoding="utf-8"))
    assert "@someone" in page
    assert not re.search("<(a|img) ", page)


def test_an_attributes_table_can_be_read_alone():
    result = metal.run("sentiment", deaf_to_three, reviews(6), perturb=shout)
    rows = read_rows(result.folder / "robustness.csv")
    assert [row["input"] for row in rows if row["shout"] == "1"] == [reviews(6)[3]]
