"""Perturbations of a list, such as retrieved passages."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice, zip_longest
from random import Random

import metal
from metal import Change, Context, Edit, Task
from metal.toolkit import list_items, paths_in
from metal_perturbations.structure.arranging import moved, request_of, with_items
from metal_perturbations.structure.borrowing import unrelated_items

_ITEM = r"(?:passage|document|source|item|snippet|excerpt)"
_NAMES_A_PLACE = rf"(?i)\[\d{{1,2}}\]|\b{_ITEM} #?\d{{1,2}}\b|\b(?:first|second|third|last) {_ITEM}\b"
_BY_PLACE = Change(skip="names-a-position")
_NONE_UNRELATED = Change(skip="no-unrelated-item")


def _listing(texts: Mapping[str, str], context: Context) -> Task | None:
    """The task, if this input has items in its first list."""
    task = context.task
    return task if task and task.lists and list_items(texts, task.lists[0]) else None


def names_a_place(texts: Mapping[str, str], task: Task) -> bool:
    return bool(re.search(_NAMES_A_PLACE, request_of(texts, task)))


@metal.perturbation(
    scope="input", groups=("default", "paper", "list"), suits=("lists",), needs="a list with two items"
)
def shuffle_items(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Put the items of each list in another order."""
    task = context.task
    names = [name for name in task.lists if len(set(list_items(texts, name))) > 1] if task else []
    if not (task and names):
        return None
    if names_a_place(texts, task):
        return _BY_PLACE
    # Lists of one length may belong together, as titles do with their passages.
    lengths = {name: len(paths_in(texts, name)) for name in names}
    orders = {length: moved(range(1, length + 1), rng) for length in sorted(set(lengths.values()))}
    return Change(order={name: orders[length] for name, length in lengths.items()})


@metal.perturbation(
    scope="input",
    groups=("default", "paper", "list"),
    suits=("lists",),
    needs="a list, and inputs on other topics",
)
def add_distractor(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Add an unrelated item, borrowed from another input, to a list."""
    if not (task := _listing(texts, context)):
        return None
    if names_a_place(texts, task):
        return _BY_PLACE
    borrowed = list(islice(unrelated_items(texts, task, rng, context), 1))
    return with_items(texts, task.lists[0], borrowed, rng) if borrowed else _NONE_UNRELATED


@metal.perturbation(scope="input", groups=("default", "paper", "list"), suits=("lists",), needs="a list")
def repeat_item(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Give one item of a list twice, as a retriever does with duplicate documents."""
    if not (task := _listing(texts, context)):
        return None
    if names_a_place(texts, task):
        return _BY_PLACE
    return with_items(texts, task.lists[0], [rng.choice(list_items(texts, task.lists[0]))], rng)


@metal.perturbation(scope="input", expects="abstention", groups=("opt-in",), suits=("lists",), needs="a list")
def remove_evidence(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Replace every item of a list with an unrelated one, after which the model must abstain."""
    if not (task := _listing(texts, context)):
        return None
    # Without a label nobody knows which item is the evidence, so all of them go.
    paths = paths_in(texts, task.lists[0])
    borrowed = islice(unrelated_items(texts, task, rng, context), len(paths))
    replaced = zip_longest(paths, borrowed, fillvalue="")
    return Change({path: [Edit(0, len(texts[path]), item)] for path, item in replaced})
