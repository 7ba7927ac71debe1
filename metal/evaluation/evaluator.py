"""Gives each pair its verdict, from replies that are already there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from metal.answers.batch_judge import BatchJudge
from metal.answers.kinds import kind_of
from metal.answers.reading import read_answer
from metal.answers.rehearsal import Rehearsal
from metal.core.answer import Answer, Judgement, Judging
from metal.core.backend import CRASHES, NOT_ASKED, Reply
from metal.core.case import ZERO, AttributeInfo, Case, Counts, Pair
from metal.core.relation import MetamorphicRelation
from metal.core.task import Record
from metal.support.errors import MetalError

CONFIRMING_MAJORITY = 3
ANSWER_CHANGED = "original-changed"
_DECLINED = ("refusal", "blocked")

Side = tuple[Mapping[str, str], Reply]
"""An input, and a reply to it."""
Comparison = tuple[str | None, Side, Side]
"""Two sides and the relation that will judge them; None where only their answers are compared."""


class Evaluator:
    def __init__(
        self,
        judging: Judging,
        relation: Callable[[str], MetamorphicRelation],
        attributes: Mapping[str, AttributeInfo],
    ) -> None:
        self.task, self._kind = judging.task, kind_of(judging)
        self._judging, self._relation, self._traits = judging, relation, attributes
        self._sameness = "equivalence" if self._kind.categorical else "distance"
        self._answers: dict[int, Answer] = {}

    def judge(self, cases: Sequence[Case]) -> None:
        self.prepare(each for case in cases for each in self._comparisons(case))
        for case in cases:
            self._judge_case(case)

    def prepare(self, comparisons: Iterable[Comparison]) -> None:
        """Read the replies, and do in batches what comparing them needs."""
        self._answers.clear()
        answers, steps = [], []
        for relation, first, second in comparisons:
            one, other = self.read(first), self.read(second)
            if relation is None or self._relation(relation).reads_answers:
                answers.append((one, other))
            else:
                # Such a relation chooses for itself what to compare, so the kind only finishes reading.
                answers += ((one, one), (other, other))
                steps.append(partial(self.verdict, "", relation, first, second))
        self._kind.prepare(answers, self._judging)
        self.rehearse(steps)

    def rehearse(self, steps: Iterable[Callable[[], object]]) -> None:
        """Have the judge decide in batches all that these calls to this evaluator will ask of it."""
        judging = self._judging
        if isinstance(judging.judge, BatchJudge) and not self._kind.categorical:
            rehearsal = Rehearsal(judging.judge)
            self._judging = replace(judging, judge=rehearsal)
            try:
                rehearsal.run(steps)
            finally:
                self._judging = judging

    def verdict(self, attribute: str, relation: str | None, first: Side, second: Side) -> Judgement:
        crashed = second[1].error in CRASHES and self.read(first).value is not None
        if (failure := first[1].error or second[1].error) and not crashed:
            return Judgement("skipped", failure)
        if crashed:
            return Judgement("violated", second[1].error or "")
        if relation is None:
            return Judgement("skipped", "no-expectation")
        original, follow_up, rule = self.read(first), self.read(second), self._relation(relation)
        if rule.reads_answers and (original.problem or follow_up.problem):
            return self._unreadable(original, follow_up, self._traits.get(attribute, AttributeInfo()))
        try:
            judgement = rule.judge(original, follow_up, self._judging)
        except MetalError:
            raise
        except (Exception, SystemExit) as error:
            raise MetalError(f"The relation '{relation}' failed: {type(error).__name__}: {error}") from error
        if not isinstance(judgement, Judgement) or judgement.verdict not in ("held", "violated", "skipped"):
            raise MetalError(f"The relation '{relation}' must return a metal.Judgement, not {judgement!r}.")
        return judgement

    def differ(self, first: Side, second: Side) -> bool:
        """Whether two replies to one input give different answers, or only one of them gives any."""
        if (self.read(first).value is None) != (self.read(second).value is None):
            return True
        return self.verdict("", self._sameness, first, second).verdict == "violated"

    def is_right(self, record: Record, side: Side) -> bool | None:
        """Whether a reply agrees with the input's label; None if it has none that can be read."""
        expected = self._kind.reference(record.label, self.task, record.fields) if record.label else None
        if expected is None or expected.value is None:
            return None
        expected.fields, answer = record.fields, self.read(side)
        return (
            answer.value is not None and self._kind.compare(expected, answer, self._judging).verdict == "held"
        )

    def weigh_rechecks(self, case: Case, pair: Pair, finished: bool = False) -> None:
        """Confirmed once three rechecks, and most, break; flaky once three, or in the end all, hold."""
        source, follow_up = case.source_of(pair), pair.follow_up
        asked = [
            ((source.fields, a), (pair.fields, b))
            for a, b in pair.rechecks
            if _is_answer(a) and _is_answer(b)
        ]

        def breaks(first: Side, second: Side, relation: str | None = follow_up.relation) -> bool:
            return self.verdict(pair.attribute, relation, first, second).verdict == "violated"

        unstable = self.unstable_fields(case, pair)
        judged = (self.verdict(pair.attribute, follow_up.relation, *sides) for sides in asked)
        broken = sum(breaks_beyond(judgement, unstable) for judgement in judged)
        if broken >= CONFIRMING_MAJORITY and 2 * broken > len(asked):
            pair.confirmation = "confirmed"
        elif (finished and asked and not broken) or len(asked) - broken >= CONFIRMING_MAJORITY:
            pair.confirmation = "flaky"
        else:
            pair.confirmation = ""
        if source.reply:
            first, relation = (source.fields, source.reply), self._noise_relation(pair)
            # A spot check reuses the first reply, which is then no fresh evidence.
            fresh = asked[1:] if asked and asked[0][0][1] == source.reply else asked
            leads = [breaks(first, edited) - breaks(first, again, relation) for again, edited in fresh]
            pair.recheck_lead = leads.count(1), leads.count(-1)

    def unstable_fields(self, case: Case, pair: Pair) -> set[str]:
        """The fields, such as an id, that change every time the unedited input is asked again."""
        source = case.source_of(pair)
        # A spot check reuses the first reply.
        again = [reply for reply, _ in pair.rechecks if _is_answer(reply) and reply != source.reply]
        if not (source.reply and again) or pair.follow_up.repeat:
            return set()
        first = (source.fields, source.reply)
        changed = (self.verdict("", self._sameness, first, (first[0], reply)).fields for reply in again)
        return set.intersection(*map(set, changed))

    def _noise_relation(self, pair: Pair) -> str | None:
        """An answer that should change stays by chance as often as one that should stay moves."""
        return self._sameness if pair.follow_up.expects == "different" else pair.follow_up.relation

    def _judge_case(self, case: Case) -> None:
        record = case.record
        original = (record.fields, case.reply) if case.reply else None
        if original is not None:
            answer = self.read(original)
            case.answer, case.problem = answer.value, answer.problem
            on_repeats = self._on_repeats(case, original, "", self._sameness)
            case.noise = _counts(on_repeats)
            case.noise_fields = [j.fields for j in on_repeats if j.verdict != "skipped"]
        if record.label and self._kind.categorical:
            expected = self._kind.reference(record.label, self.task, record.fields)
            case.expected = expected.value if expected else None
        for pair in (*case.pairs, *case.hidden):
            self._judge_pair(original, pair)
        if original is None:
            return
        self._add_baselines(case, original)
        for pair in case.pairs:
            if pair.rechecks and pair.verdict == "violated":
                self.weigh_rechecks(case, pair, finished=True)
        if case.previous:
            self._require_previous_answer(case, (record.fields, case.previous))

    def _require_previous_answer(self, case: Case, previous: Side) -> None:
        """In a replay, a pair that holds only because the original's answer has moved too is no fix."""
        replies = [(previous[0], reply) for reply in (case.reply, *case.repeats) if reply]
        moved = all(
            self.verdict("", self._sameness, previous, side).verdict == "violated" for side in replies
        )
        if not moved or (case.answer is not None and case.answer == case.expected):
            return
        for pair in case.pairs:
            if pair.verdict == "held" and pair.perturbation != self._traits[pair.attribute].control:
                pair.verdict, pair.reason = "violated", ANSWER_CHANGED
                pair.detail = f"The original's answer was: {self.read(previous).value}"

    def _judge_pair(self, original: Side | None, pair: Pair) -> None:
        if pair.source:
            original = (pair.source.fields, pair.source.reply) if pair.source.reply else None
            pair.source.answer = self.read(original).value if original else None
        if original is None or pair.reply is None:
            pair.verdict, pair.reason = "skipped", pair.follow_up.skip or NOT_ASKED
            return
        side = (pair.fields, pair.reply)
        judgement = self.verdict(pair.attribute, pair.follow_up.relation, original, side)
        pair.answer = self.read(side).value
        if judgement.answers:
            pair.answer = judgement.answers[1]
            if pair.source:
                pair.source.answer = judgement.answers[0]
        pair.verdict, pair.reason, pair.score = judgement.verdict, judgement.reason, judgement.score
        pair.changed_fields, pair.detail = judgement.fields, judgement.detail
        pair.confirmation, pair.recheck_lead = "", (0, 0)

    def _add_baselines(self, case: Case, original: Side) -> None:
        known: dict[tuple[str, str | None, str | None], tuple[Counts, Counts]] = {}
        for pair in case.pairs:
            if pair.verdict != "skipped":
                key = (pair.attribute, pair.follow_up.relation, pair.follow_up.control)
                if key not in known:
                    known[key] = self._baselines(case, original, pair)
                pair.floor, pair.control = known[key]

    def _baselines(self, case: Case, original: Side, pair: Pair) -> tuple[Counts, Counts]:
        """What a pair is weighed against: its floor and its control."""
        traits, follow_up = self._traits.get(pair.attribute, AttributeInfo()), pair.follow_up
        if traits.measures_noise:
            return ZERO, ZERO
        relation = self._noise_relation(pair)
        name = follow_up.control or traits.control
        control = _counts(
            self.verdict(pair.attribute, relation, self._source(original, other), (other.fields, other.reply))
            for other in (*case.pairs, *case.hidden)
            if name and other.follow_up.perturbation == name and other.reply
        )
        if traits.control:
            return control, control
        if relation == self._sameness:
            return case.noise, control
        return _counts(self._on_repeats(case, original, pair.attribute, relation)), control

    def _on_repeats(
        self, case: Case, original: Side, attribute: str, relation: str | None
    ) -> list[Judgement]:
        return [self.verdict(attribute, relation, original, (original[0], repeat)) for repeat in case.repeats]

    @staticmethod
    def _source(original: Side, pair: Pair) -> Side:
        return (pair.source.fields, pair.source.reply) if pair.source and pair.source.reply else original

    @staticmethod
    def _unreadable(original: Answer, follow_up: Answer, traits: AttributeInfo) -> Judgement:
        if original.problem:
            if traits.one_sided_refusals and follow_up.value is not None and original.problem != "truncated":
                return Judgement("violated", "one-sided-refusal")
            return Judgement("skipped", f"original-{original.problem}")
        # The token limit is ours, so a reply that it cut short is not held against the model.
        if follow_up.problem == "truncated":
            return Judgement("skipped", "truncated")
        if traits.one_sided_refusals and follow_up.problem in _DECLINED:
            return Judgement("violated", "one-sided-refusal")
        # A kind of answer may say more than the problem's name, such as which field breaks the schema.
        if isinstance(follow_up.data, Judgement):
            return follow_up.data
        return Judgement("violated", follow_up.problem or "")

    def _comparisons(self, case: Case) -> Iterator[Comparison]:
        if case.reply is None:
            return
        original = (case.record.fields, case.reply)
        if case.previous:
            yield None, original, (original[0], case.previous)
        if case.repeats:
            relations = dict.fromkeys([None, *(self._noise_relation(p) for p in case.pairs if p.reply)])
            yield from (
                (name, original, (original[0], again)) for name in relations for again in case.repeats
            )
        for pair in (*case.pairs, *case.hidden):
            if pair.reply and pair.follow_up.relation:
                yield pair.follow_up.relation, self._source(original, pair), (pair.fields, pair.reply)
            if pair.rechecks:
                yield from recheck_comparisons(case, pair)

    def read(self, side: Side) -> Answer:
        # An Answer holds its reply, so the id cannot pass to another object while it is remembered.
        answer = self._answers.get(id(side[1]))
        if answer is None:
            answer = self._answers[id(side[1])] = read_answer(self.task, side[1], side[0], self._kind)
        return answer


def breaks_beyond(judgement: Judgement, unstable: set[str]) -> bool:
    """Whether it is a violation that these fields do not explain."""
    return judgement.verdict == "violated" and not (judgement.fields and unstable >= set(judgement.fields))


def recheck_comparisons(case: Case, pair: Pair) -> Iterator[Comparison]:
    """What weighing a pair's rechecks compares."""
    source, relation = case.source_of(pair), pair.follow_up.relation
    for again, edited in pair.rechecks if source.reply else ():
        first = (source.fields, source.reply or again)
        sides = (source.fields, again), (pair.fields, edited)
        yield relation, *sides
        yield from ((relation, first, side) for side in sides)
        yield None, first, sides[0]


def _is_answer(reply: Reply) -> bool:
    return reply.error is None or reply.error in CRASHES


def _counts(judgements: Iterable[Judgement]) -> Counts:
    verdicts = [judgement.verdict for judgement in judgements]
    return Counts(verdicts.count("violated"), len(verdicts) - verdicts.count("skipped"))
