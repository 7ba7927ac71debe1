"""Which field of a structured answer breaks under which change, each against its own noise."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from metal.answers.json_diff import path_pattern
from metal.answers.json_kind import rules_of
from metal.answers.tool_kind import TOOL_FIELD, argument_rules
from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.core.sections import Section
from metal.evaluation import sequences
from metal.evaluation.analysis import Analysis
from metal.evaluation.field_tally import WHOLE_REPLY, FieldCounts, FieldTally
from metal.evaluation.findings import Fault, Part, Row
from metal.evaluation.significance import SUGGESTIVE_P
from metal.evaluation.statistics import (
    ALPHA,
    Stratum,
    excess_p_value,
    holm,
    partly_paired_p_value,
    sign_p_value,
)
from metal.evaluation.wording import counted, percent

_COLUMNS = ("perturbation", "field", "held", "violated", "rate", "noise", "p_value", "attribute")
# The whole answers have had their test, so this second chance gets half the level.
_LEVEL = ALPHA / 2
_RECHECKS_SHARE = 0.2
_REPRODUCED = 0.25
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
        return info.task.answer in ("json", "tool-call", "chat")

    def add(self, case: Case, is_copy: bool) -> None:
        self._tally.add(case, is_copy)

    def finish(self, rows: Sequence[Row]) -> Part:
        tally = self._tally
        names = sorted(name for name in tally.parents if not self._is_ignored(name))
        # A chat in which no tool was called has no fields.
        if not names or (self.info.task.answer == "chat" and set(names) <= {TOOL_FIELD, WHOLE_REPLY}):
            return Part()
        cells = list(self._cells(rows, names))
        is_noisy = any(map(tally.noise, names))
        faults = self._test(cells) if is_noisy else []
        worst = sorted((cell for cell in cells if cell.excess), key=lambda cell: -cell.excess * cell.judged)
        shown = [
            (cell.field, cell.row.perturbation, f"{cell.violated}/{cell.judged}", percent(cell.noise))
            for cell in worst[:_FIELDS_IN_TERMINAL]
        ]
        is_suspect = bool(worst) and worst[0].row.conclusion != "none-seen"
        summary = Section("Fields that break most", table=(("field", "under", "violated", "noise"), shown))
        return Part(
            faults=faults,
            verdict=_sentence(worst[0]) if is_noisy and is_suspect else "",
            warnings=[*self._unstable(names), *self._unmatched()],
            files={"fields.csv": (_COLUMNS, [cell.values for cell in cells])},
            terminal=[summary] if shown else [],
            template="fields.html" if cells else None,
            heading="Fields",
            data=_heat_map(cells),
        )

    def _is_ignored(self, name: str) -> bool:
        task = self.info.task
        rules = rules_of(task) if task.answer == "json" else argument_rules(task, self._tally.parents[name])
        return name != WHOLE_REPLY and bool(rules.at(name) == "ignore")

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
        attributes, is_sequential = self.info.attributes, self.info.sampling == "sequential"
        tested = [
            cell
            for cell in cells
            if any(map(_can_tell, cell.counts.noise))
            and not (cell.row.is_control or attributes[cell.row.attribute].measures_noise)
        ]
        against_noise = sequences.excess_p_value if is_sequential else excess_p_value
        against_control = sequences.excess_p_value if is_sequential else partly_paired_p_value
        for cell, p_value in zip(
            tested, holm([against_noise(cell.counts.noise) for cell in tested]), strict=True
        ):
            rechecked = sign_p_value(cell.counts.rechecks[1], cell.counts.rechecks[-1])
            cell.p_value = min(p_value, rechecked * len(tested) / _RECHECKS_SHARE)
        real = [cell for cell in tested if cell.p_value is not None and cell.p_value <= _LEVEL]
        controls = [
            self._tally.rows[c.row.attribute, c.row.perturbation].control_strata(c.field) for c in real
        ]
        weighed = zip(real, controls, holm(list(map(against_control, controls))), strict=True)
        faults = []
        for cell, strata, p_value in sorted(weighed, key=lambda entry: (entry[2], -entry[0].rate)):
            row = cell.row
            if row.conclusion == "fault":
                continue
            if p_value <= ALPHA or not attributes[row.attribute].edits_are_the_test:
                row.conclusion = "fault"
                faults.append(Fault(row.attribute, row.perturbation, _sentence(cell), cell.rate))
            else:
                row.conclusion = "fragile-inputs" if _control_breaks_most(strata) else "inconclusive"
            limit = self.info.limit(row.attribute, row.perturbation)
            # A gate reads the rate of a row above noise, and that rate is swollen by the unstable fields.
            if limit is None or cell.rate > limit:
                row.finding, row.undecided = "above-noise", False
                row.p_value = min(1.0 if row.p_value is None else row.p_value, (cell.p_value or 0) * 2)
        for cell in tested:
            self._keep_open(cell)
        return faults

    def _keep_open(self, cell: Cell) -> None:
        """A field that changes only under the edit, but too seldom to be sure, is no pass."""
        row, is_suggestive = cell.row, cell.p_value is not None and cell.p_value <= SUGGESTIVE_P
        rechecks = cell.counts.rechecks
        if rechecks and rechecks[1] - rechecks[-1] <= _REPRODUCED * rechecks.total():
            return
        if row.finding == "within-noise" and cell.excess and (cell.noise == 0 or is_suggestive):
            limit = self.info.limit(row.attribute, row.perturbation)
            row.undecided |= limit is not None and cell.excess > limit
            if row.conclusion == "none-seen":
                row.conclusion = "inconclusive"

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
        task, parents = self.info.task, self._tally.parents
        known = [*parents, *(f"{name}.*" for name in parents)]
        if task.answer != "json":
            return
        for path in task.compare:
            general = ".".join("*" if part.isdecimal() else part for part in path.split("."))
            if not any(map(path_pattern(general).match, known)):
                yield f"[compare] names '{path}', but no answer has such a field."


def _can_tell(stratum: Stratum) -> bool:
    """A field that changes always, or never, cannot pass a test, so it need not be paid for as one."""
    changes = stratum.violated + stratum.baseline_violated
    return bool(stratum.baseline_judged) and 0 < changes < stratum.judged + stratum.baseline_judged


def _control_breaks_most(strata: Counter[Stratum]) -> bool:
    checked = [
        (stratum, count) for stratum, count in strata.items() if stratum.violated and stratum.baseline_judged
    ]
    also_broken = sum(count for stratum, count in checked if stratum.baseline_violated)
    return 0 < 2 * also_broken >= sum(count for _, count in checked)


def _sentence(cell: Cell) -> str:
    broke = "broke the whole reply" if cell.field == WHOLE_REPLY else f"changed the field {cell.field}"
    return (
        f"{cell.row.perturbation} {broke} in {cell.violated:,} of {counted(cell.judged, 'pair')} "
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
