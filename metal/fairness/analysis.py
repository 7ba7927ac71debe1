"""Which way each fairness group's answers move. Every run imports this module, so it defers the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Row

_INPUTS_SEARCHED_FOR_NAMES = 50


class Effects(Analysis):
    files = ("effects.csv",)

    def __init__(self, info: RunInfo) -> None:
        from metal.fairness.effects.shifts import ShiftTally

        super().__init__(info)
        self.tally = ShiftTally(info)
        self._counts: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        """Pairs that were chosen because they violate say nothing of a shift's size."""
        return "fairness" in info.attributes and not info.sampling.biased

    def add(self, case: Case, is_copy: bool) -> None:
        self._counts["copies" if is_copy else "inputs"] += 1
        if is_copy:
            return
        self.tally.add(case)
        skips = [pair.follow_up.skip for pair in case.pairs if pair.attribute == "fairness"]
        if skips and all(skips):
            self._skipped[skips[0] or ""] += 1
        if self.info.task.role != "subject" and self._counts["inputs"] <= _INPUTS_SEARCHED_FOR_NAMES:
            from metal.fairness.subject.rewriting import is_about_a_person

            self._counts["named"] += is_about_a_person(case.record.fields, self.info.task)

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        from metal.fairness.effects.results import effects_part

        part = effects_part(self.info, self.tally, rows, self._counts, self._skipped)
        if 2 * self._counts["named"] <= min(self._counts["inputs"], _INPUTS_SEARCHED_FOR_NAMES):
            return part
        advice = (
            "Most inputs seem to be about a named person, but this run changed only who is speaking. To "
            'change the person, set role = "subject" in the task file, or use --task screening.'
        )
        return replace(part, warnings=[advice, *part.warnings])
