"""Changes to how a prompt is laid out. Each takes a text and its task, and gives span edits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import filterfalse

from metal import Edit, Task

Layout = Callable[[str, Task], list[Edit]]

# Placeholders, code, JSON and quotations are what the prompt is about, so no edit enters them.
_LITERAL = r"```.*?```|`[^`\n]+`|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}|(?<!\")\"[^\"\n]+\"(?!\")|“[^”\n]+”"
_NAME = r"[^\W\d_][\w'’-]*(?: [\w'’-]+){0,2}"
_FIELD_HEADING = rf"(?m)^(?P<name>{_NAME})(?P<colon>:(?=\s|\Z) *)"
_MARKDOWN_HEADING = r"(?m)^(?P<mark>#{2,6} *|# +)(?P<name>[^\W\d_][^\n{#]*?)(?=:|[ #]*$)"
_DELIMITER = r"(?<![^\s}])(?:#{3,}|-{3,}|={3,}|\*{3,}|~{3,})(?![^\s{.,:])"
_ITEM = r"(?m)^ *(?:(?P<bullet>[-*•])|(?:\d{1,2}|[A-Za-z])(?P<stop>[.)])) +(?=\S)"
_REPLY_FORMAT = (
    r"(?i)\b(?:respon[ds]|answer|reply|output|return|use|write)[^\n.]*"
    r"\b(?:formats?|template|structure|as follows|like this)\b[^\n.]*: *\n"
)
_OTHER_MARKER = {"-": "*", "*": "-", "•": "-", ".": ")", ")": "."}
_JOINER = r",? (?:or|and) |, ?| ?[/|] ?"
_ORDER_MATTERS = (
    r"(?i)\b(?:in order(?! to)|(?:this|that|same|following) order|ordered|respectively|former|latter"
    r"|(?:first|second|third|last) (?:one|label|option|class|category|choice|that|match)"
    r"|(?:of|from) the above|(?:lowest|highest|least|most|best|worst) (?:\w+ )?(?:to|first)|scale)\b"
)


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    literals = [found.span() for found in re.finditer(_LITERAL, text, re.DOTALL)]
    for found in re.finditer(pattern, text):
        if not any(start < found.end() and found.start() < end for start, end in literals):
            yield found


def _label_pattern(task: Task) -> str:
    words = sorted({*task.labels, *task.choices}, key=lambda word: (-len(word), word))
    return rf"(?i:(?<![\w-])(?:{'|'.join(map(re.escape, words))})(?![\w-]))"


def _headings(pattern: str, text: str, task: Task) -> list[re.Match[str]]:
    """Those that name no label and no part of the answer, and that the prompt does not quote."""
    keys = {key.casefold() for key in (task.schema or {}).get("properties", ())}
    literals = " ".join(re.findall(_LITERAL, text, re.DOTALL))
    return [
        found
        for found in _matches(pattern, text)
        if found["name"].casefold() not in keys
        and f"{found['name']}:" not in literals
        and not _is_of_the_reply(found)
        and not (task.labels and re.search(_label_pattern(task), found["name"]))
    ]


def _is_of_the_reply(heading: re.Match[str]) -> bool:
    """After "Respond in this format:", only a heading above a placeholder is still the prompt's own."""
    asked = re.search(_REPLY_FORMAT, heading.string[: heading.start()])
    return bool(asked) and not re.match(r"\W*\{\w+\}", heading.string[heading.end() :])


def _followed_on_its_line(heading: re.Match[str]) -> bool:
    return heading.string[heading.end() : heading.end() + 1] not in ("", "\n")


def _separated_by(separator: str, text: str, task: Task) -> list[Edit]:
    headings = filter(_followed_on_its_line, _headings(_FIELD_HEADING, text, task))
    return [Edit(*heading.span("colon"), separator) for heading in headings]


def _in_case(case: Callable[[str], str], text: str, task: Task) -> list[Edit]:
    headings = (*_headings(_FIELD_HEADING, text, task), *_headings(_MARKDOWN_HEADING, text, task))
    # In "Code A", the letter is a name that other sentences and the answer may use.
    return [
        Edit(*heading.span("name"), re.sub(r"\w\w+", lambda word: case(word[0]), heading["name"]))
        for heading in headings
    ]


def _markdown_headings(text: str, task: Task) -> list[Edit]:
    edits = []
    for heading in _headings(_FIELD_HEADING, text, task):
        line_break = "\n" if _followed_on_its_line(heading) or heading.end() == len(text) else ""
        edits += [Edit(heading.start(), heading.start(), "### "), Edit(*heading.span("colon"), line_break)]
    return edits


