"""Finds items of other inputs that have no bearing on the input at hand."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from random import Random

from metal import Context, Record, Task
from metal.toolkit import list_items
from metal_perturbations.editing import shuffled
from metal_perturbations.structure.arranging import request_of, stems

_FEWEST_FOR_COMMON = 3
_MOST_SHARED = 0.15


class _Stock:
    """The other inputs' items, and the words that most inputs have and that therefore mark no topic."""

    def __init__(self, others: Sequence[Record], task: Task) -> None:
        self.others, self.task = others, task
        lists = [tuple(list_items(record.fields, task.lists[0])) for record in others]
        self.items = sorted({(item, own) for own in lists for item in own})
        counts = Counter(
            stem
            for record, own in zip(others, lists, strict=True)
            for stem in stems(request_of(record.fields, task)).union(*map(stems, own))
        )
        least = max(_FEWEST_FOR_COMMON, len(others) / 2)
        self.common = frozenset(stem for stem, count in counts.items() if count >= least)


_latest: list[_Stock] = []


def _stock(others: Sequence[Record], task: Task) -> _Stock:
    """A run lends the same records to every input, so they are counted once."""
    stock = next((kept for kept in _latest if kept.others is others and kept.task is task), None)
    _latest[:] = [stock := stock or _Stock(others, task)]
    return stock


def unrelated_items(texts: Mapping[str, str], task: Task, rng: Random, context: Context) -> Iterator[str]:
    """In random order, the borrowed items that share no topic word with the request, no name with the
    input's own items and few of their words. Any other might hold an answer."""
    stock, own = _stock(context.others, task), list_items(texts, task.lists[0])
    asked = stems(request_of(texts, task))
    topic = asked - stock.common or asked
    said = frozenset[str]().union(*map(stems, own)) - stock.common
    names = stems(" ".join(re.findall(r"(?<=\w )[A-Z]\w+", " ".join(own)))) - stock.common
    given = set(own)
    for item, neighbours in shuffled(stock.items, rng):
        words = stems(item)
        is_close = len(words & said) > _MOST_SHARED * len(words - stock.common)
        if not (item in given or is_close or words & (topic | names)) and set(neighbours) != set(own):
            given.add(item)
            yield item
