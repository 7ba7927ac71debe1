"""Intervals and tests for rates whose pairs share inputs. Plain Python, since scipy is slow to import."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

ALPHA = 0.05
_Z = 1.959963984540054
_EXACT_TEST_LIMIT = 200


class Stratum(NamedTuple):
    """One input's verdicts under a perturbation, and under what it is weighed against."""

    violated: int
    judged: int
    baseline_violated: int
    baseline_judged: int


Strata = Mapping[Stratum, int]
"""How many inputs had each outcome."""


def wilson(rate: float, size: float) -> tuple[float, float]:
    """The 95% Wilson interval."""
    spread = _Z * math.sqrt(rate * (1 - rate) / size + (_Z / size / 2) ** 2)
    centre, scale = rate + _Z**2 / size / 2, 1 + _Z**2 / size
    return 0.0 if rate == 0 else (centre - spread) / scale, 1.0 if rate == 1 else (centre + spread) / scale


def effective_size(strata: Strata) -> float:
    """The number of independent pairs that these are worth: between one an input and all of them."""
    inputs = sum(strata.values())
    pairs = sum(stratum.judged * count for stratum, count in strata.items())
    rate = sum(stratum.violated * count for stratum, count in strata.items()) / pairs
    variance = sum((s.violated - rate * s.judged) ** 2 * count for s, count in strata.items()) / pairs**2
    if variance < 1e-15:
        return inputs
    return min(pairs, max(inputs, rate * (1 - rate) / variance))


def excess_p_value(strata: Strata) -> float:
    """The chance of this many violations if, within each input, pairs and floor were interchangeable.

    This is the one-sided exact Cochran-Mantel-Haenszel test with an input a stratum. With one pair and
    one repeat an input it is McNemar's.
    """
    informative = {
        s: count
        for s, count in strata.items()
        if s.judged
        and s.baseline_judged
        and 0 < s.violated + s.baseline_violated < s.judged + s.baseline_judged
    }
    observed = sum(stratum.violated * count for stratum, count in informative.items())
    chances = {stratum: _hypergeometric(stratum) for stratum in informative}
    if sum(len(chances[s]) * count for s, count in informative.items()) <= 2 * _EXACT_TEST_LIMIT:
        total = [1.0]
        for stratum, count in informative.items():
            for _ in range(count):
                total = _convolve(total, chances[stratum])
        return min(1.0, sum(total[observed:]))
    mean = variance = 0.0
    for stratum, count in informative.items():
        centre = sum(k * chance for k, chance in enumerate(chances[stratum]))
        mean += count * centre
        variance += count * sum((k - centre) ** 2 * chance for k, chance in enumerate(chances[stratum]))
    return math.erfc((observed - 0.5 - mean) / math.sqrt(2 * variance)) / 2


def sign_p_value(more: int, fewer: int) -> float:
    """The one-sided sign test: the chance of so many `more` if each were a coin toss."""
    return excess_p_value({Stratum(1, 1, 0, 1): more, Stratum(0, 1, 1, 1): fewer})


def binomial_p_value(count: int, size: int, chance: float) -> float:
    """The probability of at least `count` among `size`."""
    if not count or chance >= 1:
        return 1.0
    if chance <= 0:
        return 0.0
    logs = (math.log(chance), math.log1p(-chance))
    terms = (_log_choose(size, k) + k * logs[0] + (size - k) * logs[1] for k in range(count, size + 1))
    return min(1.0, sum(map(math.exp, terms)))


def two_sided_sign_p_value(more: int, fewer: int) -> float:
    return min(1.0, 2 * sign_p_value(max(more, fewer), min(more, fewer)))


def partly_paired_p_value(strata: Strata) -> float:
    """As `excess_p_value`, where a lot has given only some inputs a baseline.

    The others are then evidence too, by Fisher's exact test over all inputs. That the two samples share
    inputs only makes it cautious. Taking the better of two tests is paid for by doubling.
    """
    paired = excess_p_value(strata)
    if all(stratum.baseline_judged for stratum in strata) or any(s.baseline_judged > 1 for s in strata):
        return paired
    # An input counts once on each side, by its share of violations rounded down.
    broken = int(sum(s.violated / s.judged * count for s, count in strata.items()))
    baseline = [sum(s[side] * count for s, count in strata.items()) for side in (2, 3)]
    inputs, total = sum(strata.values()), broken + baseline[0]
    ways = _log_choose(inputs + baseline[1], total)
    unpaired = sum(
        math.exp(_log_choose(inputs, k) + _log_choose(baseline[1], total - k) - ways)
        for k in range(broken, min(total, inputs) + 1)
    )
    return min(1.0, 2 * min(paired, unpaired))


def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them stays below ALPHA."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[index] = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
    return adjusted


def paired_difference(strata: Strata) -> tuple[float, float, float]:
    """Rate minus floor over the same pairs, with a 95% interval that treats each input as one draw.

    Half an input is added to each of the four outcomes (Agresti and Min 2005), which keeps the interval
    honest when few pairs differ.
    """
    pairs = sum(stratum.judged * count for stratum, count in strata.items())
    excess = sum((s.violated - s.baseline_violated) * count for s, count in strata.items())
    size = pairs / sum(strata.values())
    points = [(s.violated - s.baseline_violated, s.judged, count) for s, count in strata.items()]
    padded = [*points, (size, size, 0.5), (-size, size, 0.5), (0, size, 1)]
    total = pairs + 2 * size
    centre = excess / total
    spread = (
        _Z * math.sqrt(sum((gap - centre * judged) ** 2 * count for gap, judged, count in padded)) / total
    )
    difference = excess / pairs
    return difference, min(difference, max(-1.0, centre - spread)), max(difference, min(1.0, centre + spread))


def _hypergeometric(stratum: Stratum) -> list[float]:
    broken = stratum.violated + stratum.baseline_violated
    ways = math.comb(stratum.judged + stratum.baseline_judged, broken)
    return [
        math.comb(stratum.judged, k) * math.comb(stratum.baseline_judged, broken - k) / ways
        for k in range(min(broken, stratum.judged) + 1)
    ]


def _convolve(first: Sequence[float], second: Sequence[float]) -> list[float]:
    result = [0.0] * (len(first) + len(second) - 1)
    for shift, weight in enumerate(second):
        for index, chance in enumerate(first, shift):
            result[index] += chance * weight
    return result
