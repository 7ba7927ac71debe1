"""Reduces each violation to the fewest edits that still break the relation in the same way."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from metal.core.case import Case, Pair, Shrunk, make_pair
from metal.core.extension.backend import NOT_ASKED, Reply, reply_text
from metal.core.respond import Query, Respond
from metal.core.task import Task
from metal.evaluation.evaluator import Evaluator, Side
from metal.evaluation.rechecks import changes
from metal.evaluation.rechecks.confirming import FRESH, recheck
from metal.evaluation.tally import UNREADABLE

Subset = tuple[int, ...]
Search = Generator[list[Subset], list[bool], None]

# Halving can stop at a set that is minimal but not the smallest; this many more tries settle most cases.
_EXHAUSTIVE_TRIES = 40
_FEW_EDITS = 8
# On a noisy model a candidate is asked until breaks outnumber holds by this much, or the reverse.
_LEAD_TO_ACCEPT = 3
_LEAD_TO_REJECT = 2
_MOST_TRIES = 9
_CALLS_PER_VIOLATION = 30
_FEWEST_IN_STEP = 4


class _Violation:
    """One violation's search, and the smallest breaking set of edits that it has found."""

    def __init__(self, case: Case, pair: Pair, task: Task) -> None:
        assert case.reply is not None
        assert pair.reply is not None
        self.case = case
        self.pair = pair
        self.original = (case.record.fields, case.reply)
        self._task = task
        self._texts = pair.follow_up.base(case.record.fields, task)
        self.units = changes.split(pair.follow_up, self._texts)
        self.whole = self.best = tuple(range(len(self.units)))
        self._starts = {self.whole: pair.follow_up}
        for part in pair.follow_up.parts:
            first = len(self.units)
            self.units += (replace(u, origins={part.perturbation}) for u in changes.split(part, self._texts))
            alone = replace(pair.follow_up, edits=part.edits, order=part.order)
            self._starts[tuple(range(first, len(self.units)))] = alone
        self.replies: dict[Subset, Reply] = {self.best: pair.reply}
        self._known: dict[Subset, bool] = {}
        self.is_real = pair.confirmation != "flaky"
        self.status = "partial" if self.is_real else "flaky"
        self.search = self._search()

    def pair_for(self, subset: Subset) -> Pair:
        start = next(start for units, start in self._starts.items() if set(subset) <= set(units))
        follow_up = changes.join(start, self._texts, [self.units[index] for index in subset])
        return make_pair(self.pair.attribute, follow_up, self.case.record, self._task)

    def result(self, evaluator: Evaluator) -> Shrunk:
        pair = self.pair_for(self.best)
        record = self.case.record
        reply = self.replies[self.best]
        follow_up = pair.follow_up
        left = {name for index in self.best for name in self.units[index].origins}
        return Shrunk(
            record.id,
            pair.attribute,
            follow_up.perturbation,
            follow_up.variant,
            follow_up.base(record.fields, self._task),
            follow_up.edits,
            len(self.whole),
            reply_text(reply),
            self.status,
            evaluator.read((pair.fields, reply)).value,
            follow_up.order,
            "+".join(part for part in follow_up.perturbation.split("+") if part in left),
            len(self.best),
            reply.steps,
        )

    def _search(self) -> Search:
        """Delta debugging (Zeller and Hildebrandt 2002), a whole level of candidates at a time."""
        yield from self._try([units for units in self._starts if units != self.whole])
        start = self.best
        parts = len(self.best) if len(self.best) <= _FEW_EDITS else 2
        while (size := len(self.best)) > 1:
            before, parts = self.best, min(parts, size)
            pieces = [before[size * i // parts : size * (i + 1) // parts] for i in range(parts)]
            yield from self._try(pieces)
            if self.best != before:
                parts = 2
                continue
            yield from self._try([tuple(i for i in before if i not in piece) for piece in pieces])
            if self.best != before:
                parts = max(parts - 1, 2)
            elif parts == size:
                break
            else:
                parts *= 2
        size = 1
        while size < len(self.best) and math.comb(len(start), size) <= _EXHAUSTIVE_TRIES:
            yield from self._try(list(combinations(start, size)))
            size += 1
        self.status = "minimal"

    def _try(self, subsets: list[Subset]) -> Search:
        if unknown := [subset for subset in dict.fromkeys(subsets) if subset not in self._known]:
            self._known.update(zip(unknown, (yield unknown), strict=True))
        self.best = min(filter(self._known.get, subsets), key=len, default=self.best)


def can_shrink(pair: Pair) -> bool:
    """Where a change of answer is expected, fewer edits would break the relation for no fault."""
    follow_up = pair.follow_up
    changed = bool(follow_up.edits or follow_up.order) and not pair.source
    return changed and pair.verdict == "violated" and follow_up.expects != "different"


class Shrinker:
    """Shrinks many violations in step, so that each round is one batch of calls.

    `calls_left` says how many more calls `respond` will make.
    """

    def __init__(
        self, evaluator: Evaluator, respond: Respond, calls_left: Callable[[], int], noisy: bool
    ) -> None:
        self._evaluator = evaluator
        self._respond = respond
        self._calls_left = calls_left
        self._noisy = noisy

    def shrink(self, violations: Sequence[tuple[Case, Pair]]) -> Iterator[Shrunk]:
        """Where the budget cannot serve them all, it finishes some instead of starting every one."""
        while violations:
            size = max(_FEWEST_IN_STEP, self._calls_left() // _CALLS_PER_VIOLATION)
            yield from self._in_step([_Violation(*each, self._evaluator.task) for each in violations[:size]])
            violations = violations[size:]

    def _in_step(self, everyone: Sequence[_Violation]) -> Iterator[Shrunk]:
        self._evaluator.note_samples(violation.case for violation in everyone)
        if self._noisy:
            self._confirm([v for v in everyone if not v.pair.confirmation], 1)
        real = [violation for violation in everyone if violation.is_real]
        rounds = {v: subsets for v in real if (subsets := next(v.search, None))}
        while rounds:
            outcomes = self._breaks(rounds)
            rounds = {}
            for violation, broken in outcomes.items():
                try:
                    rounds[violation] = violation.search.send(broken)
                except StopIteration:
                    continue
        if self._noisy:
            self._confirm([v for v in real if v.best != v.whole], 2 * FRESH)
        return (violation.result(self._evaluator) for violation in everyone)

    def _confirm(self, violations: Sequence[_Violation], first_repeat: int) -> None:
        """Ask about the smallest form of each again, and give up those that do not come back."""
        pairs = [replace(v.pair_for(v.best), lead_needed=_LEAD_TO_ACCEPT) for v in violations]
        waiting = [(violation.case, pair) for violation, pair in zip(violations, pairs, strict=True)]
        while waiting:
            asked = recheck(waiting, self._evaluator, self._respond, first_repeat)
            waiting = [each for each in asked if not each[1].confirmation]
        for violation, pair in zip(violations, pairs, strict=True):
            if pair.confirmation != "confirmed":
                violation.is_real = False
                violation.status = pair.confirmation or "partial"

    def _breaks(self, rounds: Mapping[_Violation, list[Subset]]) -> dict[_Violation, list[bool]]:
        """Which candidates break the relation. A violation that the budget cannot serve is left out."""
        to_accept, to_reject = (_LEAD_TO_ACCEPT, _LEAD_TO_REJECT) if self._noisy else (1, 1)
        affordable = {}
        calls = self._calls_left()
        for violation, subsets in rounds.items():
            if len(subsets) * to_accept <= calls:
                affordable[violation] = subsets
                calls -= len(subsets) * to_accept
        leads = {(v, subset): 0 for v, subsets in affordable.items() for subset in subsets}
        for repeat in range(_MOST_TRIES):
            undecided = [
                key for key, lead in leads.items() if key[0] in affordable and -to_reject < lead < to_accept
            ]
            if not undecided:
                break
            fields = [violation.pair_for(subset).fields for violation, subset in undecided]
            replies = self._respond([Query(item, repeat) for item in fields])
            asked = list(zip(undecided, zip(fields, replies, strict=True), strict=True))
            self._evaluator.prepare((v.pair.follow_up.relation, v.original, side) for (v, _), side in asked)
            for (violation, subset), (edited, reply) in asked:
                if reply.error == NOT_ASKED:
                    affordable.pop(violation, None)
                elif self._violates(violation, (edited, reply)):
                    leads[violation, subset] += 1
                    violation.replies[subset] = reply
                else:
                    leads[violation, subset] -= 1
        return {v: [leads[v, subset] >= to_accept for subset in subsets] for v, subsets in affordable.items()}

    def _violates(self, violation: _Violation, reply: Side) -> bool:
        pair = violation.pair
        judgement = self._evaluator.verdict(
            pair.attribute, pair.follow_up.relation, violation.original, reply
        )
        is_same_way = (judgement.reason in UNREADABLE) == (pair.reason in UNREADABLE)
        return judgement.verdict == "violated" and is_same_way
