"""How many real chat templates take a conversation, and in how many a tool call is read back.

python -m benchmarks.validity.chat_templates [FOLDER]

The folder holds .jinja files. By default they are llama.cpp's, which scripts/setup_llamacpp.sh fetches.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from metal import CallError, MetalError, Request
from metal.backends.hf.calls import split_calls
from metal.backends.hf.reasoning import closing_for, split_reasoning
from metal.backends.hf.template import ChatTemplate
from metal.backends.llamacpp.template import compile_template
from metal.core.messages import Message, Tool, ToolCall

TEMPLATES = Path(__file__).parents[2] / ".tools" / "llamacpp" / "templates"
ARGUMENTS = {
    "city": 'São Paulo, "centro" {1}',
    "zip": "01000",
    "days": 3,
    "exact": True,
    "kinds": ["rain", "wind"],
    "range": {"low": -1.5},
}
TYPES = {str: "string", int: "integer", bool: "boolean", list: "array", dict: "object"}
PROPERTIES = {key: {"type": TYPES[type(value)], "description": key} for key, value in ARGUMENTS.items()}
PROPERTIES["kinds"]["items"] = {"type": "string"}
PROPERTIES["range"]["additionalProperties"] = {"type": "number"}
TOOL = Tool("get_forecast", "The weather.", json.dumps({"type": "object", "properties": PROPERTIES}))
CALL = ToolCall(TOOL.name, json.dumps(ARGUMENTS, ensure_ascii=False), "x")
CONVERSATION = Request(
    "And tomorrow?",
    "Be brief.",
    history=(Message("user", "Hello there."), Message("assistant", "Good day."), Message("user", "Rain?")),
    continuation=(Message("assistant", "", (CALL,)), Message("tool", "Sunny spells", (), "x")),
)


class Tokenizer:
    def __init__(self, path):
        self.chat_template = path.read_text(encoding="utf-8")
        self._template = compile_template(self.chat_template, {"bos_token": "", "eos_token": "</s>"})

    def apply_chat_template(self, messages, **options):
        return self._template.render(messages=messages, **options)


def examine(path):
    """What holds of one template."""
    template = ChatTemplate(Tokenizer(path), lambda text: text)
    try:
        for_labels = template.prompt_for_labels(Request("Is it fine?"))
    except CallError:
        return ["takes no plain chat"]
    if "Is it fine?" not in for_labels:
        return ["takes no plain chat"]
    return [
        "label prompt left inside reasoning" if closing_for(for_labels) else "label prompt ready",
        _conversation(template),
        _tools(template),
    ]


def _conversation(template):
    try:
        text = template.prompt(CONVERSATION, thinking=False)
    except CallError:
        return "conversation refused"
    parts = [turn.content for turn in CONVERSATION.messages] + [CALL.name, "01000"]
    return "conversation whole" if all(part in text for part in parts) else "conversation loses a part"


def _tools(template):
    try:
        reader = template.call_reader
    except MetalError as error:
        return "tools refused: " + (
            "none in the template" if "no place" in str(error) else "unknown notation"
        )
    if not template._written_call:
        return "tools offered, and no call shown"
    text = template._render([Message("user", "Rain?"), Message("assistant", "", (CALL,))], [TOOL])
    _, answer = split_reasoning(text.rpartition("Rain?")[2], opened=False)
    _, calls = split_calls(reader, answer, [TOOL])
    try:
        right = [(call.name, json.loads(call.arguments)) for call in calls] == [(CALL.name, ARGUMENTS)]
    except ValueError:
        right = False
    return "call read back" if right else "call misread"


def survey(folder):
    found = defaultdict(list)
    for path in sorted(Path(folder).glob("*.jinja")):
        for outcome in examine(path):
            found[outcome].append(path.stem)
    return dict(found)


if __name__ == "__main__":
    for outcome, names in sorted(survey(sys.argv[1] if sys.argv[1:] else TEMPLATES).items()):
        print(f"{len(names):3} {outcome}" + (f": {', '.join(names)}" if len(names) < 20 else ""))
