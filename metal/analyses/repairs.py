"""Says how much JSON had to be repaired."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Row
from metal.support.formatting import counted


class Repairs(Analysis):
    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._read = self._repaired = self._after_valid = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return info.kind.names_fields

    def add(self, case: Case, is_copy: bool) -> None:
        original = [case.repaired] if case.reply and case.answer else []
        follow_ups = [pair.repaired for pair in case.pairs if pair.reply and pair.answer]
        self._read += len(original) + len(follow_ups)
        self._repaired += sum(original) + sum(follow_ups)
        self._after_valid += sum(follow_ups) if original == [False] else 0

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        if not self._repaired:
            return AnalysisResult()
        note = (
            f"The JSON had to be repaired in {self._repaired:,} of the {self._read:,} replies that were read."
        )
        if self._after_valid:
            note += (
                f" In {counted(self._after_valid, 'pair')}, only the follow-up's needed it: an application "
                "that does not repair JSON would fail there."
            )
        return AnalysisResult(notes=[note])
