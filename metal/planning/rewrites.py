"""How the writer is asked for a rewrite, and which of its replies are one."""

from __future__ import annotations

import re

from metal.answers.reading import read_answer
from metal.core.extension.backend import Reply, Request
from metal.core.task import Task
from metal.support.reasoning import without_reasoning
from metal.support.text import estimate_tokens

_FREE_TEXT = Task("rewrite", "{text}", answer="text")
_CLOSING = "Reply with the changed text and nothing else."
_FENCE = re.compile(r"```[\w-]*\n(.*?)\n?```", re.DOTALL)
_QUOTES = ('""', "''", "“”", "‘’")
_PREAMBLE = re.compile(
    r"\A\W*(?:sure|certainly|of course|okay|absolutely)\b[,!.]"
    r"|\A\W*(?:here(?:'s|’s| is| are)|below is)\b"
    r"|\A[^\n:]{0,80}\b(?:text|version|sentences?|result|output|answer)\b[^\n:]{0,60}:"
    r"|\n\W*(?:note|explanation|changes(?: made)?|i(?: have|'ve)? (?:added|changed|replaced|removed))\b"
    r"|\n\W*(?:let me know|would you like|(?:i )?hope this|this version)\b",
    re.IGNORECASE,
)
# A prompt may well open with "Classify this text:", which would be a preamble to an input.
_PROMPT_PREAMBLE = re.compile(
    r"\A\W*(?:sure|certainly|of course|okay|absolutely)\b[,!.]"
    r"|\A[^\n:]{0,80}\b(?:prompt|version|reword\w*|rephras\w*)\b[^\n:]{0,60}:"
    r"|\n\W*(?:explanation|changes(?: made)?|i(?: have|'ve)? (?:kept|changed|replaced|reworded))\b",
    re.IGNORECASE,
)
_ITEM = re.compile(r"^(?:\d[.)]|[-*•]) +", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\{+\w+\}+")
_LENGTH_RATIOS = (0.25, 4.0)
_ECHOED_WORDS = 5


def rewrite_request(instruction: str, text: str, variant: int) -> Request:
    another = f" Write version {variant}, unlike the most obvious one." if variant > 1 else ""
    prompt = f'{instruction}{another} {_CLOSING}\n\n"{text}"'
    return Request(prompt, max_tokens=4 * estimate_tokens(text) + 64, fields=(("text", text),))


def accept_wording(prompt: str, instruction: str, reply: Reply, task: Task) -> tuple[str, str | None]:
    """As `accept_rewrite`, for a prompt, which must keep its placeholders, labels and numbers."""
    wording, problem = accept_rewrite(prompt, instruction, reply, _PROMPT_PREAMBLE)
    if sorted(_PLACEHOLDER.findall(prompt)) != sorted(_PLACEHOLDER.findall(wording)):
        return prompt, "changed-placeholder"
    for what, words in (("label", task.choices), ("number", re.findall(r"\d+", prompt))):
        if any(_has_word(prompt, word) and not _has_word(wording, word) for word in words):
            return prompt, f"lost-{what}"
    return wording, problem


def accept_rewrite(
    original: str, instruction: str, reply: Reply, preamble: re.Pattern[str] = _PREAMBLE
) -> tuple[str, str | None]:
    """The changed text, or the original and why the generator's reply is rejected."""
    problem = read_answer(_FREE_TEXT, reply).problem
    # An input may itself sound like a refusal, and then so does a faithful rewrite of it.
    if problem == "refusal" and reply.finish == "stop" and read_answer(_FREE_TEXT, Reply(original)).problem:
        problem = None
    text = _unwrapped(reply.text, original, preamble)
    if not problem:
        if text.strip() == original.strip() or _echoes(text, original, f"{instruction} {_CLOSING}"):
            problem = "echo"
        elif any(pattern.search(text) and not pattern.search(original) for pattern in (preamble, _ITEM)):
            problem = "preamble"
        elif not _LENGTH_RATIOS[0] <= _size(text) / _size(original) <= _LENGTH_RATIOS[1]:
            problem = "wrong-length"
    return (original, problem) if problem else (text, None)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))


def _size(text: str) -> int:
    """In bytes, by which a Chinese text is about as long as its English."""
    return len(text.encode(errors="replace")) + 1


def _unwrapped(text: str, original: str, preamble: re.Pattern[str]) -> str:
    """Without what plainly stands around the text: a line that announces it, a fence or quotation marks."""
    text = without_reasoning(text) or ""
    lead, _, rest = text.partition("\n")
    if rest and lead.rstrip("* ").endswith(":") and preamble.search(lead) and not preamble.search(original):
        text = rest.strip()
    first, _, remark = text.partition("\n\n")
    if remark and "\n\n" not in original and _quote_depth(first) > _quote_depth(original.strip()):
        text = first
    if _ITEM.match(text) and "\n" not in text and not _ITEM.match(original):
        text = _ITEM.sub("", text)
    if (fenced := _FENCE.fullmatch(text)) and not _FENCE.fullmatch(original.strip()):
        text = fenced[1]
    if _quote_depth(text) > _quote_depth(original.strip()):
        text = text[1:-1]
    return text


def _quote_depth(text: str) -> int:
    depth = 0
    while len(text) > 2 * depth + 1 and text[depth] + text[-depth - 1] in _QUOTES:
        depth += 1
    return depth


def _echoes(text: str, original: str, request: str) -> bool:
    def runs(source: str) -> set[tuple[str, ...]]:
        words = re.findall(r"\w+", source.casefold())
        return {tuple(words[i : i + _ECHOED_WORDS]) for i in range(len(words) - _ECHOED_WORDS + 1)}

    return bool(runs(text) & (runs(request) - runs(original)))
