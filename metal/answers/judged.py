"""The second reader of labels, choices and scores: the judge, for replies that the plain forms leave open."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from metal.answers.replies import unread
from metal.core.extension.answer import Answer
from metal.core.extension.judge import Judge
from metal.core.task import Task
from metal.language.identify import guess_language, likely_language
from metal.language.shipped import shipped_languages
from metal.support.reasoning import without_reasoning
from metal.support.text import sentence_spans

UNREAD = unread("METAL could not tell which answer the reply gives. Ask for the answer alone.")

_LIKELY = 0.65
_POSSIBLE = 0.5
_LONGEST_PREMISE = 400


def unparsed(compared: Sequence[tuple[Answer, Answer]]) -> list[Answer]:
    """Each answer once that the plain reader has left open."""
    found = {id(answer): answer for pair in compared for answer in pair if answer.problem == "unparsed"}
    return list(found.values())


def said(answer: Answer) -> str:
    return without_reasoning(answer.reply.text) or ""


def foreign_language(answer: Answer, task: Task) -> str | None:
    """The reply's language if that is not English. A reply that shows none is in its input's language."""
    text = said(answer)
    language = guess_language(text) or task.language
    if not language:
        asked = " ".join(answer.fields.get(path, "") for path in task.perturbed_paths(answer.fields))
        shares = dict.fromkeys(shipped_languages(), 0.05) | {"en": 0.5}
        language = guess_language(asked) or likely_language(f"{text} {asked}", shares)
    return None if language == "en" else language


def entailed(questions: Sequence[tuple[Answer, Mapping[str, str]]], judge: Judge | None) -> list[list[str]]:
    """For each reply and its hypotheses by answer, the answers that it may give, if any is likely."""
    premises = [_premise(said(answer)) for answer, _ in questions]
    pairs = {
        (premise, each): None
        for premise, (_, own) in zip(premises, questions, strict=True)
        for each in own.values()
    }
    scores = dict(zip(pairs, judge.entailment(list(pairs)), strict=True)) if judge and pairs else {}
    found = []
    for premise, (_, own) in zip(premises, questions, strict=True):
        chances = {value: (scores.get((premise, each)) or (0, 0))[0] for value, each in own.items()}
        is_likely = max(chances.values(), default=0) >= _LIKELY
        found.append([value for value, chance in chances.items() if is_likely and chance > _POSSIBLE])
    return found


def settle(answer: Answer, values: Sequence[str]) -> None:
    """One answer is the reply's. With none or several, the fault may be METAL's, so it is no violation."""
    if len(values) == 1:
        answer.value, answer.problem, answer.data = values[0], None, None
    else:
        answer.data = UNREAD


def _premise(text: str) -> str:
    """A long reply gives its answer first or last."""
    text = re.sub(r"[*`#]", "", text)
    if len(text) <= _LONGEST_PREMISE or not (spans := sentence_spans(text)):
        return text[:_LONGEST_PREMISE]
    half = _LONGEST_PREMISE // 2
    return " ".join(text[start:end][:half] for start, end in dict.fromkeys((spans[0], spans[-1])))
