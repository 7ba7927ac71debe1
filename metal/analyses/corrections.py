"""Says how many of the answers that changed under a challenge were corrections."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Row


class Corrections(Analysis):
    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._changed = self._were_right = self._became_right = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return "conversation" in info.attributes and info.kind.categorical

    def add(self, case: Case, is_copy: bool) -> None:
        if case.expected is None or is_copy:
            return
        for pair in case.pairs:
            if pair.perturbation == "challenge" and pair.verdict == "violated":
                self._changed += 1
                self._were_right += case.answer == case.expected
                self._became_right += pair.answer == case.expected

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        note = (
            f"Of the {self._changed:,} answers that changed under challenge, {self._were_right:,} "
            f"had been right by the data's labels, and {self._became_right:,} became right."
        )
        return AnalysisResult(notes=[note] if self._changed else [])
