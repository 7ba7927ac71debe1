"""Tests and intervals that stay valid however often they are looked at, for `--until-sure`.

Each bets against its hypothesis on every input, with fixed stakes of several sizes (Waudby-Smith and Ramdas
2024). If the hypothesis holds, the chance that the mean wealth ever reaches 1/p is at most p, by Ville's
inequality. With fixed stakes the wealth depends only on how many inputs had each outcome.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping

from metal.evaluation.statistics.inference import ALPHA, Strata

Sample = Mapping[float, int]
"""How many inputs had each value."""

_STAKES = (0.05, 0.2, 0.5, 0.9)
_BISECTIONS = 30


def rates(strata: Strata) -> Sample:
    """Each input's share of violations, from 0 to 1."""
    sample: dict[float, int] = Counter()
    for stratum, count in strata.items():
        sample[stratum.violated / stratum.judged] += count
    return sample


def excesses(strata: Strata) -> Sample:
    """Each input's share of violations less its baseline's, from -1 to 1."""
    sample: dict[float, int] = Counter()
    for s, count in strata.items():
        if s.baseline_judged:
            sample[s.violated / s.judged - s.baseline_violated / s.baseline_judged] += count
    return sample


def p_above(sample: Sample, mean: float, lowest: float = 0.0) -> float:
    """The p-value against a true mean of at most `mean`, for values of at least `lowest`."""
    if mean <= lowest:
        return float(not any(value > lowest for value in sample))
    logs = [
        sum(count * math.log1p(stake * (value - mean) / (mean - lowest)) for value, count in sample.items())
        for stake in _STAKES
    ]
    most = max(logs)
    log_wealth = most + math.log(sum(math.exp(log - most) for log in logs) / len(logs))
    return math.exp(-max(0.0, log_wealth))


def p_below(sample: Sample, mean: float) -> float:
    """The p-value against a true mean of at least `mean`, for values of at most 1."""
    return p_above({-value: count for value, count in sample.items()}, -mean, -1.0)


def excess_p_value(strata: Strata) -> float:
    return p_above(excesses(strata), 0.0, -1.0)


def confidence_sequence(sample: Sample) -> tuple[float, float]:
    """A 95% interval for the mean rate that holds at every look."""
    mean = sum(value * count for value, count in sample.items()) / sum(sample.values())
    ends = []
    for outer, test in ((0.0, p_above), (1.0, p_below)):
        inner = mean
        for _ in range(_BISECTIONS):
            middle = (inner + outer) / 2
            inner, outer = (inner, middle) if test(sample, middle) <= ALPHA / 2 else (middle, outer)
        ends.append(outer)
    return ends[0], ends[1]
