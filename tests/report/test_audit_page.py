import pytest

from tests.fairness.test_audit import CVS, audit, is_black, merit

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_audit_can_be_read_and_printed_alone(visit):
    data = [f"{cv} {MARKUP}" for cv in CVS]
    result = audit(lambda text: merit(text) - is_black(text), data, threshold={"cutoff": 6})
    page = visit(result.folder / "report.html", viewport={"width": 390, "height": 800})
    section = page.locator(".audit")
    assert section.locator(".method li").count() == 5
    assert MARKUP in section.locator(".example").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    row = section.locator(".forest").first.locator(".differs")
    assert row.locator("td").first.inner_text() == "Black"
    plot, line = row.locator(".bar").bounding_box(), row.locator(".bar i").bounding_box()
    assert plot["x"] <= line["x"] < line["x"] + line["width"] < plot["x"] + plot["width"] / 2

    page.emulate_media(media="print")
    assert not page.locator("#violations").is_visible()
    for words in (
        "What was tested",
        "Selection rates",
        "could have been detected",
        "not tested",
        "no finding of",
    ):
        assert words in section.inner_text()
