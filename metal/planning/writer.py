"""The run's writer: gathers what perturbations ask of it, and sends that in batches."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from metal.core.extension.attribute import Planning
from metal.core.extension.backend import Ask, Reply, Request
from metal.core.extension.judge import Judge
from metal.core.extension.perturbation import Perturbation, Writer, Written
from metal.core.task import Record, Task
from metal.planning.kept_facts import lost_fact, lost_in_translation
from metal.planning.perturb_with import by_writer
from metal.planning.planner import Planner
from metal.planning.rewrites import accept_rewrite, accept_wording, rewrite_request

_WAITING = "generator-not-asked"
_ENTAILED = 0.8


class BatchWriter(Writer):
    """One for each chunk of inputs. What earlier chunks have asked is in the executor's cache."""

    def __init__(self, ask: Ask, task: Task, judge: Judge, dry_run: bool = False) -> None:
        self._ask = ask
        self._task = task
        self._judge = judge
        self._dry_run = dry_run
        self._replies: dict[Request, Reply] = {}
        self._scores: dict[tuple[str, str], tuple[float, float] | None] = {}
        self._unasked: dict[Request, None] = {}
        self._unjudged: dict[tuple[str, str], None] = {}
        self._stand_ins: set[str] = set()

    def rehearse(self, plan: Callable[[], object]) -> None:
        """Run `plan` until it asks nothing new, since what it asks may depend on earlier replies."""
        plan()
        while self._unasked or self._unjudged:
            if requests := list(self._unasked):
                self._replies.update(zip(requests, self._ask(requests), strict=True))
            if pairs := list(self._unjudged):
                self._scores.update(zip(pairs, self._judge.entailment(pairs), strict=True))
            self._unasked.clear()
            self._unjudged.clear()
            plan()

    def rewrite(self, instruction: str, text: str, variant: int = 1, is_prompt: bool = False) -> Written:
        request = rewrite_request(instruction, text, variant)
        reply = self._replies.get(request)
        if reply is None:
            self._unasked[request] = None
            return Written(text, _WAITING)
        if reply.error and self._dry_run:
            # A made-up rewrite, different for each request, so that the calls that follow are counted.
            stand_in = f"{text} {zlib.crc32(ascii(request).encode()):x}"
            self._stand_ins.add(stand_in)
            return Written(stand_in)
        if is_prompt:
            changed, problem = accept_wording(text, instruction, reply, self._task)
        else:
            changed, problem = accept_rewrite(text, instruction, reply)
        return Written(changed, problem and f"generator-{problem}")

    def changed_meaning(self, original: str, text: str, language: str | None) -> str | None:
        if text in self._stand_ins:
            return None
        if lost := lost_fact(original, text, language):
            return lost
        # An estimate loads no model, so it counts the pairs that the judge might skip.
        if self._dry_run:
            return None
        both_ways = ((original, text), (text, original))
        if waiting := [pair for pair in both_ways if pair not in self._scores]:
            self._unjudged.update(dict.fromkeys(waiting))
            return _WAITING
        scores = [score for pair in both_ways if (score := self._scores[pair])]
        if len(scores) < len(both_ways):
            return "generator-unchecked"
        return "edit-changed-meaning" if min(entailed for entailed, _ in scores) < _ENTAILED else None

    def mistranslated(self, original: str, text: str, language: str | None, into: str) -> str | None:
        return None if text in self._stand_ins else lost_in_translation(original, text, language, into)


def with_writers(
    planner: Planner,
    records: Sequence[Record],
    writer: BatchWriter | None,
    generator: BatchWriter | None,
    left_out: Collection[tuple[str, str]] = (),
) -> Callable[[Planning], Planning] | None:
    """Ask the writers about these records. The result adapts a planning to use what they wrote.

    `generator` is the one that `--perturb-with` names. `left_out` is as for `Planner.plan`.
    """
    if not (writer or generator):
        return None
    chosen = [by_writer(each, generator) if generator else each for each in planner.planning.perturbations]

    def adapt(perturbations: Sequence[Perturbation], planning: Planning) -> Planning:
        context = replace(planning.context, writer=writer or Writer())
        return replace(planning, perturbations=perturbations, context=context)

    def is_wanted(perturbation: Perturbation) -> bool:
        attributes = (each.name for each in planner.attributes if each.runs_perturbations)
        names = [perturbation.attribute] if perturbation.attribute else attributes
        return any((name, perturbation.name) not in left_out for name in names)

    written = partial(adapt, [each for each in chosen if each.uses_writer and is_wanted(each)])
    for each in filter(None, (generator, writer)):
        each.rehearse(partial(planner.plan, records, written))
    return partial(adapt, chosen)
