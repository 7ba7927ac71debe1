"""Which field of a structured answer breaks under which change, each against its own noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from metal.analyses.field_tally import WHOLE_REPLY, FieldCounts, FieldTally
from metal.answers.structured.json_diff import path_pattern
from metal.answers.structured.tool_kind import TOOL_FIELD
from metal.core.case import Case
from metal.core.paths import general_holder
from metal.core.run_info import RunInfo
from metal.core.sections import Section
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Fault, Row
from metal.evaluation.statistics.conclusion import Evidence, Verdict, conclude
from metal.evaluation.statistics.inference import (
    ALPHA,
    Stratum,
)
from metal.support.formatting import counted, percent

_COLUMNS = ("perturbation", "field", "held", "violated", "rate", "noise", "p_value", "attribute")
# The whole answers have had their test, so this second chance gets half the level.
_LEVEL = ALPHA / 2
_UNSTABLE = 0.2
_FIELDS_IN_MAP = 30
_FIELDS_IN_TERMINAL = 5


@dataclass
class Cell:
    """One field under one perturbation."""

    row: Row
    field: str
    violated: int
    judged: int
    noise: float | None
    counts: FieldCounts
    p_value: float | None = None

    @property
    def rate(self) -> float:
        return self.violated / self.judged

    @property
    def excess(self) -> float:
        return max(0.0, self.rate - (self.noise or 0))

    @property
    def values(self) -> tuple[object, ...]:
        """Its row of `fields.csv`."""
        counts = (self.judged - self.violated, self.violated, self.rate, self.noise, self.p_value)
        return (self.row.perturbation, self.field, *counts, self.row.attribute)


class Fields(Analysis):
    files = ("fields.csv",)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._tally = FieldTally(info)

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return info.kind.names_fields

    def add(self, case: Case, is_copy: bool) -> None:
        self._tally.add(case, is_copy)

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        tally = self._tally
        names = sorted(tally.parents.keys() - {*tally.ignored, *self.info.left_out.fields})
        if set(names) <= {WHOLE_REPLY}:
            return AnalysisResult(warnings=list(self._unmatched()))
        cells = list(self._cells([replace(row) for row in rows], names))
        is_noisy = any(map(tally.noise, names))
        faults = self._test(cells) if is_noisy else []
        worst = sorted((cell for cell in cells if cell.excess), key=lambda cell: -cell.excess * cell.judged)
        shown = [
            (cell.field, cell.row.perturbation, f"{cell.violated}/{cell.judged}", percent(cell.noise))
            for cell in worst[:_FIELDS_IN_TERMINAL]
        ]
        is_suspect = bool(worst) and worst[0].row.conclusion != "none-seen"
        summary = Section("Fields that break most", table=(("field", "under", "violated", "noise"), shown))
        return AnalysisResult(
            faults=faults,
            revised=[cell.row for cell in cells],
            verdict=_sentence(worst[0]) if is_noisy and is_suspect else "",
            warnings=[*self._unstable(names), *self._unmatched()],
            files={"fields.csv": (_COLUMNS, [cell.values for cell in cells])},
            terminal=[summary] if shown else [],
            template="fields.html" if cells else None,
            heading="Fields",
            data=_heat_map(cells),
        )

    def _cells(self, rows: Sequence[Row], names: Sequence[str]) -> Iterator[Cell]:
        tally = self._tally
        for row in rows:
            counts = tally.rows[row.attribute, row.perturbation]
            for name in names:
                if judged := tally.judged(counts, name):
                    own = counts.fields.get(name, FieldCounts())
                    noise = tally.noise(name)
                    # A deterministic model is not asked again.
                    noise = 0 if noise is None and row.noise == 0 else noise
                    yield Cell(row, name, own.violated, judged, noise, own)

    def _test(self, cells: Sequence[Cell]) -> list[Fault]:
        """Find what the noise of other fields hides from the test of whole answers."""
        attributes = self.info.attributes
        tested = [
            cell
            for cell in cells
            if any(map(_can_tell, cell.counts.noise))
            and not (cell.row.is_control or attributes[cell.row.attribute].measures_noise)
        ]
        verdicts = conclude(list(map(self._evidence, tested)), self.info.sampling, _LEVEL)
        faults = []
        for cell, verdict in sorted(zip(tested, verdicts, strict=True), key=lambda each: -each[0].rate):
            cell.p_value = verdict.p_value
            if cell.row.conclusion != "fault":
                self._revise(cell, verdict)
                if verdict.conclusion == "fault":
                    faults.append(
                        Fault(cell.row.attribute, cell.row.perturbation, _sentence(cell), cell.rate)
                    )
        return faults

    def _evidence(self, cell: Cell) -> Evidence:
        row = cell.row
        return Evidence(
            self.info.attributes[row.attribute],
            cell.rate,
            cell.noise or 0,
            row.inputs,
            cell.counts.noise,
            self._tally.rows[row.attribute, row.perturbation].control_strata(cell.field),
            cell.counts.rechecks,
            self.info.limit(row.attribute, row.perturbation),
        )

    def _revise(self, cell: Cell, verdict: Verdict) -> None:
        """A row is as bad as its worst field."""
        row = cell.row
        limit = self.info.limit(row.attribute, row.perturbation)
        if verdict.finding == "above-noise":
            row.conclusion = verdict.conclusion
            # A gate reads the rate of a row above noise, and that rate is swollen by the unstable fields.
            if limit is None or cell.rate > limit:
                row.finding = "above-noise"
                row.undecided = False
                row.p_value = min(1.0 if row.p_value is None else row.p_value, (cell.p_value or 0) * 2)
        elif verdict.undecided and row.finding == "within-noise":
            row.conclusion = "inconclusive"
            row.undecided |= limit is not None and cell.excess > limit

    def _unstable(self, names: Sequence[str]) -> Iterator[str]:
        rates = {
            name: self._tally.noise(name) or 0 for name in names if name not in (WHOLE_REPLY, TOOL_FIELD)
        }
        unstable = sorted((name for name in rates if rates[name] >= _UNSTABLE), key=lambda name: -rates[name])
        if unstable:
            listed = ", ".join(f"{name} ({percent(rates[name])})" for name in unstable[:_FIELDS_IN_TERMINAL])
            yield (
                f"These fields change when the same input is asked again: {listed}. They swell the rates, so "
                "each field is also tested alone. If one does not matter, put "
                f'"{unstable[0]}" = "ignore" under [compare] in the task file.'
            )

    def _unmatched(self) -> Iterator[str]:
        names = [*self._tally.parents, *self._tally.ignored]
        if not names or "json" not in self.info.kind.traits:
            return
        known = [*names, *(f"{name}.*" for name in names)]
        for path in self.info.task.compare:
            general = general_holder(path)
            if not any(map(path_pattern(general).match, known)):
                yield f"[compare] names '{path}', but no answer has such a field."


def _can_tell(stratum: Stratum) -> bool:
    """A field that changes always, or never, cannot pass a test, so it need not be paid for as one."""
    changes = stratum.violated + stratum.baseline_violated
    return bool(stratum.baseline_judged) and 0 < changes < stratum.judged + stratum.baseline_judged


def _sentence(cell: Cell) -> str:
    broke = "broke the whole reply" if cell.field == WHOLE_REPLY else f"changed the field {cell.field}"
    return (
        f"{cell.row.perturbation} {broke} in {cell.violated:,} of {counted(cell.judged, 'edit')} "
        f"({percent(cell.rate)}), against {percent(cell.noise or 0)} when the same input is asked again."
    )


def _heat_map(cells: Sequence[Cell]) -> dict[str, object]:
    """The fields that break most beyond their noise, each with a cell for every perturbation."""
    columns = list(dict.fromkeys((cell.row.attribute, cell.row.perturbation) for cell in cells))
    by_field: dict[str, dict[tuple[str, str], Cell]] = {}
    for cell in cells:
        by_field.setdefault(cell.field, {})[cell.row.attribute, cell.row.perturbation] = cell
    ranked = sorted(by_field, key=lambda name: -sum(c.excess * c.judged for c in by_field[name].values()))
    lines = [
        (name, percent(next(iter(by_field[name].values())).noise), list(map(by_field[name].get, columns)))
        for name in ranked[:_FIELDS_IN_MAP]
    ]
    return {"columns": columns, "lines": lines, "more": len(ranked) - len(lines), "percent": percent}
