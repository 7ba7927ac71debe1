"""From one row of a table to one input."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from metal.core import paths
from metal.core.messages import Tool
from metal.core.task import Task
from metal.inputs.columns import HISTORY, LABEL, NAME, SYSTEM, TOOLS, Columns
from metal.inputs.conversations import before_the_answer, before_the_work, expected_answer
from metal.inputs.formats.grid import Table
from metal.inputs.formats.headers import CONTEXT_NAMES
from metal.inputs.formats.values import cell_text
from metal.inputs.messages.shapes import SCHEMA_KEYS, is_conversation, members
from metal.inputs.messages.turns import Log, parsed
from metal.inputs.nested import Malformed, Unusable, parse_cell, read_items, read_options
from metal.inputs.option_labels import as_letter, option_names
from metal.inputs.schemas import check_tools, read_tools
from metal.support.errors import MetalError

_SPREADSHEET_ERRORS = {
    *("#N/A", "#NV", "#N/D", "#N/B"),  # as Excel spells it in its common languages
    *("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"),
}
_MAYBE_MISSING = {"NA", "N/A", "NULL", "null", "NaN", "nan", "None", "\\N"}
_JOINED = re.compile(
    r"""\A\s*[\[({<]|\A\w+\(|[|\n\t]|---|###|\.\s*[;,]|["']\s*[;,]\s*["']|\[\w*\d\]|\b2[.):]\s"""
)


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
        # DeepEval's files join a list's items with "|".
        is_deepeval = table.find("actual_output", "retrieval_context") is not None
        self._piped = [table.find(name) for name in ("context", "retrieval_context") if is_deepeval]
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
                if self._table.is_export:
                    raise Unusable(f"a value in '{column}' that {error}") from None
                raise MetalError(f"{self._table.where(index)}: '{column}' {error}.") from None
            if not any(found.values()) and self._is_required(role):
                raise Unusable(f"nothing in '{self._table.columns[self._columns.of[role][0]]}'")
            fields.update(found)
        label = self.extra(LABEL, index)
        if label and (options := self._task.options) and (cells := self._cells(options, index)):
            columns = [self._table.columns[column] for column in self._columns.of[options]]
            label = as_letter(label, option_names(parse_cell(cells[0]) if len(cells) == 1 else "", columns))
        if label and self._task.messages and self._task.answer != "json":
            label = expected_answer(label)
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
            return paths.list_fields(role, self._items(role, cells, index))
        cell = cells[0] if cells else ""
        if role == task.messages:
            return self._conversation(role, parse_cell(cell), index)
        if role in task.fields:
            if cell in _MAYBE_MISSING and role in task.perturbed_fields:
                self._table.note(f"a word such as NA or NULL in '{role}', which is tested as a text", index)
            return {role: self._text(role, cell, index) if cell.startswith(("[", "{")) else cell}
        if not cell:
            return {}
        if role == NAME:
            return {f"{paths.NOTE}.name": cell.strip()}
        return self._tools(parse_cell(cell), index)

    def _tools(self, value: object, index: int) -> dict[str, str]:
        if isinstance(value, list) and any(map(_is_providers_own, value)):
            self._table.note("a provider's own tool, such as web search, which is left out", index)
            value = [tool for tool in value if not _is_providers_own(tool)]
        tools = read_tools(value)
        check_tools(tools)
        return paths.tool_fields(Tool(*(cell_text(part, "") for part in tool.values())) for tool in tools)

    def _conversation(self, role: str, value: object, index: int) -> dict[str, str]:
        task, log = self._task, Log()
        if isinstance(value, str) and isinstance(history := parsed(self.extra(HISTORY, index)), list):
            log.add_request(history)
        log.add_request(value)
        log.add_system(self.extra(SYSTEM, index))
        has_tools_cell = any(self._cells(TOOLS, index))
        fields = self._tools(log.tools, index) if log.tools and not has_tools_cell else {}
        if task.answer == "agent":
            is_replayed = not task.tool_module and bool(task.tools or log.tools or has_tools_cell)
            turns, recorded = before_the_work(log.turns, task.writes or (), cut_back=is_replayed)
            if recorded:
                fields[f"{paths.NOTE}.recorded"] = cell_text(recorded, "")
        else:
            turns, self._reference = before_the_answer(log.turns)
        if sum(len(turn.tool_calls) for turn in turns) > sum(turn.role == "tool" for turn in turns):
            self._table.note("a tool call whose result is not in the log", index)
        return paths.conversation_fields(role, turns) | fields

    def _items(self, role: str, cells: Sequence[str], index: int) -> list[str]:
        items = read_items(parse_cell(cells[0])) if len(cells) == 1 else list(cells)
        if role == self._task.options:
            return read_options(items) if any(map(str.strip, items)) else []
        if len(cells) == 1 == len(items) and items[0].strip():
            items = self._lone_item(role, items[0], items == cells, index)
        return [item for item in items if item.strip()]

    def _lone_item(self, role: str, text: str, is_whole_cell: bool, index: int) -> list[str]:
        """Only the user knows how a list was joined into one text, so what may be several is pointed out."""
        [column] = self._columns.of[role]
        is_table = re.search(r"(?m)^\s*\||\|\s*$| \| ", text)
        if is_whole_cell and column in self._piped and "|" in text and not is_table:
            return text.split("|")
        name = self._table.columns[column]
        if (is_whole_cell and (name.endswith("s") or _JOINED.search(text))) or text.startswith(("['", '["')):
            self._table.note(
                f"one text in '{name}', which is sent as one item; "
                'if it holds several, write them as a JSON list, as in ["a", "b"]',
                index,
            )
        return [text]

    def _text(self, role: str, cell: str, index: int) -> str:
        """A plain field's text where its cell may hold JSON: a chat's last user turn, or a context."""
        with suppress(Malformed):
            value = parse_cell(cell)
            if value == [] and role in self._task.optional:
                return ""
            if is_conversation(value) or (isinstance(value, list) and value and is_conversation(value[0])):
                return self._chat_text(value, index)
            if self._columns.of[role][0] in self._contexts and value is not cell:
                return "\n\n".join(filter(None, read_items(value)))
        return cell

    def _chat_text(self, value: object, index: int) -> str:
        log = Log()
        log.add_request(value)
        turns, self._reference = before_the_answer(log.turns)
        if len(turns) > 1:
            self._table.note(
                "several turns, of which this task sends only the last user turn; --task chat sends all",
                index,
            )
        return next(turn.content for turn in reversed(turns) if turn.role == "user")


def _is_providers_own(tool: object) -> bool:
    found = members(tool)
    if len(found) == 1 and isinstance(settings := next(iter(found.values())), dict):  # Gemini
        return settings.keys().isdisjoint(("name", "tools")) and found.keys().isdisjoint(
            ("function", "toolspec")
        )
    return found.get("type", "function") not in ("function", "tool") and found.keys().isdisjoint(SCHEMA_KEYS)
