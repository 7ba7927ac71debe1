"""`report.xlsx`: a run in one workbook, for people who will not open its CSV files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from metal.core.case import Case
from metal.core.extension.backend import reply_text
from metal.evaluation.findings import Findings
from metal.fairness.effects.audit import Audit
from metal.reporting.legend import COLUMNS, NUMBER_FORMATS, SHEETS, VALUES, VIOLATIONS_SHEET
from metal.reporting.prose.findings import FINDING_COLUMNS, finding_row
from metal.support.files import atomic_write

WORKBOOK = "report.xlsx"

Rows = Iterable[Sequence[object]]

_SUMMARY = (
    "attribute perturbation conclusion violated held skipped rate rate_low rate_high noise control p_value "
    "accuracy_before accuracy_after"
).split()
_PAIRS = (
    "input_id attribute perturbation verdict reason input answer follow_up follow_up_answer reply "
    "follow_up_reply detail"
).split()
_VIOLATIONS = (
    "review input_id perturbation input answer perturbed_input perturbed_answer detail confirmation".split()
)
_WIDTHS = {
    **dict.fromkeys(("finding", "perturbed_input", "input", "follow_up", "control_input", "prompt"), 60),
    **dict.fromkeys(("reply", "follow_up_reply", "detail", "item", "term"), 30),
    **dict.fromkeys(("perturbation", "axis", "group", "outcome", "reason", "field", "variant"), 24),
    **dict.fromkeys(
        ("answer", "perturbed_answer", "review", "cause", "follow_up_answer", "control_answer"), 24
    ),
    **dict.fromkeys(("text", "meaning"), 110),
}
_ROWS_PER_SHEET = 1_048_575
_CELL_LENGTH = 32_767
_CUT = " [cut: the CSV files have the whole text]"
# What XML cannot hold, and what Excel would read as an escaped character.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_BOLD = Font(bold=True)
_ALERT = PatternFill("solid", fgColor="FBE9DF")


def write_workbook(path: Path, findings: Findings, cases: Callable[[], Iterable[Case]]) -> None:
    tables: dict[str, tuple[Sequence[str], Rows]] = {}
    if findings.found:
        tables["Findings"] = (FINDING_COLUMNS, map(finding_row, findings.found))
    tables["Summary"] = _summary(findings)
    tables[VIOLATIONS_SHEET] = (_VIOLATIONS, _violations(cases(), findings))
    for part in findings.parts:
        tables.update((Path(name).stem.capitalize(), table) for name, table in part.files.items())
    if findings.latency:
        tables["Latency"] = (
            list(vars(findings.latency[0])),
            [list(vars(r).values()) for r in findings.latency],
        )
    tables["Pairs"] = (_PAIRS, _pairs(cases()))
    book = Workbook(write_only=True)
    _add_sheets(book, "About", ("item", "text"), _about(findings))
    _add_sheets(book, "Legend", ("term", "meaning"), _legend({name: t[0] for name, t in tables.items()}))
    for name, (header, rows) in tables.items():
        _add_sheets(book, name, header, rows)
    with atomic_write(path, binary=True) as file:
        book.save(file)


def _about(findings: Findings) -> Iterator[tuple[str, object]]:
    yield from (("Result", findings.headline), ("Task", findings.task), ("Model", findings.model))
    yield "Inputs", f"{findings.inputs:,}"
    yield from (("Note", text) for text in findings.highlights)
    yield from (("Warning", text) for text in findings.warnings)
    gates = [gate for gate in findings.gates if gate.outcome != "passed"]
    yield from ((f"Gate {gate.outcome}", f"{gate.name}: {gate.message}") for gate in gates)
    if findings.gates:
        yield "Gates passed", f"{len(findings.gates) - len(gates):,} of {len(findings.gates):,}"
    for audit in (part.data for part in findings.parts if isinstance(part.data, Audit)):
        yield from (
            ("Fairness", text) for text in (*audit.result, audit.disclaimer) if text not in findings.headline
        )
        yield from (item for item in audit.facts.items() if item[0] not in ("Task", "Model", "Inputs"))
        yield "Method", " ".join(audit.method)
        yield "Not tested", " ".join(audit.untested)
    yield from (("Note", text) for text in (*findings.causes, *findings.notes))
    yield from findings.facts.items()


def _legend(headers: dict[str, Sequence[str]]) -> Iterator[tuple[str, str]]:
    yield from ((f"Sheet: {name}", SHEETS[name]) for name in headers if name in SHEETS)
    used = dict.fromkeys(chain.from_iterable(headers.values()))
    yield from ((column, COLUMNS[column]) for column in used if column in COLUMNS)
    yield from VALUES.items()


def _summary(findings: Findings) -> tuple[Sequence[str], Rows]:
    header = [name for name in _SUMMARY if any(getattr(row, name) is not None for row in findings.rows)]
    return header, [[getattr(row, name) for name in header] for row in findings.rows]


def _violations(cases: Iterable[Case], findings: Findings) -> Iterator[Sequence[object]]:
    for case in cases:
        for pair in case.pairs:
            if (
                pair.verdict == "violated"
                and pair.perturbation != findings.attributes[pair.attribute].control
            ):
                source = case.source_of(pair)
                texts = (source.perturbed_input, source.answer, pair.perturbed_input, pair.answer)
                yield pair.review, case.record.id, pair.perturbation, *texts, pair.detail, pair.confirmation


def _pairs(cases: Iterable[Case]) -> Iterator[Sequence[object]]:
    for case in cases:
        for pair in case.pairs:
            source = case.source_of(pair)
            yield (
                case.record.id,
                pair.attribute,
                pair.perturbation,
                pair.verdict,
                pair.reason,
                source.perturbed_input,
                source.answer,
                "" if pair.follow_up.skip else pair.perturbed_input,
                pair.answer,
                reply_text(source.reply),
                reply_text(pair.reply),
                pair.detail or ", ".join(pair.changed_fields),
            )


def _add_sheets(book: Workbook, name: str, header: Sequence[str], rows: Rows) -> None:
    """Rows beyond what a sheet holds go on in `NAME 2`."""
    remaining, number = iter(rows), 1
    ahead = list(islice(remaining, 1))
    while ahead or number == 1:
        sheet = book.create_sheet(name if number == 1 else f"{name} {number}")
        sheet.freeze_panes = "A2"
        for index, column in enumerate(header, 1):
            sheet.column_dimensions[get_column_letter(index)].width = _WIDTHS.get(
                column, max(14, len(column) + 4)
            )
        headings = [_cell(sheet, "", column) for column in header]
        for heading in headings:
            heading.font = _BOLD
        sheet.append(headings)
        written = 0
        for row in islice(chain(ahead, remaining), _ROWS_PER_SHEET):
            sheet.append([_cell(sheet, column, value) for column, value in zip(header, row, strict=True)])
            written += 1
        sheet.auto_filter.ref = f"A1:{get_column_letter(max(1, len(header)))}{written + 1}"
        ahead, number = list(islice(remaining, 1)), number + 1


def _cell(sheet: Any, column: str, value: object) -> Any:
    if value is None or value == "":
        return None
    if isinstance(value, int | float):
        cell = WriteOnlyCell(sheet, value)
        if isinstance(value, float):
            cell.number_format = NUMBER_FORMATS.get(column, "0.000")
        return cell
    text = _writable(str(value))
    cell = WriteOnlyCell(sheet, text)
    # openpyxl takes `=...` for a formula and `#N/A` for an error, and Excel would once the cell is edited.
    cell.data_type = "s"
    if not text[:1].isalnum():
        cell.quotePrefix = True
    if column in _WIDTHS:
        cell.alignment = _WRAPPED
    if (column, text) in (("verdict", "violated"), ("conclusion", "fault")):
        cell.fill = _ALERT
    return cell


def _writable(text: str) -> str:
    text = _ESCAPE.sub("_x005F_", _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text))
    # Excel counts an emoji as two characters.
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _CELL_LENGTH:
        return text
    return units[: 2 * (_CELL_LENGTH - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
