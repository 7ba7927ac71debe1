"""The notations in which models write tool calls as text.

Each reader takes a text and the tools on offer, and yields each call with the span that it has read.
Arguments that cannot be read are passed on as they were written, so that they count as invalid.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from keyword import kwlist
from typing import Any, NamedTuple

from metal.answers.structured.json_reading import STRING, parse_json, scan_json
from metal.core.messages import Tool, ToolCall


class Written(NamedTuple):
    start: int
    end: int
    call: ToolCall
    repaired: bool = False


Reader = Callable[[str, Sequence[Tool]], Iterator[Written]]

_NAME = r"([\w.-]++)"
_NAME_KEYS = ("name", "tool_name", "tool", "function", "action", "recipient_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input", "tool_input", "params")
_BOOKKEEPING = frozenset(("id", "type", "index", "call_id", "tool_call_id", "thought", "reasoning"))
_DAMAGED_OBJECT = re.compile(
    r'\{\s*+"(?:tool_)?name"\s*+:\s*+"([^"]+)"\s*+,\s*+"(?:arguments|parameters|args)"\s*+:'
)
_NAME_BEFORE_JSON = re.compile(
    r"(?:\[TOOL_CALLS\]|(?:<\|channel\|>commentary )?to=functions\.|<\|tool_call_begin\|>functions\."
    r"|<function=|<\|tool_call:begin\|>\w*<\|tool_call:name\|>"
    r"|<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?"
    rf"|(?m:^)Action: *+(?=[\w.-]++\s++Action Input:)){_NAME}"
)
_BEFORE_ARGUMENTS = re.compile(
    r"(?:\s|>|:\d++|<[^<>]{1,40}>|\[CALL_ID\]\w++|\[ARGS\]|```|json|commentary|Action Input:)*+"
)
_TAGGED_CALL = re.compile(
    rf'<function={_NAME}>|<[^\s<>/]{{0,40}}(?:invoke|function) name="{_NAME}">'
    rf"|<tool_call(?::\w+)?>{_NAME}(?!\()"
)
_TAGGED_ARGUMENT = re.compile(
    r"(?s)(?:\s|<[^\s<>=]{1,40}>(?=\s*+<))*+"
    r'<(?:parameter=([^>]+)|[^\s<>/]*param(?:eter)? name="([^"]+)"[^>]*'
    r"|arg_key[^>]*>([^<]+)</arg_key[^>]*>\s*<arg_value[^>]*)>"
    r"\n?(.*?)\n?</[^\s<>]{0,40}(?:param|arg_value)[^\s<>]*>"
)
_GEMMA_CALL = re.compile(rf"<\|tool_call>call:{_NAME}")
_GEMMA_QUOTE = '<|"|>'
# A call opens a line or a list, or follows markup or another call.
_PYTHON_CALL = re.compile(r"(?m)(?:^[ \t]*+(?:print\()?|[\[>]|(?<=\)),\s*+)([^\W\d][\w.]*+)\(")
_BRACKET = re.compile(rf"{STRING}|([()])")
# An argument may have a name that Python reserves, as in `from=1`.
_STRING_OR_RESERVED = rf"({STRING})|\b(?=(?:{'|'.join(kwlist)})\s*=)"
_ESCAPE = "_reserved_"
_JSON_WORDS = {"true": True, "false": False, "null": None}


def json_objects(text: str, tools: Sequence[Tool]) -> Iterator[Written]:
    """`{"name": ..., "arguments": {...}}`, as in Qwen, Hermes, Llama 3, Granite and Mistral Nemo."""
    for start, end, found in scan_json(text):
        if (not found or found.repaired) and (damaged := _DAMAGED_OBJECT.match(text, start)):
            arguments = _up_to_markup(text[damaged.end() : end])
            yield Written(start, damaged.end() + len(arguments), ToolCall(damaged[1], arguments.strip()))
        elif found and not found.unclosed:
            calls = _calls_in(found.value, tools)
            if not found.repaired or {call.name for call in calls} <= {tool.name for tool in tools}:
                yield from (Written(start, end, call, found.repaired) for call in calls)


def names_before_json(text: str, _tools: Sequence[Tool]) -> Iterator[Written]:
    """A marked name and then its arguments, as in Mistral, gpt-oss, Kimi, DeepSeek and ReAct prompts."""
    for mark, rest in _sections(_NAME_BEFORE_JSON, text):
        lead = _BEFORE_ARGUMENTS.match(rest)
        piece = next(scan_json(rest), None)
        if lead and piece and piece.start == lead.end():
            written = _up_to_markup(rest[piece.start : piece.end])
            arguments = _dumps(found.value) if (found := parse_json(written)) else written.strip()
            yield Written(mark.start(), mark.end() + piece.start + len(written), ToolCall(mark[1], arguments))
        elif not mark[0].startswith("<function="):
            written = _up_to_markup(rest)
            yield Written(mark.start(), mark.end() + len(written), ToolCall(mark[1], written.strip()))


def tags(text: str, tools: Sequence[Tool]) -> Iterator[Written]:
    """A tag for each argument, as in Qwen3-Coder, GLM, MiniMax and DeepSeek. Only the schema gives types."""
    schemas = {tool.name: json.loads(tool.parameters).get("properties") or {} for tool in tools}
    for mark, rest in _sections(_TAGGED_CALL, text):
        name, end = "".join(mark.groups("")), 0
        arguments: dict[str, Any] = {}
        while argument := _TAGGED_ARGUMENT.match(rest, end):
            key = "".join(argument.groups("")[:3]).strip()
            if key in arguments:
                break
            arguments[key], end = _typed(argument[4], schemas.get(name, {}).get(key)), argument.end()
        if arguments or re.match(r"\s*+(?:</|$)", rest):
            yield Written(mark.start(), mark.end() + end, ToolCall(name, _dumps(arguments)))


def gemma(text: str, _tools: Sequence[Tool]) -> Iterator[Written]:
    """Gemma 4's JSON, which has bare keys and a token for its quotation mark."""
    for mark, rest in _sections(_GEMMA_CALL, text):
        written = rest.partition("<tool_call|>")[0]
        pieces = written.split(_GEMMA_QUOTE)
        pieces[::2] = [re.sub(r'([{,])\s*+([^{}\[\],:"]++):', r'\1"\2":', piece) for piece in pieces[::2]]
        pieces[1::2] = map(_dumps, pieces[1::2])
        found = parse_json("".join(pieces))
        call = ToolCall(mark[1], _dumps(found.value) if found else written)
        yield Written(mark.start(), mark.end() + len(written), call)


