"""What the rechecks of a violation say.

It came back in a recheck if the follow-up left the first answer and the input itself did not. Noise does
that in at most one recheck of four, so every other outcome counts against it. The chance that noise ever
gets N ahead is then at most 1 in 3 to the power of N.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from metal.core.case import Case, Pair
from metal.core.extension.backend import CRASHES, Reply
from metal.core.judgement import Judgement
from metal.core.paths import general_field

if TYPE_CHECKING:
    from metal.evaluation.evaluator import Comparison, Evaluator

ODDS_AGAINST_NOISE = 3
_FLAKY_LEAD = -2
_SPARE_ROUNDS = 4


def weigh_rechecks(evaluator: Evaluator, case: Case, pair: Pair) -> None:
    source = case.source_of(pair)
    if source.reply is None:
        return
    first = (source.fields, source.reply)
    leads = []
    field_leads: dict[str, list[int]] = {general_field(path): [] for path in pair.changed_fields}
    for again, edited in pair.rechecks:
        if not (_is_answer(again) and _is_answer(edited)):
            continue
        by_edit = evaluator.verdict(pair.attribute, pair.follow_up.relation, first, (pair.fields, edited))
        # A relation between two edited inputs cannot tell that the first's answer was the odd one.
        steadiness = evaluator.sameness if pair.source else evaluator.noise_relation(pair)
        by_chance = evaluator.verdict(pair.attribute, steadiness, first, (first[0], again))
        leads.append((by_edit.verdict == "violated") - (by_chance.verdict == "violated"))
        for name, own in field_leads.items():
            own.append(_names(by_edit, name) - _names(by_chance, name))
    pair.recheck_lead = _more_and_fewer(leads)
    pair.field_leads = {name: _more_and_fewer(own) for name, own in field_leads.items()}
    # Under non-determinism, noise is the very thing that has to come back.
    came_back = sum(pair.recheck_lead) if pair.follow_up.repeat else pair.recheck_lead[0]
    # A field that always changes back and forth must not hide one that changes only under the edit.
    came_back = max([came_back, *(more for more, _ in pair.field_leads.values())])
    lead = 2 * came_back - len(leads)
    if lead >= pair.lead_needed:
        pair.confirmation = "confirmed"
    elif lead <= _FLAKY_LEAD or len(leads) >= most_rounds(pair):
        pair.confirmation = "flaky"
    else:
        pair.confirmation = ""


def most_rounds(pair: Pair) -> int:
    return 2 * pair.lead_needed + _SPARE_ROUNDS


def recheck_comparisons(case: Case, pair: Pair) -> Iterator[Comparison]:
    """What weighing a pair's rechecks compares."""
    source = case.source_of(pair)
    if source.reply is None:
        return
    first = (source.fields, source.reply)
    for again, edited in pair.rechecks:
        yield pair.follow_up.relation, first, (pair.fields, edited)
        yield (
            None if pair.follow_up.expects == "different" else pair.follow_up.relation,
            first,
            (first[0], again),
        )


def _is_answer(reply: Reply) -> bool:
    return reply.error is None or reply.error in CRASHES


def _names(judgement: Judgement, field: str) -> bool:
    return judgement.verdict == "violated" and field in map(general_field, judgement.fields)


def _more_and_fewer(leads: Sequence[int]) -> tuple[int, int]:
    return leads.count(1), leads.count(-1)
