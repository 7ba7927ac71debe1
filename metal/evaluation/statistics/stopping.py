"""Which rows `--until-sure` may stop asking about."""

from __future__ import annotations

from metal.core.run_info import RunInfo
from metal.evaluation.statistics.inference import ALPHA
from metal.evaluation.statistics.sequences import excess_p_value, excesses, p_above, p_below, rates
from metal.evaluation.tally import RowTally, Tally

# Without a gate, or with a lower one, a smaller effect than this is not worth more calls.
_SMALLEST_EFFECT = 0.05


def settled_rows(tally: Tally, info: RunInfo) -> set[tuple[str, str]]:
    """The rows whose gate and conclusion are decided. Fairness compares groups, so it needs every input."""
    strict = ALPHA / max(1, len(tally.rows))
    return {
        key
        for key, row in tally.rows.items()
        if row.strata and not info.attributes[key[0]].control and _is_settled(row, info.limit(*key), strict)
    }


def _is_settled(row: RowTally, limit: float | None, strict: float) -> bool:
    """Any row can accuse the model, so those tests share the level. A wrong pass needs one particular row."""
    observed, over_noise = rates(row.strata), excesses(row.strata)
    negligible = _SMALLEST_EFFECT if limit is None else limit
    if negligible and min(p_below(observed, negligible), p_below(over_noise, negligible)) <= ALPHA:
        return True
    if limit is not None and p_above(observed, limit) > strict:
        return False
    if (excess_p_value(row.strata) if over_noise else p_above(observed, 0.0)) > strict:
        return False
    if not (over_control := excesses(row.control_strata)):
        return not row.control
    fragile = p_below(over_control, max(negligible, _SMALLEST_EFFECT)) <= ALPHA
    return fragile or excess_p_value(row.control_strata) <= strict
