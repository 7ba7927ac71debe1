"""The files of a run's folder, apart from `run.json`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from metal.core.case import Case, Shrunk
from metal.core.extension.backend import Reply, reply_text
from metal.core.paths import conversation_fields, join_fields
from metal.core.run_info import RunInfo
from metal.core.task import Record, Task
from metal.evaluation.findings import Findings, Latency, SetRate
from metal.evaluation.tally import Cells
from metal.reporting.analyses import ANALYSES
from metal.reporting.junit import write_junit
from metal.reporting.markdown import write_markdown
from metal.reporting.prose.causes import causes_of
from metal.reporting.prose.findings import FINDING_COLUMNS, finding_row
from metal.reporting.violations_file import violation_writer
from metal.storage.case_file import CASES, SHRUNK, case_line, json_line
from metal.storage.csv_file import open_csv, write_csv
from metal.storage.run_folder import slug
from metal.support.files import atomic_write

REPORT = "report.html"

_EXECUTION_COLUMNS = (
    "InputTextID InputText PerturbationID PerturbedText OriginalOutput PerturbedOutput OriginalTime "
    "PerturbedTime Attribute Variant OriginalCached PerturbedCached"
).split()
VERDICT_COLUMNS = (
    "input_id attribute perturbation variant input perturbed_input output perturbed_output answer "
    "perturbed_answer verdict reason relation score confirmation changed_fields detail"
).split()
SUMMARY_COLUMNS = (
    "attribute perturbation held violated skipped rate rate_low rate_high noise finding p_value expects "
    "unreadable confirmed accuracy_before accuracy_after biased control conclusion inputs faults"
).split()
_SHRUNK_COLUMNS = (
    "input_id perturbation input shrunk_input edits_before edits_after variant shrunk_output "
    "status cause needed"
).split()
_TABLES = "execution verdicts violations findings summary shrunk sets latency measures picks".split()
_FIXED_FILES = (
    CASES,
    REPORT,
    SHRUNK,
    "junit.xml",
    "report.xlsx",
    "summary.md",
    *(f"{name}.csv" for name in _TABLES),
)


def file_names(attributes: Iterable[str]) -> list[str]:
    analysed = [name for analysis in ANALYSES for name in analysis.files]
    return [*_FIXED_FILES, *analysed, *map(_attribute_file, attributes)]


def _attribute_file(attribute: str) -> str:
    name = f"{slug(attribute) or 'attribute'}.csv"
    return f"attribute-{name}" if name in _FIXED_FILES else name


@contextmanager
def case_writer(folder: Path, info: RunInfo) -> Iterator[Callable[[Case, Mapping[str, Cells]], None]]:
    """Yields a function that writes a judged case, given its cells. An error leaves the old files."""
    with ExitStack() as files:
        stored = files.enter_context(atomic_write(folder / CASES))
        write_execution = files.enter_context(open_csv(folder / "execution.csv", _EXECUTION_COLUMNS))
        write_verdict = files.enter_context(open_csv(folder / "verdicts.csv", VERDICT_COLUMNS))
        write_violations = files.enter_context(violation_writer(folder, info))
        grids: dict[str, list[tuple[Record, Cells]]] = {attribute: [] for attribute in info.attributes}
        shapes: dict[tuple[Any, ...], Cells] = {}

        def write(case: Case, cells_by_attribute: Mapping[str, Cells]) -> None:
            stored.write(case_line(case))
            write_violations(case)
            for row in _execution_rows(case, info):
                write_execution(row)
            for row in _verdict_rows(case):
                write_verdict(row)
            # The columns are known only at the end. Equal rows share one object, so this stays small.
            for attribute, cells in cells_by_attribute.items():
                grids[attribute].append((case.record, shapes.setdefault(tuple(cells.items()), cells)))

        yield write
        for attribute, grid in grids.items():
            columns = list({name: None for _, cells in grid for name in cells})
            rows = ((record.id, record.text, *map(cells.get, columns)) for record, cells in grid)
            write_csv(folder / _attribute_file(attribute), ("input_id", "input", *columns), rows)


def write_findings(folder: Path, findings: Findings, incomplete: str | None) -> None:
    rows = ([getattr(row, column) for column in SUMMARY_COLUMNS] for row in findings.rows)
    write_csv(folder / "summary.csv", SUMMARY_COLUMNS, rows)
    for name, kind, items in (
        ("sets.csv", SetRate, findings.sets),
        ("latency.csv", Latency, findings.latency),
    ):
        if items:
            write_csv(folder / name, [column.name for column in fields(kind)], map(astuple, items))
    # Judged again, a run may no longer have a table that it had, and its workbook is out of date.
    for name in ("report.xlsx", *(name for analysis in ANALYSES for name in analysis.files)):
        (folder / name).unlink(missing_ok=True)
    for part in findings.parts:
        for name, table in part.files.items():
            write_csv(folder / name, *table)
        for name, text in part.documents.items():
            with atomic_write(folder / name) as file:
                file.write(text)
    write_csv(folder / "findings.csv", FINDING_COLUMNS, map(finding_row, findings.found))
    write_markdown(folder / "summary.md", findings)
    write_junit(folder / "junit.xml", findings, incomplete)
    write_run_report(folder, findings)


def write_run_report(folder: Path, findings: Findings) -> None:
    from metal.reporting.html.report import write_report

    write_report(folder / REPORT, findings)


def write_shrunk(folder: Path, all_shrunk: Iterable[Shrunk]) -> None:
    with atomic_write(folder / SHRUNK) as stored, open_csv(folder / "shrunk.csv", _SHRUNK_COLUMNS) as write:
        for s in all_shrunk:
            stored.write(json_line(vars(s)))
            cause = "; ".join(causes_of(s)) if s.status == "minimal" else ""
            sizes = (s.edits_before, s.size)
            texts = (join_fields(s.fields), s.text)
            write(
                (s.input_id, s.perturbation, *texts, *sizes, s.variant, s.output, s.status, cause, s.needed)
            )


def _output(reply: Reply | None) -> str:
    return "" if reply is None or reply.error else reply_text(reply)


def _whole_prompt(task: Task, fields: Mapping[str, str]) -> str:
    if not (task.messages or any(path[:1] == "@" for path in fields)):
        return task.render(fields)
    request = task.request(fields)
    if not (request.history or request.continuation or "@system" in fields):
        return request.prompt
    return join_fields(conversation_fields("messages", request.messages))


def _execution_rows(case: Case, info: RunInfo) -> Iterator[tuple[Any, ...]]:
    prompt = _whole_prompt(info.task, case.record.fields)
    for pair in case.pairs:
        source, reply = pair.source, pair.reply
        if reply and (original := source.reply if source else case.reply):
            yield (
                case.record.id,
                _whole_prompt(info.task, source.fields) if source else prompt,
                pair.follow_up.perturbation,
                _whole_prompt(info.task, pair.fields),
                _output(original),
                _output(reply),
                original.latency,
                reply.latency,
                pair.attribute,
                pair.follow_up.variant,
                "true" if original.cached else "false",
                "true" if reply.cached else "false",
            )


def _verdict_rows(case: Case) -> Iterator[tuple[Any, ...]]:
    original = (case.record.text, _output(case.reply), case.answer)
    for pair in case.pairs:
        follow_up, source = pair.follow_up, pair.source
        text, output, answer = (
            (source.perturbed_input, _output(source.reply), source.answer) if source else original
        )
        yield (
            case.record.id,
            pair.attribute,
            follow_up.perturbation,
            follow_up.variant,
            text,
            pair.perturbed_input if follow_up.edits or follow_up.repeat or follow_up.order else "",
            output,
            _output(pair.reply),
            answer,
            pair.answer,
            pair.verdict,
            pair.reason,
            follow_up.relation,
            pair.score,
            pair.confirmation,
            ";".join(pair.changed_fields),
            pair.detail,
        )
