"""Sentences, graphemes and tokens, for any script and without a download."""

from __future__ import annotations

import re

# Outside these blocks (Latin, Greek, Cyrillic, punctuation, kana, Han) code points may combine.
_MAY_COMBINE = (
    "\r\n|[^\0-\u02ff\u0370-\u0482\u2010-\u2027\u20a0-\u20bf\u3000-\u3029\u3041-\u3096\u30a0-\u30ff"
    "\u4e00-\u9fff\uff00-\uff65]"
)
_CLOSERS = "\"'”’»)\\]」』）*_"
_POSSIBLE_BREAK = (
    rf"(?<![.!?…])(?P<stop>[.!?…]++)[{_CLOSERS}]*+(?=\s|$)"
    r"|[。！？؟।॥۔]++[”’」』）]*+"
    r"|(?<=[a-z]{2})(?P<glued>[.!?])(?=[A-Z][a-z]*+[ ,'’])"
    r"|(?P<line>\n)"
)
_LIST_MARKER = r"[ \t]*(?:[-*•#>]+|\(?\d{1,3}[.)]|\(?[A-Za-z]\))\s"
_NEVER_FINAL = frozenset(
    re.findall(
        r"\S+",
        "mr mrs ms dr prof st mt gen gov sen rep rev lt col sgt capt hon messrs vs cf e.g i.e approx ca "
        "z.b d.h bzw vgl ggf sog hr fr mme mlle sra",
    )
)
_SELDOM_FINAL = frozenset(
    re.findall(
        r"\S+",
        "etc inc ltd co corp jr sr dept est fig vol pp al jan feb apr aug sep sept oct nov dec ave blvd "
        "ft oz lb lbs nr usw ph.d",
    )
)
_OPENER = r"(?:The|A|An|I|It|He|She|We|They|You|This|That|There|But|And|In|However|Then)\b(?!\.)"
_GERMAN_AFTER_ORDINAL = (
    r"Jahrhundert|Januar\b|Februar\b|März|April|Mai\b|Juni|Juli\b|August|September|Oktober|November|Dezember"
)
_WRAPPED_LINE = 60
_NEARBY = 40
_BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def well_formed(text: str) -> str:
    """Replace each lone surrogate, such as half an emoji, which no file, database or API takes."""
    if text.isascii() or not re.search("[\ud800-\udfff]", text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def graphemes(text: str) -> list[str]:
    """The characters as a reader counts them: a letter keeps its accents, an emoji its modifiers."""
    if (text.isascii() and "\r\n" not in text) or not re.search(_MAY_COMBINE, text):
        return list(text)
    import regex

    return regex.findall(r"\X", text)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends, without the white space around it.

    Abbreviations, initials, decimals, list numbers and wrapped lines do not end a sentence. A last
    fragment without a full stop counts as one.
    """
    spans: list[tuple[int, int]] = []
    start = line_start = 0
    for match in re.finditer(_POSSIBLE_BREAK, text):
        end = match.end()
        if match["line"]:
            breaks = _line_ends_sentence(text[line_start:end], text[end : end + _NEARBY])
            line_start = end
        elif match["stop"] or match["glued"]:
            before = text[max(start, match.start() - _NEARBY) : match.start()]
            breaks = _stop_ends_sentence(before, match[0], text[end : end + _NEARBY].lstrip())
        else:
            breaks = True
        if breaks:
            start = _add_span(spans, text, start, end)
    _add_span(spans, text, start, len(text))
    return spans


def _add_span(spans: list[tuple[int, int]], text: str, start: int, end: int) -> int:
    piece = text[start:end]
    if trimmed := piece.strip():
        first = start + len(piece) - len(piece.lstrip())
        spans.append((first, first + len(trimmed)))
    return end


def _line_ends_sentence(line: str, after: str) -> bool:
    if not after.partition("\n")[0].strip() or re.match(_LIST_MARKER, after):
        return True
    line = line.rstrip()
    if after.lstrip()[0].islower() or line.endswith(","):
        return False
    return len(line) < _WRAPPED_LINE or not line[-1].isalnum() or bool(re.match(_LIST_MARKER, line))


def _stop_ends_sentence(before: str, stop: str, after: str) -> bool:
    if stop != ".":
        runs_on = stop[-1] not in ".!?" or stop.endswith("..")
        return not (runs_on and after[:1].islower())
    tokens = before.split()
    word = tokens[-1].lstrip("\"'“‘([*") if tokens and not before[-1].isspace() else ""
    folded = word.lower()
    if folded in _NEVER_FINAL or (folded == "no" and after[:1].isdigit()):
        return False
    if word.isdigit():
        is_list_number = len(tokens) == 1 and len(word) <= 3
        return not (is_list_number or (len(word) <= 2 and re.match(_GERMAN_AFTER_ORDINAL, after)))
    is_initial = len(word) == 1 and word.isalpha() and word != "I"
    if is_initial or folded in _SELDOM_FINAL or re.fullmatch(r"(?:[a-z]\.)+[a-z]", folded):
        return bool(re.match(_OPENER, after))
    return True
