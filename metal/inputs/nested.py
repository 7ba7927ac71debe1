"""Lists and objects in a table's cells."""

from __future__ import annotations

import ast
import json
import re
import warnings
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from metal.inputs.formats import limits
from metal.inputs.formats.values import cell_text

_OPENING = re.compile(r"""\s*(\[\s*(["'{\]]|\[\s*["'{]|[-\d.]+\s*(,|\]\s*$))|\{\s*["'])""")
_PRINTED_OBJECTS = re.compile(r"\s*\[\(?[A-Z]\w*\(\w+=.*\)\]\s*", re.DOTALL)
_TWICE_ENCODED = re.compile(r'"[\[{]+\\".*[\]}]"', re.DOTALL)
_STRING = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ITEM_KEYS = ("text", "content", "page_content", "pageContent", "passage", "passage_text", "body", "chunk")
_ITEM_WRAPPERS = ("node", "document", "kwargs", "content", "payload", "_source", "metadata")
_LIST_KEYS = (*_ITEM_KEYS, "documents", "matches", "results")


class Malformed(Exception):
    """What is wrong with a value, without the place where it was written."""


class Unusable(Exception):
    """Why a row that is well formed gives no input. It is skipped and counted."""


def parse_cell(cell: str) -> Any:
    """The list or object in a cell, as JSON or as Python prints it; any other cell as it is."""
    if _TWICE_ENCODED.fullmatch(cell):  # as Langfuse exports JSON
        with suppress(ValueError):
            cell = json.loads(cell)
    if not (_OPENING.match(cell) or _PRINTED_OBJECTS.fullmatch(cell)):
        return cell
    try:
        try:
            value = json.loads(cell, strict=False)
        except ValueError:
            value = _python_literal(cell.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Malformed("begins like a list or an object, but is not valid JSON") from None
    if limits.is_too_deep(value):
        raise Malformed(f"is nested deeper than the limit of {limits.NESTING} levels")
    return value


def _python_literal(text: str) -> Any:
    # NumPy prints no commas between items, and an inner list as array([...], dtype=object).
    tokens = rf"""({_STRING}|\}})(\s+(?=["'{{]))?|\barray(?=\()|,\s*dtype=\w+"""
    text = re.sub(tokens, lambda match: (match[1] or "") + ("," if match[2] else ""), text)
    with warnings.catch_warnings(action="ignore"):  # of unknown escapes
        return ast.literal_eval(_ObjectsAsDicts().visit(ast.parse(text, mode="eval")))


class _ObjectsAsDicts(ast.NodeTransformer):
    """`Document(page_content="a")` as a dict of its arguments and its type. Nothing is run."""

    def visit_Set(self, node: ast.Set) -> ast.expr:
        """As PostgreSQL writes an array."""
        self.generic_visit(node)
        return ast.List(node.elts)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not node.keywords:  # such as np.float32(0.5)
            return node.args[0] if len(node.args) == 1 else ast.Constant(ast.unparse(node))
        keys: list[ast.expr | None] = [ast.Constant(key) for key in ("type", *(k.arg for k in node.keywords))]
        return ast.Dict(keys, [ast.Constant(ast.unparse(node.func)), *(k.value for k in node.keywords)])


def read_items(value: Any) -> list[str]:
    """The texts of a list. A lone text or object is a list of one."""
    if isinstance(value, dict):
        values = list(value.values())
        if all(re.fullmatch(r"[A-Za-z]|\d+", str(key)) for key in value):
            value = [value[key] for key in sorted(value, key=lambda key: str(key).upper().zfill(9))]
        elif lists := [value[key] for key in _LIST_KEYS if isinstance(value.get(key), list)]:
            value = lists[0]
        elif not value.keys() & _ITEM_KEYS and all(isinstance(inner, str) for inner in values):
            value = values
    items = list(map(_without_score, value)) if isinstance(value, list | tuple) else [value]
    if len(items) == 1 and isinstance(items[0], list):  # one query's results
        items = list(map(_without_score, items[0]))
    return list(map(_item_text, items))


def _without_score(item: Any) -> Any:
    is_scored = isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[1], float)
    return item[0] if is_scored and isinstance(item[0], str | dict) else item


def _item_text(item: Any) -> str:
    if isinstance(item, list | tuple):
        raise Malformed("has a list within its list, where a text is needed")
    if not isinstance(item, dict):
        return cell_text(item, "")
    key = next((key for key in _ITEM_KEYS if isinstance(item.get(key), str)), None)
    if key is None and (inner := next(filter(None, map(item.get, _ITEM_WRAPPERS)), None)):
        with suppress(Malformed):
            return _item_text(inner)
    if key is None:
        raise Malformed(f"has an item without 'text' or 'content'; its keys are {', '.join(map(str, item))}")
    return cell_text("\n".join(str(item[part]) for part in ("title", key) if item.get(part)), "")


def read_options(items: list[str]) -> list[str]:
    """Options without letters of their own, which would stay behind when they are shuffled."""
    items = items[0].strip().splitlines() if len(items) == 1 else list(items)
    while items and not items[-1].strip():
        items.pop()
    if not 2 <= len(items) <= len(ascii_uppercase):
        raise Malformed(f'needs from 2 to 26 options, as in ["yes", "no"], but has {len(items)}')
    if not all(map(str.strip, items)):
        raise Unusable("an empty option")
    lettered = [
        re.fullmatch(rf"(?is)\s*\(?(?:{ascii_uppercase[place]}[.):]|{place + 1}[.):]\s)\s*(\S.*)", item)
        for place, item in enumerate(items)
    ]
    return [match[1] for match in lettered if match] if all(lettered) else items
