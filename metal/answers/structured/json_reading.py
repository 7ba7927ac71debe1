"""Finds the JSON in a reply as models write it: fenced, after a sentence, or slightly broken."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

_DEEPEST = 100
# The library takes quadratic time where quotation marks are out of step.
_LONGEST_REPAIRED = 12_000
_OPENING = r"""\{\s*+(?:["'“}]|/[/*]|[\w-]++\s*+[:：])|\[\s*+(?:["'{\[\]\d-]|true|false|null)"""
_TOKEN = r"""(?s)"(?:[^"\\]|\\.)*+"|```|[{}\[\]"]"""
STRING = r""""(?:[^"\\]|\\.)*+"|(?<!\w)'(?:[^'\\]|\\.)*+'"""
_CALCULATION = STRING + r"""|(?<=:) *+([-$€£(]*+\d(?:[^\n"'{}\[\],/#]|,(?=\d)|/(?![/*]))*+)"""
_COMMENT = STRING + r"|((?<!:)//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)|(?<!\S)# [^\n]*+)"
_WIDE_PUNCTUATION = STRING + r"|“([^“”\"\n]*+)”|([，：、｛｝［］；])"
_ENDS_WITH_A_VALUE = ('"', "'", "}", "]", "true", "false", "null", *"0123456789")
# What repair may spell in another way.
_CONSTANTS = frozenset(("true", "false", "null", "none", "nan", "undefined"))


class Found(NamedTuple):
    """The JSON of a reply."""

    value: Any
    repaired: bool = False
    """A JSON parser would have refused it."""
    unclosed: bool = False
    parts: int = 1
    """If there are several, as in JSON Lines, `value` is the list of them."""
    asides: tuple[str, ...] = ()
    """Other JSON in the reply, such as a draft or an example."""
    remarks: str = ""
    """The words around it, and its comments."""

    @property
    def values(self) -> list[Any]:
        return list(self.value) if self.parts > 1 else [self.value]


class Piece(NamedTuple):
    """A stretch of text that opens as JSON does."""

    start: int
    end: int
    found: Found | None
    """None if it is beyond repair."""


def scan_json(text: str) -> Iterator[Piece]:
    """Outermost values only, so that a part of a broken object is never taken for the whole."""
    opening, end = re.compile(_OPENING), 0
    while match := opening.search(text, end):
        start = match.start()
        end, closed = _extent(text, start)
        found = parse_json(text[start:end]) or _repair(text[start:end], closed)
        yield Piece(start, end, found)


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


def leaves(value: Any) -> list[Any]:
    """The keys and plain values within a value."""
    if isinstance(value, dict):
        return [leaf for key, inner in value.items() for leaf in (key, *leaves(inner))]
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]


def _number(spelling: str) -> float | str:
    number = float(spelling)
    if abs(number) == float("inf"):
        return spelling
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Where a key comes twice with different values, a parser would keep only the last."""
    made = dict(pairs)
    if len(made) < len(pairs):
        earlier = [(key, value) for key, value in pairs if value != made[key]]
        made.update((f"{key} (earlier {place})", value) for place, (key, value) in enumerate(earlier, 1))
    return made


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_refuse, object_pairs_hook=_object)
_LENIENT = json.JSONDecoder(
    strict=False, parse_constant=lambda word: None if word == "NaN" else word, object_pairs_hook=_object
)


def _extent(text: str, start: int) -> tuple[int, bool]:
    """Where a value ends, and whether its brackets close."""
    depth = 0
    for token in re.compile(_TOKEN).finditer(text, start):
        if token[0] == "```":
            return token.start(), False
        if token[0] == '"':
            # A stray quotation mark has put strings and brackets out of step.
            last = text.rfind("}" if text[start] == "{" else "]", start)
            if last > start and not re.search(r'"\s*+:', text[last:]):
                return last + 1, True
            break
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return token.end(), True
    return len(text), False


def _repair(broken: str, closed: bool) -> Found | None:
    """Slips of syntax are mended. What breaks off in the middle of a value is not."""
    open_string = len(re.findall(r'(?<!\\)"', broken)) % 2
    if not closed and (open_string or not broken.rstrip().endswith(_ENDS_WITH_A_VALUE)):
        return None
    comments = "\n".join(filter(None, re.findall(_COMMENT, broken)))
    broken = _with_plain_syntax(broken)
    with suppress(ValueError, RecursionError):
        # Raw line breaks in strings are by far the commonest slip, and need no guessing.
        return _as_repaired(_LENIENT.decode(broken), closed, comments)
    if len(broken) > _LONGEST_REPAIRED or not re.search(r"""["':]|^[\d\s.,\[\]-]+$""", broken):
        return None
    import json_repair

    try:
        value = json_repair.loads(re.sub(_CALCULATION, _quoted, broken), skip_json_loads=True)
    except (ValueError, RecursionError):
        return None
    is_same_shape = isinstance(value, dict if broken[0] == "{" else list)
    found = _as_repaired(value, closed, comments) if value and is_same_shape else None
    return found if found and not _loses_words(broken, found.value) else None


def _with_plain_syntax(broken: str) -> str:
    """Without comments, Chinese punctuation, trailing commas and Markdown's escapes."""

    def narrowed(match: re.Match[str]) -> str:
        if match[1] is not None:
            return f'"{match[1]}"'
        return match[0].translate(str.maketrans("，：、｛｝［］；", ",:,{}[],")) if match[2] else match[0]

    broken = re.sub(_COMMENT, lambda match: " " if match[1] else match[0], broken)
    broken = re.sub(_WIDE_PUNCTUATION, narrowed, broken)
    broken = re.sub(rf"({STRING})|,(?=\s*+[}}\]])", lambda match: match[1] or "", broken)
    return re.sub(r"(\\\\)|\\(?=[-_*#$%&~.!+()\[\]<>`|])", lambda match: match[1] or "", broken)


def _loses_words(broken: str, value: Any) -> bool:
    """The library drops what it cannot place, and a change there would go unseen."""

    def words(text: str) -> Counter[str]:
        text = re.sub(r"\\u[\da-f]{4}|\\[nrtbf]|[^\0-\x7f]" if "\\u" in broken else r"\\[nrtbf]", " ", text)
        return Counter(word.strip("0") for word in re.findall(r"[^\W\d_]+|\d+", text.lower()))

    lost = words(broken) - words(canonical_json(value))
    return bool(lost.keys() - _CONSTANTS - {""})


def _quoted(match: re.Match[str]) -> str:
    """Of `6 * 100 = 600` or `$1,250`, the library would keep only the first number."""
    bare = (match[1] or "").strip()
    return json.dumps(bare) if bare and not parse_json(bare) else match[0]


def _as_repaired(value: Any, closed: bool, comments: str) -> Found | None:
    found = parse_json(json.dumps(value))
    return Found(found.value, True, not closed, remarks=comments) if found else None


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        holders = (each for each in level if isinstance(each, dict | list))
        level = [child for each in holders for child in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return True
    return False
