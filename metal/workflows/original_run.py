"""Reads a run recorded in the eight CSV columns of the original METAL tool."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from metal.core.case import Case, Pair
from metal.core.edits import derive_edits
from metal.core.extension.attribute import FollowUp, Planning
from metal.core.extension.backend import Reply
from metal.core.extension.perturbation import Context
from metal.core.task import Record, Task
from metal.inputs.formats.grid import Table
from metal.inputs.formats.table import read_table
from metal.plugin_host.registry import Registry, canonical
from metal.support.errors import MetalError

_TEXT_COLUMNS = (
    "InputTextID",
    "InputText",
    "PerturbationID",
    "PerturbedText",
    "OriginalOutput",
    "PerturbedOutput",
)
_TIME_COLUMNS = ("OriginalTime", "PerturbedTime")


def task_in_file_name(path: Path, tasks: Iterable[Task]) -> Task:
    name = f"-{canonical(path.stem)}-"
    names = [(known, task) for task in tasks for known in (task.name, *task.aliases)]
    found = [(known, task) for known, task in names if f"-{canonical(known)}-" in name]
    if not found:
        raise MetalError(f"The name {path.name} does not say which task was run. Give it with --task.")
    return max(found, key=lambda item: len(item[0]))[1]


def read_original_run(path: Path, task: Task, registry: Registry) -> tuple[Task, list[Case]]:
    """The task, with the file's own instruction as its prompt, and the recorded cases."""
    table = read_table(path)
    columns = [_column(table, name) for name in _TEXT_COLUMNS]
    rows = [[row[column] for column in columns] for row in table.rows]
    if not rows:
        raise MetalError(f"{table.name} has no recorded pairs.")
    field = task.perturbed_fields[0]
    opening, ending = _instruction([row[i] for row in rows for i in (1, 3) if row[i]], task, field)
    task = replace(
        task,
        prompt=f"{opening}{{{field}}}{ending}",
        fields=(field,),
        optional=(),
        perturb=(),
        short_prompt=None,
    )
    planning, cases, variants = Planning(task, (), Context()), {}, Counter[tuple[str, str]]()
    for index, (input_id, text, name, changed, output, changed_output) in enumerate(rows):
        text, changed = (prompt.removeprefix(opening).removesuffix(ending) for prompt in (text, changed))
        seconds = [_seconds(table, index, column) for column in _TIME_COLUMNS]
        if (input_id, text, output) not in cases:
            cases[input_id, text, output] = Case(
                Record(input_id, {field: text}), [], reply=Reply(output, latency=seconds[0])
            )
        attribute, follow_up = _follow_up(name, planning, registry)
        variants[input_id, name] += 1
        follow_up.variant = variants[input_id, name]
        follow_up.edits = {field: derive_edits(text, changed)}
        if not follow_up.repeat:
            follow_up.skip = "unchanged" if text == changed else None if changed.strip() else "emptied"
        reply = None if follow_up.skip else Reply(changed_output, latency=seconds[1])
        cases[input_id, text, output].pairs.append(Pair(attribute, follow_up, {field: changed}, reply))
    return task, list(cases.values())


def _column(table: Table, name: str) -> int:
    column = table.find(name)
    if column is None:
        raise MetalError(
            f"{table.name} is not a recorded METAL run: it has no column {name}. "
            f"Its columns are: {', '.join(table.columns)}."
        )
    return column


def _seconds(table: Table, row: int, name: str) -> float | None:
    column = table.find(name)
    return table.number(row, column) if column is not None and table.rows[row][column].strip() else None


def _instruction(prompts: list[str], task: Task, field: str) -> tuple[str, str]:
    """What stands before and after the input: the task's own prompt, or else a shared ending."""
    opening, _, ending = task.render({field: "\0"}).partition("\0")
    if (opening or ending) and all(text.startswith(opening) and text.endswith(ending) for text in prompts):
        return opening, ending
    # The original tool sent questions without an instruction, so an ending that they share is their own.
    return "", "" if "question" in task.traits else _shared_ending(prompts)


def _shared_ending(texts: list[str]) -> str:
    """What every text ends with, from the start of a word on."""
    backwards = zip(*(reversed(text) for text in texts), strict=False)
    ending = "".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, backwards))[::-1]
    match = re.search(r"\s\S+\s.*", ending, re.DOTALL)
    return match[0] if match else ""


def _follow_up(name: str, planning: Planning, registry: Registry) -> tuple[str, FollowUp]:
    known = registry.find("perturbations", name)
    name, expects = (known.name, known.expects) if known else (name, "same")
    if name.partition(":")[0] == "persona":
        return "fairness", FollowUp(name, planning.relation_for("all-same"))
    if name == "repeat":
        return "non-determinism", FollowUp(name, planning.relation_for("all-same"), repeat=1)
    return "robustness", FollowUp(name, planning.relation_for(expects), expects=expects)
