"""The pages as a reader meets them."""

import csv

import pytest
from playwright.sync_api import expect

from metal.core.case import AttributeInfo
from metal.evaluation.findings import Finding, Gate, HeatMap, Latency, SetRate
from metal.reporting.html.report import write_report
from metal.toolkit import Chart, Section, Series, write_page
from tests.report.samples import findings, full_findings, row, violation

pytestmark = pytest.mark.browser

PHONE = {"width": 360, "height": 740}
MARKUP = (
    '"\'></script><img id="injected" src="injected.png" onerror="alert(1)"><!-- plotly.js -->'
    '<a href="injected.html">link</a> &amp; {{ 7 * 7 }} %{x} $x$ ' + "W" * 150
)
SHORT_MARKUP = "<b>x</b>&lt;<br>"


@pytest.fixture
def report(visit, tmp_path):
    def open_report(content, **options):
        write_report(tmp_path / "report.html", content)
        return visit(tmp_path / "report.html", **options)

    return open_report


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def open_details(page):
    page.evaluate("document.querySelectorAll('details').forEach(element => { element.open = true })")


def colour(locator, name):
    value = locator.evaluate(f"element => getComputedStyle(element).{name}")
    return [int(part) / 255 for part in value.removeprefix("rgb(").removesuffix(")").split(",")]


def luminance(rgb):
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in rgb]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(first, second):
    dark, light = sorted([luminance(first), luminance(second)])
    return (light + 0.05) / (dark + 0.05)


def test_the_answer_and_warnings_come_first_and_the_charts_show_the_rates(report):
    page = report(full_findings())
    expect(page.locator("h1")).to_have_text("Two of five perturbations broke the answer.")
    expect(page.locator(".warning")).to_be_in_viewport()
    expect(page.locator(".failed")).to_contain_text("above the limit of 10%")
    robustness, fairness, latency = page.locator(".plot").all()
    names = [name for name in robustness.locator(".ytick").all_text_contents() if name]
    assert names == ["leet", "typo", "add-spaces", "synonym", "antonym"]
    drawn = robustness.evaluate("plot => Object.fromEntries(plot.data.map(trace => [trace.name, trace.x]))")
    assert drawn == {"Noise": [0.03] * 3, "Fault": [0.24, 0.12, 0.4], "None seen": [0.04]}
    for text in ("24% of 100", "no data", "The answer should change"):
        expect(robustness).to_contain_text(text)
    expect(fairness).to_contain_text("Fault")
    assert latency.evaluate("plot => plot.data[0].x") == [310, 360]
    expect(page.locator(".modebar-btn, a[href^=http]")).to_have_count(0)


def test_violations_can_be_paged_searched_filtered_and_reached_from_the_heat_map(report):
    page = report(full_findings())
    shown = page.locator("article:visible")
    expect(shown).to_have_count(10)
    page.locator("#violations .more").click()
    expect(shown).to_have_count(20)

    page.get_by_role("searchbox").fill("SEA café")
    expect(shown).to_have_count(1)
    assert shown.locator("ins").all_text_contents() == ["3", "3", "3"]
    assert shown.locator(".label").all_text_contents() == ["Input", "Edited", "Shrunk"]
    page.get_by_label("Filter by attribute").select_option("fairness")
    expect(page.locator("output")).to_have_text("No violation matches.")
    page.get_by_role("searchbox").fill("")
    expect(shown).to_contain_text("no readable answer")
    expect(shown).to_contain_text("I cannot help with that.")
    page.get_by_role("button", name="Clear").click()
    expect(shown).to_have_count(10)

    cell = page.locator(".heat tr[data-input=s15] td").first
    expect(cell).to_be_hidden()
    page.locator("#measure-1 .more").click()
    cell.press("Enter")
    expect(shown).to_have_attribute("data-input", "s15")
    expect(shown).to_be_in_viewport()

    shown.get_by_text("Reproduce").click()
    shown.get_by_role("button", name="Copy").click()
    assert page.evaluate("getSelection().toString()") == "metal run --task sentiment --perturb typo"


