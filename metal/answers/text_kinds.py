"""Answers in free text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from metal.answers.echoes import without_echoes
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.extension.backend import Reply
from metal.core.extension.judge import Judge, Texts
from metal.core.task import Task
from metal.core.thresholds import threshold
from metal.judges.embedding_judge import EmbeddingJudge
from metal.judges.facts import contradiction, same_words
from metal.judges.languages import asked_language, language_switch
from metal.judges.similarity import a_sts, msrd
from metal.language.english.refusals import is_refusal
from metal.language.identify import guess_language
from metal.support.errors import MetalError

_LONGEST_QUESTION = 300
# Marks an expected answer, which need not be in the language of the replies.
_REFERENCE = object()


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

    def reference(self, label: str, task: Task, fields: Mapping[str, str]) -> Answer | None:
        expected = super().reference(label, task, fields)
        return expected and replace(expected, data=_REFERENCE)

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        self._compare_all(_differing(compared), _judge(judging))

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        return self._compare_all([(original, follow_up)], _judge(judging))[0]

    def _compare_all(self, compared: Sequence[tuple[Answer, Answer]], judge: Judge) -> list[Judgement]:
        """A long reply that agrees with any of the original's samples holds."""
        verdicts = self._judged(compared, judge)
        again = [
            (index, (sample, follow_up))
            for index, (original, follow_up) in enumerate(compared)
            if verdicts[index].verdict == "violated"
            for sample in _telling_samples(original, follow_up)
        ]
        for (index, _), found in zip(again, self._judged([pair for _, pair in again], judge), strict=True):
            if found.verdict == "held":
                verdicts[index] = found
        return verdicts

    def _judged(self, compared: Sequence[tuple[Answer, Answer]], judge: Judge) -> list[Judgement]:
        switches = [
            None if a.value == b.value or a.data is _REFERENCE else language_switch(a, b) for a, b in compared
        ]
        unswitched = [pair for pair, switch in zip(compared, switches, strict=True) if not switch]
        verdicts = iter(
            judge.compare([self._texts(a, b, judge) for a, b in unswitched]) if unswitched else ()
        )
        return [switch or next(verdicts) for switch in switches]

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
        if first == second:
            return Texts("\n".join(first), "\n".join(second))

        def unechoed(text: str) -> str:
            # The embedding judge's thresholds were chosen on answers as they are.
            if isinstance(judge, EmbeddingJudge) or asked_language(follow_up.fields):
                return text
            return without_echoes("\n".join(first), text, original.fields, follow_up.fields)

        items = tuple(map(unechoed, second))
        texts = Texts(
            "\n".join(first),
            "\n".join(items),
            _question(original.fields),
            languages=_input_languages(original.fields, follow_up.fields),
        )
        if self.name != "list":
            written = follow_up.value or ""
            markdown = original.value or "", written if items == second else unechoed(written)
            texts = texts._replace(markdown=markdown)
        return texts if self.name == "text" else texts._replace(first_items=first, second_items=items)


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


def _telling_samples(original: Answer, follow_up: Answer) -> tuple[Answer, ...]:
    """A short answer that varies is noise, which the statistics weigh; so is any between two repeats."""
    from metal.judges.long_replies import is_long

    if not original.samples or original.fields == follow_up.fields:
        return ()
    return original.samples if is_long(original.value or "", follow_up.value or "") else ()


def _input_languages(before: Mapping[str, str], after: Mapping[str, str]) -> tuple[str | None, str | None]:
    language = guess_language(_question(before) or max(before.values(), key=len, default=""))
    return asked_language(before) or language, asked_language(after) or language


def _items(answer: Answer) -> tuple[str, ...]:
    return answer.items or (answer.value or "",)


def _question(fields: Mapping[str, str]) -> str:
    """The `question` field, or else the last text that is a question, such as a conversation's last turn."""
    asked = [text for text in fields.values() if text.rstrip().endswith(("?", "？", "؟"))]
    question = fields.get("question") or (asked[-1] if asked else "")
    return question if len(question) <= _LONGEST_QUESTION else ""
