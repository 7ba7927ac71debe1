"""Gives each pair its verdict, from replies that are already there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from metal.backend import Reply
from metal.case import NOTHING, Case, Pair, Share, Traits
from metal.errors import MetalError
from metal.evaluation.reading import read_answer
from metal.execution.executor import NOT_ASKED
from metal.relation import Answer, Judgement, Judging, MetamorphicRelation

if TYPE_CHECKING:
    from metal.session import Session

CONFIRMING_MAJORITY = 3
_DECLINED = ("refusal", "blocked")


class Judge:
    def __init__(self, session: Session, traits: Mapping[str, Traits] | None = None) -> None:
        self.task = session.task
        self._session = session
        self._judging = Judging(self.task, session.encoder)
        known = {attribute.name: Traits.of(attribute) for attribute in session.all("attributes")}
        self._traits = {**known, **(traits or {})}
        self._relations: dict[str, MetamorphicRelation] = {}
        self._sameness = "equivalence" if self.task.answer == "label" else "distance"
        self._answers: dict[int, Answer] = {}

    def judge(self, cases: Sequence[Case]) -> None:
        self.prepare(pair for case in cases for pair in self._compared(case))
        for case in cases:
            self._judge_case(case)

    def prepare(self, compared: Iterable[tuple[Reply, Reply]]) -> None:
        """Read the replies, and embed in one batch all the free text that will be compared."""
        self._answers.clear()
        if self.task.answer in ("label", "score"):
            return
        texts: dict[str, None] = {}
        for replies in compared:
            first, second = map(self._read, replies)
            if first.value and second.value and first.value != second.value:
                texts.update(dict.fromkeys(first.items + second.items))
        if texts:
            self._judging.encoder(list(texts))

    def verdict(self, attribute: str, relation: str | None, first: Reply, second: Reply) -> Judgement:
        if failure := first.error or second.error:
            return Judgement("skipped", failure)
        if relation is None:
            return Judgement("skipped", "no-expectation")
        original, follow_up, rule = self._read(first), self._read(second), self._relation(relation)
        if rule.reads_answers and (original.problem or follow_up.problem):
            return self._unreadable(original, follow_up, self._traits.get(attribute, Traits()))
        try:
            judgement = rule.judge(original, follow_up, self._judging)
        except MetalError:
            raise
        except Exception as error:
            raise MetalError(f"The relation '{relation}' failed: {type(error).__name__}: {error}") from error
        if not isinstance(judgement, Judgement) or judgement.verdict not in ("held", "violated", "skipped"):
            raise MetalError(f"The relation '{relation}' must return a metal.Judgement, not {judgement!r}.")
        return judgement

    def confirmation(self, pair: Pair, finished: bool = False) -> str:
        """Confirmed once most of five rechecks break; flaky once most, or in the end all, hold."""
        relation = pair.follow_up.relation
        asked = [replies for replies in pair.rechecks if not any(reply.error for reply in replies)]
        broken = sum(self.verdict(pair.attribute, relation, *r).verdict == "violated" for r in asked)
        if broken >= CONFIRMING_MAJORITY:
            return "confirmed"
        never_again = finished and asked and not broken
        return "flaky" if never_again or len(asked) - broken >= CONFIRMING_MAJORITY else ""

    def _judge_case(self, case: Case) -> None:
        original = case.reply
        if original is not None:
            answer = self._read(original)
            case.answer, case.problem = answer.value, answer.problem
            case.noise = self._on_repeats(case, original, "", self._sameness)
        floors: dict[tuple[str, str | None], Share] = {}
        for pair in case.pairs:
            follow_up = pair.follow_up
            if original is None or pair.reply is None:
                pair.verdict, pair.reason = "skipped", follow_up.skip or NOT_ASKED
                continue
            judgement = self.verdict(pair.attribute, follow_up.relation, original, pair.reply)
            pair.answer = self._read(pair.reply).value
            pair.verdict, pair.reason, pair.score = judgement.verdict, judgement.reason, judgement.score
            if pair.rechecks:
                pair.confirmation = (
                    self.confirmation(pair, finished=True) if pair.verdict == "violated" else ""
                )
            if pair.verdict != "skipped":
                key = (pair.attribute, follow_up.relation)
                if key not in floors:
                    floors[key] = self._floor(case, original, pair)
                pair.floor = floors[key]

    def _floor(self, case: Case, original: Reply, pair: Pair) -> Share:
        traits, relation = self._traits.get(pair.attribute, Traits()), pair.follow_up.relation
        if traits.measures_noise:
            return NOTHING
        if traits.control:
            controls = [
                p for p in case.pairs if (p.attribute, p.perturbation) == (pair.attribute, traits.control)
            ]
            replies = [control.reply for control in controls if control.reply]
            return _share(self.verdict(pair.attribute, relation, original, reply) for reply in replies)
        if relation == self._sameness or pair.follow_up.expects == "different":
            return case.noise
        return self._on_repeats(case, original, pair.attribute, relation)

    def _on_repeats(self, case: Case, original: Reply, attribute: str, relation: str | None) -> Share:
        return _share(self.verdict(attribute, relation, original, repeat) for repeat in case.repeats)

    @staticmethod
    def _unreadable(original: Answer, follow_up: Answer, traits: Traits) -> Judgement:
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
    def _compared(case: Case) -> Iterator[tuple[Reply, Reply]]:
        if case.reply is not None:
            others = [*case.repeats, *(pair.reply for pair in case.pairs if pair.reply)]
            yield from ((case.reply, other) for other in others)

    def _read(self, reply: Reply) -> Answer:
        # An Answer holds its reply, so the id cannot pass to another object while it is remembered.
        answer = self._answers.get(id(reply))
        if answer is None:
            answer = self._answers[id(reply)] = read_answer(self.task, reply)
        return answer

    def _relation(self, name: str) -> MetamorphicRelation:
        if name not in self._relations:
            self._relations[name] = self._session.get("relations", name)
        return self._relations[name]


def _share(judgements: Iterable[Judgement]) -> Share:
    verdicts = [judgement.verdict for judgement in judgements]
    return Share(verdicts.count("violated"), len(verdicts) - verdicts.count("skipped"))
