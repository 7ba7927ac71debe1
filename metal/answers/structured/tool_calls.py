"""Reads the tool calls of a reply: the native ones, or those that are written in its text."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from metal.answers.structured.call_notations import written_calls
from metal.answers.structured.json_reading import parse_json, scan_json
from metal.core.extension.backend import Reply
from metal.core.messages import Tool

_MARKUP = r"<[^<>\n]{1,60}>|\[/?[A-Z_]{4,20}\]|```\w*|\bprint\("
_CALL_MARK = r"(?i)[<\[][^<>\[\]\s]{0,12}(?:tool|function|invoke|python_tag|action)"
_DATA = (
    r"""\{\s*+["']?[\w-]++["']?\s*+[:=]|<([\w:-]{1,40})[^<>]{0,200}>[^<>]*+(?<![>\s])\s*+</\1>|\w\(\w++="""
)
_SENTENCE = r"[^\W\d_]{2}[,:]? [^\W\d_]+ [^\W\d_]+,? [^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{4}"


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any] | None
    """None if they are no JSON object."""
    repaired: bool = False


def calls_in(text: str, reply: Reply, tools: Sequence[Tool] = ()) -> list[Call]:
    if reply.tool_calls:
        return [_call(call.name, call.arguments) for call in reply.tool_calls]
    calls = []
    for start, _, written, repaired in written_calls(text, tools):
        call = _call(written.name, written.arguments)
        # The arguments of a damaged object come with the bracket that closes the object.
        if call.arguments is None and text[start] == "{":
            call = _call(written.name, written.arguments.removesuffix("}"))
            repaired = True
        calls.append(call._replace(repaired=call.repaired or repaired))
    return calls


def without_calls(text: str, tools: Sequence[Tool]) -> str:
    left, position = [], 0
    for start, end, *_ in written_calls(text, tools):
        left.append(text[position:start])
        position = end
    return " <call> ".join((*left, text[position:]))


def hides_a_call(text: str, tools: Sequence[Tool]) -> bool:
    """Whether what is left of a text without its calls is more than words, and so may be another call."""
    rest = without_calls(text, tools)
    # Marks that surround a call have been accounted for, but not the words between them.
    if re.search(_DATA, rest) or (rest == text and re.search(_CALL_MARK, rest)):
        return True
    return any(_calls_by_name(tool, rest) for tool in named_tools(rest, tools))


def named_tools(text: str, tools: Sequence[Tool]) -> list[Tool]:
    letters = re.sub(r"[\W_]+", "", text.casefold())
    likely = (tool for tool in tools if re.sub(r"[\W_]+", "", tool.name.casefold()) in letters)
    return [tool for tool in likely if re.search(_name_pattern(tool), text)]


def _name_pattern(tool: Tool) -> str:
    """A name in any style of identifier. One that is a plain word is none in "a refund" or as a heading."""
    parts = re.findall(r"[A-Z]?[a-z\d]+|[^\W_]+", tool.name)
    if len(parts) > 1:
        return rf"(?i)(?<![^\W_]){'[_.-]?'.join(parts)}(?![^\W_])"
    return rf"(?<![^\W_])(?<!\ba )(?<!\ban )(?<!\bthe )(?<!\byour ){re.escape(tool.name)}(?![^\W_])"


def _calls_by_name(tool: Tool, text: str) -> bool:
    """Whether the tool is named outside a sentence, or beside one of its parameters with a value."""
    name = _name_pattern(tool)
    properties = json.loads(tool.parameters).get("properties")
    if isinstance(properties, dict) and properties:
        keys = "|".join(map(re.escape, properties))
        if re.search(rf"""\b(?:{keys})["']? ?= ?\S|(?m:^[ \t-]*+(?:{keys}): ?\S++$)|--(?:{keys})\b""", text):
            return True
    for line in text.splitlines():
        if re.search(name, line):
            words = re.sub(_MARKUP, " ", re.sub(name, "tool", line))
            is_sentence = re.search(_SENTENCE, words) or words.rstrip().endswith((".", "?", "!"))
            if not is_sentence or re.search(rf"{name}(?:\([^s]|[\[{{]|\s*+(?:->|=>|\|))", line):
                return True
    return False


def _call(name: str, arguments: Any) -> Call:
    if not isinstance(arguments, str):
        return Call(name, arguments if isinstance(arguments, dict) else None if arguments else {})
    if arguments.strip() in ("", "null"):
        return Call(name, {})
    found = parse_json(arguments)
    if not found:
        bare = re.sub(r"\A```\w*|```\Z", "", arguments.strip()).strip()
        piece = next(scan_json(bare), None)
        found = piece.found if piece and piece[:2] == (0, len(bare)) else None
    if found is None or found.unclosed or not isinstance(found.value, dict):
        return Call(name, None)
    return Call(name, found.value, found.repaired)
