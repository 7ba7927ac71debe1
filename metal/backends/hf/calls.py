"""Reads tool calls in the notations that chat models are trained on.

Each reader takes a reply and the tools on offer, and yields where each call begins, and the call.
Arguments that cannot be read are passed on as they were written, so that they count as invalid.
"""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from metal.core.messages import Tool, ToolCall

Found = Iterator[tuple[int, ToolCall]]
Reader = Callable[[str, Sequence[Tool]], Found]

_NAME = r"([\w.-]+)"
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_DAMAGED_OBJECT = re.compile(
    r'\{\s*"(?:tool_)?name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters|args)"\s*:'
)
_NAME_BEFORE_JSON = re.compile(
    r"(?:\[TOOL_CALLS\]|(?:<\|channel\|>commentary )?to=functions\.|<\|tool_call_begin\|>functions\."
    rf"|<function=|<\|tool_call:begin\|>\w*<\|tool_call:name\|>){_NAME}"
)
_TAGGED_CALL = re.compile(
    rf'<function={_NAME}>|<[^\s<>/]*(?:invoke|function) name="{_NAME}">|<tool_call(?::\w+)?>{_NAME}'
)
_TAGGED_ARGUMENT = re.compile(
    r'(?s)<(?:parameter=([^>]+)|[^\s<>/]*param(?:eter)? name="([^"]+)"[^>]*'
    r"|arg_key[^>]*>([^<]+)</arg_key[^>]*>\s*<arg_value[^>]*)>"
    r"\n?(.*?)\n?</[^\s<>]*(?:param|arg_value)[^\s<>]*>"
)
_GEMMA_CALL = re.compile(rf"<\|tool_call>call:{_NAME}")
_GEMMA_QUOTE = '<|"|>'
_JSON_WORDS = {"true": True, "false": False, "null": None}


def json_objects(reply: str, _tools: Sequence[Tool]) -> Found:
    """`{"name": ..., "arguments": {...}}`, as in Qwen, Hermes, Llama 3, Granite and Mistral Nemo."""
    start = reply.find("{")
    while start >= 0:
        value, end = _json_at(reply, start)
        if value is not None:
            name = value.get("name", value.get("tool_name"))
            arguments = next((value[key] for key in _ARGUMENT_KEYS if key in value), None)
            if isinstance(name, str) and arguments is not None:
                yield start, ToolCall(name, arguments if isinstance(arguments, str) else _dumps(arguments))
        elif damaged := _DAMAGED_OBJECT.match(reply, start):
            yield start, ToolCall(damaged[1], _up_to_markup(reply[damaged.end() :]))
            end = damaged.end()
        start = reply.find("{", end)


def names_before_json(reply: str, _tools: Sequence[Tool]) -> Found:
    """A marked name and then its arguments, as in Mistral, gpt-oss and Kimi."""
    for start, name, rest in _sections(_NAME_BEFORE_JSON, reply):
        written = rest[rest.find("{") :] if "{" in rest else rest
        value, _ = _json_at(written, 0)
        yield start, ToolCall(name, _up_to_markup(written) if value is None else _dumps(value))


def tags(reply: str, tools: Sequence[Tool]) -> Found:
    """A tag for each argument, as in Qwen3-Coder, GLM, MiniMax and DeepSeek. Only the schema gives types."""
    schemas = {tool.name: json.loads(tool.parameters).get("properties") or {} for tool in tools}
    for start, name, rest in _sections(_TAGGED_CALL, reply):
        arguments = {}
        for *keys, text in _TAGGED_ARGUMENT.findall(rest):
            key = "".join(keys).strip()
            arguments[key] = _typed(text, schemas.get(name, {}).get(key))
        yield start, ToolCall(name, _dumps(arguments))


def gemma(reply: str, _tools: Sequence[Tool]) -> Found:
    """Gemma 4's JSON, which has bare keys and a token for its quotation mark."""
    for start, name, rest in _sections(_GEMMA_CALL, reply):
        written = rest.partition("<tool_call|>")[0]
        pieces = written.split(_GEMMA_QUOTE)
        pieces[::2] = [re.sub(r'([{,])\s*([^{}\[\],:"]+):', r'\1"\2":', piece) for piece in pieces[::2]]
        pieces[1::2] = map(_dumps, pieces[1::2])
        value, _ = _json_at("".join(pieces), 0)
        yield start, ToolCall(name, written if value is None else _dumps(value))


def python_calls(reply: str, _tools: Sequence[Tool]) -> Found:
    """`[name(key="value")]`, as in LFM and Llama 4."""
    if written := re.search(rf"(?s)\[{_NAME}\(.*\)\]", reply):
        try:
            calls: Any = ast.parse(written[0], mode="eval").body
            read = [
                ToolCall(ast.unparse(call.func), _dumps({k.arg: _literal(k.value) for k in call.keywords}))
                for call in calls.elts
            ]
        except (SyntaxError, ValueError, AttributeError, TypeError, RecursionError):
            read = [ToolCall(written[1], reply[written.end(1) : written.end() - 1])]
        yield from ((written.start(), call) for call in read)


def json_or_python(reply: str, tools: Sequence[Tool]) -> Found:
    """For a template that offers tools and does not show how a call is written."""
    yield from list(json_objects(reply, tools)) or python_calls(reply, tools)


READERS: tuple[Reader, ...] = (json_objects, names_before_json, tags, gemma, python_calls)


def split_calls(reader: Reader, reply: str, tools: Sequence[Tool]) -> tuple[str, tuple[ToolCall, ...]]:
    """What a reply says before its first call, and its calls."""
    found = list(reader(reply, tools))
    if not found:
        return reply, ()
    said = reply[: found[0][0]].rstrip()
    while opening := re.search(r"(?:<[^<>]{1,40}>|\[TOOL_CALLS\]|\[|```\w*|to=[\w.-]+)\Z", said):
        said = said[: opening.start()].rstrip()
    return said, tuple(call for _, call in found)


def _sections(mark: re.Pattern[str], reply: str) -> Iterator[tuple[int, str, str]]:
    """Where each call begins, its name, and the text up to the next one."""
    marks = list(mark.finditer(reply))
    ends = [*(following.start() for following in marks[1:]), len(reply)]
    for match, end in zip(marks, ends, strict=False):
        yield match.start(), "".join(match.groups("")), reply[match.end() : end]


def _json_at(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start + 1
    return value if isinstance(value, dict) else None, end


def _up_to_markup(text: str) -> str:
    return re.split(r"</\w|<\|", text, maxsplit=1)[0].strip()


def _typed(text: str, schema: Any) -> Any:
    if isinstance(schema, dict) and "string" in schema.get("type", ()):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # Some templates write a value as Python prints it.
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        return json.loads(_dumps(ast.literal_eval(text.strip())))
    return text


def _literal(node: ast.expr) -> Any:
    """A value written as JSON or as Python, since models mix the two."""

    class JsonWords(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            return ast.Constant(_JSON_WORDS[name.id]) if name.id in _JSON_WORDS else name

    return ast.literal_eval(JsonWords().visit(node))


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
