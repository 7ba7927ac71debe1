"""Runs the checks of the edits on planned cases."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.case import Case, Pair
from metal.core.extension.answer import Judging
from metal.core.extension.check import EditCheck
from metal.core.task import Record
from metal.support.errors import MetalError, blaming


def apply_checks(cases: Sequence[Case], checks: Sequence[EditCheck], judging: Judging) -> None:
    """Every pair is checked, not only those that violate, since that would bias the rates."""
    for check in checks:
        pairs = [
            (case.record, pair)
            for case in cases
            for pair in case.pairs
            if not (pair.follow_up.skip or pair.follow_up.repeat)
        ]
        if pairs:
            for (_, pair), reason in zip(pairs, _reasons(check, pairs, judging), strict=True):
                pair.follow_up.skip = reason or None


def _reasons(check: EditCheck, pairs: Sequence[tuple[Record, Pair]], judging: Judging) -> list[str | None]:
    with blaming(f"The check '{check.name}' failed"):
        reasons = list(check.check(pairs, judging))
    if len(reasons) != len(pairs):
        raise MetalError(f"The check '{check.name}' gave {len(reasons)} results for {len(pairs)} pairs.")
    for reason in reasons:
        if reason is not None and not isinstance(reason, str):
            raise MetalError(
                f"The check '{check.name}' must give a reason or None for a pair, not {reason!r}."
            )
    return reasons
