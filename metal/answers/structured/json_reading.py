"""Finds the JSON in a reply as models write it: fenced, after a sentence, or slightly broken."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

_DEEPEST = 100
_LONGEST_REPAIRED = 50_000
_OPENING = r"""\{\s*(?:["'“}]|/[/*]|[\w-]+\s*:)|\[\s*(?:["'{\[\]\d-]|true|false|null)"""
_TOKEN = r"""(?s)"(?:[^"\\]|\\.)*"|```|[{}\[\]"]"""
STRING = r""""(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'"""
_CALCULATION = STRING + r"""|(?<=:) *([-$€£(]*\d(?:[^\n"'{}\[\],/#]|,(?=\d)|/(?![/*]))*)"""
_ENDS_WITH_A_VALUE = r"""(?:["'}\]\d]|true|false|null)\s*$"""


class Found(NamedTuple):
    """One JSON value in a reply."""

    value: Any
    repaired: bool = False
    """A JSON parser would have refused it."""
    unclosed: bool = False


def find_json(text: str) -> list[Found]:
    """The objects and arrays in a text, the likeliest answer first."""
    ranked, valid = [], set()
    for start, end, found in reversed(list(_scan(text))):
        line_before = text[text.rfind("\n", 0, start) + 1 : start].strip()
        line_after = text[end:].partition("\n")[0].strip(" \t\r`.")
        stands_alone = not line_after and (not line_before or line_before.endswith((":", "`", "json")))
        # Within a sentence, [1] is a citation and {} a manner of speaking.
        if stands_alone or _holds_text(found.value):
            fenced = re.search(r"(?i)``` ?(?:json\w?)?\s*$", text[max(0, start - 20) : start]) is not None
            # A model that follows broken JSON with valid JSON has corrected itself.
            stands = not (found.repaired and (fenced, stands_alone) in valid)
            ranked.append(((fenced, stands_alone, stands, _size(found.value), start), found))
            if not found.repaired:
                valid.add((fenced, stands_alone))
    return [found for _, found in sorted(ranked, key=lambda entry: entry[0], reverse=True)]


def canonical_json(value: Any) -> str:
    """One spelling for values that differ only in key order, or as 12 does from 12.0."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def parse_json(text: str) -> Found | None:
    """The text as one valid JSON value."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return Found(value) if _is_shallow(value) else None


def _number(spelling: str) -> float:
    number = float(spelling)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_refuse)


def _scan(text: str) -> Iterator[tuple[int, int, Found]]:
    """Outermost values only, so that a part of a broken object is never taken for the whole."""
    opening, end = re.compile(_OPENING), 0
    while match := opening.search(text, end):
        start = match.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
            found = Found(value) if _is_shallow(value) else None
        except (ValueError, RecursionError):
            end, closed = _extent(text, start)
            found = _repair(text[start:end], closed)
        if found:
            yield start, end, found


def _extent(text: str, start: int) -> tuple[int, bool]:
    """Where a broken value ends, and whether its brackets close."""
    depth = 0
    for token in re.compile(_TOKEN).finditer(text, start):
        if token[0] == "```":
            return token.start(), False
        if token[0] == '"':
            # A stray quotation mark has put strings and brackets out of step.
            last = text.rfind("}" if text[start] == "{" else "]", start)
            if last > start and not re.search(r'"\s*:', text[last:]):
                return last + 1, True
            break
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return token.end(), True
    return len(text), False


def _repair(broken: str, closed: bool) -> Found | None:
    """Slips of syntax are mended. What breaks off in the middle of a value is not."""
    open_string = len(re.findall(r'(?<!\\)"', broken)) % 2
    if not closed and (open_string or not re.search(_ENDS_WITH_A_VALUE, broken)):
        return None
    with suppress(ValueError, RecursionError):
        # Raw line breaks in strings are by far the commonest slip, and need no guessing.
        return _as_repaired(json.loads(broken, strict=False, parse_constant=lambda _: None), closed)
    if len(broken) > _LONGEST_REPAIRED or not re.search(r"""["':]|^[\d\s.,\[\]-]+$""", broken):
        return None
    import json_repair

    try:
        value = json_repair.loads(re.sub(_CALCULATION, _quoted, broken), skip_json_loads=True)
    except (ValueError, RecursionError):
        return None
    is_same_shape = isinstance(value, dict if broken[0] == "{" else list)
    return _as_repaired(value, closed) if value and is_same_shape else None


def _quoted(match: re.Match[str]) -> str:
    """Of `6 * 100 = 600` or `$1,250`, the library would keep only the first number."""
    bare = (match[1] or "").strip()
    return json.dumps(bare) if bare and not parse_json(bare) else match[0]


def _as_repaired(value: Any, closed: bool) -> Found | None:
    found = parse_json(json.dumps(value))
    return Found(found.value, True, not closed) if found else None


def _children(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        if not (level := [child for parent in level for child in _children(parent)]):
            return True
    return False


def _size(value: Any) -> int:
    return 1 + sum(map(_size, _children(value)))


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value)
    return isinstance(value, str) or any(map(_holds_text, _children(value)))
