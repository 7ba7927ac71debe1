"""Gives each pair its verdict, from replies that are already there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from metal.answers.kinds import kind_of
from metal.answers.reading import read_answer
from metal.core.answer import Answer, Judgement, Judging
from metal.core.backend import NOT_ASKED, Reply
from metal.core.case import ZERO, AttributeInfo, Case, Counts, Pair
from metal.core.relation import MetamorphicRelation
from metal.support.errors import MetalError

CONFIRMING_MAJORITY = 3
_DECLINED = ("refusal", "blocked")

Side = tuple[Mapping[str, str], Reply]
"""An input, and a reply to it."""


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
        self.prepare(sides for case in cases for sides in self._compared(case))
        for case in cases:
            self._judge_case(case)

    def prepare(self, compared: Iterable[tuple[Side, Side]]) -> None:
        """Read the replies, and let their kind do in one batch what comparing them needs."""
        self._answers.clear()
        self._kind.prepare(
            [(self.read(first), self.read(second)) for first, second in compared], self._judging
        )

    def verdict(self, attribute: str, relation: str | None, first: Side, second: Side) -> Judgement:
        if failure := first[1].error or second[1].error:
            return Judgement("skipped", failure)
        if relation is None:
            return Judgement("skipped", "no-expectation")
        original, follow_up, rule = self.read(first), self.read(second), self._relation(relation)
        if rule.reads_answers and (original.problem or follow_up.problem):
            return self._unreadable(original, follow_up, self._traits.get(attribute, AttributeInfo()))
        try:
            judgement = rule.judge(original, follow_up, self._judging)
        except MetalError:
            raise
        except Exception as error:
            raise MetalError(f"The relation '{relation}' failed: {type(error).__name__}: {error}") from error
        if not isinstance(judgement, Judgement) or judgement.verdict not in ("held", "violated", "skipped"):
            raise MetalError(f"The relation '{relation}' must return a metal.Judgement, not {judgement!r}.")
        return judgement

    def confirmation(self, fields: Mapping[str, str], pair: Pair, finished: bool = False) -> str:
        """Confirmed once most of five rechecks break; flaky once most, or in the end all, hold."""
        relation, fields = pair.follow_up.relation, pair.source.fields if pair.source else fields
        asked = [((fields, a), (pair.fields, b)) for a, b in pair.rechecks if not (a.error or b.error)]
        broken = sum(self.verdict(pair.attribute, relation, *r).verdict == "violated" for r in asked)
        if broken >= CONFIRMING_MAJORITY:
            return "confirmed"
        never_again = finished and asked and not broken
        return "flaky" if never_again or len(asked) - broken >= CONFIRMING_MAJORITY else ""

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
        if original is not None:
            self._add_baselines(case, original)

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
        pair.verdict, pair.reason, pair.score = judgement.verdict, judgement.reason, judgement.score
        pair.changed_fields, pair.detail = judgement.fields, judgement.detail
        if pair.rechecks:
            violated = pair.verdict == "violated"
            pair.confirmation = self.confirmation(original[0], pair, finished=True) if violated else ""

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
        # An answer that stays is chance as often as one that should stay moves.
        relation = self._sameness if follow_up.expects == "different" else follow_up.relation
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
        return Judgement("violated", follow_up.problem or "")

    def _compared(self, case: Case) -> Iterator[tuple[Side, Side]]:
        if case.reply is not None:
            original = (case.record.fields, case.reply)
            yield from ((original, (original[0], repeat)) for repeat in case.repeats)
            for pair in (*case.pairs, *case.hidden):
                if pair.reply:
                    yield self._source(original, pair), (pair.fields, pair.reply)

    def read(self, side: Side) -> Answer:
        # An Answer holds its reply, so the id cannot pass to another object while it is remembered.
        answer = self._answers.get(id(side[1]))
        if answer is None:
            answer = self._answers[id(side[1])] = read_answer(self.task, side[1], side[0], self._kind)
        return answer


def _counts(judgements: Iterable[Judgement]) -> Counts:
    verdicts = [judgement.verdict for judgement in judgements]
    return Counts(verdicts.count("violated"), len(verdicts) - verdicts.count("skipped"))
