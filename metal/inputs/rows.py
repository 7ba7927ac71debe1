"""From one row of a table to one input."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from metal.core import paths
from metal.core.messages import Message, Tool
from metal.core.task import Task
from metal.inputs.columns import LABEL, NAME, SYSTEM, TOOLS, Columns
from metal.inputs.conversations import read_conversation
from metal.inputs.formats.grid import Table
from metal.inputs.formats.headers import CONTEXT_NAMES
from metal.inputs.formats.values import cell_text, is_conversation
from metal.inputs.nested import Malformed, Unusable, parse_cell, read_items, read_options
from metal.inputs.option_labels import as_letter, option_names
from metal.inputs.schemas import check_tools, read_tools
from metal.support.errors import MetalError

_SPREADSHEET_ERRORS = {
    *("#N/A", "#NV", "#N/D", "#N/B"),  # as Excel spells it in its common languages
    *("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"),
}
_MAYBE_MISSING = {"NA", "N/A", "NULL", "null", "NaN", "nan", "None", "\\N"}


class RowReader:
    """Reads the fields and the label of each row."""

    def __init__(self, table: Table, task: Task, columns: Columns) -> None:
        self._table, self._task, self._columns = table, task, columns
        self._roles = [*task.fields, *(role for role in (TOOLS, NAME) if role not in task.fields)]
        self._roles = [role for role in self._roles if role in task.fields or columns.of.get(role)]
        self._contexts = {
            index
            for name in CONTEXT_NAMES
            if name not in task.fields and (index := table.find(name)) is not None
        }
        # DeepEval's CSV files join a list's items with "|".
        self._piped = [table.find("retrieval_context") if table.find("actual_output") is not None else None]
        self._reference: str | None = None

    def read(self, index: int) -> tuple[dict[str, str], str | None]:
        """Raises `Unusable` for a row that is to be skipped."""
        fields: dict[str, str] = {}
        self._reference = None
        for role in self._roles:
            try:
                found = self._paths(role, index)
            except Malformed as error:
                column = self._table.columns[self._columns.of[role][0]]
                raise MetalError(f"{self._table.where(index)}: '{column}' {error}.") from None
            if not any(found.values()) and self._is_required(role):
                raise Unusable(f"nothing in '{self._table.columns[self._columns.of[role][0]]}'")
            fields.update(found)
        label = self.extra(LABEL, index)
        if label and (options := self._task.options) and (cells := self._cells(options, index)):
            columns = [self._table.columns[column] for column in self._columns.of[options]]
            label = as_letter(label, option_names(parse_cell(cells[0]) if len(cells) == 1 else "", columns))
        return fields, label or self._reference

    def extra(self, role: str, index: int) -> str:
        """A row's id, label or the like, unless the task has a field of that name."""
        return "" if role in self._task.fields else "".join(self._cells(role, index)).strip()

    def _is_required(self, role: str) -> bool:
        task = self._task
        if role in task.fields:
            return role not in task.optional
        return role == TOOLS and task.answer == "tool-call" and not task.tools

    def _cells(self, role: str, index: int) -> list[str]:
        cells = map(self._table.rows[index].__getitem__, self._columns.of.get(role, ()))
        return ["" if cell.isspace() or cell in _SPREADSHEET_ERRORS else cell for cell in cells]

    def _paths(self, role: str, index: int) -> dict[str, str]:
        task, cells = self._task, self._cells(role, index)
        if role in task.list_fields:
            return paths.list_fields(role, self._items(role, cells))
        cell = cells[0] if cells else ""
        if role == task.messages:
            turns, self._reference = read_conversation(parse_cell(cell))
            if system := self.extra(SYSTEM, index):
                turns.insert(0, Message("system", system))
            return paths.conversation_fields(role, turns)
        if role in task.fields:
            if cell in _MAYBE_MISSING and role in task.perturbed_fields:
                self._table.note(f"a word such as NA or NULL in '{role}', which is tested as a text", index)
            return {role: self._text(role, cell, index) if cell.startswith(("[", "{")) else cell}
        if not cell:
            return {}
        if role == NAME:
            return {f"{paths.NOTE}.name": cell.strip()}
        tools = read_tools(parse_cell(cell))
        check_tools(tools)
        return paths.tool_fields(Tool(*(cell_text(part, "") for part in tool.values())) for tool in tools)

    def _items(self, role: str, cells: Sequence[str]) -> list[str]:
        items = read_items(parse_cell(cells[0])) if len(cells) == 1 else list(cells)
        if items == cells and self._columns.of.get(role) == self._piped:
            items = cells[0].split("|")
        filled = [item for item in items if item.strip()]
        return read_options(items) if filled and role == self._task.options else filled

    def _text(self, role: str, cell: str, index: int) -> str:
        """A plain field's text where its cell may hold JSON: a chat's last user turn, or a context."""
        with suppress(Malformed):
            value = parse_cell(cell)
            if value == [] and role in self._task.optional:
                return ""
            if is_conversation(value):
                return self._chat_text(value, index)
            if self._columns.of[role][0] in self._contexts and value is not cell:
                return "\n\n".join(filter(None, read_items(value)))
            if value is not cell and role not in self._columns.named and role in self._task.perturbed_fields:
                self._table.note(f"JSON in '{role}', which is edited as text, keys and all", index)
        return cell

    def _chat_text(self, value: object, index: int) -> str:
        turns, self._reference = read_conversation(value)
        if len(turns) > 1:
            self._table.note(
                "several turns, of which this task sends only the last user turn; --task chat sends all",
                index,
            )
        return next(turn.content for turn in reversed(turns) if turn.role == "user")
