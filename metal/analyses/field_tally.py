"""Counts the changes of structured answers for each field, beside that field's noise and controls."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from metal.core.case import Case, Pair
from metal.core.paths import general_field
from metal.core.run_info import RunInfo
from metal.evaluation.statistics.conclusion import Rechecks
from metal.evaluation.statistics.inference import Stratum

WHOLE_REPLY = "(whole reply)"
"""Where a violation names no field, as with invalid JSON."""

# An answer whose keys are data, such as names, would otherwise fill memory.
_MOST_FIELDS = 2000


@dataclass
class FieldCounts:
    """One field under one perturbation. The strata hold only inputs on which the field ever changed."""

    violated: int = 0
    noise: Counter[Stratum] = field(default_factory=Counter)
    control: Counter[Stratum] = field(default_factory=Counter)
    rechecks: Rechecks = field(default_factory=Rechecks)


@dataclass
class RowFields:
    pairs: Counter[str] = field(default_factory=Counter)
    """By object or list: the judged pairs whose original answer has it."""
    fields: dict[str, FieldCounts] = field(default_factory=lambda: defaultdict(FieldCounts))
    shapes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The inputs, by their numbers of judged pairs and controls."""

    def control_strata(self, name: str) -> Counter[Stratum]:
        """With the inputs on which the field never changed, which are evidence where controls are few."""
        strata, quiet = self.fields[name].control.copy(), self.shapes.copy()
        for stratum, count in strata.items():
            quiet[stratum.judged, stratum.baseline_judged] -= count
        return strata + Counter({Stratum(0, pairs, 0, controls): n for (pairs, controls), n in quiet.items()})


class FieldTally:
    def __init__(self, info: RunInfo) -> None:
        self._info = info
        self.parents: dict[str, str] = {}
        """Each field, with the object that holds it."""
        self.ignored: set[str] = set()
        self.rows: dict[tuple[str, str], RowFields] = defaultdict(RowFields)
        self._repeats: Counter[str] = Counter()
        self._unstable: Counter[str] = Counter()

    def add(self, case: Case, is_copy: bool) -> None:
        holders = self._learn(case)
        if not holders:
            return
        repeats = [self._general(paths) for paths in case.noise_fields if paths]
        repeats += [{WHOLE_REPLY}] * (case.noise.violated - len(repeats))
        noise = Counter(name for names in repeats for name in names)
        self._repeats.update(dict.fromkeys(holders, case.noise.judged))
        self._unstable.update(noise)
        grouped: dict[tuple[str, str], list[Pair]] = defaultdict(list)
        for pair in case.pairs:
            if pair.verdict != "skipped" and pair.follow_up.expects in ("same", "similar"):
                grouped[pair.attribute, pair.perturbation].append(pair)
        for (attribute, perturbation), pairs in grouped.items():
            row, traits = self.rows[attribute, perturbation], self._info.attributes[attribute]
            row.pairs.update(dict.fromkeys(holders, len(pairs)))
            name = pairs[0].follow_up.control or traits.control
            controls = [
                other
                for other in (*case.pairs, *case.hidden)
                if other.perturbation == name and other.verdict != "skipped"
            ]
            changed, control = self._changes(pairs), self._changes(controls)
            baseline, baseline_judged = (
                (control, len(controls)) if traits.control else (noise, case.noise.judged)
            )
            row.shapes[len(pairs), len(controls)] += not is_copy
            if not (is_copy or traits.control):
                for pair in pairs:
                    self._count_rechecks(row, pair)
            for name in changed.keys() | baseline.keys() | control.keys():
                counts = row.fields[name]
                counts.violated += changed[name]
                if not is_copy:
                    counts.noise[Stratum(changed[name], len(pairs), baseline[name], baseline_judged)] += 1
                    counts.control[Stratum(changed[name], len(pairs), control[name], len(controls))] += 1

    def judged(self, row: RowFields, name: str) -> int:
        """The pairs in which the field could have changed."""
        return max(row.pairs[self.parents[name]], row.fields[name].violated if name in row.fields else 0)

    def noise(self, name: str) -> float | None:
        repeats = max(self._repeats[self.parents[name]], self._unstable[name])
        return self._unstable[name] / repeats if repeats else None

    def _count_rechecks(self, row: RowFields, pair: Pair) -> None:
        if pair.field_leads:
            for name in pair.field_leads.keys() & self._general(pair.changed_fields):
                counts = row.fields[name]
                counts.rechecks = counts.rechecks.plus(len(pair.rechecks), pair.field_leads[name])

    def _changes(self, pairs: Sequence[Pair]) -> Counter[str]:
        violated = (pair for pair in pairs if pair.verdict == "violated")
        return Counter(name for pair in violated for name in self._general(pair.changed_fields))

    def _general(self, paths: Iterable[str]) -> set[str]:
        names = set()
        for name in map(general_field, paths):
            names.add(name if self._note(name, name.rpartition(".")[0]) else WHOLE_REPLY)
        names = names or {WHOLE_REPLY}
        if WHOLE_REPLY in names:
            self.parents[WHOLE_REPLY] = ""
        return names

    def _note(self, name: str, parent: str) -> bool:
        if len(self.parents) < _MOST_FIELDS:
            self.parents.setdefault(name, parent)
        return name in self.parents

    def _learn(self, case: Case) -> set[str]:
        """Note the fields of an original's answer, and give the paths of its objects."""
        if case.answer is None:
            return set()
        holders = {""}
        for name, holder in (case.answer_fields or {}).items():
            if holder is None:
                self.ignored.add(name)
                continue
            self._note(name, holder)
            while holder:
                holders.add(holder)
                holder = holder.rpartition(".")[0]
        return holders
