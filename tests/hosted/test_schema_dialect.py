"""Schemas are read as the providers read them."""

import pytest

from metal.inputs.nested import Malformed
from metal.inputs.schemas import check_schema, read_schema, read_tools
from metal.support.json_schema import validator_of

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TREE = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "properties": {"price": {"multipleOf": 0.01}, "parts": {"items": {"$ref": "#"}}},
}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": "number", "multipleOf": 0.01}, [19.99, 3, 1e22], [19.995]),
        (TREE, [{"parts": [{"price": 19.99}]}], [{"parts": [{"price": 0.001}]}]),
        ({"type": "STRING", "enum": ["a"], "nullable": True}, [None, "a"], ["b", 1]),
        ({"$ref": "#/$defs/n", "nullable": True, "$defs": {"n": {"type": "number"}}}, [None, 1], ["1"]),
        ({"type": "string", "nullable": False}, ["a"], [None]),
        ({"type": "string", "pattern": r"^\p{L}+ (?<year>\d{4})$"}, ["Åse 2026"], ["4 2026"]),
        ({"type": "array", "items": [{"type": "string"}, {"type": "number"}]}, [["a", 1]], [[1, "a"]]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, [1], [0]),
        ({"type": "string", "format": "date"}, ["2026-02-28"], ["tomorrow", "2026-02-30"]),
        ({"type": "string", "format": "date-time"}, ["2026-02-28T10:00:00Z", "2026-02-28T10:00"], ["noon"]),
        ({"type": "string", "format": "our-own"}, ["anything"], [1]),
        ({"$ref": "#n", "$defs": {"n": {"$anchor": "n", "type": "number"}}}, [1], ["1"]),
    ],
)
def test_values_are_validated(schema, valid, invalid):
    schema = read_schema(schema)
    check_schema(schema)
    validator = validator_of(schema)
    assert [value for value in valid + invalid if validator.is_valid(value)] == valid


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"$ref": "#"}, "back to itself"),
        ({"properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}]}}}, "back to itself"),
        ({"properties": {"a": {"$id": "inner", "$ref": "#/$defs/n"}}, "$defs": {"n": {}}}, "not within it"),
        ({"$ref": "http://127.0.0.1:9/schema.json"}, "not within it"),
        ({"$ref": "#missing"}, "not within it"),
        ({"type": "string", "pattern": "("}, "is not a 'regex'"),
        ({"type": "object", "patternProperties": {r"\p{L}": {}}}, "only Python's patterns"),
    ],
)
def test_a_schema_that_could_not_be_used_is_refused_at_once(schema, message):
    with pytest.raises(Malformed, match=message):
        check_schema(read_schema(schema))


@pytest.mark.parametrize(
    "declared",
    [
        [{"functionDeclarations": [{"name": "weather", "parametersJsonSchema": CITY}]}],
        {"tools": [{"function_declarations": [{"name": "weather", "parameters_json_schema": CITY}]}]},
        {"toolConfig": {"tools": [{"toolSpec": {"name": "weather", "inputSchema": {"json": CITY}}}]}},
        [{"name": "weather", "parameters": '{"type": "object", "properties": {"city": {"type": "string"}}}'}],
    ],
)
def test_no_providers_tool_loses_its_arguments(declared):
    assert read_tools(declared) == [{"name": "weather", "description": "", "parameters": CITY}]
