"""What a page is made of: sections with a chart or a table."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple

_FIGURE = re.compile(r"[-+−$<>]?\.?\d[^A-Za-z]*(?:(?:to|e)[^A-Za-z]+)?(?:m?s)?|[–-]?")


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
    """A part of a page: a heading, then its text, chart and table."""

    heading: str
    text: str = ""
    """Plain text; a blank line starts a new paragraph."""
    chart: Chart | None = None
    table: tuple[Sequence[str], Sequence[Sequence[object]]] | None = None
    """The header and the rows."""


class FormattedTable(NamedTuple):
    """A table that is ready to show."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    classes: Sequence[str]
    """For each column, `number` or `words`."""


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> FormattedTable:
    cells = [[_cell(value) for value in row] for row in rows]
    if any(len(row) != len(header) for row in cells):
        raise ValueError(f"a row does not have the {len(header)} columns of its table's header")
    numeric = [all(_FIGURE.fullmatch(row[index]) for row in cells) for index in range(len(header))]
    return FormattedTable(
        [str(name) for name in header], cells, ["number" if flag else "words" for flag in numeric]
    )


def _cell(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        if math.isnan(number):
            return "–"
        return f"{number:.2g}" if 0 < abs(number) < 0.001 else f"{number:.3f}"
    return str(value)
