"""Users' text as HTML in which nothing is markup and nothing is hidden."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from markupsafe import Markup

from metal.core.paths import ROLES
from metal.evaluation.findings import Caption, Marked
from metal.reporting.markdown import MARKUP

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Emoji and several scripts are spelt with these, so they are named only where an edit made them.
_JOINERS = "\u200c\u200d"
_LAYOUT = "\n\r\t"
_CONTROL_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Letters, marks and symbols that draw nothing.
_BLANK_NAMES = ("VARIATION SELECTOR", "FILLER", "GRAPHEME JOINER", "BRAILLE PATTERN BLANK")
_LAYOUT_CLASSES = {" ": "space", "\n": "break", "\t": "tab"}
_NAMED_CHARACTERS = 6
_CONTEXT = 140
_MOST_UNEDITED_TURNS = 3


def escaped(text: str) -> Markup:
    """Escape a text, and name the control and formatting characters in it."""
    return Markup(_unedited(text))


def readable(reply: str) -> Markup:
    """A reply with its markdown laid out. It can hold no HTML, link or image."""
    if not re.search(MARKUP, reply):
        return Markup(f'<p dir="auto">{_unedited(reply)}</p>')
    return Markup(f'<div class="markdown" dir="auto">{_markdown().render(reply)}</div>')


@cache
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    parser.disable(["link", "image", "autolink", "reference", "entity"])
    for rule, tags in {
        "text": "%s",
        "code_inline": "<code>%s</code>",
        "fence": "<pre>%s</pre>",
        "code_block": "<pre>%s</pre>",
    }.items():
        parser.add_render_rule(
            rule, lambda _, tokens, at, *rest, tags=tags: tags % _unedited(tokens[at].content)
        )
    return parser


def marked(pieces: Iterable[tuple[str, bool]], tag: str) -> Markup:
    """A text with its edits inside `tag`, and a row for each field or turn. Long stretches are folded."""
    rows: list[list[tuple[str, bool]]] = [[]]
    for piece in pieces:
        if isinstance(piece[0], Caption):
            rows.append([])
        rows[-1].append(piece)
    shown = [_inline(rows.pop(0), tag)]
    for is_quiet, group in groupby(rows, _is_unedited_turn):
        run = [_row(row, tag) for row in group]
        if is_quiet and len(run) > _MOST_UNEDITED_TURNS:
            run[:-2] = [_fold("".join(run[:-2]), f"{len(run) - 2} turns")]
        shown += run
    return Markup("".join(shown))


def _inline(pieces: Marked, tag: str) -> str:
    return "".join(_edited(text, tag) if edited else _folded(text) for text, edited in pieces)


def _role(row: Marked) -> str:
    name = row[0][0].split()[0].removesuffix(":")
    return name if name in ROLES else "field"


def _is_unedited_turn(row: Marked) -> bool:
    return _role(row) != "field" and not any(edited for _, edited in row)


def _row(row: Marked, tag: str) -> str:
    caption, text = _inline(row[:1], tag), _inline(row[1:], tag)
    return f'<span class="turn {_role(row)}"><span>{caption}</span><span dir="auto">{text}</span></span>'


def _fold(markup: str, label: str) -> str:
    return f'<button class="unfold" data-label="{label}"></button><span class="folded">{markup}</span>'


def _unedited(text: str) -> str:
    safe = html.escape(text)
    if text.isprintable():
        return safe
    shown = (char for char in set(text) if char not in _LAYOUT + _JOINERS and _is_control(char))
    return safe.translate({ord(char): _code_point(char) for char in shown})


def _folded(text: str) -> str:
    if len(text) < 3 * _CONTEXT:
        return _unedited(text)
    first = max(text.rfind(" ", 0, _CONTEXT), _CONTEXT // 2)
    last = text.find(" ", -_CONTEXT, -_CONTEXT // 2) + 1 or -_CONTEXT
    start, middle, end = text[:first], text[first:last], text[last:]
    folded = _fold(_unedited(middle), f"{len(middle):,} unchanged characters")
    return f"{_unedited(start)}{folded}{_unedited(end)}"


def _edited(text: str, tag: str) -> str:
    if not text:
        return '<ins class="gap" title="Text was removed here"></ins>' if tag == "ins" else ""
    if text.isascii() and text.isprintable() and text == " ".join(text.split()):
        return f"<{tag}>{html.escape(text)}</{tag}>"
    # A look-alike letter cannot be told by eye, so its name is offered.
    foreign = [char for char in dict.fromkeys(text) if not char.isascii()]
    names = ", ".join(map(_name, foreign)) if len(foreign) <= _NAMED_CHARACTERS else ""
    title = f' title="{names}"' if names else ""
    body = "".join(_edited_character(text, index) for index in range(len(text)))
    return f"<{tag}{title}>{body}</{tag}>"


def _edited_character(text: str, index: int) -> str:
    char = text[index]
    neighbours = text[max(index - 1, 0) : index] + text[index + 1 : index + 2]
    if char == " " and neighbours and not any(map(str.isspace, neighbours)):
        return char
    if char in _LAYOUT_CLASSES:
        return f'<span class="{_LAYOUT_CLASSES[char]}">{char}</span>'
    if (
        char.isspace()
        or _is_control(char)
        or any(part in unicodedata.name(char, "") for part in _BLANK_NAMES)
    ):
        return _code_point(char)
    return html.escape(char)


def _is_control(char: str) -> bool:
    return unicodedata.category(char) in _CONTROL_CATEGORIES


def _name(char: str) -> str:
    return unicodedata.name(char, f"U+{ord(char):04X}").lower()


def _code_point(char: str) -> str:
    return f'<span class="unseen" title="{_name(char)}">U+{ord(char):04X}</span>'
