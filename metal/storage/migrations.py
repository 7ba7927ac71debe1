"""Gives runs and suites of formats 1 and 2 what format 3 stores about their kind of answer and attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from metal.answers.kinds import BUILT_IN
from metal.answers.reading import match_label, read_answer
from metal.core.case import Case
from metal.core.extension.answer import field_holders
from metal.core.run_info import KindInfo, RunInfo
from metal.core.task import Task

SELF_DESCRIBING = 3
_LOOK_AT_ANSWERS = ("robustness", "fairness", "conversation", "prompt")


def described_run(data: Mapping[str, Any], task: Task) -> dict[str, Any]:
    kind = KindInfo.of(BUILT_IN[task.answer]) if task.answer in BUILT_IN else KindInfo(names_fields=True)
    attributes = {
        name: {**traits, "compares_groups": name == "fairness"} for name, traits in data["attributes"].items()
    }
    others = [name for name in _LOOK_AT_ANSWERS if name not in attributes and data["sampling"] != "replayed"]
    return {**kind._asdict(), **data, "attributes": attributes, "other_attributes": others}


def describe_case(case: Case, info: RunInfo) -> None:
    task = info.task
    if case.expected is None and case.record.label and task.labels and info.kind.categorical:
        case.expected = match_label(task, case.record.label)
    kind = BUILT_IN.get(task.answer)
    if kind is None or not kind.names_fields or case.reply is None:
        return
    answer = read_answer(task, case.reply, case.record.fields, kind)
    case.repaired = answer.repaired
    if answer.value is not None:
        case.answer_fields = field_holders(kind.fields(answer, task))
    for pair in case.pairs:
        if pair.reply and kind.traits:
            pair.repaired = read_answer(task, pair.reply, pair.fields, kind).repaired
