"""What a replay says: which saved violations are fixed, and which remain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from metal.core.case import Case
from metal.core.extension.rule import rules_broken
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.evaluator import ANSWER_CHANGED
from metal.evaluation.findings import AnalysisResult, Fault, Row
from metal.support.formatting import counted


class Replay(Analysis):
    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._changed: Counter[tuple[str, str]] = Counter()
        self._breaking_rules = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return info.sampling.saved_violations

    def add(self, case: Case, is_copy: bool) -> None:
        self._changed.update((p.attribute, p.perturbation) for p in case.pairs if p.reason == ANSWER_CHANGED)
        self._breaking_rules += bool(rules_broken(case))

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        rows = [row for row in rows if not row.is_control]
        fixed, violated, skipped = (
            sum(getattr(row, n) for row in rows) for n in ("held", "violated", "skipped")
        )
        changed = self._changed.total()
        saved = counted(fixed + violated + skipped, "saved violation")
        sentences = [f"Fixed: {fixed:,} of {saved}."] if rows else []
        if self.info.rules:
            breaking = counted(self._breaking_rules, "input")
            sentences.append(
                f"A rule is broken on {breaking}." if self._breaking_rules else "No rule is broken."
            )
        if remaining := violated - changed:
            by_chance = all(
                row.finding == "within-noise" and not (row.undecided or row.faults)
                for row in rows
                if row.violated
            )
            sentences.append(f"Still breaking: {remaining:,}{', which noise explains' if by_chance else ''}.")
        if changed:
            sentences.append(
                f"In {changed:,}, the answer to the unedited input has changed, which is no fix "
                "unless metal review marks it original-wrong."
            )
        if skipped:
            sentences.append(f"Not judged: {skipped:,}.")
        faults = [
            Fault(
                row.attribute,
                row.perturbation,
                f"The answer to the unedited input changed in {counted(count, 'saved violation')}.",
                row.rate,
            )
            for row in rows
            if (count := self._changed[row.attribute, row.perturbation])
        ]
        return AnalysisResult(faults=faults, headline=" ".join(sentences))
