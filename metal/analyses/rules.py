"""Reports the rules that answers broke, in one run and from one run to another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from metal.core.case import Case, Pair
from metal.core.extension.backend import reply_text
from metal.core.extension.rule import RULES, rules_broken
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.answer_changes import input_key
from metal.evaluation.findings import AnalysisResult, Fault, Gate, Row
from metal.evaluation.statistics.inference import ALPHA, two_sided_sign_p_value
from metal.support.formatting import counted, listed

_FILE = "rules.csv"
_COLUMNS = ("rule", "description", "input_id", "perturbation", "input", "output")
_MOST_ROWS = 1000

Example = tuple[Case, Pair | None]


@dataclass
class _Breaches:
    inputs: int = 0
    unedited: int = 0
    perturbations: Counter[str] = field(default_factory=Counter)
    """Those under which it broke though the unedited input kept it."""
    example: Example | None = None
    rows: list[tuple[str, ...]] = field(default_factory=list)


class Rules(Analysis):
    files = (_FILE,)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._inputs = 0
        self._found = {name: _Breaches() for name in info.rules}

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return bool(info.rules)

    def add(self, case: Case, is_copy: bool) -> None:
        broken = rules_broken(case)
        self._inputs += bool(broken) or case.answer is not None
        for name in broken:
            found = self._found[name]
            found.inputs += 1
            if name in case.broken_rules:
                found.unedited += 1
                repeat = case.broken_rules[name]
                shown = replace(case, reply=case.repeats[repeat - 1], answer=None) if repeat else case
                example: Example = (shown, None)
            else:
                pairs = [pair for pair in (*case.pairs, *case.hidden) if name in pair.broken_rules]
                found.perturbations.update({pair.perturbation for pair in pairs if not pair.follow_up.hidden})
                example = min(((case, pair) for pair in pairs), key=_plainness)
            found.example = min(found.example or example, example, key=_plainness)
            if len(found.rows) < _MOST_ROWS:
                found.rows.append((name, self.info.rules[name], *_cells(*example)))

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        faults = [
            Fault(
                RULES,
                name,
                self._sentence(name, found),
                found.inputs / self._inputs,
                found.example,
                found.inputs,
                list(found.perturbations),
            )
            for name, found in self._found.items()
            if found.inputs
        ]
        kept = [name for name, found in self._found.items() if not found.inputs]
        notes = [f"Every answer kept {counted(len(kept), 'rule')}: {listed(kept)}."] if kept else []
        return AnalysisResult(
            faults=faults,
            gates=list(self._gates()),
            highlights=notes if self._inputs else (),
            files={_FILE: (_COLUMNS, [row for found in self._found.values() for row in found.rows])},
        )

    def _gates(self) -> Iterator[Gate]:
        """Under any gate, one broken answer fails a rule, unless `[gates]` allows it a share."""
        limits = self.info.settings.get("gates") or {}
        if not limits and self.info.settings.get("fail_above") is None:
            return
        for name, found in self._found.items():
            limit = limits.get(name, limits.get(RULES, 0.0))
            share = f"It is broken on {found.inputs:,} of {counted(self._inputs, 'input')}."
            if found.inputs > limit * self._inputs:
                yield Gate(RULES, name, limit, "failed", share)
            else:
                yield Gate(RULES, name, limit, "skipped" if self.info.stopped else "passed", share)

    def _sentence(self, name: str, found: _Breaches) -> str:
        described = f" ({self.info.rules[name].rstrip('.')})" if self.info.rules[name] else ""
        edits = listed([each for each, _ in found.perturbations.most_common()], 3)
        if found.unedited == found.inputs:
            when = "even without an edit"
        elif found.unedited:
            when = f"on {found.unedited:,} even without an edit"
        else:
            when = f"after {edits or 'an edit'}"
        share = f"{found.inputs:,} of {counted(self._inputs, 'input')}"
        return f"The rule '{name}'{described} is broken on {share}, {when}."


class RuleChanges:
    """For `metal compare`: on how many shared inputs each rule broke in only one of two runs."""

    def __init__(self, baseline: Mapping[Any, frozenset[str]]) -> None:
        self._baseline = baseline
        self._newly_broken: Counter[str] = Counter()
        self._newly_kept: Counter[str] = Counter()

    def add(self, case: Case) -> None:
        if (before := self._baseline.get(input_key(case))) is not None:
            self._newly_broken.update(rules_broken(case) - before)
            self._newly_kept.update(before - rules_broken(case))

    def gates(self, base: RunInfo, info: RunInfo) -> Iterator[Gate]:
        """A rule that the baseline never broke fails at once. One that it did must be worse beyond chance."""
        was_broken = frozenset[str]().union(*self._baseline.values())
        for name in {**base.rules, **info.rules}:
            worse, better = self._newly_broken[name], self._newly_kept[name]
            if name not in info.rules:
                yield Gate(RULES, name, 0.0, "undecided", f"Only the baseline checked the rule '{name}'.")
                continue
            is_real = name not in was_broken or two_sided_sign_p_value(worse, better) <= ALPHA
            change = f"newly broken on {counted(worse, 'input')}, and mended on {better:,}"
            message = f"The rule '{name}' is {change}."
            yield Gate(RULES, name, 0.0, "failed" if worse > better and is_real else "passed", message)


def _plainness(example: Example) -> tuple[bool, bool, int]:
    """An unedited input comes first, a control last, and else the shortest."""
    case, pair = example
    if pair is None:
        return False, False, len(case.record.text)
    return True, pair.follow_up.hidden, len(pair.perturbed_input)


def _cells(case: Case, pair: Pair | None) -> tuple[str, str, str, str]:
    if pair is None:
        return case.record.id, "", case.record.text, case.answer or reply_text(case.reply)
    return case.record.id, pair.perturbation, pair.perturbed_input, pair.answer or reply_text(pair.reply)
