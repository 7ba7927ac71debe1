"""Text that a program wrote, such as a tool's result. A slip in a key would make it other data."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from metal import Edit
from metal_perturbations.text.tokens import Span, words

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_OPENING = re.compile(
    rf"(?:\[\s*+){{0,3}}(?:\{{\s*+(?:{_STRING})\s*+:|\b[A-Z]\w*+\(\w++=)|(?m:^)\[\s*+(?:{_STRING})\s*+[,\]]"
)
_TOKEN = re.compile(rf"({_STRING})(\s*+:)?|([\[{{(])|[\]}})]")
_TABLE = re.compile(r"(?m)^\|.*\n\|[ :|-]++\r?$((?:\n\|.*)++)")
_ESCAPE = r"\\(?:u[dD][89abAB]\w\w\\u\w{4}|u[\da-fA-F]{4}|.)"
_XML = r"(?s)\s*+(?:<\?xml[^>]*+>\s*+)?<(?!html|body|div|p\b)([\w:-]++)[^<>]*+>\s*+<.*</\1>\s*"
_YAML_LINE = r"""[ \t]*+(?:- )?(?:[a-z_][\w.-]*+(?::(?: ++|$)|=)|(?<=- ))["']?(.*?)["']?"""
_SPEAKERS = frozenset("user assistant system customer agent bot me you q a pros cons".split())
_FEWEST_WORDS = 4
_FEWEST_LINES = 2


class Region(NamedTuple):
    """A stretch of data, with the places of the prose in it."""

    start: int
    end: int
    values: list[Span]
    reserved: str | None = None
    """What an edit must not write into a value, as a pattern; None where strings have escapes."""


def is_data(text: str) -> bool:
    """Whether the text is wholly JSON, JSON Lines, a printed Python value, XML, YAML or a table."""
    found = regions(text)
    ends = [0, *(place for region in found for place in region[:2]), len(text)]
    gaps = (text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
    return bool(found) and not any(re.search(r"\w", re.sub(r"```\w*", "", gap)) for gap in gaps)


def edits_of_prose(text: str, draw: Callable[[str], list[Edit]]) -> list[Edit]:
    """Draws for each value that is prose as if it stood alone, and keeps the data well formed."""
    edits: list[Edit] = []
    for region in regions(text):
        for start, end in region.values:
            if region.reserved:
                drawn = (edit for edit in draw(text[start:end]) if not re.search(region.reserved, edit.text))
                edits += (Edit(start + first, start + last, new) for first, last, new in drawn)
                continue
            # A reader sees an escape as the character that it stands for.
            value, places = _unescaped(text[start:end])
            edits += (
                Edit(start + places[first], start + places[last], _escaped(new, quote=text[end]))
                for first, last, new in draw(value)
            )
    return edits


def sparing_data(text: str, edits: list[Edit]) -> list[Edit]:
    """Of edits to prose that quotes data, those that leave the data as it is."""
    for start, end, *_ in regions(text):
        data = text[start:end]
        edits = [edit for edit in edits if edit.end <= start or end <= edit.start or data in edit.text]
    return edits


@lru_cache(maxsize=32)
def regions(text: str) -> list[Region]:
    found = list(_json_regions(text)) if re.search("[{[=]", text) else []
    if re.fullmatch(_XML, text):
        found = [Region(0, len(text), [m.span() for m in re.finditer(r"(?<=>)[^<>&]++", text)], "[<>&]")]
    elif "\n" in text.strip() and (whole := _yaml(text) or (not found and _csv(text))):
        found = [whole]
    elif not found and "|" in text:
        found = list(_tables(text))
    return [each._replace(values=[v for v in each.values if _is_prose(text[v[0] : v[1]])]) for each in found]


def _json_regions(text: str) -> Iterator[Region]:
    end = 0
    while opening := _OPENING.search(text, end):
        values, depth, end = [], 0, len(text)
        for token in _TOKEN.finditer(text, opening.start()):
            if not token[1]:
                depth += 1 if token[3] else -1
            elif not token[2]:
                values.append((token.start() + 1, token.end() - 1))
            if not depth:
                end = token.end()
                break
        yield Region(opening.start(), end, values)


def _yaml(text: str) -> Region | None:
    """Keys in lower case tell it from a form that a person filled in."""
    values = []
    for line in re.finditer(r"[^\r\n]*\S", text):
        if not (entry := re.compile(_YAML_LINE).fullmatch(text, *line.span())):
            return None
        values.append(entry.span(1))
    keys = re.findall(r"(?m)^[ \t-]*+([\w.-]++)[:=]", text)
    is_yaml = len(keys) >= _FEWEST_LINES and not _SPEAKERS.issuperset(keys)
    return Region(0, len(text), values, r"""[:#"'\n]""") if is_yaml else None


def _csv(text: str) -> Region | None:
    header = re.match(r"\w++([,;\t|])\w++(?:\1\w++)*+\r?\n", text)
    if not header:
        return None
    cell = re.compile(rf'"([^"]*+)"|([^"\r\n{header[1]}]++)')
    values = [match.span(match.lastindex or 0) for match in cell.finditer(text, header.end())]
    return Region(0, len(text), values, rf'["\n{header[1]}]')


def _tables(text: str) -> Iterator[Region]:
    for table in _TABLE.finditer(text):
        cells = re.compile(r"[^|\r\n]++").finditer(text, *table.span(1))
        yield Region(*table.span(), [cell.span() for cell in cells], r"[|\n]")


def _is_prose(value: str) -> bool:
    """Several words, and not those of a name, an address or more data."""
    found = [word for _, _, word in words(value) if word.isalpha()]
    common = sum(not word[0].isupper() for word in found)
    is_spaced = " " in value.strip() or not value.isascii()
    return is_spaced and len(found) >= _FEWEST_WORDS and 2 * common >= len(found) and "{" not in value


def _unescaped(written: str) -> tuple[str, list[int]]:
    """The string that is written so, and where each of its characters, and its end, is written."""
    characters, places = [], []
    for match in re.finditer(rf"{_ESCAPE}|.", written):
        is_json = re.fullmatch(r"\\[nrt]|(?:\\u[\da-fA-F]{4})+", match[0])
        characters.append(json.loads(f'"{match[0]}"')[0] if is_json else match[0][-1])
        places.append(match.start())
    return "".join(characters), [*places, len(written)]


def _escaped(new: str, quote: str) -> str:
    escaped = json.dumps(new, ensure_ascii=False)[1:-1]
    return escaped.replace("'", "\\'") if quote == "'" else escaped
