"""The sheets that a person labels in a spreadsheet and hands back."""

from __future__ import annotations

import filecmp
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import count
from pathlib import Path

from metal import MetalError, Record, Task, toolkit
from metal_prioritize.dataset import Dataset

_VERDICTS = Task("verdicts", "", labels={"right": ("correct", "ok"), "wrong": ("incorrect", "fault")})
"""What the label column takes when the answers are free text."""
_UNSURE = "?"
_INPUT_KEY_LENGTH = 13
_SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass
class Feedback:
    labels: dict[int, str] = field(default_factory=dict)
    """By the pool's row, in the order in which they were offered."""
    blank: int = 0
    unsure: set[int] = field(default_factory=set)
    """Rows that a person could not decide, and is not asked about again."""
    outdated: int = 0
    """Verdicts on an answer that the model no longer gives."""
    strangers: list[str] = field(default_factory=list)
    """The places of labelled rows that match no input."""

    def faults(self, dataset: Dataset) -> list[int]:
        if dataset.pool.classes:
            return [row for row, label in self.labels.items() if label != dataset.answers[row]]
        return [row for row, label in self.labels.items() if label == "wrong"]


def label_choices(task: Task) -> Task:
    return task if task.answer == "label" else _VERDICTS


def _input_key(record: Record) -> str:
    """A name for an input that no spreadsheet reads as a number or a date, as it may an id."""
    return "k" + blake2b(f"{record.id}\0{record.text}".encode(), digest_size=6).hexdigest()


def key_of(dataset: Dataset, row: int) -> str:
    """Right and wrong are said of one answer, so for free text the input's key goes on to name that too."""
    key = _input_key(dataset.records[row])
    if dataset.pool.classes:
        return key
    return key + blake2b(dataset.answers[row].encode(), digest_size=3).hexdigest()


def write_sheet(folder: Path, dataset: Dataset, rows: Sequence[int], first_rank: int) -> Path:
    """Write the first `sheet-N.csv` that is free or already holds just this. No file is overwritten."""
    own = ("rank", "id", "predicted", "label", "key")
    inputs = {row: _shown(dataset.task, dataset.records[row]) for row in rows}
    fields = [f"input_{name}" if name.casefold() in own else name for name in inputs[rows[0]]]
    # The byte-order mark makes Excel read the file as UTF-8.
    header = ["\ufeffrank", "id", *fields, "predicted", "label", "key"]
    lines = (
        [rank, dataset.records[row].id, *inputs[row].values(), dataset.answers[row], "", key_of(dataset, row)]
        for rank, row in enumerate(rows, first_rank)
    )
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, "sheet.csv")
        toolkit.write_csv(draft, header, lines)
        paths = (folder / f"sheet-{number}.csv" for number in count(1))
        path = next(path for path in paths if not path.exists() or filecmp.cmp(path, draft, shallow=False))
        if not path.exists():
            draft.rename(path)
    return path


def _shown(task: Task, record: Record) -> dict[str, str]:
    """A cell for each field. Lists, options and conversations are as a prompt shows them."""
    if not record.fields:
        return {}
    return {
        name: replace(task, prompt=f"{{{name}}}", short_prompt=None).render(record.fields)
        for name in task.fields
    }


def sheets_in(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("sheet-*") if path.suffix.lower() in _SHEET_SUFFIXES]
    return sorted(found, key=lambda path: (len(path.stem), path.name))


def open_sheets(sources: Iterable[str]) -> list[toolkit.Table]:
    """A folder stands for every sheet in it."""
    tables = []
    for source in sources:
        paths: Sequence[str | Path] = sheets_in(Path(source)) if Path(source).is_dir() else [source]
        if not paths:
            raise MetalError(f"There is no sheet in the folder {source}.")
        tables += [toolkit.read_table(path, ["rank", "predicted", "key"]) for path in paths]
    for table in tables:
        if table.find("label") is None or table.find("key", "id") is None:
            raise MetalError(f"{table.name} needs a 'label' column, and a 'key' or 'id' column.")
        if not table.rows:
            raise MetalError(f"{table.name} has no rows, only a header.")
    return tables


def read_feedback(tables: Sequence[toolkit.Table], dataset: Dataset) -> Feedback:
    feedback = Feedback()
    choices = label_choices(dataset.task)
    places: dict[int, str] = {}
    listed: set[int] = set()
    for table in tables:
        keys = _keys_in(table)
        rows = list(_pool_rows(table, keys, dataset))
        if all(row is None for row in rows):
            raise MetalError(f"No row of {table.name} is an input of this pool. Was it made for other data?")
        listed.update(row for row in rows if row is not None)
        at = table.find("label")
        assert at is not None
        for line in _as_offered(table):
            row, typed, where = rows[line], table.rows[line][at].strip(), table.where(line)
            if not typed:
                continue
            if row is not None and keys[line] not in ("", key_of(dataset, row)):
                feedback.outdated += 1
                continue
            if typed == _UNSURE:
                feedback.unsure.update(() if row is None else [row])
                continue
            label = toolkit.match_label(choices, typed)
            if label is None:
                hint = toolkit.suggest(typed, choices.labels)
                raise MetalError(f"{where}: {typed[:50]!r} is not a label. {hint} Type ? if unsure.")
            if row is None:
                feedback.strangers.append(where)
            elif (earlier := feedback.labels.setdefault(row, label)) != label:
                raise MetalError(
                    f"{where} says '{label}', but {places[row]} says '{earlier}' of the same input."
                )
            else:
                places[row] = where
    feedback.blank = len(listed - feedback.labels.keys())
    return feedback


def _as_offered(table: toolkit.Table) -> Sequence[int]:
    """The lines by rank. A sheet that was sorted by its labels would flatter the measures."""
    at, lines = table.find("rank"), range(len(table.rows))
    if at is not None:
        with suppress(ValueError):
            return sorted(lines, key=lambda line: float(table.rows[line][at].replace(",", "")))
    return lines


def _keys_in(table: toolkit.Table) -> list[str]:
    at = table.find("key")
    return ["" if at is None else cells[at].strip().lower() for cells in table.rows]


def _pool_rows(table: toolkit.Table, keys: Sequence[str], dataset: Dataset) -> Iterator[int | None]:
    """Each line's row in the pool: by its key if it has one, and else by its id."""
    id_at = table.find("id")
    by_id = {record.id: row for row, record in enumerate(dataset.records)}
    by_key = {_input_key(record): row for row, record in enumerate(dataset.records)} if any(keys) else {}
    for key, cells in zip(keys, table.rows, strict=True):
        if key:
            yield by_key.get(key[:_INPUT_KEY_LENGTH])
        else:
            yield None if id_at is None else by_id.get(cells[id_at].strip())


def not_handed_back(folder: Path, dataset: Dataset, feedback: Feedback) -> list[Path]:
    """The folder's sheets with labels that `feedback` lacks, whose inputs would be offered again."""
    found = []
    for path in sheets_in(folder):
        with suppress(MetalError):
            if read_feedback(open_sheets([str(path)]), dataset).labels.keys() - feedback.labels.keys():
                found.append(path)
    return found
