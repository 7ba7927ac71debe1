"""The ways in which a reply cites an item by its number, each rewritten as `[1, 2]`."""

from __future__ import annotations

import re
from collections.abc import Sequence

ITEM = r"(?:passage|document|doc|source|context|chunk|snippet|excerpt|item|reference|ref|citation)s?"

_NUMBER = r"\d{1,3}(?![\w.:]\d|\d)"
_AND = r"(?: ?[,;&，、–-] ?|,? and )"
_LABEL = r"(?:[^\W\d]{1,20}+\.? ?){1,3}+[ _#:：=-]{0,3}+"
_LISTED = rf"{_NUMBER}(?:{_AND}(?!pp?\.|page)(?:{_LABEL})?{_NUMBER})*+"
_MARK = re.compile(
    r"(?i)"
    rf"\^?[\[【［]{{1,2}}[\^#]?(?P<label>{_LABEL})?(?:\d++:(?=\d++†))?(?P<square>{_LISTED})"
    rf"(?:†[^】\]]{{0,80}}|\^|[,:] ?(?:pp?\.|pages?) ?[\d–-]++)?[\]】］]{{1,2}}(?:\([^()\s]{{1,500}}\))?"
    rf"|[(（{{](?P<name>{_LABEL}|#)?(?P<round>{_LISTED})[)）}}](?(name)|(?= ?(?:[.,;。\n]|$)))"
    rf"|<(?P<tag>sup|cite|{ITEM})>\[?(?P<tagged>{_LISTED})\]?</(?P=tag)>"
    rf"|<(?:cite|{ITEM}) [\w-]++=[\"']?\D{{0,12}}(?P<attribute>{_LISTED})[\"']? ?(?:/>|></\w++>)"
    rf"|(?:\b{ITEM}(?: id| no\.)?(?:: ?| #?|_)|##|(?<=[^\W\d]{{3}})\^|(?<=\.)\^|†)"
    rf"(?P<named>{_LISTED})(?:\$\$|\b)"
    r"|(?:(?<=[^\W\d]{3})|(?<=[.,;。]))(?P<raised>[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2}(?:,[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2})*+)"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_BY_ORDINAL = re.compile(
    rf"\b[Tt]he ({'|'.join(_ORDINALS)}|last) (?:passage|document|source|snippet|excerpt)\b(?! of\b)"
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_NUMBERS = ("square", "round", "tagged", "attribute", "named", "raised")


def with_plain_citations(text: str, items: Sequence[str]) -> str:
    """The text with its citations of these items in one form, and neighbouring ones as one."""

    def numbered(match: re.Match[str]) -> str:
        number = len(items) if match[1] == "last" else _ORDINALS.index(match[1].lower()) + 1
        return f"[{number}]" if number <= len(items) else match[0]

    def plain(match: re.Match[str]) -> str:
        listed = "".join(match[name] or "" for name in _NUMBERS).translate(_RAISED)
        numbers = [
            number
            for low, high in re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", listed)
            for number in range(int(low), int(high or low) + 1)
        ]
        if not numbers or max(numbers) > len(items) or _is_content(match, items):
            return match[0]
        return f"[{', '.join(map(str, numbers))}]"

    text = _BY_ORDINAL.sub(numbered, _MARK.sub(plain, text))
    return re.sub(r"(?<=\d)\](?:,? ?| and )\[(?=\d)", ", ", text)


def _is_content(match: re.Match[str], items: Sequence[str]) -> bool:
    """In "the lounge (Room 2)" and "the lounge (about 2)", the number is part of the answer."""
    label = match["label"] or match["name"] or ""
    if not label or re.search(rf"(?i)\b(?:{ITEM}|id|cite)(?![a-z])|#", label):
        return False
    is_a_name = match["label"] or not label.islower() or ":" in label
    word = label.strip(" _#:：=-").casefold()
    return not is_a_name or any(re.search(rf"(?i)(?<!\w){re.escape(word)} ?\d", item) for item in items)
