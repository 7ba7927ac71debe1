"""What people have said of violations, as every later run looks it up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple, get_args

Opinion = Literal["real", "bad-edit", "same-answer", "original-wrong"]
OPINIONS: tuple[Opinion, ...] = get_args(Opinion)
REVIEWS = "metal-reviews.jsonl"
EXCUSES = ("bad-edit", "same-answer")
Fields = Mapping[str, str]


class Review(NamedTuple):
    review: Opinion
    input: Fields
    edited_input: Fields
    answer: str
    edited_answer: str
    """These two are the replies themselves where no answer was read."""
    perturbation: str = ""

    @property
    def key(self) -> tuple[object, ...]:
        """A later review of the same violation replaces an earlier one."""
        return _key(self.input), _key(self.edited_input), self.answer, self.edited_answer


class Reviews:
    def __init__(self, reviews: Iterable[Review] = ()) -> None:
        self._latest = {review.key: review for review in reviews}
        self._bad_edits = {(_key(each.input), _key(each.edited_input)) for each in self._saying("bad-edit")}
        self._wrong = {(_key(each.input), each.answer) for each in self._saying("original-wrong")}
        self._same = [(each.answer, each.edited_answer) for each in self._saying("same-answer")]

    def __len__(self) -> int:
        return len(self._latest)

    def counts(self) -> dict[str, int]:
        return dict(Counter(review.review for review in self._latest.values()))

    def is_bad_edit(self, first: Fields, second: Fields) -> bool:
        """It belongs to the two inputs, whatever any model answers."""
        return bool(self._bad_edits) and (_key(first), _key(second)) in self._bad_edits

    def same_answers(self, spelling: Callable[[str], str]) -> set[frozenset[str]]:
        """These belong to the two replies, whatever they answer and in either order."""
        return {frozenset(map(spelling, both)) for both in self._same}

    def is_wrong(self, fields: Fields, answer: str) -> bool:
        return (_key(fields), answer) in self._wrong

    def of(self, first: Fields, second: Fields, answer: str, edited_answer: str) -> str:
        known = self._latest.get((_key(first), _key(second), answer, edited_answer))
        return known.review if known else ""

    def _saying(self, opinion: Opinion) -> list[Review]:
        return [review for review in self._latest.values() if review.review == opinion]


def _key(fields: Fields) -> frozenset[tuple[str, str]]:
    return frozenset(fields.items())
