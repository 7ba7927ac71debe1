"""What surrounds an answer of any kind: an invented next input, and JSON."""

from __future__ import annotations

import json
import re
from typing import Any

from metal.core.judgement import Judgement

_NEXT_INPUT = ("text", "input", "user", "human", "question", "q")


def unread(why: str) -> Judgement:
    """The verdict where METAL, and not the model, may be at fault. It counts against a gate."""
    return Judgement("skipped", "unread", detail=why)


def before_next_input(text: str, prompt: str) -> str:
    """What precedes a line that opens as the prompt's input does, such as `Text:`; empty if there is none."""
    if "\n" not in text:
        return ""
    headings = "|".join((*_NEXT_INPUT, *re.findall(r"(?m)^(\w[\w ]*):\s*\"?\{", prompt)))
    following = re.search(rf"(?i)\n[#* ]*(?:{headings}):", text)
    return text[: following.start()].strip() if following else ""


def json_within(text: str) -> Any:
    """The JSON object or array that opens the reply or fills a code fence in it, or None."""
    start = re.search(r"(?:\A|```(?:json|JSON)?\s*)(?=[{\[])", text)
    if not start:
        return None
    try:
        value, end = json.JSONDecoder().raw_decode(text, start.end())
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) or text[end:].strip()[:3] in ("", "```") else None
