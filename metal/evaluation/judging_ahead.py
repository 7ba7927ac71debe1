"""Lets a local judge work on the replies that are in, while the next calls are in flight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from metal.core.case import Case
from metal.evaluation.evaluator import Evaluator

# Enough to keep a service busy, since the last calls of a part have nothing beside them.
_PAIRS_PER_PART = 256


def judging_ahead(cases: Sequence[Case], evaluator: Evaluator | None) -> Iterator[Sequence[Case]]:
    """The cases in parts. Once a part has been asked, a thread has the judge decide and remember it."""
    pairs = sum(len(case.pairs) + len(case.hidden) for case in cases)
    if evaluator is None or pairs <= _PAIRS_PER_PART:
        yield cases
        return
    from concurrent.futures import ThreadPoolExecutor

    size = max(1, len(cases) * _PAIRS_PER_PART // pairs)
    pool = ThreadPoolExecutor(1, "metal-judge")
    try:
        for start in range(0, len(cases), size):
            yield (part := cases[start : start + size])
            # A failure here comes up again when the cases are judged in earnest.
            pool.submit(evaluator.warm_up, part)
    finally:
        pool.shutdown(cancel_futures=True)