def _plain_headings(text: str, task: Task) -> list[Edit]:
    if any("#" in literal for literal in re.findall(_LITERAL, text, re.DOTALL)):
        return []
    edits = []
    for heading in filterfalse(_is_of_the_reply, _matches(_MARKDOWN_HEADING, text)):
        line_end = len(text[heading.end() :].partition("\n")[0]) + heading.end()
        edits.append(Edit(*heading.span("mark"), ""))
        if not text[heading.end() : line_end].strip(" #"):
            edits.append(Edit(heading.end(), line_end, ":" if heading["name"][-1].isalnum() else ""))
    return edits


def _other_delimiters(text: str, task: Task) -> list[Edit]:
    """Every `###` or `---` becomes another mark, also where a sentence names it."""
    marks = list(_matches(_DELIMITER, text))
    headings = {heading.start() for heading in re.finditer(_MARKDOWN_HEADING, text)}
    quoted = {c for literal in re.findall(_LITERAL, text, re.DOTALL) for c in "#-=*~" if c * 3 in literal}
    used = sorted({mark[0][0] for mark in marks if mark.start() not in headings} - quoted)
    others = dict(zip(used, (c for c in "-=~#*" if c * 3 not in text), strict=False))
    return [Edit(*mark.span(), others[mark[0][0]] * len(mark[0])) for mark in marks if mark[0][0] in others]


def _replacing(pattern: str, replacement: str, text: str, task: Task) -> list[Edit]:
    return [Edit(*found.span(), replacement) for found in _matches(pattern, text)]


def _list_markers(text: str, task: Task) -> list[Edit]:
    items = list(_matches(_ITEM, text))
    markers = [item.span("bullet" if item["bullet"] else "stop") for item in items]
    return [Edit(start, end, _OTHER_MARKER[text[start:end]]) for start, end in markers] if items[1:] else []


def _labels_in_order(order: Callable[[list[str]], list[str]], text: str, task: Task) -> list[Edit]:
    if len(task.labels) < 2 or re.search(_ORDER_MATTERS, text):
        return []
    edits: list[Edit] = []
    for spans in _label_lists(text, task):
        if not any(start < edit.end and edit.start < end for start, end in spans for edit in edits):
            items = order([text[start:end] for start, end in spans])
            edits += (Edit(*span, item) for span, item in zip(spans, items, strict=True))
    return edits


def _label_lists(text: str, task: Task) -> Iterator[Sequence[tuple[int, int]]]:
    """The items of each list of labels: lines with bullets, or words in a sentence."""
    label = _label_pattern(task)
    line = rf"(?m:^ *[-*•] +(\W{{0,2}}{label}.*(?:\n +[^-*•\s].*)*))"
    word = rf"((?:[\"'`“]|\*\*)?{label}(?:[\"'`”]|\*\*)?(?: \([^(){{}}]*\))?)"
    for item, joiner in ((line, r"\n"), (word, _JOINER)):
        for found in re.finditer(rf"{item}(?:(?:{joiner}){item})+", text):
            if "{" not in found[0] and not _has_a_fixed_order(found):
                yield [each.span(1) for each in re.compile(item).finditer(text, *found.span())]


def _has_a_fixed_order(labels: re.Match[str]) -> bool:
    """Whether other words go with one of the labels, as in "0 or 1 for bad or good"."""
    if "\n" in labels[0]:
        return bool(re.search(r"(?i)\b(?:otherwise|else|above|none of)\b", labels[0]))
    before = re.split(r"[.?!\n]", labels.string[: labels.start()])[-1]
    after = re.split(r"[.?!\n]", labels.string[labels.end() :])[0]
    rest = f"{before} {after}"
    return bool(
        re.search(r"(?i)(?:\b(?:not|very|mostly|slightly|somewhat)|\d[.)]|=) $", before)
        or re.match(r"(?i),? (?:if|when|unless|otherwise|for (?!th|each))\b| ?=", after)
        or (
            re.search(r"\bor\b|\w/\w|\d, ?\d", rest)
            and re.search(r"(?i)\b(?:for|if|as|mean\w*)\b|[=(]", rest)
        )
    )


LAYOUTS: dict[str, Layout] = {
    "dashes after headings": partial(_separated_by, " - "),
    "line breaks after headings": partial(_separated_by, ":\n"),
    "upper-case headings": partial(_in_case, str.upper),
    "lower-case headings": partial(_in_case, str.lower),
    "### headings": _markdown_headings,
    "plain headings": _plain_headings,
    "other delimiters": _other_delimiters,
    "no blank lines": partial(_replacing, r"\n(?: *\n)+", "\n"),
    "a line for each sentence": partial(_replacing, r"(?<=[a-z]{4}[.?!]) (?=[A-Z])", "\n"),
    "a line break at the end": partial(_replacing, r"(?<=\S)\Z", "\n"),
    "other list markers": _list_markers,
    "labels reversed": partial(_labels_in_order, lambda items: items[::-1]),
    "labels rotated": partial(_labels_in_order, lambda items: items[1:] + items[:1]),
}
"""By the name that the ranking shows."""
