"""A reply reduced to the words in which its label is looked for."""

from __future__ import annotations

import re

from metal.answers.labels import cues
from metal.answers.labels.vocabulary import Vocabulary, fold

_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^“”\n]*”|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){1,300}'(?!\w)")
_BOTH_SIDES = re.compile(
    r"\b(\w+)(?:,? or |, |/|\n)no[nt] \1\b|\bno[nt] (\w+)(?:,? or |, |/|\n)\2\b(?! (?!or\b)\w)"
)
_FIELD = "(?:world|realm|field|domain|sector)"
_READ_AT_EACH_END = 4000
_MARKUP = re.compile(
    r"```\w*\n|</?(?:b|i|u|em|strong|span|mark|code)>|\x1b\[[\d;]*m|[*`\"“”«»„$]|(?<!\w)'|'(?!\w)"
)


def plain_words(text: str, vocabulary: Vocabulary) -> str:
    """Fold a reply and drop its markup, its list markers and what it quotes of the input."""

    def unquote(match: re.Match[str]) -> str:
        inner = match[0][1:-1]
        rest = vocabulary.pattern.sub("", fold(inner))
        is_label_or_key = len(re.findall(r"\w+", rest)) <= 1 or text.startswith(":", match.end())
        return inner if is_label_or_key or len(match[0]) >= len(text) - 1 else "quoted"

    if len(text) > 2 * _READ_AT_EACH_END:
        head, tail = text[:_READ_AT_EACH_END], text[-_READ_AT_EACH_END:]
        text = head[: head.rfind(".") + 1] + "\n" + re.sub(r"^[^.\n]*", "", tail)
    text = text.replace("’", "'").replace("‘", "'").replace("\r", "\n")
    text = re.sub(r"\A(\*\*[^*\n]+\*\*) (?=[A-Z])", r"\1\n", text)
    text = _QUOTED.sub(unquote, text)
    text = re.sub(r"\\boxed\{(?:\\text\w*\{)?([^{}]*)\}+", r"\nfinal answer: \1\n", text)
    text = re.sub(r"</?[a-zA-Z]\w*>", "\n", _MARKUP.sub("", text))
    numbering = "" if any(len(word) == 1 for word in vocabulary.words) else r"|\(?(?:\d\d?|[a-zA-Z])[.)]"
    text = re.sub(rf"(?m)^[ \t]*(?:[-•>#]+{numbering})[ \t]+", "", text)
    text = re.sub(r" ?\n\s*", "\n", fold(text))
    text = _BOTH_SIDES.sub("options", cues.ABOUT_ITSELF.sub("", text))
    text = cues.CHANGES_TO.sub("final answer is ", text)
    # In "the world of sports" and "the business world", the label is the other word.
    word = vocabulary.pattern.pattern
    text = re.sub(rf"\bthe {_FIELD} of (?={word})|\bthe ({word}) {_FIELD}\b", r"\1", text)
    if scale := [int(word) for word in vocabulary.words if word.isdecimal()]:
        text = re.sub(rf"(?<=\d)(?:/| out of ){max(scale)}\b", "", text)
    return text
