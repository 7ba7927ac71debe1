"""Gives each pair its verdict, from replies that are already there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from metal.answers.kinds import kind_of
from metal.answers.reading import read_answer
from metal.core.case import ZERO, AttributeInfo, Case, Counts, Pair
from metal.core.extension.answer import Answer, AnswerField, Judgement, Judging, field_holders
from metal.core.extension.backend import CRASHES, NOT_ASKED, Reply, reply_text
from metal.core.extension.relation import MetamorphicRelation
from metal.core.extension.rule import check_rules
from metal.core.reviews import Reviews
from metal.core.task import Record
from metal.evaluation.rechecks.weighing import recheck_comparisons, weigh_rechecks
from metal.evaluation.volatile import Volatile
from metal.judges.batch_judge import BatchJudge
from metal.judges.rehearsal import Rehearsal
from metal.support.errors import MetalError, blaming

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
        reviews: Reviews | None = None,
    ) -> None:
        self.task = judging.task
        self.kind = kind_of(judging)
        self.volatile = Volatile(self.kind.essential_fields)
        self._judging = judging
        self._relation = relation
        self._traits = attributes
        self.sameness = "equivalence" if self.kind.categorical else "distance"
        self._reviews = reviews or Reviews()
        self._same_answers = self._reviews.same_answers(str)
        self._repeats: dict[int, Case] = {}
        self._answers: dict[int, Answer] = {}
        self._aligned: dict[tuple[int, int], tuple[Reply, Reply, Reply]] = {}

    def warm_up(self, cases: Sequence[Case], learns: bool = True) -> None:
        """Do the slow part of judging these cases, without changing them."""
        if learns:
            self._learn_texts(cases)
        self.note_samples(cases)
        self.prepare(each for case in cases for each in self._comparisons(case))

    def judge(self, cases: Sequence[Case], learns: bool = True) -> None:
        """Without `learns`, their repeats have been seen before."""
        self.warm_up(cases, learns)
        on_repeats = [self._read_original(case) for case in cases]
        if learns:
            self._learn_fields(cases)
        for case, judgements in zip(cases, on_repeats, strict=True):
            case.noise = _counts(map(self.volatile.without_fields, judgements))
            self._judge_case(case)
            check_rules(case, self._judging.rules, self.read)

    def note_samples(self, cases: Iterable[Case]) -> None:
        """A judge of free text may weigh a reply against every answer that its case has to the input."""
        if self.kind.needs_judge:
            self._repeats = {id(case.reply): case for case in cases if case.repeats}

    def learn(self, judged: Sequence[Case]) -> None:
        """Learn what is volatile from cases that were judged before."""
        self._learn_texts(judged)
        self._learn_fields(judged)

    def _learn_texts(self, cases: Sequence[Case]) -> None:
        # A label has no ids, and a number that changes is the answer itself.
        if not (self.kind.categorical or self.kind.numeric):
            self.volatile.learn_texts(
                (case.reply, again)
                for case in cases
                if case.reply and not case.reply.error
                for again in case.repeats
                if not again.error
            )
            self._same_answers = self._reviews.same_answers(self.volatile.blanked)

    def _learn_fields(self, cases: Sequence[Case]) -> None:
        if self.kind.names_fields:
            for case in cases:
                self.volatile.learn_fields(case.answer_fields or (), case.noise_fields)
            self.volatile.settle_fields()

    def prepare(self, comparisons: Iterable[Comparison]) -> None:
        """Read the replies, and do in batches what comparing them needs."""
        self._answers.clear()
        self._aligned.clear()
        answers = []
        steps = []
        for relation, first, second in comparisons:
            one, other = self._read_both(first, second)
            if relation is None or self._relation(relation).reads_answers:
                answers.append((one, other))
            else:
                # Such a relation chooses for itself what to compare, so the kind only finishes reading.
                answers += ((one, one), (other, other))
                steps.append(partial(self.verdict, "", relation, first, second))
        self.kind.prepare(answers, self._judging)
        self.rehearse(steps)

    def rehearse(self, steps: Iterable[Callable[[], object]]) -> None:
        """Have the judge decide in batches all that these calls to this evaluator will ask of it."""
        judging = self._judging
        if isinstance(judging.judge, BatchJudge) and not self.kind.categorical:
            rehearsal = Rehearsal(judging.judge)
            self._judging = replace(judging, judge=rehearsal)
            try:
                rehearsal.run(steps)
            finally:
                self._judging = judging

    def verdict(self, attribute: str, relation: str | None, first: Side, second: Side) -> Judgement:
        judgement = self._whole_verdict(attribute, relation, first, second)
        return self.volatile.without_fields(judgement) if judgement.fields else judgement

    def _whole_verdict(self, attribute: str, relation: str | None, first: Side, second: Side) -> Judgement:
        """Tests, controls and repeats are excused alike: excusing only the tests would bias the rates."""
        if self._reviews.is_bad_edit(first[0], second[0]):
            return Judgement("skipped", "bad-edit")
        judgement = self._by_relation(attribute, relation, first, second)
        if self._same_answers and relation and judgement.verdict == "violated":
            both = frozenset(self.volatile.blanked(self._said(side)) for side in (first, second))
            if both in self._same_answers and not self._relation(relation).expects_change:
                return Judgement("held", "same-answer")
        return judgement

    def _said(self, side: Side) -> str:
        return self.read(side).value or reply_text(side[1])

    def _by_relation(self, attribute: str, relation: str | None, first: Side, second: Side) -> Judgement:
        crashed = second[1].error in CRASHES and self.read(first).value is not None
        if (failure := first[1].error or second[1].error) and not crashed:
            return Judgement("skipped", failure)
        if crashed:
            return Judgement("violated", second[1].error or "")
        if relation is None:
            return Judgement("skipped", "no-expectation")
        original, follow_up = self._read_both(first, second)
        rule = self._relation(relation)
        if rule.reads_answers and (original.problem or follow_up.problem):
            return self._unreadable(original, follow_up, self._traits.get(attribute, AttributeInfo()))
        try:
            judgement = rule.judge(original, follow_up, self._judging)
        except BaseException:
            # Entering the context manager for every pair would slow a large run.
            with blaming(f"The relation '{relation}' failed"):
                raise
        if not isinstance(judgement, Judgement) or judgement.verdict not in ("held", "violated", "skipped"):
            raise MetalError(f"The relation '{relation}' must return a metal.Judgement, not {judgement!r}.")
        return judgement

    def differ(self, first: Side, second: Side) -> bool:
        """Whether two replies to one input give different answers, or only one of them gives any."""
        if (self.read(first).value is None) != (self.read(second).value is None):
            return True
        return self.verdict("", self.sameness, first, second).verdict == "violated"

    def is_right(self, record: Record, side: Side) -> bool | None:
        """Whether a reply agrees with the input's label; None if it has none that can be read."""
        expected = self.kind.reference(record.label, self.task, record.fields) if record.label else None
        if expected is None or expected.value is None:
            return None
        expected.fields = record.fields
        answer = self.read(side)
        return (
            answer.value is not None and self.kind.compare(expected, answer, self._judging).verdict == "held"
        )

    def noise_relation(self, pair: Pair) -> str | None:
        """An answer that should change stays by chance as often as one that should stay moves."""
        return self.sameness if pair.follow_up.expects == "different" else pair.follow_up.relation

    def _read_original(self, case: Case) -> list[Judgement]:
        """Gives the verdicts on its repeats, with every field."""
        if case.reply is None:
            return []
        original = (case.record.fields, case.reply)
        answer = self.read(original)
        case.answer = answer.value
        case.problem = answer.problem
        case.repaired = answer.repaired
        repeats = [(original[0], again) for again in case.repeats]
        if self.kind.names_fields:
            case.answer_fields = field_holders(self._fields(answer))
        if self.kind.numeric:
            case.repeat_numbers = [float(value) for side in repeats if (value := self.read(side).value)]
        judgements = [self._whole_verdict("", self.sameness, original, side) for side in repeats]
        case.noise_fields = [each.fields for each in judgements if each.verdict != "skipped"]
        return judgements

    def _fields(self, answer: Answer) -> Iterable[AnswerField]:
        return () if answer.value is None else self.kind.fields(answer, self.task)

    def _judge_case(self, case: Case) -> None:
        record = case.record
        original = (record.fields, case.reply) if case.reply else None
        case.steady_answer = None
        if original and case.answer is not None and (self.volatile.in_text or self.volatile.fields):
            answer = self.read(original)
            case.steady_answer = self.volatile.checksum(answer, self._fields(answer))
        if record.label and self.kind.categorical:
            expected = self.kind.reference(record.label, self.task, record.fields)
            case.expected = expected.value if expected else None
        for pair in (*case.pairs, *case.hidden):
            self._judge_pair(original, pair)
        if original is None:
            return
        self._add_baselines(case, original)
        for pair in (*case.pairs, *case.hidden):
            if pair.rechecks and pair.verdict == "violated":
                weigh_rechecks(self, case, pair)
        if case.previous:
            self._require_previous_answer(case, (record.fields, case.previous))

    def _require_previous_answer(self, case: Case, previous: Side) -> None:
        """In a replay, a pair that holds only because the original's answer has moved too is no fix."""
        replies = [(previous[0], reply) for reply in (case.reply, *case.repeats) if reply]
        moved = all(self.verdict("", self.sameness, previous, side).verdict == "violated" for side in replies)
        is_right = case.answer is not None and case.answer == case.expected
        if not moved or is_right or self._reviews.is_wrong(previous[0], self._said(previous)):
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
        answer = self.read(side)
        pair.answer = answer.value
        pair.repaired = answer.repaired
        if judgement.answers:
            pair.answer = judgement.answers[1]
            if pair.source:
                pair.source.answer = judgement.answers[0]
        pair.verdict, pair.reason, pair.score = judgement.verdict, judgement.reason, judgement.score
        pair.changed_fields, pair.detail = judgement.fields, judgement.detail
        pair.confirmation = ""
        pair.recheck_lead = (0, 0)
        pair.field_leads = None
        pair.review = ""
        if self._reviews and pair.verdict == "violated":
            pair.review = self._reviews.of(
                original[0], pair.fields, self._said(original), pair.answer or self._said(side)
            )

    def _add_baselines(self, case: Case, original: Side) -> None:
        known: dict[tuple[str, str | None, str | None], tuple[Counts, Counts]] = {}
        for pair in case.pairs:
            if pair.verdict != "skipped":
                key = (pair.attribute, pair.follow_up.relation, pair.follow_up.control)
                if key not in known:
                    known[key] = self._baselines(case, original, pair)
                pair.floor, pair.control = known[key]

    def _baselines(self, case: Case, original: Side, pair: Pair) -> tuple[Counts, Counts]:
        """What a pair is weighed against: its baseline and its controls."""
        traits, follow_up = self._traits.get(pair.attribute, AttributeInfo()), pair.follow_up
        if traits.measures_noise:
            return ZERO, ZERO
        relation = self.noise_relation(pair)
        name = follow_up.control or traits.control
        control = _counts(
            self.verdict(pair.attribute, relation, self._source(original, other), (other.fields, other.reply))
            for other in (*case.pairs, *case.hidden)
            if name and other.follow_up.perturbation == name and other.reply
        )
        if traits.control:
            return control, control
        if relation == self.sameness:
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
            relations = dict.fromkeys([None, *(self.noise_relation(p) for p in case.pairs if p.reply)])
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
            answer = read_answer(self.task, side[1], side[0], self.kind, self._judging.languages)
            self._answers[id(side[1])] = answer
        return answer

    def _read_both(self, first: Side, second: Side) -> tuple[Answer, Answer]:
        original = self.read(first)
        if case := self._repeats.get(id(first[1])):
            # A repeat is no witness for itself.
            others = [
                again for again in case.repeats if second[0] != first[0] or again.text != second[1].text
            ]
            samples = (self._read_beside(first, (first[0], again)) for again in others)
            original = replace(original, samples=tuple(each for each in samples if each.value is not None))
        return original, self._read_beside(first, second)

    def _read_beside(self, first: Side, second: Side) -> Answer:
        """The second answer, as if it had the ids and times of the first."""
        if not self.volatile.in_text:
            return self.read(second)
        key = (id(first[1]), id(second[1]))
        if key not in self._aligned:
            self._aligned[key] = (first[1], second[1], self.volatile.aligned(first[1], second[1]))
        return self.read((second[0], self._aligned[key][2]))


def _counts(judgements: Iterable[Judgement]) -> Counts:
    verdicts = [judgement.verdict for judgement in judgements]
    return Counts(verdicts.count("violated"), len(verdicts) - verdicts.count("skipped"))
