"""Opens a workbook without loading its texts, which Excel keeps in one table for all sheets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS


class _Strings:
    """The table, parsed only as far as the cells that were read refer to it."""

    def __init__(self, xml: IO[bytes]) -> None:
        tag = f"{{{SHEET_MAIN_NS}}}si"
        self._nodes: Iterator[Any] = (node for _, node in iterparse(xml) if node.tag == tag)
        self._texts: list[str] = []

    def __getitem__(self, index: int) -> str:
        while len(self._texts) <= index and (node := next(self._nodes, None)) is not None:
            text: Any = Text.from_tree(node)
            self._texts.append(text.content.replace("x005F_", ""))  # as openpyxl does
            node.clear()
        return self._texts[index]


class _Reader(ExcelReader):
    def read_strings(self: Any) -> None:
        if part := self.package.find(SHARED_STRINGS):
            self.shared_strings = _Strings(self.archive.open(part.PartName[1:]))


def open_workbook(stream: IO[bytes]) -> Any:
    reader = _Reader(stream, read_only=True, data_only=True)
    reader.read()
    return reader.wb
