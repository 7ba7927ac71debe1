"""What a page is made of: sections with a chart or a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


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
    code: str = ""
    """Shown last and as it stands, such as commands to copy."""
