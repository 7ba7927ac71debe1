"""Reads the tool calls of a reply: the native ones, or those that make up its whole text."""

from __future__ import annotations

import json
import re
from keyword import kwlist
from typing import Any, NamedTuple

from metal.answers.structured.json_reading import STRING, find_json, parse_json
from metal.core.extension.backend import Reply

_MARK = r"(?i)<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>"
_WRAPPING = rf"{_MARK}|</tool_call>|^```\w*|```$"
_OPENS_A_CALL = r"""\[?\s*(?:([\w.]+)\(|\{\s*"(?:name|tool)"\s*:\s*"([^"]+)")"""
# An argument may have a name that Python reserves, as in `from=1`.
_STRING_OR_RESERVED = rf"({STRING})|\b(?=(?:{'|'.join(kwlist)})\s*=)"
_ESCAPE = "_reserved_"
_CONSTANTS = {"true": True, "false": False, "null": None}


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any] | None
    """None if they are no JSON object."""
    repaired: bool = False


def calls_in(text: str, reply: Reply) -> list[Call]:
    if reply.tool_calls:
        return [_call(call.name, call.arguments) for call in reply.tool_calls]
    bare = _bare(text)
    return _written_as_json(bare) or _written_as_python(bare)


def attempted_tool(text: str) -> str | None:
    """The name with which a text opens, if it opens as a call does."""
    opening = re.match(_OPENS_A_CALL, _bare(text))
    return opening and (opening[1] or opening[2])


def _bare(text: str) -> str:
    """Without the marks around calls, and without any words before the first mark."""
    marked = re.search(_MARK, text)
    return re.sub(_WRAPPING, "\n", text[marked.start() :] if marked else text).strip()


def _call(name: str, arguments: Any) -> Call:
    if not isinstance(arguments, str):
        return Call(name, arguments if isinstance(arguments, dict) else None if arguments else {})
    if arguments.strip() in ("", "null"):
        return Call(name, {})
    found = parse_json(arguments) or next(iter(find_json(arguments)), None)
    if found is None or found.unclosed or not isinstance(found.value, dict):
        return Call(name, None)
    return Call(name, found.value, found.repaired)


def _written_as_json(text: str) -> list[Call]:
    if not (text.startswith(("{", "[")) and text.endswith(("}", "]"))):
        return []
    calls = []
    for found in find_json(text):
        value = found.value.get("tool_calls", found.value) if isinstance(found.value, dict) else found.value
        for entry in value if isinstance(value, list) else [value]:
            call = _from_object(entry)
            if call is None:
                return []
            calls.append(call._replace(repaired=call.repaired or found.repaired))
    return calls


def _from_object(entry: Any) -> Call | None:
    if not isinstance(entry, dict):
        return None
    if isinstance(entry.get("function"), dict):
        entry = entry["function"]
    name = entry.get("name") or entry.get("tool") or entry.get("function")
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in entry]
    if not isinstance(name, str) or not (keys or len(entry) == 1):
        return None
    return _call(name, entry[keys[0]] if keys else {})


def _written_as_python(text: str) -> list[Call]:
    """As in `[find(city="Oslo")]`, which Llama and Gemma models write. It is parsed, and never run."""
    if not (re.match(r"\[?\s*[\w.]+\(", text) and text.endswith((")", "]"))):
        return []
    import ast
    import warnings

    class Constants(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return ast.Constant(_CONSTANTS.get(node.id, node.id))

    text = re.sub(_STRING_OR_RESERVED, lambda match: match[1] or _ESCAPE, text)
    try:
        with warnings.catch_warnings(action="ignore"):
            lines = [ast.parse(line, mode="eval").body for line in re.split(r"(?<=[)\]])\n+(?=\[?\w)", text)]
        nodes = [node for line in lines for node in (line.elts if isinstance(line, ast.List) else [line])]
        calls = []
        for node in nodes:
            if not isinstance(node, ast.Call) or node.args:
                return []
            arguments = {
                str(word.arg).removeprefix(_ESCAPE): ast.literal_eval(Constants().visit(word.value))
                for word in node.keywords
            }
            calls.append(_call(ast.unparse(node.func), json.dumps(arguments)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []
    return calls
