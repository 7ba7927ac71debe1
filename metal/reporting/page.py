"""A self-contained HTML page of charts and tables, in the style of a run's report."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Literal

_FIGURE = re.compile(r"[-+−$]?\.?\d[^A-Za-z]*(?:(?:to|e)[^A-Za-z]+)?(?:m?s)?|[–-]?")


@dataclass(frozen=True)
class Series:
    """One line, or one set of bars or intervals. None and NaN in `y` leave a gap."""

    name: str
    x: Sequence[float | str]
    y: Sequence[float | None]
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None
    """With `low`, the ends of the interval around each `y`."""

    def __post_init__(self) -> None:
        if (self.low is None) != (self.high is None):
            raise ValueError(f"the series {self.name!r} needs both low and high, or neither")
        if any(values is not None and len(values) != len(self.x) for values in (self.y, self.low, self.high)):
            raise ValueError(f"the series {self.name!r} has lists of different lengths")


@dataclass(frozen=True)
class Chart:
    """`intervals` gives each `x` a row, with its `y` along the horizontal axis."""

    kind: Literal["lines", "bars", "intervals"]
    series: Sequence[Series]
    x_title: str = ""
    y_title: str = ""


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    """Plain text; a blank line starts a new paragraph."""
    chart: Chart | None = None
    table: tuple[Sequence[str], Sequence[Sequence[object]]] | None = None
    """The header and the rows."""


def write_page(path: str | Path, title: str, lead: str, sections: Sequence[Section]) -> None:
    """Write one file that works offline. `lead` is the answer in plain words. No text is read as markup."""
    from metal.reporting.figures import chart_figure
    from metal.reporting.rendering import write_html

    shown = [
        {
            "heading": section.heading,
            "text": section.text,
            "figure": chart_figure(section.chart) if section.chart else None,
            "table": _table(*section.table) if section.table else None,
        }
        for section in sections
    ]
    has_charts = any(section.chart for section in sections)
    write_html(path, "page.html", title=title, lead=lead, sections=shown, has_charts=has_charts)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, object]:
    cells = [[_cell(value) for value in row] for row in rows]
    wordy = {index for row in cells for index, cell in enumerate(row) if not _FIGURE.fullmatch(cell)}
    return {"header": header, "rows": cells, "wordy": wordy}


def _cell(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        if math.isnan(number):
            return "–"
        return f"{number:.2g}" if 0 < abs(number) < 0.001 else f"{number:.3f}"
    return str(value)
