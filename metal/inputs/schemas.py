"""JSON Schemas and tools, in the shapes in which providers and data sets write them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from metal.inputs.formats.grid import shown
from metal.inputs.nested import Malformed
from metal.support.json_schema import OPTIONS, schema_problem, subschemas

_SHAPING_KEYWORDS = {"type", "properties", "items", "$ref", "anyOf", "oneOf", "allOf", "enum", "required"}
_PYTHON_TYPES = {
    **{"dict": "object", "list": "array", "tuple": "array", "float": "number"},
    **{"int": "integer", "str": "string", "bool": "boolean"},
}
_TOOL_LISTS = ("tools", "functions", "function_declarations", "functionDeclarations", "toolConfig")
_PARAMETERS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def read_schema(value: Any) -> dict[str, Any]:
    """A JSON Schema, bare or as OpenAI's `response_format` and `text.format` wrap it."""
    beside: Mapping[str, Any] = {}
    for wrapper in ("response_format", "text", "format", "json_schema", "schema"):
        if isinstance(value, Mapping) and isinstance(value.get(wrapper), Mapping):
            beside, value = value, value[wrapper]
    if not isinstance(value, Mapping) or not value.keys() & _SHAPING_KEYWORDS:
        raise Malformed('is not a JSON Schema, such as {"type": "object", "properties": {...}}')
    # Every wrapper has a name, and that alone is not worth new cache keys.
    if beside.get("strict") or beside.get("description"):
        options = {key: beside[key] for key in ("name", "description", "strict") if beside.get(key)}
        value = {**value, OPTIONS: options}
    return _copied_schema(value)


def read_tools(value: Any) -> list[dict[str, Any]]:
    """Tools, wrapped or bare, as dicts of `name`, `description` and `parameters`."""
    if not isinstance(value, Mapping | list | tuple):
        raise Malformed('is not a list of tools, such as [{"name": ..., "parameters": {...}}]')
    tools: dict[str, dict[str, Any]] = {}
    for number, item in enumerate(_declarations(value), 1):
        tool = item.get("function", item.get("toolSpec", item)) if isinstance(item, Mapping) else None
        name = tool.get("name") if isinstance(tool, Mapping) else None
        if tool is None or not isinstance(name, str) or not name.strip():
            raise Malformed(f"has a tool, number {number}, without a 'name'")
        if name in tools:
            raise Malformed(f"has two tools called {shown(name)}")
        description = str(tool.get("description") or "")
        tools[name] = {"name": name, "description": description, "parameters": _parameters(name, tool)}
    return list(tools.values())


def _declarations(value: Any) -> list[Any]:
    """The tools in any lists and wrappers. Gemini has a list of wrappers, each with a list."""
    if isinstance(value, list | tuple):
        return [tool for item in value for tool in _declarations(item)]
    for key in _TOOL_LISTS if isinstance(value, Mapping) else ():
        if value.get(key):
            return _declarations(value[key])
    return [value]


def _parameters(name: str, tool: Mapping[str, Any]) -> dict[str, Any]:
    given: Any = next(filter(None, map(tool.get, _PARAMETERS)), {})
    if isinstance(given, Mapping):
        given = given.get("json", given)  # Bedrock
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    if not isinstance(given, Mapping) or (given and not given.keys() & _SHAPING_KEYWORDS):
        raise Malformed(f"has a tool, {shown(name)}, whose 'parameters' are not a JSON Schema")
    parameters = _copied_schema(given or {"type": "object", "properties": {}})
    if parameters.get("type", "object") != "object":
        raise Malformed(f"has a tool, {shown(name)}, whose 'parameters' are not of the type 'object'")
    if tool.get("strict") is True:
        parameters[OPTIONS] = {"strict": True}
    return parameters


def check_schema(schema: Mapping[str, Any]) -> None:
    """Check against the JSON Schema standard. It is a step of its own, since the import is slow."""
    if problem := _problem(json.dumps(schema)):
        raise Malformed(f"is not a valid JSON Schema: {problem}")


def check_tools(tools: list[dict[str, Any]]) -> None:
    for tool in tools:
        if problem := _problem(json.dumps(tool["parameters"])):
            raise Malformed(f"has a tool, {shown(tool['name'])}, with invalid 'parameters': {problem}")


@lru_cache(maxsize=4096)
def _problem(text: str) -> str | None:
    return schema_problem(json.loads(text))


def _copied_schema(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        schema: dict[str, Any] = json.loads(json.dumps(dict(given), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise Malformed(f"holds a value that JSON cannot ({error})") from None
    if not isinstance(schema.get("$schema", ""), str):
        raise Malformed("has a '$schema' that is not a text")
    if not isinstance(schema.get(OPTIONS, {}), dict):
        raise Malformed(f"has an '{OPTIONS}' that is not an object")
    for part in subschemas(schema):
        if isinstance(kind := part.get("type"), str):
            part["type"] = _PYTHON_TYPES.get(kind.lower(), kind.lower())
            if part["type"] == "any":
                del part["type"]
    # Here too, since a stored task gets no `check_schema`, and a bad reference fails only when it is used.
    has_references = any(key.lower().endswith("ref") for part in subschemas(schema) for key in part)
    if has_references:
        check_schema(schema)
    return schema
