"""Groups shrunk violations by the word whose editing causes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from statistics import median

from metal.core.case import Shrunk
from metal.core.edits import touched_words
from metal.evaluation.wording import counted

_CAUSES_SHOWN = 5
_SMALLEST_SHARE = 0.05
_LONGEST_CAUSE = 40


def causes_of(shrunk: Shrunk) -> list[str]:
    """Each remaining edit in words, such as "editing the word 'great'"."""
    causes = []
    for name, edits in shrunk.edits.items():
        for edit in edits:
            before, after = (
                words.strip().casefold() for words in touched_words(shrunk.fields.get(name, ""), edit)
            )
            if before:
                causes.append(f"editing {'the word ' if before.isalnum() else ''}'{before[:_LONGEST_CAUSE]}'")
            else:
                causes.append(f"adding '{after[:_LONGEST_CAUSE]}'" if after else "changing white space")
    return list(dict.fromkeys(causes))


class CauseTally:
    def __init__(self) -> None:
        self._causes: Counter[str] = Counter()
        self._statuses: Counter[str] = Counter()
        self._sizes: Counter[tuple[int, int]] = Counter()

    def add(self, shrunk: Shrunk) -> None:
        self._statuses[shrunk.status] += 1
        if shrunk.status != "flaky":
            self._sizes[shrunk.edits_before, shrunk.edits_after] += 1
        if shrunk.status == "minimal":
            self._causes.update(causes_of(shrunk))

    def sentences(self) -> Iterator[str]:
        if self._sizes:
            before, after = map(median, zip(*self._sizes.elements(), strict=True))
            yield f"Median edits in a violation: {before:g} before shrinking, {after:g} after."
        for cause, count in self._causes.most_common(_CAUSES_SHOWN):
            if count >= max(2, _SMALLEST_SHARE * self._statuses["minimal"]):
                yield f"{count:,} of {self._statuses['minimal']:,} come from {cause}."
        if flaky := self._statuses["flaky"]:
            yield f"{counted(flaky, 'violation')} did not hold up when asked again."
        if partial := self._statuses["partial"]:
            yield (
                f"The budget ran out on {counted(partial, 'violation')}. Raise --shrink-calls, or run again "
                "if --max-calls or --max-cost was the limit."
            )
