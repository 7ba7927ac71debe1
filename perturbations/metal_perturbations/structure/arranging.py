"""What the perturbations of lists, options and tools share: moving items, and telling topics apart."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from random import Random

from metal import Change, Edit, Task
from metal.toolkit import conversation, paths_in

_STEM = 5
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_FUNCTION_WORDS = frozenset(
    "about after all also and any are because been before being between both but can could did does each "
    "for from get give had has have her him his how into its just know like many may more most much must "
    "need not now off one only other our out over please she should some such tell than that the their "
    "them then there these they this those under use very want was were what when where which while who "
    "whom whose why will with would you your".split()
)


def moved(numbers: Sequence[int], rng: Random) -> list[int]:
    """A random order in which no number keeps its place, so that the item that matters always moves."""
    order = list(numbers)
    while len(order) > 1 and any(old == new for old, new in zip(numbers, order, strict=True)):
        rng.shuffle(order)
    return order


def with_items(texts: Mapping[str, str], name: str, added: Sequence[str], rng: Random) -> Change:
    """The change that puts each new item at a random place in a list."""
    order, edits = list(range(1, len(paths_in(texts, name)) + 1)), {}
    for number, item in enumerate(added, len(order) + 1):
        order.insert(rng.randrange(number), number)
        edits[f"{name}.{number}"] = [Edit(0, 0, item)]
    return Change(edits, {name: order})


def request_of(texts: Mapping[str, str], task: Task) -> str:
    """What an input asks: its plain fields, and the user's turns."""
    plain = [texts.get(name, "") for name in task.fields if name not in (*task.list_fields, task.messages)]
    turns = conversation(texts, task.messages) if task.messages else []
    return "\n".join(filter(None, [*plain, *(turn.content for turn in turns if turn.role == "user")]))


@lru_cache(maxsize=8192)
def stems(text: str) -> frozenset[str]:
    """The beginnings of the words that carry a text's topic; pairs of characters where words have no ends."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    words = set(re.findall(rf"[^\W\d_{_UNSPACED}]{{3,}}|\d+", spaced)) - _FUNCTION_WORDS
    pairs = re.findall(rf"(?=([{_UNSPACED}]{{2}}))", spaced)
    return frozenset([*(word.removesuffix("s")[:_STEM] for word in words), *pairs])
