"""Groups shrunk violations by the word whose editing causes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from statistics import median

from metal.core.case import Shrunk
from metal.core.edits import apply_edits, touched_words
from metal.core.paths import AFTER, BEFORE, NOTE, WORLD, number, root
from metal.support.formatting import counted

_CAUSES_SHOWN = 5
_SMALLEST_SHARE = 0.05
_NOTABLE_SHARE = 0.1
_LONGEST_CAUSE = 40
_IN_THE_WORLD = {
    "keys": "the order of a result's keys",
    "layout": "a result's white space",
    "extra": "an extra field in a result",
    "error": "a failure of {}",
    "note": "a note in a result",
}


def causes_of(shrunk: Shrunk) -> list[str]:
    """Each remaining edit in words, such as "editing the word 'great'"."""
    kept = {
        name: [n for n in order if f"{name}.{n}" in shrunk.fields] for name, order in shrunk.order.items()
    }
    causes = [
        f"the order of the {name.removeprefix('@')}" for name, own in kept.items() if own != sorted(own)
    ]
    for name, edits in shrunk.edits.items():
        if root(name) == WORLD:
            causes.append(_IN_THE_WORLD[name.split(".")[1]].format(edits[0].text))
            continue
        if number(name) and not (shrunk.fields.get(name) and apply_edits(shrunk.fields[name], edits)):
            action = "removing one of" if shrunk.fields.get(name) else "adding to"
            causes.append(
                f"{action} the {'turns' if root(name) in (BEFORE, AFTER) else root(name).removeprefix('@')}"
            )
            continue
        for edit in edits if root(name) != NOTE else ():
            before, after = (
                " ".join(words.casefold().split())
                for words in touched_words(shrunk.fields.get(name, ""), edit)
            )
            if before:
                causes.append(f"editing {'the word ' if before.isalnum() else ''}'{before[:_LONGEST_CAUSE]}'")
            else:
                causes.append(f"adding '{after[:_LONGEST_CAUSE]}'" if after else "changing white space")
    return list(dict.fromkeys(causes))


class ShrunkTally:
    def __init__(self) -> None:
        self._causes: Counter[str] = Counter()
        self._needed: Counter[tuple[str, str]] = Counter()
        self._statuses: Counter[str] = Counter()
        self._sizes: Counter[tuple[int, int]] = Counter()

    def add(self, shrunk: Shrunk) -> None:
        self._statuses[shrunk.status] += 1
        # A challenge is one change, of which there is nothing more to say.
        if shrunk.edits_before == 1 and any(root(path) == AFTER for path in shrunk.edits):
            return
        if shrunk.status != "flaky":
            self._sizes[shrunk.edits_before, shrunk.size] += 1
        if shrunk.status == "minimal":
            self._causes.update(causes_of(shrunk))
            if shrunk.needed:
                self._needed[shrunk.perturbation, shrunk.needed] += 1

    def commonest(self) -> str:
        """The edit behind a good part of the smallest examples, if there is one."""
        total = self._statuses["minimal"]
        for cause, count in self._causes.most_common(1):
            if count >= max(min(3, total), 2, _NOTABLE_SHARE * total):
                return f"METAL traced {total:,} of these, and {count:,} come from {cause}."
        return ""

    def sentences(self) -> Iterator[str]:
        if self._sizes:
            before, after = map(median, zip(*self._sizes.elements(), strict=True))
            yield f"Median edits in a violation: {before:g} before shrinking, {after:g} after."
        for cause, count in self._causes.most_common(_CAUSES_SHOWN):
            if count >= max(2, _SMALLEST_SHARE * self._statuses["minimal"]):
                yield f"{count:,} of {self._statuses['minimal']:,} come from {cause}."
        for (name, needed), count in self._needed.most_common(_CAUSES_SHOWN):
            parts = "all its parts" if needed == name else f"only {needed}"
            yield f"In {counted(count, 'violation')}, {name} needs {parts}."
        if flaky := self._statuses["flaky"]:
            yield f"{counted(flaky, 'violation')} did not hold up when asked again."
        if partial := self._statuses["partial"]:
            yield (
                f"The budget ran out on {counted(partial, 'violation')}. Raise --shrink-calls, or run again "
                "if --max-calls or --max-cost was the limit."
            )
