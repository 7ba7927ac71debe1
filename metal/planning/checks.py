"""Runs the checks of the edits on planned cases."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.answer import Judging
from metal.core.case import Case
from metal.core.check import EditCheck


def apply_checks(cases: Sequence[Case], checks: Sequence[EditCheck], judging: Judging) -> None:
    """Every pair is checked, not only those that violate, since that would bias the rates."""
    for check in checks:
        pairs = [(case.record, pair) for case in cases for pair in case.pairs if not pair.follow_up.skip]
        for (_, pair), reason in zip(pairs, check.check(pairs, judging), strict=True):
            pair.follow_up.skip = reason
