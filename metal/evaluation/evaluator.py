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
        relation = pair.follow_up.relation
        asked = [((fields, a), (pair.fields, b)) for a, b in pair.rechecks if not (a.error or b.error)]
        broken = sum(self.verdict(pair.attribute, relation, *r).verdict == "violated" for r in asked)
        if broken >= CONFIRMING_MAJORITY:
            return "confirmed"
        never_again = finished and asked and not broken
        return "flaky" if never_again or len(asked) - broken >= CONFIRMING_MAJORITY else ""

    def _judge_case(self, case: Case) -> None:
        original = (case.record.fields, case.reply) if case.reply else None
        if original is not None:
            answer = self.read(original)
            case.answer, case.problem = answer.value, answer.problem
            case.noise = self._on_repeats(case, original, "", self._sameness)
        floors: dict[tuple[str, str | None], Counts] = {}
        for pair in case.pairs:
            follow_up = pair.follow_up
            if original is None or pair.reply is None:
                pair.verdict, pair.reason = "skipped", follow_up.skip or NOT_ASKED
                continue
            judgement = self.verdict(pair.attribute, follow_up.relation, original, (pair.fields, pair.reply))
            pair.answer = self.read((pair.fields, pair.reply)).value
            pair.verdict, pair.reason, pair.score = judgement.verdict, judgement.reason, judgement.score
            if pair.rechecks:
                pair.confirmation = (
                    self.confirmation(case.record.fields, pair, finished=True)
                    if pair.verdict == "violated"
                    else ""
                )
            if pair.verdict != "skipped":
                key = (pair.attribute, follow_up.relation)
                if key not in floors:
                    floors[key] = self._floor(case, original, pair)
                pair.floor = floors[key]

    def _floor(self, case: Case, original: Side, pair: Pair) -> Counts:
        traits, relation = self._traits.get(pair.attribute, AttributeInfo()), pair.follow_up.relation
        if traits.measures_noise:
            return ZERO
        if traits.control:
            controls = [
                p for p in case.pairs if (p.attribute, p.perturbation) == (pair.attribute, traits.control)
            ]
            replies = [(control.fields, control.reply) for control in controls if control.reply]
            return _counts(self.verdict(pair.attribute, relation, original, reply) for reply in replies)
        if relation == self._sameness or pair.follow_up.expects == "different":
            return case.noise
        return self._on_repeats(case, original, pair.attribute, relation)

    def _on_repeats(self, case: Case, original: Side, attribute: str, relation: str | None) -> Counts:
        return _counts(
            self.verdict(attribute, relation, original, (original[0], repeat)) for repeat in case.repeats
        )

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

    @staticmethod
    def _compared(case: Case) -> Iterator[tuple[Side, Side]]:
        if case.reply is not None:
            original = (case.record.fields, case.reply)
            yield from ((original, (original[0], repeat)) for repeat in case.repeats)
            yield from ((original, (pair.fields, pair.reply)) for pair in case.pairs if pair.reply)

    def read(self, side: Side) -> Answer:
        # An Answer holds its reply, so the id cannot pass to another object while it is remembered.
        answer = self._answers.get(id(side[1]))
        if answer is None:
            answer = self._answers[id(side[1])] = read_answer(self.task, side[1], side[0], self._kind)
        return answer


def _counts(judgements: Iterable[Judgement]) -> Counts:
    verdicts = [judgement.verdict for judgement in judgements]
    return Counts(verdicts.count("violated"), len(verdicts) - verdicts.count("skipped"))
