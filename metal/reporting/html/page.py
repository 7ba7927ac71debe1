"""A self-contained HTML page of charts and tables, in the style of a run's report."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from metal.core.sections import Section
from metal.reporting.html.figures import chart_figure
from metal.reporting.tables import format_table


def write_page(path: str | Path, title: str, lead: str, sections: Sequence[Section]) -> None:
    """Write one file that works offline. `lead` is the answer in plain words. No text is read as markup."""
    # jinja2 is slow to import, and many commands that name this function never call it.
    from metal.reporting.html.rendering import write_html

    shown = [
        {
            "heading": section.heading,
            "text": section.text,
            "code": section.code,
            "figure": chart_figure(section.chart) if section.chart else None,
            "table": format_table(*section.table) if section.table else None,
        }
        for section in sections
    ]
    has_charts = any(section.chart for section in sections)
    write_html(path, "page.html", title=title, lead=lead, sections=shown, has_charts=has_charts)
