"""The inputs whose answer a control edit changes, named once instead of under every perturbation."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.case import CONTROL_EDIT, Case
from metal.core.run_info import RunInfo
from metal.core.sections import Section
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Row
from metal.support.formatting import counted

_HEADER = ("input_id", "input", "control_input", "answer", "control_answer", "violations")
_MOST_KEPT = 10_000
_MOST_SHOWN = 30
_IDS_LISTED = 8


class FragileInputs(Analysis):
    files = ("fragile.csv",)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._rows: list[tuple[str, str, str, str | None, str | None, int]] = []
        self._checked = self._fragile = self._their_violations = self._violations = 0

    def add(self, case: Case, is_copy: bool) -> None:
        controls = [p for p in case.hidden if p.perturbation == CONTROL_EDIT and p.verdict != "skipped"]
        if not controls or is_copy:
            return
        violations = sum(p.verdict == "violated" and p.follow_up.control == CONTROL_EDIT for p in case.pairs)
        self._checked += 1
        self._violations += violations
        if case.is_fragile:
            broken = next(pair for pair in controls if pair.verdict == "violated")
            self._fragile += 1
            self._their_violations += violations
            if len(self._rows) < _MOST_KEPT:
                texts = (case.record.text, broken.perturbed_input)
                self._rows.append((case.record.id, *texts, case.answer, broken.answer, violations))

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        if not (self._their_violations and any(row.finding == "above-noise" for row in rows)):
            return AnalysisResult()
        ranked = sorted(self._rows, key=lambda row: -row[-1])
        ids = ", ".join(row[0] for row in ranked[:_IDS_LISTED]) + (
            ", ..." if len(ranked) > _IDS_LISTED else ""
        )
        note = (
            f"A control edit, such as a dropped full stop, changed the answer to {self._fragile:,} of "
            f"{counted(self._checked, 'input')} ({ids}). These fragile inputs hold "
            f"{self._their_violations:,} of the "
            f"{counted(self._violations, 'violation')} on inputs with a control."
        )
        header = ("Input", "Text", "Answer", "After a control edit", "Violations")
        shown = [(name, text[:200], *answers) for name, text, _, *answers in ranked[:_MOST_SHOWN]]
        section = Section("Fragile inputs", f"{note} fragile.csv lists them.", table=(header, shown))
        return AnalysisResult(notes=[note], files={"fragile.csv": (_HEADER, ranked)}, sections=[section])
