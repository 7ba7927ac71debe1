"""Java and Python source, parsed with tree-sitter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from metal.toolkit import require
from metal_perturbations.text.tokens import Span

if TYPE_CHECKING:
    from tree_sitter import Language, Node

COMMENTS = ("comment", "line_comment", "block_comment")
_AROUND_MEMBER = "class _ {"


@dataclass(frozen=True)
class Program:
    text: str
    language: str
    """`java` or `python`."""
    nodes: list[Node]
    """Every named node, in source order."""
    offset: int
    """The length of what was put before a bare Java member to make it parse."""

    def span(self, node: Node) -> Span:
        return node.start_byte - self.offset, node.end_byte - self.offset

    def source(self, node: Node) -> str:
        start, end = self.span(node)
        return self.text[max(0, start) : end]

    def of_type(self, *types: str) -> list[Node]:
        return [node for node in self.nodes if node.type in types]

    def indent(self, node: Node) -> str | None:
        """The white space before a node that starts its line; None if it does not."""
        start = self.span(node)[0]
        line_start = self.text.rfind("\n", 0, start) + 1
        before = self.text[line_start:start]
        continued = self.text[max(0, line_start - 3) : line_start].rstrip("\r\n").endswith("\\")
        return None if before.strip(" \t") or continued else before

    @property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"


def walk(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(node.named_children)


def enclosing(node: Node, *types: str) -> Node | None:
    parent = node.parent
    while parent is not None and parent.type not in types:
        parent = parent.parent
    return parent


@cache
def _grammar(language: str) -> Language:
    grammar = require(f"tree_sitter_{language}", "code").language()
    loaded: Language = require("tree_sitter", "code").Language(grammar)
    return loaded


def _one_byte(match: re.Match[str]) -> str:
    return "\f" if match[0].isspace() or match[0] == "\ufeff" else "x"


@lru_cache(maxsize=8)
def parse(text: str) -> Program | None:
    """The text as a Java file, member or statement list, or as Python; None if it is neither."""
    parser = require("tree_sitter", "code").Parser
    # With one byte a character, the parser's offsets are the text's.
    plain = re.sub(r"[^\x00-\x7f]", _one_byte, text)
    plain = re.sub(r"\r(?!\n)", "\n", plain)
    readings = [("java", "", ""), ("java", _AROUND_MEMBER, "\n}"), ("python", "", "")]
    for language, before, after in readings if "{" in text else readings[::-1]:
        root = parser(_grammar(language)).parse(f"{before}{plain}{after}".encode()).root_node
        if not root.has_error:
            return Program(text, language, list(walk(root)), len(before))
    return None


def comments(text: str) -> list[Span]:
    """The comments that only people read: no shebang, encoding line or directive to a tool."""
    program = parse(text)
    if program is None:
        return []
    return [
        program.span(node)
        for node in program.of_type(*COMMENTS)
        if not re.match(r"#!|#.*coding[:=]|#\s*(?:type:|noqa|pragma|fmt:)", program.source(node))
    ]