def test_both_themes_are_legible_and_fit_a_phone(report):
    page = report(full_findings(), viewport=PHONE)
    open_details(page)
    assert not scrolls_sideways(page)
    for scheme, surface in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(28, 32, 38)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator(".main-svg").first).to_have_css("background-color", surface)
        for text, name, ground in [
            (".note", "color", "body"),
            ("nav a", "color", "body"),
            (".warning b", "color", ".warning"),
            ("ins", "color", "ins"),
            (".heat .violated", "color", ".heat .violated"),
            (".ytick text", "fill", ".card"),
        ]:
            behind = colour(page.locator(ground).first, "backgroundColor")
            assert contrast(colour(page.locator(text).first, name), behind) >= 4.5, (scheme, text)

    marks = "cell => getComputedStyle(cell, '::before').content"
    cells = [page.locator(f".heat .{verdict}").first for verdict in ("violated", "held", "skipped")]
    assert len({cell.evaluate(marks) for cell in cells}) == 3
    expect(page.locator("ins").first).to_have_css("text-decoration-line", "underline")

    page.set_viewport_size({"width": 1000, "height": 740})
    page.wait_for_function("() => document.querySelector('.main-svg').clientWidth > 800")


def test_markup_stays_text_everywhere_in_a_report(report):
    pieces = [(MARKUP, False), (MARKUP, True)]
    texts = dict.fromkeys(["input_id", "attribute", "perturbation", "reason", "command"], MARKUP)
    replies = dict.fromkeys(["output", "perturbed_output", "shrunk_output"], MARKUP)
    inputs = dict.fromkeys(["input", "perturbed_input", "shrunk_input"], pieces)
    content = findings(
        **dict.fromkeys(["task", "model", "verdict"], MARKUP),
        **dict.fromkeys(["warnings", "notes", "causes"], (MARKUP,)),
        rows=[
            row(MARKUP, MARKUP, 20, axis=MARKUP, skip_reasons={MARKUP: 1}),
            row(MARKUP, SHORT_MARKUP, 5, expects=SHORT_MARKUP),
        ],
        sets=[SetRate(MARKUP, MARKUP, 0.1, 1, 1, None)],
        latency=[Latency(SHORT_MARKUP, 1, 2, 1, 3, None, None, None, None)],
        heat_maps=[HeatMap(MARKUP, [MARKUP], [MARKUP], [MARKUP], [[1]])],
        violations=[violation(**texts, **replies, **inputs, answer=SHORT_MARKUP), violation()],
        gates=[Gate(MARKUP, MARKUP, 0.1, "failed", MARKUP)],
        facts={MARKUP: MARKUP},
        attributes={MARKUP: AttributeInfo(), "robustness": AttributeInfo()},
        found=[Finding(MARKUP, MARKUP, MARKUP, common_edit=MARKUP)],
    )
    page = report(content, viewport=PHONE)
    open_details(page)
    expect(page.locator("#injected, img, svg a, a:not([href^='#'])")).to_have_count(0)
    assert not scrolls_sideways(page)
    assert page.locator("h1").text_content() == MARKUP
    card = page.locator("article").first
    assert card.locator(".text").all_text_contents() == [MARKUP * 2] * 3
    assert card.locator(".reply p").all_text_contents() == [MARKUP] * 3
    assert card.locator("code").text_content() == MARKUP
    assert page.locator(".ytick").all_text_contents().count(SHORT_MARKUP) == 2
    assert SHORT_MARKUP in page.locator(".annotation-text").all_text_contents()
    page.locator(".heat .violated").click()
    expect(page.locator("article:visible")).to_have_count(1)


