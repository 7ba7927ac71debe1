"""The decorated tools of a module, for a model that METAL drives."""

from __future__ import annotations

import contextvars
import functools
import hashlib
import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from metal.agents import guard
from metal.agents.runs import Run, follow_threads
from metal.agents.tools import DeclaredTool, check_tools
from metal.agents.values import as_text, parsed
from metal.core.extension.backend import Request
from metal.core.messages import ToolCall
from metal.core.task import Task
from metal.support.errors import MetalError, blaming
from metal.support.user_code import importable, own_code


class Journal(Protocol):
    def details(self, key: bytes) -> dict[str, Any]: ...
    def put_details(self, key: bytes, model: str, facts: Mapping[str, Any]) -> None: ...


class Toolbox:
    def __init__(self, module: str) -> None:
        name = importable(module)
        sources, imported = own_code(name)
        if not sources:
            raise MetalError(f"There is no module {module} here. Name its file, as in python:FILE.py.")
        # A suite may come from someone else, so it does not get to run just any script by naming it.
        if "metal" not in imported:
            raise MetalError(f"{module} has no tools. Put @metal.tool on each of them.")
        with guard.held(), blaming(f"Cannot import {name}"):
            members = vars(importlib.import_module(name)).values()
        found = (member.metal_tool for member in members if _is_tool(member))
        self.tools: dict[str, DeclaredTool] = {each.name: each for each in found}
        if not self.tools:
            raise MetalError(f"{module} has no tools. Put @metal.tool on each of them.")
        check_tools(self.tools.values())
        self.writes = tuple(name for name, each in self.tools.items() if each.writes)
        follow_threads()
        self.journal: Callable[[], Journal] | None = None
        """Keeps the results until the run is complete. A time in one would make each later call a new one."""
        self._version = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
        self._readers = {name: _argument_reader(each) for name, each in self.tools.items()}

    def schemas(self) -> list[dict[str, Any]]:
        schemas = []
        for name, each in self.tools.items():
            with blaming(f"Cannot describe the arguments of the tool {name} to a model"):
                parameters = self._readers[name].json_schema()
            for argument in parameters.get("properties", {}).values():
                argument.pop("title", None)
            description = inspect.getdoc(each.body) or ""
            schemas.append({"name": name, "description": description, "parameters": parameters})
        return schemas

    def answer(self, call: ToolCall, run: Run, request: Request) -> str:
        """Carry out a call from the reply to this request, as a step of the run. It may raise."""
        tool, given = self.tools.get(call.name), parsed(call.arguments.strip() or "{}")
        try:
            if tool is None:
                raise LookupError(f"There is no tool {call.name}.")
            args, kwargs = self._validated(call.name, given)
        except (LookupError, ValueError):
            with run.step(call.name, given, bool(tool and tool.writes)):
                raise
        occasion = (request.messages, request.repeat, len(run.steps), call)
        with run, run.step(call.name, tool.arguments(args, kwargs), tool.writes) as finish:
            return str(finish(self._once(occasion, lambda: tool.perform(run, args, kwargs))))

    def _once(self, occasion: object, work: Callable[[], Any]) -> str:
        key = hashlib.blake2b(ascii((self._version, occasion)).encode(), digest_size=16).digest()
        if self.journal and (saved := self.journal().details(key)):
            return str(saved["result"])
        result = work()
        text = as_text(_awaited(result) if inspect.iscoroutine(result) else result)
        if self.journal:
            self.journal().put_details(key, "", {"result": text})
        return text

    def _validated(self, name: str, given: Any) -> Any:
        from pydantic import ValidationError

        try:
            return self._readers[name].validate_python(given if isinstance(given, dict) else given or {})
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ValueError("; ".join(problems)) from None


@functools.lru_cache(maxsize=4)
def toolbox_of(task: Task) -> Toolbox:
    assert task.tool_module is not None
    return Toolbox(task.tool_module)


def _is_tool(member: Any) -> bool:
    return inspect.isfunction(member) and hasattr(member, "metal_tool")


def _argument_reader(tool: DeclaredTool) -> Any:
    """It turns a model's arguments into the types that the tool asks for, as agent frameworks do."""
    from pydantic import TypeAdapter

    with blaming(f"Cannot describe the arguments of the tool {tool.name} to a model"):
        alike: Any = functools.wraps(tool.body)(lambda *args, **kwargs: (args, kwargs))
        return TypeAdapter(alike)


def _awaited(work: Any) -> Any:
    import asyncio

    # The caller may be inside a loop already, and a tool's client may be tied to the loop that it first met.
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


@functools.cache
def _loop() -> Any:
    import asyncio
    import threading

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="metal-tools", daemon=True)
    contextvars.Context().run(thread.start)
    return loop
