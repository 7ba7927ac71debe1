"""How `long-context` fared at each size and each position of the evidence."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.core.sections import Chart, Section, Series
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Row
from metal.support.formatting import percent

_PERTURBATION = "long-context"
_HEADING = "Long context: size against position"
_LEAD = "How often the answer changed, by the tokens of unrelated material and by where the evidence stood."
_COLUMNS = ("tokens", "position", "held", "violated", "too_long", "rate")
_TOO_LONG = "too-long"


class ContextLength(Analysis):
    files = ("context.csv",)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._cells: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)

    def add(self, case: Case, is_copy: bool) -> None:
        for pair in case.pairs:
            size, _, position = pair.follow_up.tag.partition(" ")
            if pair.perturbation == _PERTURBATION and size.isdecimal():
                self._cells[int(size), position][_TOO_LONG if pair.reason == _TOO_LONG else pair.verdict] += 1

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        if not self._cells:
            return AnalysisResult()
        cells = self._cells
        sizes, positions = (list(dict.fromkeys(axis)) for axis in zip(*cells, strict=True))
        table = [(*at, n["held"], n["violated"], n[_TOO_LONG], _rate(n)) for at, n in cells.items()]
        grid = [[f"{size:,}", *(_shown(cells[size, position]) for position in positions)] for size in sizes]
        series = [
            Series(position, [row[0] for row in grid], [_percent(cells[size, position]) for size in sizes])
            for position in positions
        ]
        shown = (("tokens", *positions), grid)
        return AnalysisResult(
            files={"context.csv": (_COLUMNS, table)},
            sections=[
                Section(_HEADING, _LEAD, Chart("bars", series, "tokens", "% of answers changed"), shown)
            ],
            terminal=[Section(_HEADING, _LEAD, table=shown)],
        )


def _rate(counts: Counter[str]) -> float | None:
    judged = counts["held"] + counts["violated"]
    return counts["violated"] / judged if judged else None


def _percent(counts: Counter[str]) -> float | None:
    rate = _rate(counts)
    return None if rate is None else 100 * rate


def _shown(counts: Counter[str]) -> str:
    if (rate := _rate(counts)) is None:
        return "too long" if counts[_TOO_LONG] else "not tested"
    return f"{percent(rate)} of {counts['held'] + counts['violated']:,}"
