"""Picks the violations to show, and marks their edits."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from metal.analyses.commands import model_flags
from metal.core.case import Case, Pair, Shrunk
from metal.core.extension.backend import reply_text
from metal.core.run_info import RunInfo
from metal.evaluation.findings import Row, Violation
from metal.evaluation.marking import marked_input
from metal.evaluation.severity import severity
from metal.evaluation.tally import Tally

_MOST_SHOWN = 500
_STANDING = ("fault", "inconclusive", "fragile-inputs", "none-seen")

PairKey = tuple[str, str, str, int]
"""An input's id, an attribute, a perturbation and a variant."""


def pair_key(case: Case, pair: Pair) -> PairKey:
    return case.record.id, pair.attribute, pair.perturbation, pair.follow_up.variant


def choose_examples(rows: Sequence[Row], tally: Tally) -> list[tuple[Case, Pair]]:
    """Faults before the rest, each input once first, and then the gravest and shortest first."""
    ranked = sorted(
        (
            (_STANDING.index(row.conclusion), -gravity, len(pair.perturbed_input), case, pair)
            for row in rows
            if not row.is_control
            for gravity, _, case, pair in tally.rows[row.attribute, row.perturbation].examples
        ),
        key=lambda entry: entry[:3],
    )
    seen: Counter[tuple[int, str]] = Counter()
    chosen = []
    for standing, _, _, case, pair in ranked:
        chosen.append((standing, seen[standing, case.record.id] > 0, case, pair))
        seen[standing, case.record.id] += 1
    chosen.sort(key=lambda entry: entry[:2])
    return [(case, pair) for _, _, case, pair in chosen[:_MOST_SHOWN]]


def describe(case: Case, pair: Pair, shrunk: Shrunk | None, info: RunInfo, folder: Path) -> Violation:
    fields, source = case.record.fields, case.source_of(pair)
    follow_up, task = pair.follow_up, info.task
    smaller = replace(follow_up, edits=shrunk.edits, order=shrunk.order) if shrunk else follow_up
    if shrunk and (shrunk.status == "flaky" or smaller.apply(fields, task) == pair.fields):
        shrunk = None
    return Violation(
        *pair_key(case, pair),
        input=marked_input(fields, follow_up.source or follow_up, task, after=bool(follow_up.source)),
        perturbed_input=marked_input(fields, follow_up, task, after=True),
        output=reply_text(source.reply),
        perturbed_output=reply_text(pair.reply),
        answer=source.answer,
        perturbed_answer=pair.answer,
        reason=pair.reason,
        confirmation=pair.confirmation,
        shrunk_input=marked_input(fields, smaller, task, after=True) if shrunk else None,
        shrunk_output=shrunk.output if shrunk else None,
        shrunk_answer=shrunk.answer if shrunk else None,
        detail=pair.detail or ", ".join(pair.changed_fields),
        severity=severity(case, pair, info),
        fragile=case.is_fragile,
        command=_replay_command(case, pair, info, folder),
    )


def _replay_command(case: Case, pair: Pair, info: RunInfo, folder: Path) -> str:
    words = ["metal", "replay", str(folder), "--only", case.record.id, "--perturb", pair.perturbation]
    return shlex.join([*words, *model_flags(info), "--no-cache"])
