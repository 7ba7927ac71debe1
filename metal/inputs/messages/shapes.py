"""The names that each provider and framework has for roles, parts and their members.

All are spelt as `spelling` gives them, so `toolCallId` and `tool_call_id` are one entry.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

TEXT, SYSTEM, CALL, RESULT, MEDIA, UNSENT = "text", "system", "call", "result", "media", "unsent"


def _inverted(names: Mapping[str, str]) -> dict[str, str]:
    return {name: meaning for meaning, listed in names.items() for name in listed.split()}


ROLES = _inverted(
    {
        "system": "system developer",
        "user": "user human request",
        "assistant": "assistant gpt ai model bot chatbot agent response",
        "tool": "tool function observation ipython toolresult toolresponse functionresponse "
        "functionexecutionresult",
        CALL: "functioncall toolcall",  # a turn whose text is the call, as JSON
    }
)
ROLE_KEYS = ("role", "from", "speaker", "sender", "type", "kind")
PARTS_KEYS = ("parts", "content", "contents", "blocks", "items")
"""Beside `parts`, a turn's `content` is only their text."""
CONTENT_KEYS = (*PARTS_KEYS, "value", "text", "message", "refusal")
CALLS_KEYS = ("toolcalls", "invalidtoolcalls", "functioncall", "toolinvocations", "toolscalled")
MEDIA_KEYS = ("images", "audio", "files", "attachments", "experimentalattachments")
EXTRAS_KEY = "additionalkwargs"
TURN_WRAPPERS = ("kwargs", "data", "message")

PARTS = _inverted(
    {
        TEXT: "text inputtext outputtext refusal userprompt",
        SYSTEM: "systemprompt",
        CALL: "function functioncall toolcall tooluse customtoolcall custom invalidtoolcall mcpcall "
        "toolinvocation dynamictool agentaction",
        RESULT: "toolresult toolreturn toolcallresponse functioncalloutput customtoolcalloutput "
        "functionresponse functionresult toolcallresult retryprompt",
        MEDIA: "image imageurl inputimage audio inputaudio audiourl video videourl file inputfile document "
        "documenturl blob uri binary inlinedata filedata",
        # A model's thoughts, and what its provider did for it. Neither can be sent to another model.
        UNSENT: "reasoning reasoningcontent thinking redactedthinking redactedreasoning thoughtsignature "
        "stepstart cachepoint source sourceurl sourcedocument websearchcall filesearchcall "
        "codeinterpretercall mcplisttools servertooluse websearchtoolresult builtintoolcall "
        "builtintoolreturn executablecode codeexecutionresult",
    }
)
"""A part's kind, by its type, or by the one key that holds a part without a type."""
TYPE_KEYS = ("type", "partkind", "blocktype", "contenttype")
PART_WRAPPERS = (
    *("messagecontent", "toolcall", "toolinvocation", "tooluse", "toolresult", "toolcallresult", "origin"),
    *("function", "functioncall", "functionresponse", "custom"),
)
TEXT_KEYS = ("text", "content", "refusal")
NAME_KEYS = ("toolname", "name", "functionname", "function", "tool")
ARGUMENT_KEYS = (
    *("arguments", "args", "input", "parameters", "params"),
    *("toolinput", "toolkwargs", "inputparameters"),
)
ID_KEYS = ("callid", "toolcallid", "tooluseid", "id")
RESULT_KEYS = ("content", "output", "response", "result", "errortext")

CONVERSATION_KEYS = ("messages", "contents", "input", "prompt", "prompts")
HISTORY_KEYS = ("chathistory", "history", "messagehistory", "conversationhistory")
SYSTEM_KEYS = (
    *("system", "systemprompt", "systemmessage", "systeminstruction", "systeminstructions"),
    *("instructions", "developermessage", "preamble"),
)
TOOLS_KEYS = ("tools", "functions", "toolconfig")
SCHEMA_KEYS = ("parameters", "inputschema")
REQUEST_WRAPPERS = ("kwargs", "body", "request", "config")


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """A name without case and separators, and without the path that OpenInference puts before it."""
    return re.sub(r"[\s_-]", "", name.rpartition(".")[2]).lower()


def members(value: Any) -> dict[str, Any]:
    """An object's members by their `spelling`. SDKs write every member that they know, most as null."""
    if not isinstance(value, Mapping):
        return {}
    return {spelling(str(key)): inner for key, inner in value.items() if inner is not None}


def first(found: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    """The first of these members that holds anything."""
    return next(filter(None, map(found.get, keys)), None)


def turn_members(value: Any) -> dict[str, Any]:
    """A turn's members, out of what LangChain and OpenInference wrap it in."""
    found = members(value)
    if "lc" in found and isinstance(path := found.get("id"), list) and path:
        found["type"] = path[-1]
    for key in TURN_WRAPPERS:
        if (
            key in found
            and isinstance(found[key], Mapping)
            and "role" not in found
            and "content" not in found
        ):
            return {"type": found.get("type"), **members(found[key])}
    return found


def role_of(turn: Mapping[str, Any]) -> str | None:
    """The role of `turn_members`, where a class such as `AIMessageChunk` also names one."""
    name = spelling(str(first(turn, ROLE_KEYS) or ("user" if turn.keys() == {"parts"} else "")))  # Gemini
    return ROLES.get(name.removesuffix("chunk").removesuffix("message"))


def is_conversation(value: Any) -> bool:
    """Whether a list is surely one conversation, and not a table's rows."""
    if not isinstance(value, list) or not value:
        return False
    turn = turn_members(value[0])
    shapes = ({"role", "content"}, {"role", "parts"}, {"from", "value"}, {"kind", "parts"})
    if any(keys <= turn.keys() for keys in shapes):
        return True
    return turn.get("type") in ("human", "system", "HumanMessage", "UserMessage", "SystemMessage")
