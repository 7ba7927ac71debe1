"""The evidence first, in the middle and last among unrelated material, at three sizes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import cycle
from random import Random

import metal
from metal import Change, Context, Edit, MetalError, Perturbation, Task
from metal.toolkit import paths_in
from metal_perturbations.editing import insert
from metal_perturbations.realistic.roles import document_fields, has_request, request_paths
from metal_perturbations.structure.arranging import stems
from metal_perturbations.structure.borrowing import unrelated_items
from metal_perturbations.structure.items import names_a_place
from metal_perturbations.structure.turns import new_text, task_of

_LARGEST = 8000
_SMALLEST_LARGEST = 400
_MOST = 2_000_000
_SHARES = (16, 4, 1)
_POSITIONS = {"first": 0.0, "middle": 0.5, "last": 1.0}
_BYTES_PER_TOKEN = 4
# Model-written. They stand in where the other inputs have nothing unrelated to lend.
_WHO = (
    "The beekeeper",
    "A weaver",
    "The bell-ringer",
    "An apprentice potter",
    "The ferryman",
    "A bookbinder",
)
_DID = (
    "swept the loft", "mended a wicker basket", "oiled the gate's hinges", "sorted the lichen samples",
    "whitewashed the shed", "coiled the spare rope", "aired the blankets", "sharpened the chisels",
)  # fmt: skip
_WHEN = ("at dusk", "during the drizzle", "while the dough rose", "as the fog lifted", "after the thaw")


def _has_evidence(task: Task) -> bool:
    return has_request(task) and bool(task.lists or document_fields(task))


def _topic(texts: Mapping[str, str], task: Task) -> frozenset[str]:
    return stems(" ".join(texts[path] for path in request_paths(texts, task)))


def _borrowed(texts: Mapping[str, str], task: Task, path: str, rng: Random, context: Context) -> list[str]:
    if task.lists:
        return list(unrelated_items(texts, task, rng, context))
    asked = _topic(texts, task)
    documents = sorted(
        {other.fields.get(path, "").strip() for other in context.others} - {"", texts[path].strip()}
    )
    return [each for each in rng.sample(documents, len(documents)) if asked.isdisjoint(stems(each))]


def _made_up(texts: Mapping[str, str], task: Task, rng: Random) -> list[str]:
    asked = _topic(texts, task)
    sentences = [f"{who} {did} {when}." for who in _WHO for did in _DID for when in _WHEN]
    return [each for each in rng.sample(sentences, len(sentences)) if asked.isdisjoint(stems(each))]


def _take(material: Iterator[str], size: float) -> str:
    taken = []
    while size > 0:
        taken.append(next(material))
        size -= len(taken[-1].encode(errors="replace")) / _BYTES_PER_TOKEN
    return "\n\n".join(taken)


def _surrounded(texts: Mapping[str, str], task: Task, path: str, before: str, after: str) -> Change:
    """The material on each side is one edit, so that shrinking spends no long calls on its parts."""
    if not task.lists:
        sides = (before and insert(0, f"{before}\n\n"), after and insert(len(texts[path]), f"\n\n{after}"))
        return Change({path: [edit for edit in sides if isinstance(edit, Edit)]})
    order = list(range(1, len(paths_in(texts, path)) + 1))
    edits = {}
    for material, place in ((after, len(order)), (before, 0)):
        if material:
            order.insert(place, len(order) + 1)
            edits[f"{path}.{len(order)}"] = new_text(material)
    return Change(edits, {path: order})


def _among_material(largest: int, texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    task = task_of(context)
    lists = [name for name in task.lists[:1] if paths_in(texts, name)]
    fields = lists if task.lists else [name for name in document_fields(task) if texts.get(name, "").strip()]
    if not (fields and has_request(task)):
        return [Change(skip="no-document")]
    if names_a_place(texts, task):
        return [Change(skip="names-a-position")]
    path = fields[0]
    material = _borrowed(texts, task, path, rng, context)
    if context.language in (None, "en"):
        material += _made_up(texts, task, rng)
    if not material:
        return [Change(skip="no-unrelated-item")]
    changes = []
    for size in (largest // share for share in _SHARES):
        for position, share in _POSITIONS.items():
            stream = cycle(material)
            before, after = _take(stream, size * share), _take(stream, size * (1 - share))
            # The control has the evidence at the same place, beside a single piece of the material.
            control = _surrounded(texts, task, path, before and material[0], after and material[-1])
            change = _surrounded(texts, task, path, before, after)
            changes.append(replace(change, control=control, tag=f"{size} {position}"))
    return changes


def _up_to(argument: str) -> Perturbation:
    if not argument:
        return long_context
    given = re.fullmatch(r"(\d{1,7})(k?)", argument.lower())
    tokens = int(given[1]) * (1000 if given[2] else 1) if given else 0
    if not _SMALLEST_LARGEST <= tokens <= _MOST:
        raise MetalError(
            f"long-context takes its largest size in tokens, from {_SMALLEST_LARGEST} to {_MOST:,}, "
            f"as in long-context:32000. It got '{argument}'."
        )
    return replace(long_context, function=partial(_among_material, tokens))


@metal.perturbation(
    scope="input",
    groups=("opt-in",),
    fits=_has_evidence,
    with_argument=_up_to,
    needs="a request, and passages or a document that answer it",
)
def long_context(texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    """Put the evidence first, in the middle and last among 500, 2,000 and 8,000 unrelated tokens."""
    return _among_material(_LARGEST, texts, rng, context)