def python_calls(text: str, tools: Sequence[Tool]) -> Iterator[Written]:
    """`[name(key="value")]`, as in LFM, Llama 4 and Gemini's code. It is parsed, and never run."""
    offered, end = {tool.name for tool in tools}, 0
    while mark := _PYTHON_CALL.search(text, end):
        name, end = mark[1].removeprefix("default_api."), _closing(text, mark.end())
        written = text[mark.end() - 1 : end]
        arguments = _keywords(written)
        # Other code, and words such as "note(s)", are no calls.
        if name in offered or (arguments is not None and (arguments or mark[0][0] in "[,")):
            call = ToolCall(name, written if arguments is None else _dumps(arguments))
            yield Written(mark.start(1), end, call)


READERS: tuple[Reader, ...] = (json_objects, names_before_json, tags, gemma, python_calls)


def written_calls(text: str, tools: Sequence[Tool]) -> Iterator[Written]:
    """The calls in any notation. What looks like a call within another's arguments is none."""
    found = (written for reader in READERS for written in reader(text, tools))
    span = (0, 0)
    for written in sorted(found, key=lambda written: written.start):
        if written.start >= span[1] or written[:2] == span:
            span = (written.start, written.end)
            yield written


def _calls_in(value: Any, tools: Sequence[Tool]) -> list[ToolCall]:
    """The calls that a JSON value consists of; none if it holds anything else."""
    if isinstance(value, list):
        each = [_calls_in(item, tools) for item in value]
        return [call for calls in each for call in calls] if all(each) else []
    if not isinstance(value, dict):
        return []
    own = {key: inner for key, inner in value.items() if key not in _BOOKKEEPING}
    for key in ("tool_calls", "function", "function_call", "tool_call"):
        if isinstance(own.get(key), dict | list) and own.keys() <= {key, "role", "content"}:
            return _calls_in(own[key], tools)
    name = next((own.pop(key) for key in _NAME_KEYS if key in own), None)
    arguments = next((own.pop(key) or {} for key in _ARGUMENT_KEYS if key in own), None)
    if own or not isinstance(name, str) or (arguments is None and all(tool.name != name for tool in tools)):
        return []
    return [ToolCall(name, arguments if isinstance(arguments, str) else _dumps(arguments or {}))]


def _sections(mark: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Where each call begins, and the text up to the next one."""
    marks = list(mark.finditer(text))
    ends = [*(following.start() for following in marks[1:]), len(text)]
    for match, end in zip(marks, ends, strict=False):
        yield match, text[match.end() : end]


def _up_to_markup(text: str) -> str:
    return text if parse_json(text) else re.split(r"</\w|<[|｜]", text, maxsplit=1)[0]


def _typed(text: str, schema: Any) -> Any:
    if isinstance(schema, dict) and "string" in schema.get("type", ()):
        return text
    if found := parse_json(text):
        return found.value
    # Some templates write a value as Python prints it.
    return (_keywords(f"(value={text.strip()})", names=False) or {}).get("value", text)


def _closing(text: str, start: int) -> int:
    depth = 1
    for token in _BRACKET.finditer(text, start):
        depth += (token[1] == "(") - (token[1] == ")")
        if not depth:
            return token.end()
    return len(text)


def _keywords(written: str, names: bool = True) -> dict[str, Any] | None:
    """`(key=value, ...)`, with values in JSON or Python, which models mix. `names` allows bare words."""

    class Words(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            is_known = names or node.id in _JSON_WORDS
            return ast.Constant(_JSON_WORDS.get(node.id, node.id)) if is_known else node

    source = "f" + re.sub(_STRING_OR_RESERVED, lambda match: match[1] or _ESCAPE, written)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):
            call = ast.parse(source, mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            read = {
                str(k.arg).removeprefix(_ESCAPE): ast.literal_eval(Words().visit(k.value))
                for k in call.keywords
            }
            if len(read) == len(call.keywords) and (names or len(read) == 1):
                return dict(json.loads(_dumps(read)))
    return None


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
