"""Counts the changes of structured answers for each field, beside that field's noise and controls."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from metal.answers.json_diff import below
from metal.answers.json_kind import Json
from metal.answers.json_reading import parse_json
from metal.answers.reading import read_answer
from metal.answers.tool_kind import TOOL_FIELD, ToolCalls
from metal.core.answer import Judgement
from metal.core.backend import Reply
from metal.core.case import Case, Pair
from metal.core.run_info import RunInfo
from metal.evaluation.statistics import Stratum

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
    rechecks: Counter[int] = field(default_factory=Counter)
    """Asked again: at 1, how often only the follow-up changed it, and at -1, only the original."""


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
        self.rows: dict[tuple[str, str], RowFields] = defaultdict(RowFields)
        self._repeats: Counter[str] = Counter()
        self._unstable: Counter[str] = Counter()

    def add(self, case: Case, is_copy: bool) -> None:
        holders = self._learn(case.answer)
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
            floor, floor_judged = (control, len(controls)) if traits.control else (noise, case.noise.judged)
            row.shapes[len(pairs), len(controls)] += not is_copy
            for pair in pairs if not (is_copy or traits.control) else ():
                self._count_rechecks(row, case, pair)
            for name in changed.keys() | floor.keys() | control.keys():
                counts = row.fields[name]
                counts.violated += changed[name]
                if not is_copy:
                    counts.noise[Stratum(changed[name], len(pairs), floor[name], floor_judged)] += 1
                    counts.control[Stratum(changed[name], len(pairs), control[name], len(controls))] += 1

    def judged(self, row: RowFields, name: str) -> int:
        """The pairs in which the field could have changed."""
        return max(row.pairs[self.parents[name]], row.fields[name].violated if name in row.fields else 0)

    def noise(self, name: str) -> float | None:
        repeats = max(self._repeats[self.parents[name]], self._unstable[name])
        return self._unstable[name] / repeats if repeats else None

    def _count_rechecks(self, row: RowFields, case: Case, pair: Pair) -> None:
        source, task = case.source_of(pair), self._info.task
        if not (source.reply and pair.verdict == "violated" and pair.rechecks):
            return
        kind = Json() if task.answer == "json" else ToolCalls()
        first = read_answer(task, source.reply, source.fields, kind)

        def changed(reply: Reply, fields: Mapping[str, str]) -> set[str]:
            answer = read_answer(task, reply, fields, kind)
            if first.problem or answer.problem:
                return self._general(answer.data.fields if isinstance(answer.data, Judgement) else ())
            paths = kind.changed_paths(first, answer, task)
            return self._general(paths) if paths else set()

        # The first recheck may be a spot check, which reuses the original's reply.
        for again, edited in pair.rechecks[1:]:
            if not (again.error or edited.error):
                by_edit, by_chance = changed(edited, pair.fields), changed(again, source.fields)
                for name in self._general(pair.changed_fields):
                    row.fields[name].rechecks[(name in by_edit) - (name in by_chance)] += 1

    def _changes(self, pairs: Sequence[Pair]) -> Counter[str]:
        violated = (pair for pair in pairs if pair.verdict == "violated")
        return Counter(name for pair in violated for name in self._general(pair.changed_fields))

    def _general(self, paths: Iterable[str]) -> set[str]:
        """The items of a list share their fields, as `lines.*.price`. A list of plain values is one field."""
        names = set()
        for path in paths:
            name = re.sub(r"(?:\.\*)+$", "", re.sub(r"(?<![^.])\d+(?![^.])", "*", path))
            names.add(name if self._note(name, name.rpartition(".")[0]) else WHOLE_REPLY)
        names = names or {WHOLE_REPLY}
        if WHOLE_REPLY in names:
            self.parents[WHOLE_REPLY] = ""
        return names

    def _note(self, name: str, parent: str) -> bool:
        if len(self.parents) < _MOST_FIELDS:
            self.parents.setdefault(name, parent)
        return name in self.parents

    def _learn(self, answer: str | None) -> set[str]:
        """Note the fields of an original's answer, and give the paths of its objects."""
        if answer is None:
            return set()
        holders, found = {""}, parse_json(answer)

        def walk(value: Any, path: str, parent: str) -> None:
            if isinstance(value, dict) and value:
                holders.add(path)
                for key, inner in value.items():
                    walk(inner, below(path, "*" if key.isdecimal() else key), path)
            elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
                for item in value:
                    walk(item, below(path, "*"), parent)
            elif path or isinstance(value, list):
                self._note(path or "*", parent)

        if self._info.task.answer == "json":
            walk(found.value if found else None, "", "")
            return holders
        self._note(TOOL_FIELD, "")
        for call in found.value if found and isinstance(found.value, list) else ():
            for tool, arguments in call.items() if isinstance(call, dict) else ():
                holders.add(tool)
                if arguments:
                    walk(arguments, tool, "")
        return holders
