"""Tables whose cells are ready to show."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import NamedTuple

_FIGURE = re.compile(r"[-+−$<>]?\.?\d[^A-Za-z]*(?:(?:to|e)[^A-Za-z]+)?(?:m?s)?|[–-]?")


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
