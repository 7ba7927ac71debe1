"""A data file's labels, where they are not the task's own words."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Sequence

from metal.core.task import Task
from metal.inputs.formats.grid import shown
from metal.inputs.formats.headers import name_key
from metal.support.errors import MetalError, suggest

_YES_OR_NO = (("yes", "true", "1"), ("no", "false", "0"))


def label_key(value: str) -> str:
    value = value.strip().removesuffix(".0")
    return value if re.fullmatch(r"-\d+", value) else name_key(value)


def label_words(task: Task) -> set[str]:
    """The keys of all the words that stand for one of the task's labels."""
    words = {label_key(word) for label, aliases in task.labels.items() for word in (label, *aliases)}
    words.update(map(label_key, task.choices))
    return words.union(*(group for group in _YES_OR_NO if words & {*group[:2]}))


def read_mapping(arguments: Sequence[str], task: Task) -> dict[str, str]:
    """What `--label` says, by the key of each value. A value that stands for nothing has no label."""
    mapping: dict[str, str] = {}
    for entry in filter(str.strip, (entry for argument in arguments for entry in argument.split(","))):
        value, equals, label = (part.strip() for part in entry.rpartition("="))
        if not (equals and value):
            raise MetalError(
                f"--label takes VALUE=LABEL, as in 0=negative,1=positive, not {shown(entry)}. "
                "To name the column of labels, use --column label=NAME."
            )
        if label and task.answer == "label" and label_key(label) not in label_words(task):
            raise MetalError(
                f"--label {entry}: the task has no label '{label}'. {suggest(label, task.labels)}"
            )
        if mapping.setdefault(label_key(value), label) != label:
            raise MetalError(f"--label gives '{value}' two meanings.")
    return mapping


def unmapped_warning(labels: Collection[str], task: Task) -> str | None:
    """How to map the labels that the task has no word for. Only the user knows what a number means."""
    words = label_words(task)
    unknown = {
        label_key(label): label.removesuffix(".0") for label in labels if label_key(label) not in words
    }
    if task.answer != "label" or not unknown:
        return None
    values = sorted(unknown.values(), key=lambda value: (value[:1] != "-", len(value), value))[:12]
    order = list(task.scale or task.labels)
    if len(values) == 2 and task.scale:
        order = [order[0], order[-1]]
    if len(order) != len(values) or not all(value.lstrip("-").isdecimal() for value in values):
        order = ["LABEL"] * len(values)
    example = ",".join(f"{value[:30]}={label}" for value, label in zip(values, order, strict=True))
    return (
        f"The data's labels ({', '.join(map(shown, values))}) are not the task's, so they are not used. "
        f"Say which of {', '.join(task.labels)} each stands for, as in: --label {shlex.quote(example)}"
    )
