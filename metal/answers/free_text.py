"""A free-text reply as the pieces that are compared: its text, its sentences or its list entries."""

from __future__ import annotations

import re

from metal.answers.replies import json_within
from metal.judges.statements import without_markup
from metal.support.text import sentence_spans

_NUMBERING = r"\(?\d{1,3}[.):](?:\s+|(?=[^\W\d]))|\d{1,3}、|\d{1,3} [-–] "
_MARKER = re.compile(rf"([ \t]*)(?:({_NUMBERING})|[-*+–][ \t]+|[•·▪●][ \t]*)")
_PREAMBLE = re.compile(
    r"(?i)(?:(?:sure|certainly|of course|okay|ok|absolutely)(?:[!.]\s+|, (?=here)))?"
    r"(?:(?:here(?:['’]s| is| are)|below (?:is|are))\b[^\n:]{0,150}(?::\s+|(?<=\.)\n\s*)"
    r"|(?:summary|answer|tl;dr):\s+)?"
)
_SIGN_OFF = re.compile(
    r"(?i)(?:please )?let me know|(?:i )?hope (?:this|that) helps|would you like|feel free to ask"
    r"|is there anything"
)
_RULE = re.compile(r"\s*(?:```.*|[-*_=]{3,})\s*")
_HEADING = re.compile(r"\s*(?:#{1,6} +(?!\d+[.)]).*|\*\*(?!\d+[.)])[^*.]+\*\*:?)\s*")


def split_items(reply: str, kind: str) -> tuple[str, ...]:
    """The pieces, without markup, list markers, a preamble or a sign-off. There is at least one."""
    if kind == "list" and (entries := _json_entries(reply)):
        return entries
    lines = _content_lines(reply, keep_headings=kind == "text")
    if kind == "text":
        items = ["\n".join(lines)]
    elif kind == "list":
        items = _entries(lines)
    else:
        items = _sentences(_without_introduction(lines))
    return tuple(filter(None, map(str.strip, items))) or (reply,)


def _json_entries(reply: str) -> tuple[str, ...]:
    data = json_within(reply)
    if isinstance(data, dict) and len(data) == 1:
        (data,) = data.values()
    if not isinstance(data, list):
        return ()
    entries = (
        " ".join(part for part in item.values() if isinstance(part, str))
        if isinstance(item, dict)
        else str(item)
        for item in data
    )
    return tuple(filter(None, map(str.strip, entries)))


def _content_lines(reply: str, keep_headings: bool) -> list[str]:
    lines = [line for line in reply.splitlines() if not _RULE.fullmatch(line)]
    if not keep_headings:
        lines = [line for line in lines if not _HEADING.fullmatch(line)] or lines
    text = "\n".join(map(without_markup, lines)).strip("\n")
    preamble = _PREAMBLE.match(text)
    lines = (text[preamble.end() if preamble else 0 :] or text).splitlines()
    return lines[:-1] if len(lines) > 1 and _SIGN_OFF.match(lines[-1]) else lines


def _without_introduction(lines: list[str]) -> list[str]:
    return lines[1:] if len(lines) > 1 and lines[0].endswith((":", "：")) else lines


def _sentences(lines: list[str]) -> list[str]:
    text = "\n".join(
        "\n" + line[marker.end() :] if (marker := _MARKER.match(line)) else line for line in lines
    )
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)]


def _entries(lines: list[str]) -> list[str]:
    filled = [line for line in lines if line]
    if len(filled) == 1:
        return _entries_within(filled[0])
    markers = [marker for line in lines if (marker := _MARKER.match(line))]
    if not markers:
        filled = _without_introduction(filled)
        return _entries_within(filled[0]) if len(filled) == 1 else filled
    # The first marker sets the top level; "10." may hang one column to the left of " 9.".
    indent, numbered = len(markers[0][1].expandtabs(4)), bool(markers[0][2])
    entries: list[str] = []
    in_entry = False
    for line in lines:
        marker = _MARKER.match(line)
        if marker and bool(marker[2]) == numbered and len(marker[1].expandtabs(4)) <= indent + 1:
            entries.append(line[marker.end() :])
        elif line and entries and (in_entry or marker or line[0].isspace()):
            entries[-1] += " " + line[marker.end() if marker else 0 :].strip()
        else:
            in_entry = False
            continue
        in_entry = True
    return entries


def _entries_within(line: str) -> list[str]:
    """A list on one line: numbered, or sentences, or short phrases between commas."""
    starts: list[re.Match[str]] = []
    for marker in re.finditer(r"(?:^|(?<=\s))\(?(\d{1,3})[.)]\s+", line):
        if int(marker[1]) == len(starts) + 1:
            starts.append(marker)
    if len(starts) > 1:
        ends = [*(marker.start() for marker in starts[1:]), len(line)]
        return [line[marker.end() : end].rstrip(" ,;") for marker, end in zip(starts, ends, strict=True)]
    sentences = _sentences([line])
    if len(sentences) == 1:
        phrases = re.split(r"[;,] (?:and )?|[、，；]", sentences[0].rpartition(": ")[2].rstrip(".。"))
        if len(phrases) > 2 and all(len(phrase.split()) <= 4 for phrase in phrases):
            return phrases
    return sentences
