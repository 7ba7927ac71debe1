"""Answers in free text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.answers.facts import contradiction, same_words
from metal.answers.replies import is_refusal
from metal.answers.similarity import a_sts, aligned_a_sts, msrd
from metal.core.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.backend import Reply
from metal.core.task import Task
from metal.core.thresholds import threshold


class Sentences(AnswerKind):
    """Free text, compared sentence by sentence."""

    name = "sentences"
    free_text = True
    reads_input = False
    similarity_threshold = "a_sts"

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        from metal.answers.free_text import split_items

        if not text or reply.finish == "length" or is_refusal(text):
            return None
        return Answer(reply, text, split_items(text, self.name))

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        differing = [(a, b) for a, b in compared if a.value and b.value and a.value != b.value]
        if texts := {item: None for first, second in differing for item in first.items + second.items}:
            judging.encoder(list(texts))

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        first, second, limits = _items(original), _items(follow_up), judging.task.thresholds
        similarity = aligned_a_sts(first, second, judging.encoder, threshold(limits, "shift"))
        if similarity < threshold(limits, self.similarity_threshold):
            return verdict("meaning-changed", similarity)
        return verdict(self._other_difference(first, second, judging), similarity)

    def contrast(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        first, second = _items(original), _items(follow_up)
        similarity = a_sts(first, second, judging.encoder)
        if similarity >= threshold(judging.task.thresholds, "unchanged"):
            unchanged = not any(map(contradiction, first, second))
        else:
            unchanged = same_words(" ".join(first), " ".join(second))
        return verdict("answer-unchanged" if unchanged else "", similarity)

    def _other_difference(self, first: Sequence[str], second: Sequence[str], judging: Judging) -> str:
        return ""


class Text(Sentences):
    """Free text, compared whole."""

    name = "text"
    similarity_threshold = "sts"

    def _other_difference(self, first: Sequence[str], second: Sequence[str], judging: Judging) -> str:
        return contradiction(first[0], second[0])


class RankedList(Sentences):
    """A list whose order matters."""

    name = "list"

    def _other_difference(self, first: Sequence[str], second: Sequence[str], judging: Judging) -> str:
        moved = msrd(first, second, judging.encoder) > threshold(judging.task.thresholds, "msrd")
        return "order-changed" if moved else ""


def _items(answer: Answer) -> tuple[str, ...]:
    return answer.items or (answer.value or "",)
