"""Citations such as [2] name an item of a list by its place, so they move when the item does."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from metal.core.extension.answer import Answer, AnswerKind, Judgement, Judging, verdict
from metal.core.paths import list_items
from metal.core.task import Task

_ITEM = r"(?:passage|document|doc|source|context|chunk|snippet|excerpt|item|reference|citation)s?"
_NUMBERS = r"\d{1,3}(?:(?:\s*,\s*|,? and )\d{1,3})*"
_BRACKETED = rf"[\[【]\^?(?:{_ITEM} ?)?{_NUMBERS}[\]】]"
_CITATION = rf"(?i:{_BRACKETED}(?:(?:,? ?| and ){_BRACKETED})*|\b{_ITEM} #?{_NUMBERS}\b)"
_CITING_KEY = rf"(?i)(?:^|_)(?:{_ITEM}|cited?|evidence)(?:_?(?:ids?|numbers?|index|indices|used))?$"
_NOTHING = "(citations only)"


def renumbered(value: Any, asked: Mapping[str, str], original: Mapping[str, str], task: Task) -> Any:
    """A JSON value whose citations have the numbers that their items have in the original input."""
    if not task.lists:
        return value
    items, before = list_items(asked, task.lists[0]), list_items(original, task.lists[0])

    def place(number: int) -> int:
        if not 1 <= number <= len(items):
            return number
        if items[number - 1] in before:
            return before.index(items[number - 1]) + 1
        # An edited item keeps its place, and an added one gets a number that no other has.
        return number if len(items) == len(before) else len(before) + number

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
            pattern = rf"^{_NUMBERS}$|{_CITATION}" if cites else _CITATION
            return re.sub(pattern, lambda match: moved(match[0]), inner)
        return place(inner) if cites and type(inner) is int else inner

    return walk(value, False)


class Citing(AnswerKind):
    """Makes a kind of free text compare what is said apart from which items are cited."""

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        if judging.task.lists:
            uncited = ((_uncited(a, judging.task), _uncited(b, judging.task)) for a, b in compared)
            compared = [(a, b) for a, b in uncited if _NOTHING not in (a.value, b.value)]
        super().prepare(compared, judging)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        task = judging.task
        first, second = _uncited(original, task), _uncited(follow_up, task)
        if _NOTHING in (first.value, second.value):
            if first.value == second.value:
                same = _places(original, original, task) == _places(follow_up, original, task)
                return verdict("" if same else "citation-changed")
            if first.value == _NOTHING:
                return Judgement("skipped", "original-citation-only")
            return verdict("citation-only")
        judgement = super().compare(first, second, judging)
        if judgement.verdict == "held" and task.lists and _cites_wrongly(original, follow_up, task):
            detail = "The answer is the same, but it cites an item that does not say it."
            return replace(judgement, verdict="violated", reason="citation-changed", detail=detail)
        return judgement


def _without_citations(text: str, count: int) -> str:
    def dropped(match: re.Match[str]) -> str:
        is_citation = all(1 <= int(digits) <= count for digits in re.findall(r"\d+", match[0]))
        return "" if is_citation else match[0]

    return re.sub(r" +(?=[.,;:]|$)| *\(\)", "", re.sub(_CITATION, dropped, text)).strip()


def _uncited(answer: Answer, task: Task) -> Answer:
    if not (task.lists and answer.value and re.search(_CITATION, answer.value)):
        return answer
    count = len(list_items(answer.fields, task.lists[0]))
    items = tuple(filter(None, (_without_citations(item, count) for item in answer.items)))
    said = _without_citations(answer.value, count)
    is_bare = said != answer.value and not re.search(r"\w", said)
    return replace(answer, value=_NOTHING if is_bare else said, items=items)


def _places(answer: Answer, original: Answer, task: Task) -> set[str]:
    return set(re.findall(r"\d+", renumbered(answer.value, answer.fields, original.fields, task)))


def _cited(answer: Answer, task: Task) -> set[str]:
    items = list_items(answer.fields, task.lists[0])
    numbers = map(int, re.findall(r"\d+", " ".join(re.findall(_CITATION, answer.value or ""))))
    return {items[number - 1] for number in numbers if 1 <= number <= len(items)}


def _cites_wrongly(original: Answer, follow_up: Answer, task: Task) -> bool:
    """Another item may say the same, so citing it is wrong only if it lacks what the first one had."""
    before, after = _cited(original, task), _cited(follow_up, task)
    items = list_items(follow_up.fields, task.lists[0])
    # An item that was edited is no longer known by its text.
    if not (before and after) or before & after or not before <= set(items):
        return False
    said = _words(_uncited(follow_up, task).value or "") - set.intersection(*map(_words, items))
    return 2 * len(said & _words(" ".join(after))) <= len(said & _words(" ".join(before))) > 0


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", text.casefold()))
