"""Parts a local model's reply into its words and its tool calls."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from metal.answers.structured.call_notations import READERS as READERS
from metal.answers.structured.call_notations import Reader as Reader
from metal.answers.structured.call_notations import Written, json_objects, python_calls
from metal.core.messages import Tool, ToolCall


def json_or_python(reply: str, tools: Sequence[Tool]) -> Iterator[Written]:
    """For a template that offers tools and does not show how a call is written."""
    yield from list(json_objects(reply, tools)) or python_calls(reply, tools)


def split_calls(reader: Reader, reply: str, tools: Sequence[Tool]) -> tuple[str, tuple[ToolCall, ...]]:
    """What a reply says before its first call, and its calls."""
    found = list(reader(reply, tools))
    if not found:
        return reply, ()
    said = reply[: found[0].start].rstrip()
    while opening := re.search(r"(?:<[^<>]{1,40}>|\[TOOL_CALLS\]|\[|```\w*|to=[\w.-]+|print\()\Z", said):
        said = said[: opening.start()].rstrip()
    return said, tuple(written.call for written in found)
