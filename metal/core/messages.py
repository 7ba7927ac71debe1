"""The parts of a conversation. They are hashable, so JSON is kept as text."""

from __future__ import annotations

from typing import Any, NamedTuple


class ToolCall(NamedTuple):
    """A model's request to run a tool."""

    name: str
    arguments: str = "{}"
    """A JSON object as the model wrote it, which may be invalid."""
    id: str = ""


class Message(NamedTuple):
    """One turn. `role` is `system`, `user`, `assistant` or `tool`."""

    role: str
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """In a tool's result, the call that it answers."""


class Tool(NamedTuple):
    """A function that the model may call."""

    name: str
    description: str = ""
    parameters: str = "{}"
    """The JSON Schema of its arguments."""


class Step(NamedTuple):
    """One use of a tool on the way to a reply. Its values are JSON's."""

    tool: str
    arguments: Any = None
    result: Any = None
    error: str | None = None
    """Why it failed. A write with an error was refused."""
    writes: bool = False
    changed: bool = False
    """METAL changed the result, or made the tool fail."""
