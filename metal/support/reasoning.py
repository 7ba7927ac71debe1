"""The reasoning that a model writes before its answer."""

from __future__ import annotations

import re

_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
# Each family of models has its own marks. Servers that drop special tokens leave gpt-oss's as bare words.
_THOUGHT_START = (
    rf"(?i)\s*(?:[<◁\[]{_THOUGHT}[>▷\]]|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|(?:<\|start\|>assistant)?<\|channel\|?>(?:analysis|thought)|(?-i:analysis(?=[A-Z]\S* )))"
)
_THOUGHT_END = (
    rf"(?i)[<◁\[]/{_THOUGHT}[>▷\]]|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|<\|channel\|>final<\|message\|>|assistantfinal"
)
_ONLY_END = rf"(?i)(?<! )[<◁]/{_THOUGHT}[>▷]|</{_THOUGHT}>\n|<\|end_thinking\|>|assistantfinal"
_TURN_END = r"<\|(?:eot_id|im_end|endoftext|end_of_text|return)\|>|<end_of_turn>|<｜end▁of▁sentence｜>"
_TOKENS_AT_ENDS = r"\A<\|(?:begin_of_solution|start_response)\|>|(?:<\|\w+\|>|</s>)\s*\Z"


def without_reasoning(text: str) -> str | None:
    """The reply without its reasoning blocks; None if it ends inside one."""
    if not re.search(r"[<◁\[]|assistantfinal|\Aanalysis[A-Z]", text):
        return text.strip()
    after = text = re.split(_TURN_END, text, maxsplit=1)[0]
    # A chat template may have opened the block, so that the reply holds only its end.
    if re.match(_THOUGHT_START, text) or re.search(_ONLY_END, text):
        *blocks, after = re.split(_THOUGHT_END, text)
        if blocks and not after.strip() and (opening := re.search(rf"(?i)<{_THOUGHT}>", text)):
            after = text[: opening.start()]
    if re.match(_THOUGHT_START, after):
        return None
    after = re.sub(f"(?i){_TOKENS_AT_ENDS}", "", after.strip())
    tagged = re.findall(r"(?is)<answer>((?:(?!<answer>).)*?)</answer>", after)
    return (tagged[0] if len(tagged) == 1 else after).strip()
