"""JSON Schemas as the providers read them, which is not quite as the jsonschema package does."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time
from fractions import Fraction
from functools import cache
from math import inf
from typing import Any

OPTIONS = "x-options"
"""The keyword under which a schema keeps what was declared beside it, such as `strict`.

Within the schema, these reach the cache key and stored runs, and survive any edit of a tool.
"""
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "default", "enum", "examples", OPTIONS)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ON_THE_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def split_options(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A schema as a model should get it, and what was declared beside it."""
    schema = json.loads(text)
    return schema, schema.pop(OPTIONS, {})


def subschemas(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from subschemas(item)
    elif isinstance(value, dict):
        yield value
        for key, inner in value.items():
            if key in _BY_NAME and isinstance(inner, dict):
                yield from subschemas(list(inner.values()))
            elif key not in _DATA:
                yield from subschemas(inner)


def validator_of(schema: Mapping[str, Any]) -> Any:
    """A jsonschema validator. It fetches no remote reference. Raises `SchemaError` for an invalid schema."""
    from referencing import Registry

    standard = _without_nullable(schema)
    draft = _draft_of(standard)
    # After a reference to the root, jsonschema would go back to its own validator for that draft.
    standard.pop("$schema", None)
    return _extended(draft)(standard, registry=Registry(), format_checker=_value_formats())


def schema_problem(schema: Mapping[str, Any]) -> str | None:
    """Why no value could be validated against it."""
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

    try:
        validator = validator_of(schema)
    except SchemaError as error:
        return f"at {error.json_path}, {error.message:.200}"
    try:
        return _reference_problem(validator)
    except Unresolvable as error:
        return f"it refers to {error.ref!r:.80}, which is not within it. Put that part in '$defs'"


def _without_nullable(schema: Mapping[str, Any]) -> dict[str, Any]:
    """`nullable` is how OpenAPI 3.0 and Gemini permit a null."""
    copy: dict[str, Any] = json.loads(json.dumps(schema))
    for part in list(subschemas(copy)):
        if part.get("nullable") is not True:
            continue
        if part.keys().isdisjoint((*_REFERENCES, *_ON_THE_SAME_VALUE, "const")):
            if isinstance(part.get("type"), str) and part["type"] != "null":
                part["type"] = [part["type"], "null"]
            if isinstance(part.get("enum"), list) and None not in part["enum"]:
                part["enum"].append(None)
        else:
            rules = {
                key: part.pop(key) for key in list(part) if key not in ("$defs", "definitions", "$schema")
            }
            part["anyOf"] = [rules, {"type": "null"}]
    return copy


def _draft_of(schema: dict[str, Any]) -> Any:
    """The draft that it names, or else the newest in which it is valid."""
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    errors = []
    for usual in (Draft202012Validator, Draft7Validator, Draft4Validator):
        draft: Any = validator_for(schema, usual)
        try:
            draft.check_schema(schema, format_checker=_schema_formats())
        except SchemaError as error:
            errors.append(error)
        else:
            return draft
    raise errors[0]


def _reference_problem(validator: Any) -> str | None:
    from referencing import Registry
    from referencing.jsonschema import specification_with

    specification = specification_with(validator.ID_OF(validator.META_SCHEMA))
    root = specification.create_resource(validator.schema)
    waiting = [(root, Registry().resolver_with_root(root))]
    while waiting:
        resource, resolver = waiting.pop()
        if _is_circular(resource.contents, resolver, ()):
            return "a '$ref' in it leads only back to itself"
        waiting += ((inner, resolver.in_subresource(inner)) for inner in resource.subresources())
    for part in subschemas(validator.schema):
        for pattern in part.get("patternProperties", ()):
            try:
                re.compile(pattern)
            except re.error as error:
                return f"'patternProperties' takes only Python's patterns, and {pattern!r:.80} has a {error}"
    return None


def _is_circular(schema: Any, resolver: Any, trail: tuple[int, ...]) -> bool:
    """Whether validation would come back to a schema without having gone deeper into the value."""
    if isinstance(schema, list):
        return any(_is_circular(item, resolver, trail) for item in schema)
    if not isinstance(schema, dict):
        return False
    if id(schema) in trail:
        return True
    trail += (id(schema),)
    for target in (resolver.lookup(schema[key]) for key in _REFERENCES if isinstance(schema.get(key), str)):
        if _is_circular(target.contents, target.resolver, trail):
            return True
    nested = [schema.get(key) for key in _ON_THE_SAME_VALUE]
    return _is_circular(nested, resolver, trail)


@cache
def _extended(draft: Any) -> Any:
    import regex
    from jsonschema import ValidationError
    from jsonschema.validators import extend

    def multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
        # In decimal, as they were written: in binary, 19.99 is no multiple of 0.01.
        is_finite = validator.is_type(value, "number") and abs(value) < inf
        if is_finite and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not regex.search(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    return extend(draft, {"multipleOf": multiple_of, "pattern": pattern})  # type: ignore[no-untyped-call]


@cache
def _schema_formats() -> Any:
    """Patterns are JavaScript's. Unlike `re`, the regex package reads its `\\p{L}` and `(?<name>...)`."""
    import regex
    from jsonschema import FormatChecker

    checker = FormatChecker(())
    checker.checks("regex", regex.error)(_parsed_by(regex.compile))
    return checker


@cache
def _value_formats() -> Any:
    from jsonschema import FormatChecker

    checker = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
    # The standard demands a time zone, but applications such as pydantic's do not.
    checker.checks("date-time", ValueError)(_parsed_by(datetime.fromisoformat))
    checker.checks("time", ValueError)(_parsed_by(time.fromisoformat))
    return checker


def _parsed_by(parse: Callable[[str], object]) -> Callable[[object], bool]:
    return lambda value: not isinstance(value, str) or parse(value) is not None
