"""The values that describe an input and are never sent: `Record.columns`."""

from __future__ import annotations

from metal.core.settings import Settings
from metal.core.task import Task
from metal.inputs.columns import LANGUAGE, Columns
from metal.inputs.formats.grid import Table
from metal.inputs.languages import language_codes
from metal.support.errors import MetalError, suggest

OTHER_LANGUAGE = "language column"
"""For `--by language`, a column of that name that is not the input's language, such as `python`."""


def named_columns(settings: Settings) -> dict[str, str]:
    """The columns that the options name, each with its option."""
    named = {name: "--by" for name in settings.by if name != LANGUAGE}
    if settings.equivalent:
        named[settings.equivalent] = "--equivalent"
    return named


def no_such_column(option: str, name: str, data: str, columns: list[str]) -> MetalError:
    return MetalError(f"{option} {name}: {data} has no column '{name}'. {suggest(name, columns[:50])}")


class Describer:
    """Reads those values from each row."""

    def __init__(self, table: Table, task: Task, columns: Columns, settings: Settings) -> None:
        self._table = table
        self._named: dict[str, int] = {}
        for name, option in named_columns(settings).items():
            table.check_names([name])
            if (index := columns.find(name)) is None:
                raise no_such_column(option, name, table.name, table.columns)
            self._named[name] = index
        self._codes: dict[str, str] = {}
        self._seen: dict[tuple[str, ...], dict[str, str]] = {}
        self._language = next(iter(columns.of.get(LANGUAGE, ())), None)
        if self._language is not None and LANGUAGE not in task.fields and "code" not in task.traits:
            self._codes = language_codes(row[self._language] for row in table.rows)
        if self._language is not None and not self._codes and LANGUAGE in settings.by:
            self._named[OTHER_LANGUAGE] = self._language

    def read(self, index: int) -> dict[str, str]:
        row = self._table.rows[index]
        values = {name: row[column].strip() for name, column in self._named.items()}
        if self._language is not None and (code := self._codes.get(row[self._language])):
            values[LANGUAGE] = code
        # Rows that are described alike, as most are, share one mapping.
        return self._seen.setdefault(tuple(values.values()), values)
