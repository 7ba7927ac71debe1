"""`--until-sure`: inputs in a seeded random order, in growing batches, without the rows that are decided."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.core.sampling import SEQUENTIAL
from metal.core.task import Record
from metal.evaluation.statistics.stopping import settled_rows
from metal.evaluation.tally import Tally
from metal.samplers.base import Plan, Sampler

_FIRST_BATCH = 20
_BATCH_GROWTH = 0.15


class Sequential(Sampler):
    def __init__(
        self, plan: Plan, records: Sequence[Record], seed: int, info: RunInfo, has_stopped: Callable[[], bool]
    ) -> None:
        order = sorted(records, key=lambda record: _rank(record, seed))
        super().__init__(self._until_decided(plan, order, has_stopped), SEQUENTIAL)
        self._info = info
        self._tally = Tally(info)

    def observe(self, cases: Sequence[Case]) -> Sequence[Case]:
        for case in cases:
            self._tally.add(case)
        return cases

    def _until_decided(
        self, plan: Plan, order: Sequence[Record], has_stopped: Callable[[], bool]
    ) -> Iterator[list[Case]]:
        settled: set[tuple[str, str]] = set()
        start = 0
        while start < len(order) and not has_stopped():
            end = start + max(_FIRST_BATCH, int(start * _BATCH_GROWTH))
            for cases in plan(order[start:end], settled):
                if start:
                    cases = [case for case in cases if any(not pair.follow_up.skip for pair in case.pairs)]
                if cases:
                    yield cases
            settled |= settled_rows(self._tally, self._info)
            if settled >= self._tally.rows.keys():
                return
            start = end


def _rank(record: Record, seed: int) -> bytes:
    return hashlib.sha256(ascii((str(seed), dict(record.fields))).encode()).digest()
