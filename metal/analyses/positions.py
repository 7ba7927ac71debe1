"""Whether the model prefers an option for where it stands."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from metal.answers.choice_kind import options_of
from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.core.sections import Chart, Section, Series
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Row
from metal.evaluation.statistics.inference import ALPHA, holm, two_sided_sign_p_value
from metal.support.formatting import counted, percent

_HEADING = "Preference for each position"
_COLUMNS = ("position", "chosen", "expected", "chosen_both_times", "p_value")
_ONE_LETTER = 0.95
_MANY_INPUTS = 10


class Positions(Analysis):
    """Each of a pair's two answers is looked up in both orders.

    If position played no part, an answer would be as likely to come from the other order, so its two places
    would be chosen equally often. That holds wherever the right answers stand, and however noisy the model.
    """

    files = ("positions.csv",)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._originals: Counter[int] = Counter()
        self._chosen: Counter[int] = Counter()
        self._mirrored: Counter[int] = Counter()
        self._kept: Counter[int] = Counter()
        self._leans: dict[int, Counter[bool]] = defaultdict(Counter)
        self._pairs = self._held = self._with_label = self._width = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return info.kind.categorical and bool(info.task.options)

    def add(self, case: Case, is_copy: bool) -> None:
        if is_copy or case.answer is None:
            return
        before = self._options(case.record.fields)
        if case.answer in before:
            self._originals[before.index(case.answer)] += 1
        lean: Counter[int] = Counter()
        for pair in case.pairs:
            after = self._options(pair.fields) if pair.follow_up.order else before
            if pair.answer is None or after == before or sorted(after) != sorted(before):
                continue
            self._pairs += 1
            self._held += pair.answer == case.answer
            self._width = max(self._width, len(before))
            if case.answer not in before or pair.answer not in before:
                self._with_label += pair.answer != case.answer
                continue
            chosen = [before.index(case.answer), after.index(pair.answer)]
            mirrored = [after.index(case.answer), before.index(pair.answer)]
            self._chosen.update(chosen)
            self._mirrored.update(mirrored)
            self._kept[chosen[0]] += chosen[0] == chosen[1] and pair.answer != case.answer
            lean.update(chosen)
            lean.subtract(mirrored)
        for position, amount in lean.items():
            if amount:
                self._leans[position][amount > 0] += 1

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        if not self._chosen:
            return AnalysisResult(warnings=self._one_letter())
        places, total = range(self._width), self._chosen.total()
        letters = ascii_uppercase[: self._width]
        own = [
            two_sided_sign_p_value(self._leans[place][True], self._leans[place][False]) for place in places
        ]
        # With two positions, the two tests are one.
        p_values = own if self._width == 2 else holm(own)
        chosen = [self._chosen[place] / total for place in places]
        expected = [(self._chosen[place] + self._mirrored[place]) / (2 * total) for place in places]
        kept = [self._kept[place] for place in places]
        table = list(zip(letters, chosen, expected, kept, p_values, strict=True))
        leanings = [
            f"{'prefers' if share > fair else 'avoids'} {letter} ({percent(share)} against {percent(fair)})"
            for letter, share, fair, _, p_value in table
            if p_value <= ALPHA and (share > fair or self._width > 2)
        ]
        verdict = (
            f"The model {' and '.join(leanings)}." if leanings else "No preference stands out from chance."
        )
        text = f"{self._swaps()} {verdict}" if self._width == 2 else verdict
        header = ("position", "chosen", "if position played no part", "chosen both times")
        shown = (header, [(letter, percent(a), percent(b), both) for letter, a, b, both, _ in table])
        series = [
            Series(name, list(letters), [100 * share for share in shares])
            for name, shares in zip(header[1:], (chosen, expected), strict=False)
        ]
        return AnalysisResult(
            highlights=[text] if leanings else [],
            files={"positions.csv": (_COLUMNS, table)},
            sections=[Section(_HEADING, text, Chart("bars", series, "position", "% of answers"), shown)],
            terminal=[Section(_HEADING, text, table=shown)],
        )

    def _options(self, fields: Mapping[str, str]) -> list[str]:
        return options_of(self.info.task, fields)

    def _swaps(self) -> str:
        labels = " or ".join(self.info.task.labels)
        return (
            f"Of {counted(self._pairs, 'swap')}, the verdict held in {self._held:,}, the first option "
            f"won both times in {self._kept[0]:,} and the second in {self._kept[1]:,}."
        ) + (f" In {self._with_label:,}, one verdict was '{labels}'." if self._with_label else "")

    def _one_letter(self) -> list[str]:
        """The contents under one letter differ, so the answers look varied though the model is stuck."""
        total = self._originals.total()
        return [
            f"The model chose {ascii_uppercase[place]} for {count:,} of {total:,} inputs. Unless the right "
            "answers stand there, its stability means nothing. --perturb shuffle-options would tell."
            for place, count in self._originals.items()
            if total >= _MANY_INPUTS and count >= _ONE_LETTER * total
        ]
