"""`--by COLUMN`: rates, conclusions and gates for each value, since a pooled rate can hide a whole group."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.core.sections import Section
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Gate, Row
from metal.evaluation.gates import apply_gates
from metal.evaluation.statistics.inference import ALPHA, binomial_p_value
from metal.evaluation.statistics.rows import conclude_rows
from metal.evaluation.tally import Tally
from metal.support.formatting import percent

_COLUMNS = (
    "column",
    "value",
    "perturbation",
    "held",
    "violated",
    "rate",
    "conclusion",
    "skipped",
    "attribute",
)
_MOST_VALUES = 200
_OTHERS, _EMPTY = "(others)", "(empty)"
_INPUTS_TO_MEASURE_NOISE = 20
_VALUES_SHOWN = 30
_LONGEST_VALUE = 60


class Slices(Analysis):
    files = ("slices.csv",)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._tallies: dict[str, dict[str, Tally]] = defaultdict(dict)

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return bool(info.by)

    def add(self, case: Case, is_copy: bool) -> None:
        columns = case.record.columns
        for column in self.info.by:
            tallies = self._tallies[column]
            # A column called language may hold something else, such as python.
            value = columns.get(f"{column} column") or columns.get(column) or _EMPTY
            parts = _by_language(case, value) if column == "language" else {value: case}
            for value, part in parts.items():
                if value not in tallies and len(tallies) >= _MOST_VALUES:
                    value = _OTHERS
                if value not in tallies:
                    tallies[value] = Tally(self.info, examples=1)
                tallies[value].add(part)

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        table: list[Sequence[object]] = []
        gates: list[Gate] = []
        highlights: list[str] = []
        sections = []
        level = ALPHA / max(1, sum(map(len, self._tallies.values())))
        for column, tallies in self._tallies.items():
            by_value = {
                value: [row for row in conclude_rows(tally, self.info, level) if not row.is_control]
                for value, tally in sorted(tallies.items())
            }
            for value, own in by_value.items():
                table += ((column, value, *(getattr(row, name) for name in _COLUMNS[2:])) for row in own)
                gates += self._gates(f"{column} {value[:_LONGEST_VALUE]}", own, level)
            highlights += _worst(column, by_value, level)
            sections.append(_section(column, by_value))
        return AnalysisResult(
            gates=gates,
            highlights=highlights,
            files={"slices.csv": (_COLUMNS, table)},
            sections=sections,
            terminal=sections,
        )

    def _gates(self, name: str, rows: Sequence[Row], level: float) -> Iterator[Gate]:
        """Among many small groups one exceeds any limit by chance, so a value must exceed it surely."""
        rows = [row if row.inputs >= _INPUTS_TO_MEASURE_NOISE else replace(row, hidden_by="") for row in rows]
        by_name = {(row.attribute, row.perturbation): row for row in rows}
        for gate in apply_gates(rows, (), None, self.info):
            row = by_name[gate.attribute, gate.name]
            asked = row.held + row.violated + row.lost + row.unseen
            may_be_chance = binomial_p_value(asked - row.held, asked, gate.limit or 0) > level
            if gate.outcome in ("failed", "undecided") and may_be_chance and not row.hidden_by:
                gate = replace(
                    gate, outcome="passed", message="Chance explains its rate among so many values."
                )
            yield replace(gate, name=f"{gate.name} for {name}")


def _by_language(case: Case, own: str) -> dict[str, Case]:
    """A translation counts for the language that it is in."""
    pairs = defaultdict(list)
    for pair in case.pairs:
        into = re.search(r"\btranslate:(\w+)", pair.perturbation)
        pairs[into[1] if into else own].append(pair)
    return {language: replace(case, pairs=each) for language, each in pairs.items()}


def _totals(rows: Sequence[Row]) -> tuple[int, int]:
    return sum(row.violated for row in rows), sum(row.violated + row.held for row in rows)


def _worst(column: str, by_value: dict[str, list[Row]], level: float) -> Iterator[str]:
    """The value with a fault whose rate lies furthest above the others', if chance cannot explain that."""
    totals = {value: _totals(rows) for value, rows in by_value.items()}
    broken, judged = (sum(counts) for counts in zip(*totals.values(), strict=True))
    suspects = [value for value, rows in by_value.items() if any(row.conclusion == "fault" for row in rows)]
    p_values = {value: binomial_p_value(*totals[value], broken / judged) for value in suspects}
    if p_values and p_values[worst := min(p_values, key=p_values.__getitem__)] <= level:
        own, asked = totals[worst]
        yield (
            f"It is worst where {column} is '{worst[:_LONGEST_VALUE]}': {own:,} of {asked:,} answers broke "
            f"there ({percent(own / asked)}), and {percent((broken - own) / (judged - asked))} elsewhere."
        )


def _section(column: str, by_value: dict[str, list[Row]]) -> Section:
    lines = []
    for value, rows in by_value.items():
        broken, judged = _totals(rows)
        faults = ", ".join(row.perturbation for row in rows if row.conclusion == "fault")
        rate = broken / judged if judged else None
        lines.append(
            (rate or 0, (value, f"{broken}/{judged}", percent(rate), sum(r.skipped for r in rows), faults))
        )
    shown = [line for _, line in sorted(lines, key=lambda each: -each[0])[:_VALUES_SHOWN]]
    return Section(f"By {column}", table=((column, "violated", "rate", "skipped", "fault under"), shown))
