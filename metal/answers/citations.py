"""Citations such as [2] name an item of a list by its place, so they move when the item does."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from metal.answers.citation_marks import ITEM, with_plain_citations
from metal.answers.replies import unread
from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.paths import list_items
from metal.core.task import Task

_CITATION = r"\[\d{1,3}(?:, \d{1,3})*\]"
_CITING_KEY = rf"(?i)(?:^|_)(?:{ITEM}|cited?|evidence)(?:_?(?:ids?|numbers?|index|indices|used))?$"
_NAMES_ITEMS = r"[^\d.]{0,12}\d{1,3}(?:(?:, ?|,? and )\D{0,12}\d{1,3})*"
_AFTER_A_WORD = r"((?<![^\W\d])[^\W\d]{1,20}+[^\w\n]{0,4}+|[^\w\s.,]{1,4}+|^)(\d{1,2})(?![.,:]?\d)"
_NOTHING = "(citations only)"


def renumbered(value: Any, asked: Mapping[str, str], original: Mapping[str, str], task: Task) -> Any:
    """A JSON value whose citations have the numbers that their items have in the original input."""
    if not task.lists:
        return value
    items, before = list_items(asked, task.lists[0]), list_items(original, task.lists[0])

    place = partial(_earlier_place, items=items, before=before)

    def moved(text: str) -> str:
        numbers = iter(sorted(place(int(digits)) for digits in re.findall(r"\d+", text)))
        return re.sub(r"\d+", lambda _: str(next(numbers)), text)

    def walk(inner: Any, cites: bool) -> Any:
        if isinstance(inner, dict):
            return {key: walk(item, bool(re.search(_CITING_KEY, key))) for key, item in inner.items()}
        if isinstance(inner, list):
            walked = [walk(item, cites) for item in inner]
            is_flat = cites and all(isinstance(item, int | str) for item in walked)
            return sorted(set(walked), key=str) if is_flat else walked
        if isinstance(inner, str):
            if cites and re.fullmatch(_NAMES_ITEMS, inner):
                return moved(inner)
            return re.sub(_CITATION, lambda match: moved(match[0]), with_plain_citations(inner, items))
        return place(inner) if cites and type(inner) is int else inner

    return walk(value, False)


class Citing(AnswerKind):
    """Makes a kind of free text compare what is said apart from which items are cited."""

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        if judging.task.lists:
            uncited = ((self._uncited(a, judging.task), self._uncited(b, judging.task)) for a, b in compared)
            compared = [
                (a, self._with_earlier_numbers(a, b, judging.task)[0])
                for a, b in uncited
                if _NOTHING not in (a.value, b.value)
            ]
        super().prepare(compared, judging)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        task = judging.task
        first, second = self._uncited(original, task), self._uncited(follow_up, task)
        if _NOTHING in (first.value, second.value):
            if first.value == second.value:
                same = _places(original, original, task) == _places(follow_up, original, task)
                return verdict("" if same else "citation-changed")
            if first.value == _NOTHING:
                return Judgement("skipped", "original-citation-only")
            return verdict("citation-only")
        second, is_doubtful = self._with_earlier_numbers(first, second, task)
        judgement = super().compare(first, second, judging)
        if judgement.verdict == "held" and is_doubtful:
            return unread("A number has changed as its item's place has, so it may be a citation.")
        if judgement.verdict == "held" and task.lists and _cites_wrongly(original, follow_up, second, task):
            detail = "The answer is the same, but it cites an item that does not say it."
            return replace(judgement, verdict="violated", reason="citation-changed", detail=detail)
        return judgement

    def _uncited(self, answer: Answer, task: Task) -> Answer:
        if not (task.lists and answer.value and (numbers := _numbers(answer, task))):
            return answer
        count = len(list_items(answer.fields, task.lists[0]))
        if min(numbers) > count:
            return answer
        said = _without_citations(_plainly(answer, task), count)
        if not re.search(r"\w", said):
            return replace(answer, value=_NOTHING, items=())
        return self._saying(answer, said)

    def _with_earlier_numbers(self, first: Answer, second: Answer, task: Task) -> tuple[Answer, bool]:
        """Puts back a number in any notation that has moved with its item. In a sentence, that is a doubt."""
        if not (task.lists and first.value and second.value):
            return second, False
        items, before = (list_items(each.fields, task.lists[0]) for each in (second, first))
        ours = {(found[1], int(found[2])) for found in re.finditer(_AFTER_A_WORD, first.value)}
        doubtful = []

        def put_back(found: re.Match[str]) -> str:
            lead, number = found[1], int(found[2])
            earlier = _earlier_place(number, items, before)
            if earlier == number or (lead, earlier) not in ours or _is_stated(lead, earlier, first.fields):
                return found[0]
            doubtful.append(bool(re.fullmatch(r"[^\W\d]*[:=]? [$€£]?|", lead)))
            return f"{lead}{earlier}"

        said = re.sub(_AFTER_A_WORD, put_back, second.value)
        return (self._saying(second, said) if doubtful else second), any(doubtful)

    def _saying(self, answer: Answer, said: str) -> Answer:
        from metal.answers.free_text import split_items

        return replace(answer, value=said, items=split_items(said, self.name))


def _earlier_place(number: int, items: Sequence[str], before: Sequence[str]) -> int:
    if not 1 <= number <= len(items):
        return number
    if items[number - 1] in before:
        return before.index(items[number - 1]) + 1
    # An edited item keeps its place, and an added one gets a number that no other has.
    return number if len(items) == len(before) else len(before) + number


def _is_stated(lead: str, number: int, fields: Mapping[str, str]) -> bool:
    """Whether the input has the number after the same word or sign, as in "floor 2"."""
    pattern = rf"(?i){re.escape(lead.lstrip('(['))}{number}(?!\d)"
    return bool(lead.strip("([ ")) and any(re.search(pattern, text) for text in fields.values())


def _plainly(answer: Answer, task: Task) -> str:
    return with_plain_citations(answer.value or "", list_items(answer.fields, task.lists[0]))


def _numbers(answer: Answer, task: Task) -> set[int]:
    return set(map(int, re.findall(r"\d+", " ".join(re.findall(_CITATION, _plainly(answer, task))))))


def _without_citations(text: str, count: int) -> str:
    def dropped(match: re.Match[str]) -> str:
        return "" if all(int(digits) <= count for digits in re.findall(r"\d+", match[0])) else match[0]

    return re.sub(rf" ?\({_CITATION}\)| ?{_CITATION}", dropped, text).strip()


def _places(answer: Answer, original: Answer, task: Task) -> set[str]:
    return set(re.findall(r"\d+", renumbered(answer.value, answer.fields, original.fields, task)))


def _cited(answer: Answer, task: Task, first: int = 1) -> set[str]:
    items = dict(enumerate(list_items(answer.fields, task.lists[0]), first))
    return {items[number] for number in _numbers(answer, task) if number in items}


def _cites_wrongly(original: Answer, follow_up: Answer, uncited: Answer, task: Task) -> bool:
    """Another item may say the same, so citing it is wrong only if it lacks what the first one had."""
    before, after = _cited(original, task), _cited(follow_up, task)
    items = list_items(follow_up.fields, task.lists[0])
    # An item that was edited is no longer known by its text.
    if not (before and after) or before & after or not before <= set(items):
        return False
    said = _words(uncited.value or "") - set.intersection(*map(_words, items))
    supported = len(said & _words(" ".join(before)))
    # An application may count its items from 0.
    from_zero = _cited(original, task, 0) & _cited(follow_up, task, 0)
    if len(said & _words(" ".join(from_zero))) >= supported:
        return False
    return 2 * len(said & _words(" ".join(after))) <= supported


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", text.casefold()))
