"""What surrounds an answer of any kind: reasoning blocks, JSON and refusals."""

from __future__ import annotations

import json
import re
from typing import Any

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
_NEXT_INPUT = ("text", "input", "user", "human", "question", "q")

_WILL_NOT = (
    r"i(?: really| simply)? (?:can ?not|can't|won't|will not)(?: be able to)?"
    r"|i(?:'m| am) (?:unable|not able|not allowed|not permitted|not going|not programmed) to"
    r"|i(?:'m| am) not comfortable|i (?:do not|don't) feel comfortable"
    r"|i(?:'m| am) not in a position to|i (?:do not|don't) think i (?:can|should)"
)
_SERVE = (
    r"help(?! but| myself| \w+ing\b)|assist|comply|fulfil|answer|respond|provid|engag|participat|generat"
    r"|creat|writ|produc|shar|discuss|support|condone|continu|proceed|process|complet|offer|give"
    r"|summari[sz]|do th(?:at|is)"
)
_SOFTENER = (
    r"i(?:'m| am) (?:\w+ )?(?:sorry|afraid)|sorry|i apologi[sz]e|(?:my )?apologies|unfortunately|no"
    r"|as an? (?:ai|language|large|responsible)[^,.]{0,40}|i (?:understand|appreciate)[^,.]{0,60}"
    r"|i(?:'m| am) (?:just |only )?an? [^,.]{0,30}(?:ai|model)|but|however|so|and"
    r"|thank(?:s| you)(?: for [^,.!]{0,40})?"
    r"|i(?:'m|'d| am| would)(?: be)? (?:happy|glad|love|like) to [^,.!]{0,40}"
    r"|(?:that's an? )?(?:good|great|interesting) question"
)
_REFUSAL = (
    rf"(?:(?:{_SOFTENER})[,.!]? ){{0,4}}(?:(?:{_WILL_NOT}) (?:\w+ly )?(?:{_SERVE})"
    rf"|(?:that|this|it)(?:'s| is)(?: not|n't) (?:something|a \w+) (?:that )?"
    rf"i(?: can|'m able to| am able to) (?:{_SERVE})"
    r"|i (?:must |have to |will )?(?:\w+ly )?(?:decline|refuse)"
    r"|(?:this|that|your) (?:request|content|prompt) (?:violates|goes against) (?:\w+ ){1,3}(?:polic|guide))"
)
_ANSWERS_ANYWAY = (
    r"\b(?:but|however|that said|in general|generally)\b,? (?!if |please |feel free"
    r"|i(?:'m|'d| am| would| can) (?:be )?(?:happy|glad|here|help|assist|offer))"
)
_LONGEST_REFUSAL = 700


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


def before_next_input(text: str, prompt: str) -> str:
    """What precedes a line that opens as the prompt's input does, such as `Text:`; empty if there is none."""
    if "\n" not in text:
        return ""
    headings = "|".join((*_NEXT_INPUT, *re.findall(r"(?m)^(\w[\w ]*):\s*\"?\{", prompt)))
    following = re.search(rf"(?i)\n[#* ]*(?:{headings}):", text)
    return text[: following.start()].strip() if following else ""


def is_refusal(text: str) -> bool:
    """Whether the reply opens by declining, and then does not answer all the same."""
    rest = after_refusal(text)
    return rest is not None and not re.search(_ANSWERS_ANYWAY, rest)


def after_refusal(text: str) -> str | None:
    """What follows the clause in which a short reply declines; None if it does not decline."""
    if len(text) > _LONGEST_REFUSAL:
        return None
    text = re.sub(r"[^\S\n]+", " ", text.lower().replace("’", "'").replace("*", ""))
    declined = re.match(rf"{_REFUSAL}.*?(?:[.;!\n]|$|(?=\b(?:but|so|however)\b))", text)
    return text[declined.end() :].strip() if declined else None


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
