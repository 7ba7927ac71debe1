"""What can be checked without a browser."""

import html
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import MetalError
from metal.evaluation.findings import Caption
from metal.reporting.html.figures import chart_figure
from metal.reporting.html.report import write_report
from metal.reporting.html.text import escaped, marked
from metal.reporting.tables import format_table
from metal.toolkit import Chart, Section, Series, write_page
from tests.report.samples import findings, row, violation

TEXTS = st.text(st.characters() | st.sampled_from("<>&\"' \n\t\u200b\u202e")) | st.text("<a &", min_size=430)


def read_back(markup):
    text = re.sub(r'<span class="unseen"[^>]*>U\+(\w+)</span>', lambda code: chr(int(code[1], 16)), markup)
    return html.unescape(re.sub(r"</?(?:ins|span|button)\b[^>]*>", "", text))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(TEXTS, st.booleans()), max_size=4))
def test_marked_text_loses_nothing_and_adds_only_its_own_tags(pieces):
    markup = str(marked(pieces, "ins"))
    assert set(re.findall(r"</?(\w*)", markup)) <= {"ins", "span", "button"}
    assert markup.count("</ins>") == sum(edited for _, edited in pieces)
    assert read_back(markup) == "".join(text for text, _ in pieces)


@pytest.mark.parametrize("char", "\u200b\u200d\u00ad\u00a0\u2009\ufeff\u202e\ufe0f\u3164\u034f\x00\r")
def test_an_edit_that_draws_nothing_is_named(char):
    assert f">U+{ord(char):04X}<" in marked([("a", False), (char, True)], "ins")


def test_edited_spaces_show_unless_they_only_part_words():
    assert marked([(" ", True)], "ins").count('class="space"') == 1
    assert marked([("a  b\n", True)], "ins").count('class="') == 3
    assert marked([("Um, so ", True)], "ins") == "<ins>Um, so </ins>"


def test_a_removal_leaves_a_mark_in_the_edited_text_only():
    assert 'class="gap"' in marked([("a", False), ("", True)], "ins")
    assert marked([("a", False), ("", True)], "del") == "a"


def test_a_long_stretch_folds_between_words():
    assert re.search(r"wording<button.*</span>wording", marked([("wording " * 100, False)], "ins"))


def test_a_look_alike_letter_is_named():
    assert "cyrillic small letter o" in marked([("о", True)], "ins")


def test_unedited_text_keeps_its_emoji_but_cannot_reorder_the_page():
    assert escaped("👩\u200d💻 ❤\ufe0f") == "👩\u200d💻 ❤\ufe0f"
    assert "\u202e" not in escaped("a\u202eb")


def test_tables_format_numbers_and_align_only_numeric_columns():
    rows = [["a", np.float32(0.5), np.int64(1200), "1% to 4%"], [2, float("nan"), 1e-5, None]]
    table = format_table(["name", "rate", "count", "interval"], rows)
    assert table.rows == [["a", "0.500", "1200", "1% to 4%"], ["2", "–", "1e-05", "–"]]
    assert table.classes == ["words", "number", "number", "number"]


def test_ragged_data_is_refused():
    with pytest.raises(ValueError, match="different lengths"):
        Series("a", [1, 2], [1])
    with pytest.raises(ValueError, match="both low and high"):
        Series("a", [1], [1], low=[0])
    with pytest.raises(ValueError, match="2 columns"):
        format_table(["a", "b"], [[1]])


def test_eleven_lines_differ_without_colour():
    series = [Series(str(number), np.arange(2), np.ones(2)) for number in range(11)]
    traces = chart_figure(Chart("lines", series))["data"]
    assert len({(trace["line"]["dash"], trace["marker"]["symbol"]) for trace in traces}) == 11


def test_intervals_keep_their_ends():
    (trace,) = chart_figure(Chart("intervals", [Series("a", ["x"], [0.5], [0.25], [1.0])]))["data"]
    assert (trace["error_x"]["arrayminus"], trace["error_x"]["array"]) == ([0.25], [0.5])


def test_a_page_without_charts_leaves_the_library_out():
    write_page("page.html", "Świetne 🎧", "Half a pair: \ud83d", [Section("A", table=(["a"], [[1]]))])
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Świetne 🎧" in page
    assert "U+D83D" in page
    assert "<script" not in page


def test_a_partial_list_and_biased_rates_are_admitted():
    write_report(
        "r.html", findings(rows=[row("robustness", "typo", 12, biased=True)], violations=[violation()])
    )
    page = Path("r.html").read_text(encoding="utf-8")
    assert "These are 1 of 12" in page
    assert "picked as likely violations" in page


def test_a_missing_plotting_library_is_named(monkeypatch):
    monkeypatch.setattr("metal.reporting.html.rendering.find_spec", lambda name: None)
    with pytest.raises(MetalError, match="plotly"):
        write_report("report.html", findings())
    assert not Path("report.html").exists()


def test_writing_a_report_imports_nothing_heavy(pytestconfig):
    script = f"""
import sys
sys.path.insert(0, {str(pytestconfig.rootpath)!r})
from metal.reporting.html.report import write_report
from tests.report.samples import full_findings
write_report("report.html", full_findings())
print(sorted({{"plotly", "numpy", "pandas", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_conversation_has_a_row_for_each_turn_and_folds_the_early_ones():
    turns = [(Caption(f"\n{role}: "), "\nuser: <b>") for role in ("user", "assistant") * 3]
    pieces = [(text, False) for turn in turns for text in turn] + [("!", True)]
    markup = str(marked(pieces, "ins"))
    assert re.findall(r'class="turn (\w+)"', markup) == ["user", "assistant"] * 3
    assert 'data-label="3 turns"' in markup
    assert read_back(markup) == "".join(text for text, _ in pieces)