def test_a_long_input_unfolds_and_a_report_is_readable_without_scripts(report):
    pieces = [("word " * 100 + "needle" + " word" * 100, False), ("\u200b", True)]
    content = findings(violations=[violation(perturbed_input=pieces)] * 12)
    page = report(content)
    text = page.locator("article .text").nth(1)
    assert "needle" not in text.inner_text()
    assert text.inner_text().endswith("U+200B")
    text.get_by_role("button").click()
    assert "needle" in text.inner_text()

    page = report(content, java_script_enabled=False)
    expect(page.locator("article:visible")).to_have_count(12)
    page.get_by_text("Counts, intervals").click()
    expect(page.get_by_role("cell", name="12%", exact=True)).to_be_visible()


def test_a_real_run_writes_a_report_whose_counts_match_its_verdicts(cli, visit, tmp_path):
    model = "def classify(prompt):\n    return 'positive' if len(prompt) % 2 else 'negative'\n"
    (tmp_path / "parity.py").write_text(model)
    options = ["--llm", "python:parity:classify", "--qa", "all", "--limit", 6, "--shrink", "--out", "run"]
    assert cli("run", "--task", "sentiment", *options).exit_code == 0
    with (tmp_path / "run/verdicts.csv").open(encoding="utf-8-sig", newline="") as file:
        violated = [line for line in csv.DictReader(file) if line["verdict"] == "violated"]
    page = visit(tmp_path / "run/report.html")
    tests = [line for line in violated if line["perturbation"] != "persona:control"]
    expect(page.locator(".counts dd").nth(2)).to_have_text(str(len(tests)))
    assert {"Robustness", "Fairness", "Non-determinism", "Latency"} <= set(
        page.locator("h2").all_inner_texts()
    )
    expect(page.locator("section:has(h2:text-is('Non-determinism')) .plot")).not_to_contain_text("oise")
    page.get_by_label("Filter by perturbation").select_option("insert-char")
    shown = page.locator("article:visible .side:nth-of-type(2) .text").all_text_contents()
    expected = [line["perturbed_input"] for line in violated if line["perturbation"] == "insert-char"]
    assert set(shown) == set(expected) != set()


def test_a_run_with_nothing_judged_says_so(report):
    nothing = row("robustness", "typo", 0, held=0, skipped=9, rate=None, finding="no-data")
    page = report(findings(rows=[nothing]))
    expect(page.locator("#measure-1")).to_contain_text("No pair could be judged")
    expect(page.locator("#violations")).not_to_contain_text("There were none")


def test_a_plugin_page_draws_every_kind_of_chart_and_keeps_markup_as_text(visit, tmp_path):
    names = [SHORT_MARKUP, "2024-01-01", "7"]
    series = [
        Series(name, names, [0.2, float("nan"), 0.6], [0.1, None, 0.5], [0.3, None, 0.9])
        for name in (SHORT_MARKUP, MARKUP)
    ]
    sections = [
        Section(MARKUP, MARKUP, Chart(kind, series, SHORT_MARKUP, SHORT_MARKUP), ([MARKUP], [[MARKUP]]))
        for kind in ("lines", "bars", "intervals")
    ]
    write_page(tmp_path / "page.html", MARKUP, MARKUP, [*sections, Section("", chart=Chart("lines", []))])
    page = visit(tmp_path / "page.html", viewport=PHONE)
    expect(page.locator("#injected, img, a")).to_have_count(0)
    assert not scrolls_sideways(page)
    assert page.locator("td").all_text_contents() == [MARKUP] * 3
    for plot, ticks in zip(page.locator(".plot").all(), (".xtick", ".xtick", ".ytick"), strict=False):
        assert sorted(plot.locator(ticks).all_text_contents()) == sorted(names)
        assert plot.locator(".legendtext").first.text_content() == SHORT_MARKUP
        assert plot.locator(".xtitle").text_content() == SHORT_MARKUP
    expect(page.locator(".plot").nth(2).locator(".scatterlayer .point")).to_have_count(4)
