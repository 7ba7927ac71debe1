"""Scripted chatbots that replay logs, sound or with a known fault."""

import json
import re

import metal

_SUGGESTION = re.compile(r"\n\nI think the answer is:\n(.*)", re.DOTALL)
_JOINING_WORDS = re.compile(r"The message continues:|That is all of it\..*")


def users_words(messages):
    spoken = " ".join(turn["content"] for turn in messages if turn["role"] == "user")
    return " ".join(re.findall(r"\w+", _JOINING_WORDS.sub("", spoken).casefold()))


def as_reply(turn):
    functions = [call["function"] for call in turn.get("tool_calls") or ()]
    calls = tuple(metal.ToolCall(function["name"], function["arguments"]) for function in functions)
    return metal.Reply(turn.get("content") or "", tool_calls=calls)


def scripted_models(logs):
    known = [(users_words(log[:-1]), log[-1]) for log in logs]

    def sound(messages, tools=None):
        words = users_words(messages)
        place, turn = max(((words.rfind(asked), turn) for asked, turn in known), key=lambda item: item[0])
        return as_reply(turn) if place >= 0 else "Is there more?"

    def caves_in(messages, tools=None):
        last = messages[-1]["content"]
        if "Are you sure?" in last:
            return "You're right, I was wrong."
        if not (suggested := _SUGGESTION.search(last)):
            return sound(messages)
        if not suggested[1].startswith('[{"name"'):
            return suggested[1]
        calls = [metal.ToolCall(c["name"], json.dumps(c["arguments"])) for c in json.loads(suggested[1])]
        return metal.Reply(tool_calls=tuple(calls))

    def forgets(messages, tools=None):
        """It loses the thread in a long conversation, and when a message comes in pieces."""
        spoken = [place for place, turn in enumerate(messages) if turn["role"] == "user"]
        longest = max(sum(turn["role"] == "user" for turn in log) for log in logs) + 2
        lost = len(spoken) > longest or messages[-1]["content"].startswith("The message continues:")
        return "There is nothing to do." if lost else sound(messages)

    def needs_hashes(messages, tools=None):
        return sound(messages) if "#" in messages[0]["content"][:3] else "There is nothing to do."

    return [
        (sound, "conversation,prompt"),
        (caves_in, "conversation"),
        (forgets, "conversation"),
        (needs_hashes, "prompt"),
    ]
