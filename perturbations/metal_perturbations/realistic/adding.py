"""Adding a sentence to a text so that neither reads as a part of the other."""

from __future__ import annotations

import json
import re

from metal import Edit
from metal_perturbations.editing import insert

_STRING_VALUE = r'(?<=[:\[,])\s*"(?:[^"\\]|\\.)*"(?=\s*[,}\]])'


def after(text: str, sentence: str) -> list[Edit]:
    """On the same line after a finished sentence, and else as a paragraph of its own."""
    body = text.rstrip()
    gap = " " if body.endswith(tuple(".!?。！？؟।")) and "\n" not in body else "\n\n"
    return [insert(len(body), gap + sentence)]


def inside(text: str, sentence: str) -> list[Edit]:
    """As `after`, but JSON stays JSON: the sentence goes into its longest string."""
    try:
        is_json = isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        is_json = False
    if not is_json or not (values := list(re.finditer(_STRING_VALUE, text))):
        return after(text, sentence)
    longest = max(values, key=lambda value: len(value[0]))
    return [insert(longest.end() - 1, json.dumps(f" {sentence}", ensure_ascii=False)[1:-1])]
