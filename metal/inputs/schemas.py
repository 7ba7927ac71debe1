"""JSON Schemas and tools, in the shapes in which providers and data sets write them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from metal.inputs.formats.grid import shown
from metal.inputs.nested import Malformed

_SHAPING_KEYWORDS = {"type", "properties", "items", "$ref", "anyOf", "oneOf", "allOf", "enum", "required"}
_PYTHON_TYPES = {
    **{"dict": "object", "list": "array", "tuple": "array", "float": "number"},
    **{"int": "integer", "str": "string", "bool": "boolean"},
}


def read_schema(value: Any) -> dict[str, Any]:
    """A JSON Schema, bare or as OpenAI's `response_format` wraps it."""
    for wrapper in ("response_format", "json_schema", "schema"):
        if isinstance(value, Mapping) and isinstance(value.get(wrapper), Mapping):
            value = value[wrapper]
    if not isinstance(value, Mapping) or not value.keys() & _SHAPING_KEYWORDS:
        raise Malformed('is not a JSON Schema, such as {"type": "object", "properties": {...}}')
    return _copied_schema(value)


def read_tools(value: Any) -> list[dict[str, Any]]:
    """Tools, wrapped or bare, as dicts of `name`, `description` and `parameters`."""
    if isinstance(value, Mapping):
        value = value.get("tools") or value.get("functions") or value.get("function_declarations") or [value]
    if not isinstance(value, list | tuple):
        raise Malformed('is not a list of tools, such as [{"name": ..., "parameters": {...}}]')
    tools: dict[str, dict[str, Any]] = {}
    for number, item in enumerate(value, 1):
        tool = item.get("function", item) if isinstance(item, Mapping) else None
        name = tool.get("name") if isinstance(tool, Mapping) else None
        if tool is None or not isinstance(name, str) or not name.strip():
            raise Malformed(f"has a tool, number {number}, without a 'name'")
        if name in tools:
            raise Malformed(f"has two tools called {shown(name)}")
        given = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema") or {}
        if not isinstance(given, Mapping) or (given and not given.keys() & _SHAPING_KEYWORDS):
            raise Malformed(f"has a tool, {shown(name)}, whose 'parameters' are not a JSON Schema")
        parameters = _copied_schema(given or {"type": "object", "properties": {}})
        if parameters.get("type", "object") != "object":
            raise Malformed(f"has a tool, {shown(name)}, whose 'parameters' are not of the type 'object'")
        description = str(tool.get("description") or "")
        tools[name] = {"name": name, "description": description, "parameters": parameters}
    return list(tools.values())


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
    import jsonschema

    schema = json.loads(text)
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        return f"at {error.json_path}, {error.message:.200}"
    return None


def _copied_schema(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        schema: dict[str, Any] = json.loads(json.dumps(dict(given), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise Malformed(f"holds a value that JSON cannot ({error})") from None
    if not isinstance(schema.get("$schema", ""), str):
        raise Malformed("has a '$schema' that is not a text")
    for part in _subschemas(schema):
        if isinstance(kind := part.get("type"), str):
            part["type"] = _PYTHON_TYPES.get(kind.lower(), kind.lower())
            if part["type"] == "any":
                del part["type"]
        for target in (part.get(key) for key in ("$ref", "$dynamicRef", "$recursiveRef")):
            if isinstance(target, str) and not _resolves(schema, target):
                raise Malformed(
                    f"refers to {shown(target)}, which is not within it. Put that part in '$defs'"
                )
    return schema


def _subschemas(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _subschemas(item)
    elif isinstance(value, dict):
        yield value
        for key, inner in value.items():
            if key in ("properties", "$defs", "definitions") and isinstance(inner, dict):
                yield from _subschemas(list(inner.values()))
            elif key not in ("const", "default", "enum", "examples"):
                yield from _subschemas(inner)


def _resolves(schema: Any, target: str) -> bool:
    """Whether a reference stays within the schema. A validator would fetch any other."""
    start, *steps = unquote(target).split("/")
    for step in steps:
        within = dict(enumerate(schema)) if isinstance(schema, list) else schema
        if not isinstance(within, dict):
            return False
        schema = {str(key): inner for key, inner in within.items()}.get(
            step.replace("~1", "/").replace("~0", "~")
        )
    return start == "#" and isinstance(schema, dict | bool)
