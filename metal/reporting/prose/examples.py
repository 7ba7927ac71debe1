"""Picks the violations to show, and marks their edits."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from metal.analyses.commands import model_flags
from metal.core.case import Case, Pair, Shrunk
from metal.core.extension.backend import reply_text
from metal.core.follow_up import FollowUp
from metal.core.messages import Step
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
            # Noise is not shown, unless so much of it comes under one edit that this is a fault.
            if pair.confirmation != "flaky" or (row.conclusion == "fault" and not row.faults)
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


def examples_in_turn(rows: Sequence[Row], tally: Tally, info: RunInfo) -> list[tuple[Case, Pair]]:
    """The violations of the faults, each cause's best before any cause's second."""
    seen: Counter[str] = Counter()
    ranked: list[tuple[int, int, Case, Pair]] = []
    for case, pair in choose_examples(
        [row for row in rows if row.conclusion == "fault" and row.faults], tally
    ):
        cause = info.cause_of(pair.perturbation)
        ranked.append((seen[cause], len(ranked), case, pair))
        seen[cause] += 1
    return [(case, pair) for _, _, case, pair in sorted(ranked, key=lambda entry: entry[:2])]


def describe(case: Case, pair: Pair, shrunk: Shrunk | None, info: RunInfo, folder: Path) -> Violation:
    fields = case.record.fields
    source = case.source_of(pair)
    follow_up = pair.follow_up
    task = info.task
    smaller = replace(follow_up, edits=shrunk.edits, order=shrunk.order) if shrunk else follow_up
    if shrunk and (shrunk.status == "flaky" or smaller.apply(fields, task) == pair.fields):
        shrunk = None
    runs = [side.steps if side else () for side in (source.reply, shrunk or pair.reply)]
    steps = [list(map(_step_text, run)) for run in runs]
    shared = sum(1 for _ in takewhile(lambda both: both[0] == both[1], zip(*steps, strict=False)))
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
        review=pair.review,
        steps=(steps[0][shared:], steps[1][shared:]),
        shared_steps=shared,
        command=_replay_command(case, pair, info, folder) if pair.verdict == "violated" else "",
    )


def describe_original(case: Case, info: RunInfo) -> Violation:
    """A fault that the answer to the unedited input shows by itself."""
    shown = marked_input(case.record.fields, FollowUp("", None), info.task, after=False)
    steps = [_step_text(step) for step in case.reply.steps] if case.reply else []
    return Violation(
        case.record.id, input=shown, output=reply_text(case.reply), answer=case.answer, steps=(steps, ())
    )


def _replay_command(case: Case, pair: Pair, info: RunInfo, folder: Path) -> str:
    words = ["metal", "replay", str(folder), "--only", case.record.id, "--perturb", pair.perturbation]
    return shlex.join([*words, *model_flags(info), "--no-cache"])


def _step_text(step: Step) -> str:
    arguments = step.arguments if isinstance(step.arguments, dict) else {"": step.arguments}
    listed = ", ".join(f"{name}={_json(value)}".lstrip("=") for name, value in arguments.items())
    result = f"failed: {step.error}" if step.error else _json(step.result)
    return f"{step.tool}({listed}) → {'(not run) ' if step.writes else ''}{result}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
