"""The marks with which chat models set their reasoning apart from their answer."""

from __future__ import annotations

import re

# Each opening, with the text that closes it.
_BLOCKS = {
    r"<((?:\w+[:|])?think(?::\w+)?)>": r"</\1>\n\n",
    r"\[THINK\]": "[/THINK]",
    r"<\|channel>thought": "<channel|>",
    r"<\|START_THINKING\|>": "<|END_THINKING|>",
    r"Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]",
    r"<\|open\|>think<\|sep\|>": "<|close|>think<|sep|><|open|>response<|sep|>",
}
# These are messages of their own, in the format of gpt-oss, and no template leaves one open.
_MESSAGES = (r"<\|channel\|>analysis<\|message\|>", r"to=self<\|message\|>", r"<\|think\|>")
_OPENING = re.compile(rf"\s*(?:{'|'.join((*_BLOCKS, *_MESSAGES))})")
_CLOSING = re.compile(
    r"</(?:\w+[:|])?think(?::\w+)?>|\[/THINK\]|<channel\|>|<\|END_THINKING\|>|\[BEGIN FINAL RESPONSE\]"
    r"|<\|close\|>think<\|sep\|>|<\|(?:end|eom)\|>"
)
_ANSWER_HEADER = re.compile(
    r"\A\s*(?:<\|(?:start|begin)\|>assistant)?"
    r"(?:\s*(?:to=user|<\|channel\|>(?:final|commentary))?<\|(?:message|content)\|>|<\|open\|>response<\|sep\|>)?"
)


def may_reason(template: str) -> bool:
    """Whether a chat template knows of reasoning at all."""
    return re.search(r"(?i)think|reasoning|<\|channel", template) is not None


def closing_for(prompt: str) -> str:
    """The text that closes the reasoning block which a prompt leaves open; empty if it leaves none."""
    for opening, closing in _BLOCKS.items():
        if match := re.search(rf"{opening}\s*\Z", prompt):
            return match.expand(closing)
    return ""


def split_reasoning(reply: str, *, opened: bool) -> tuple[str | None, str | None]:
    """The reasoning, if there is any, and the answer, unless the reply ends before it.

    `opened` says that the prompt began the block, so that the reply holds only its end.
    """
    opening = _OPENING.match(reply)
    if not opening and not opened:
        return None, _without_header(reply)
    thought, *answer = _CLOSING.split(reply[opening.end() if opening else 0 :], maxsplit=1)
    return thought, _without_header(answer[0]) if answer else None


def _without_header(answer: str) -> str:
    return _ANSWER_HEADER.sub(lambda header: "" if header[0].strip() else header[0], answer)
