"""Goes through a run's cases again, to recheck the violations of rows whose gate is undecided."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from metal.core.case import Case
from metal.core.respond import Respond
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import finish_all
from metal.evaluation.evaluator import Evaluator
from metal.evaluation.gates import apply_gates, degenerate_reason
from metal.evaluation.rechecks.confirming import FIRST_RECHECK, recheck, recheckable
from metal.evaluation.statistics.noise import is_noise_free
from metal.evaluation.statistics.rows import conclude_rows
from metal.evaluation.tally import Tally

PASSES = 3
_CASES_PER_BATCH = 500
_RECHECKS_PER_PASS = 4
_RECHECKED_PER_ROW = 20


def undecided_rows(tally: Tally, info: RunInfo) -> list[tuple[str, str]]:
    """Those that are over their gate but may be noise. Once a gate has failed, none is worth a call."""
    gated = info.sampling.gated and any(info.limit(*key) is not None for key in tally.rows)
    if not gated or info.stopped or is_noise_free(tally, info):
        return []
    rows, results = finish_all(tally.analyses, conclude_rows(tally, info))
    faults = [fault for result in results for fault in result.faults]
    gates = apply_gates(rows, faults, degenerate_reason(tally, info), info)
    if any(gate.outcome == "failed" for gate in gates):
        return []
    undecided = {(gate.attribute, gate.name) for gate in gates if gate.outcome == "undecided"}
    return [key for row in rows if row.undecided and (key := (row.attribute, row.perturbation)) in undecided]


def rechecked(
    cases: Iterable[Case],
    rows: Iterable[tuple[str, str]],
    attempt: int,
    evaluator: Evaluator,
    respond: Respond,
    info: RunInfo,
) -> Iterator[Case]:
    """The cases, with the first violations of each of these rows asked again."""
    quota = Counter(dict.fromkeys(rows, _RECHECKED_PER_ROW))
    first = FIRST_RECHECK * (3 + attempt)
    stream = iter(cases)
    while batch := list(islice(stream, _CASES_PER_BATCH)):
        chosen = []
        for case, pair in recheckable(batch, info.attributes):
            quota[pair.attribute, pair.perturbation] -= 1
            if quota[pair.attribute, pair.perturbation] >= 0:
                chosen.append((case, pair))
        recheck(chosen, evaluator, respond, range(first, first + 2 * _RECHECKS_PER_PASS, 2))
        yield from batch
