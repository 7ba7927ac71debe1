"""`metal run --strategy`: a scheduler picks the pairs that a fixed budget is spent on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from metal.core.case import CONTROL_EDIT, Case, Pair
from metal.core.edits import touched_words
from metal.core.extension.answer import Encoder
from metal.core.extension.backend import NOT_ASKED, Ask
from metal.core.extension.scheduler import Candidate, Scheduler
from metal.core.sampling import ADAPTIVE
from metal.core.settings import Settings
from metal.execution.asking import replies_missing
from metal.execution.responder import Allowance
from metal.samplers.base import Sampler
from metal.samplers.picking import Picker
from metal.storage.csv_file import write_csv

_ROUNDS = 40
_BATCH_LIMITS = (4, 256)
_MOST_REPEATS = 8
_CALLS_PER_REPEAT = 10
_PICK_COLUMNS = ("rank", "input_id", "attribute", "perturbation", "variant", "verdict", "calls")


class Scheduled(Sampler):
    """Each case grows by the pairs that are picked, and is counted only at the end.

    The budget is meant for the search. So only the first few inputs are asked twice, and an input gets its
    control edit only once it has a violation.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        scheduler: Scheduler,
        settings: Settings,
        encoder: Encoder,
        folder: Path,
        has_stopped: Callable[[], bool],
    ) -> None:
        super().__init__(self._rounds(has_stopped), ADAPTIVE)
        self._folder = folder
        self._planned = cases
        self._growing = [
            replace(case, pairs=[], hidden=_own_controls(case), noise_repeats=0) for case in cases
        ]
        self._pool = [
            (place, pair)
            for place, case in enumerate(cases)
            for pair in case.pairs
            if pair.follow_up.relation and not pair.follow_up.skip
        ]
        candidates = [_candidate(cases[place], pair) for place, pair in self._pool]
        self._picker = Picker(
            scheduler.name, lambda: scheduler.start(candidates, settings.seed, encoder), len(candidates)
        )
        self._allowance = Allowance(settings.max_calls or 0)
        self._repeats_left = min(_MOST_REPEATS, self._allowance.calls // _CALLS_PER_REPEAT)
        self._awaiting_control: list[int] = []
        self._picks: list[tuple[object, ...]] = []
        self._is_over = False

    def limit(self, ask: Ask) -> Ask:
        return self._allowance.limit(ask)

    def observe(self, cases: Sequence[Case]) -> Sequence[Case]:
        return cases if self._is_over else ()

    def _rounds(self, has_stopped: Callable[[], bool]) -> Iterator[list[Case]]:
        size = min(max(self._allowance.calls // _ROUNDS, _BATCH_LIMITS[0]), _BATCH_LIMITS[1])
        while not has_stopped() and (chosen := self._choose(size)):
            places = {*self._awaiting_control, *(self._pool[index][0] for index in chosen)}
            self._awaiting_control = []
            yield [self._growing[place] for place in sorted(places)]
            for index, calls in chosen.items():
                self._learn(index, calls)
        self._is_over = True
        if any(case.reply and not case.reply.error for case in self._growing):
            write_csv(self._folder / "picks.csv", _PICK_COLUMNS, self._picks)
        yield list(map(_completed, self._growing, self._planned))

    def _choose(self, size: int) -> dict[int, int]:
        """The picks that fit the budget, each with the calls spent once it is asked."""
        left = self._allowance.left - len(self._awaiting_control)
        chosen = {}
        for index in self._picker.pick(size if left > 0 else 0):
            place, pair = self._pool[index]
            case = self._growing[place]
            repeats = case.noise_repeats
            if not case.pairs and self._repeats_left:
                repeats = min(1, self._planned[place].noise_repeats)
            grown = replace(case, pairs=[*case.pairs, pair], noise_repeats=repeats)
            cost = replies_missing(grown) - replies_missing(case)
            if cost <= left:
                left -= cost
                self._repeats_left -= repeats - case.noise_repeats
                self._growing[place] = grown
                chosen[index] = self._allowance.calls - left
        return chosen

    def _learn(self, index: int, calls: int) -> None:
        place, pair = self._pool[index]
        case = self._growing[place]
        violated = None if pair.verdict == "skipped" else pair.verdict == "violated"
        self._picker.learn(index, violated, case.answer)
        names = (case.record.id, pair.attribute, pair.perturbation, pair.follow_up.variant)
        self._picks.append((len(self._picks) + 1, *names, pair.verdict, calls))
        edits = [each for each in self._planned[place].hidden if each.perturbation == CONTROL_EDIT]
        if violated and edits and edits[0].reply is None and place not in self._awaiting_control:
            case.hidden.append(edits[0])
            self._awaiting_control.append(place)


def _own_controls(case: Case) -> list[Pair]:
    return [pair for pair in case.hidden if pair.follow_up.control_of]


def _completed(grown: Case, planned: Case) -> Case:
    """With all its planned pairs, of which those that were not asked are skipped."""
    for pair in planned.pairs:
        if pair.reply is None or pair.reply.error == NOT_ASKED:
            pair.reply = None
            pair.follow_up.skip = pair.follow_up.skip or "not-chosen"
    return replace(grown, pairs=planned.pairs)


def _candidate(case: Case, pair: Pair) -> Candidate:
    record, follow_up = case.record, pair.follow_up
    changes = tuple(
        touched_words(record.fields.get(name, ""), edit)
        for name, edits in follow_up.edits.items()
        for edit in edits
    )
    expects_change = follow_up.expects == "different"
    return Candidate(
        record.id,
        pair.attribute,
        pair.perturbation,
        record.text,
        pair.perturbed_input,
        changes,
        expects_change,
    )
