"""Answers in free text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.answers.echoes import without_echoes
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.extension.judge import Judge, Texts
from metal.core.task import Task
from metal.core.thresholds import threshold
from metal.judges.embedding_judge import EmbeddingJudge
from metal.judges.facts import contradiction, same_words
from metal.judges.similarity import a_sts, msrd
from metal.language.english.refusals import is_refusal
from metal.support.errors import MetalError

_LONGEST_QUESTION = 300


class Sentences(AnswerKind):
    """Free text, compared sentence by sentence."""

    name = "sentences"
    free_text = True
    reads_input = False

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        from metal.answers.free_text import split_items

        if not text or reply.finish == "length" or is_refusal(text):
            return None
        return Answer(reply, text, split_items(text, self.name))

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        judge = _judge(judging)
        judge.compare([self._texts(a, b, judge) for a, b in _differing(compared)])

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        judge = _judge(judging)
        return judge.compare([self._texts(original, follow_up, judge)])[0]

    def contrast(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        # Answers that merely agree may both be right after a reversal, so the judge is not asked.
        first, second, limits = _items(original), _items(follow_up), judging.task.thresholds
        unchanged = same_words(" ".join(first), " ".join(second))
        if not isinstance(_judge(judging), EmbeddingJudge) and "unchanged" not in limits:
            from metal.answers.reversals import tells_reversed_part

            if self.name != "text" and not tells_reversed_part(first, original.fields, follow_up.fields):
                return Judgement("skipped", "reversal-not-told")
            return verdict("answer-unchanged", 1.0) if unchanged else verdict("")
        similarity = a_sts(first, second, judging.encoder)
        if similarity >= threshold(limits, "unchanged"):
            unchanged = not any(map(contradiction, first, second))
        return verdict("answer-unchanged" if unchanged else "", similarity)

    def _texts(self, original: Answer, follow_up: Answer, judge: Judge) -> Texts:
        first, second = _items(original), _items(follow_up)
        question = "" if first == second else _question(original.fields)
        # The embedding judge's thresholds were chosen on answers as they are.
        if first != second and not isinstance(judge, EmbeddingJudge):
            whole = "\n".join(first)
            second = tuple(without_echoes(whole, item, original.fields, follow_up.fields) for item in second)
        if self.name == "text":
            return Texts(first[0], second[0], question)
        return Texts("\n".join(first), "\n".join(second), question, first, second)


class Text(Sentences):
    """Free text, compared whole."""

    name = "text"


class RankedList(Sentences):
    """A list whose order matters."""

    name = "list"

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        if entries := {entry: None for a, b in _differing(compared) for entry in a.items + b.items}:
            judging.encoder(list(entries))
        super().prepare(compared, judging)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        content = super().compare(original, follow_up, judging)
        if content.verdict != "held":
            return content
        moved = msrd(_items(original), _items(follow_up), judging.encoder)
        return (
            verdict("order-changed", content.score)
            if moved > threshold(judging.task.thresholds, "msrd")
            else content
        )


def _judge(judging: Judging) -> Judge:
    if judging.judge is None:
        raise MetalError("Free text needs a judge. Pass a session's as Judging(..., judge=session.judge).")
    return judging.judge


def _differing(compared: Sequence[tuple[Answer, Answer]]) -> list[tuple[Answer, Answer]]:
    return [(a, b) for a, b in compared if a.value and b.value and a.value != b.value]


def _items(answer: Answer) -> tuple[str, ...]:
    return answer.items or (answer.value or "",)


def _question(fields: Mapping[str, str]) -> str:
    """The `question` field, or else the last text that is a question, such as a conversation's last turn."""
    asked = [text for text in fields.values() if text.rstrip().endswith("?")]
    question = fields.get("question") or (asked[-1] if asked else "")
    return question if len(question) <= _LONGEST_QUESTION else ""
