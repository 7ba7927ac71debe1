"""What a reply states, read from its markdown: each sentence, list item and table row, and its weight."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from metal.support.text import sentence_spans

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BOLD = re.compile(r"(\*\*|__)(?=\S)(.{1,500}?)(?<=\S)\1")
_LABEL = re.compile(r"(\*\*|__)[^*_]{1,80}?(?:[:：]\1|\1[:：])")
_LONGEST_TITLE = 40


class Statement(NamedTuple):
    text: str
    stressed: str = ""
    """What it has in bold, other than a label such as "Location:"."""
    listed: bool = False
    """It is part of a list, a table or a block of code."""
    heading: str = ""

    @property
    def label(self) -> str:
        """What a list item or a row is about, as in "Price: $5"."""
        found = re.match(r"(.{1,100}?)(?:: |：)\S", self.text)
        return found[1].casefold() if found else ""


def without_markup(line: str) -> str:
    line = re.sub(r"^(?:#{1,6}|>) +", "", line)
    line = re.sub(r"\[([^\[\]]{1,300})\]\([^()\s]{1,500}\)", r"\1", line)
    return re.sub(r"(?<![\w*])(\*{1,3}|__|`)(?=[^\s*])(.{1,500}?)(?<=\S)\1(?![\w*])", r"\2", line).rstrip()


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)] or [text]


@lru_cache(maxsize=4096)
def statements(reply: str) -> tuple[Statement, ...]:
    """There is at least one. List numbers, headings and a table's header state nothing."""
    # On a single line, "3. Oktober" and "1997." are no lists.
    read = _blocks(reply) if "\n" in reply.strip() else _prose(reply)
    found = [each for each in read if re.search(r"\w", each.text)]
    labels = Counter(each.label for each in found if each.label)
    for index, each in enumerate(found):
        if each.heading and labels[each.label] > 1:
            found[index] = each._replace(text=f"{each.heading}, {each.text}")
    return tuple(found) or (Statement(reply),)


def _blocks(reply: str) -> Iterator[Statement]:
    heading = ""
    within: list[str] = []
    cells: list[str] = []
    for token in _parser().parse(reply):
        if token.nesting > 0:
            within.append(token.tag)
        elif token.nesting < 0:
            if within.pop() == "tr" and cells:
                yield Statement(_plain(f"{cells[0]}: {', '.join(cells[1:])}"), listed=True, heading=heading)
                cells = []
        elif token.type == "fence":
            yield from (Statement(line.strip(), listed=True) for line in token.content.splitlines())
        elif token.type != "inline" or "thead" in within:
            continue
        elif "td" in within:
            cells.append(token.content)
        elif _is_title(token.content, within[-1]):
            heading = re.sub(r"^\d+[.)] ", "", _plain(token.content)).rstrip(":：")
        else:
            yield from _prose(token.content, "li" in within, heading)


def _is_title(text: str, tag: str) -> bool:
    """A heading that holds a colon or ends a sentence may be the answer itself, as in "# Total: 12"."""
    plain = _plain(text)
    if re.fullmatch(r"h\d", tag):
        return not re.search(r"[:：=]\s*\S|[.!。]$", plain)
    return len(plain) <= _LONGEST_TITLE and plain.endswith((":", "：")) and len(plain.split()) <= 3


def _prose(text: str, listed: bool = False, heading: str = "") -> Iterator[Statement]:
    bold = [
        sentence.rstrip(".。")
        for match in _BOLD.finditer(_LABEL.sub("", text))
        for sentence in sentences(_plain(match[2]))
    ]
    for sentence in sentences(_plain(text)):
        sentence = " ".join(sentence.split())
        yield Statement(sentence, " ".join(each for each in bold if each in sentence), listed, heading)


def _plain(text: str) -> str:
    # Scripts without spaces glue their bold to the next word, and italics may lie within bold.
    text = text if text.isascii() else _BOLD.sub(r"\2", text)
    return without_markup(without_markup(text))


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Its reading of emphasis would turn 2*3*4 into 234.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "inline", "reference"])
