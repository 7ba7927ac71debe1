"""`metal generate`: the writer makes inputs from a task's prompt and tools."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from metal.core.extension.backend import Ask, Reply, Request
from metal.core.task import Task
from metal.planning.prompt_rules import Aim, aims_of, grounded, instructions_of, rules_request, sentences_of
from metal.planning.written_inputs import Candidate, distinct, inputs_request, read_inputs, read_list, spread
from metal.plugin_host.writers import select_writer
from metal.storage.csv_file import write_csv
from metal.support.errors import IncompleteError, MetalError
from metal.support.files import atomic_write, write_error
from metal.support.formatting import counted
from metal.workflows.workspace import Workspace

# More are written than are wanted, so that there is a choice after the copies have gone.
_SURPLUS = 1.5
_FEWEST_PER_CALL = 3
_MOST_PER_CALL = 10
_ROUNDS = 3
_DISTANCE = "2gram"
_GAPS_NAMED = 3


def generate(workspace: Workspace, count: int, out: Path) -> list[dict[str, Any]] | None:
    """The rows that were written. A dry run has none."""
    _check_out(out)
    task, instructions = workspace.task, instructions_of(workspace.task)
    if not (instructions or task.tools):
        raise MetalError(
            f"The task '{task.name}' has no prompt or tools to write inputs from. "
            'Put your system prompt in a task file, as system = "...".'
        )
    spec = select_writer(workspace.settings, workspace.models)
    if spec is None:
        raise MetalError("Name the model that writes the inputs with --writer, as in --writer gpt.")
    ask = _asking(workspace, spec)
    aims = aims_of(task, _rules(instructions, ask, workspace.settings.dry_run))
    if not aims:
        raise MetalError("The writer listed no rule of the prompt. Try a stronger --writer.")
    candidates = _write(task, instructions, aims, count, ask, 1 if workspace.settings.dry_run else _ROUNDS)
    if workspace.settings.dry_run:
        return None
    if not candidates:
        raise MetalError("The writer refused, or wrote no input that could be read. Try another --writer.")
    chosen = spread(candidates, aims, count, _distance(workspace, candidates))
    rows = [_row(number, each, workspace.models.label(spec)) for number, each in enumerate(chosen, 1)]
    _save(out, rows, task)
    _warn_of_gaps(workspace, aims, chosen, count)
    return rows


def _check_out(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise MetalError(f"--out {out}: name a .csv or a .jsonl file.")
    if os.path.lexists(out):
        raise MetalError(f"{out} exists, and metal generate replaces no file. Choose another --out.")


def _asking(workspace: Workspace, spec: Any) -> Ask:
    executor = workspace.models.writer(spec, None)

    def ask(requests: Sequence[Request]) -> list[Reply]:
        replies = executor.ask(requests)
        workspace.terminal.progress.pause()
        if why := executor.policy.stopped or next(iter(executor.policy.first_failures.values()), None):
            raise IncompleteError(f"{why} No file was written. Replies are saved; the same command resumes.")
        return replies

    return ask


def _rules(instructions: str, ask: Ask, dry_run: bool) -> list[str]:
    if not instructions:
        return []
    [reply] = ask([rules_request(instructions)])
    # An estimate takes each sentence for a rule, unless the writer's list is in the cache.
    return grounded(sentences_of(instructions) if dry_run and reply.error else read_list(reply), instructions)


def _write(
    task: Task, instructions: str, aims: list[Aim], count: int, ask: Ask, rounds: int
) -> list[Candidate]:
    aims = aims[:count]
    wanted = max(_FEWEST_PER_CALL, math.ceil(_SURPLUS * count / len(aims)))
    calls = math.ceil(wanted / _MOST_PER_CALL)
    size = math.ceil(wanted / calls)
    candidates: list[Candidate] = []
    lacking = aims
    for first in range(0, rounds * calls, calls):
        asked = [(aim, number) for aim in lacking for number in range(first, first + calls)]
        replies = ask([inputs_request(task, instructions, aim, size, number) for aim, number in asked])
        for (aim, _), reply in zip(asked, replies, strict=True):
            candidates += (Candidate(aim, fields) for fields in read_inputs(task, reply))
        candidates = distinct(candidates, instructions)
        lacking = aims if len(candidates) < count else _unmet(aims, candidates)
    return candidates


def _unmet(aims: Sequence[Aim], candidates: Sequence[Candidate]) -> list[Aim]:
    met = {each.aim for each in candidates if each.aim.is_met_by(each.text)}
    return [aim for aim in aims if aim not in met]


def _distance(workspace: Workspace, candidates: Sequence[Candidate]) -> Callable[[int, int], float]:
    distance = workspace.registry.get("distances", _DISTANCE)
    texts = [each.text for each in candidates]
    forms = distance.represent(texts, workspace.encoder) if distance.represent else texts
    return lambda one, other: float(distance.between(forms[one], forms[other]))


def _row(number: int, candidate: Candidate, writer: str) -> dict[str, Any]:
    aim = candidate.aim
    side = aim.side if aim.is_met_by(candidate.text) else ""
    return {"id": f"g{number}", "rule": aim.rule, "side": side, "model_written": writer, **candidate.fields}


def _save(out: Path, rows: Sequence[dict[str, Any]], task: Task) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        # The file may have appeared while the writer was at work.
        out.touch(exist_ok=False)
    except OSError as error:
        _check_out(out)
        raise write_error(out, error) from error
    if out.suffix.lower() == ".csv":
        cells = ([each if isinstance(each, str) else _json(each) for each in row.values()] for row in rows)
        write_csv(out, rows[0], cells)
        return
    with atomic_write(out) as file:
        for row in rows:
            turns = {name: [{"role": "user", "content": row[name]}] for name in row.keys() & {task.messages}}
            file.write(_json({**row, **turns}) + "\n")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _warn_of_gaps(workspace: Workspace, aims: list[Aim], chosen: Sequence[Candidate], count: int) -> None:
    if len(chosen) < count:
        workspace.terminal.warn(
            f"The writer gave only {counted(len(chosen), 'distinct input')} of {count:,}."
        )
    if gaps := _unmet(aims, chosen):
        named = "; ".join(f"{aim.rule} ({aim.side})" for aim in gaps[:_GAPS_NAMED])
        advice = f"--count {len(aims)} would try each." if count < len(aims) else "Write those by hand."
        workspace.terminal.warn(
            f"No input was written for {counted(len(gaps), 'case')}, such as: {named}. {advice}"
        )
