"""`@metal.tool`: an agent's tool, which METAL watches, and never runs if it writes."""

from __future__ import annotations

import copy
import functools
import gc
import inspect
import re
import sys
import weakref
from collections.abc import Callable, Collection
from typing import Any, TypeVar, overload

from metal.agents import guard
from metal.agents.runs import Run, Stopped, current_run, follow_threads
from metal.agents.values import json_value
from metal.support.errors import MetalError
from metal.support.user_code import own_code

F = TypeVar("F", bound=Callable[..., Any])

# What a framework hands a tool beside the model's arguments.
_INJECTED = re.compile(r"(?:Run|Tool|mcp\S*\.)Context|ToolRuntime|RunnableConfig|Injected")
# Where a framework's record of a tool keeps its function.
_HOLDING_NAMES = ("function", "func", "fn", "coroutine")
_declared: weakref.WeakValueDictionary[tuple[str, str], DeclaredTool] = weakref.WeakValueDictionary()
_checked_late: set[object] = set()


class DeclaredTool:
    def __init__(self, body: Callable[..., Any], writes: bool, stand_in: Any) -> None:
        self.body = body
        self.name = body.__name__
        self.writes = writes
        self.signature = inspect.signature(body)
        self._stand_in = stand_in

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (run := current_run(self.writes)) is None:
            return self.body(*args, **kwargs)
        with run.step(self.name, self.arguments(args, kwargs), self.writes) as finish:
            return finish(self.perform(run, args, kwargs))

    async def call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (run := current_run(self.writes)) is None:
            return await self.body(*args, **kwargs)
        with run.step(self.name, self.arguments(args, kwargs), self.writes) as finish:
            result = self.perform(run, args, kwargs)
            return finish(await result if inspect.isawaitable(result) else result)

    def perform(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What the tool does under METAL."""
        if not self.writes:
            return self.body(*args, **kwargs)
        if problem := self.problem():
            run.problem = problem
            raise Stopped(problem)
        if not callable(self._stand_in):
            return copy.deepcopy(self._stand_in)
        stand_in = self._stand_in_call(self._named(args, kwargs))
        return stand_in() if stand_in else self._stand_in(*args, **kwargs)

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """By name and with their defaults, so that the way in which they were passed does not count."""
        annotations = getattr(self.body, "__annotations__", {})
        return {
            name: json_value(value)
            for name, value in self._named(args, kwargs).items()
            if name not in ("self", "cls") and not _INJECTED.search(f"{type(value)}{annotations.get(name)}")
        }

    def problem(self) -> str:
        """Why METAL cannot stand in for it, if it cannot."""
        if self.writes and self._stand_in is ...:
            return (
                f"The tool {self.name} writes, so METAL will not run it, and it has no stand-in. Say what it "
                'returns in a test: @metal.tool(writes=True, stand_in={"done": True})'
            )
        required = [name for name, p in self.signature.parameters.items() if "VAR" not in p.kind.name]
        if callable(self._stand_in) and not self._stand_in_call(dict.fromkeys(required)):
            return f"The stand-in of {self.name} must take that tool's arguments: {', '.join(required)}."
        return ""

    def _stand_in_call(self, named: dict[str, Any]) -> Callable[[], Any] | None:
        """By name where the stand-in knows the names, and else by position."""
        for args, kwargs in (((), named), (tuple(named.values()), {})):
            try:
                inspect.signature(self._stand_in).bind(*args, **kwargs)
            except TypeError:
                continue
            return functools.partial(self._stand_in, *args, **kwargs)
        return None

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            kind = self.signature.parameters[name].kind
            named.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
        return named


@overload
def tool(function: F, /, *, writes: bool = False, stand_in: Any = ...) -> F: ...
@overload
def tool(*, writes: bool = False, stand_in: Any = ...) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, writes: bool = False, stand_in: Any = ...) -> Any:
    """Mark an agent's tool. Outside a METAL run it is the plain function.

    A tool that reads really runs, and METAL may change what it returns. The body of one that `writes` never
    runs: `stand_in` is what it returns instead, or a function of its arguments that raises to refuse them.
    """
    if function is None:
        return functools.partial(tool, writes=writes, stand_in=stand_in)
    if not inspect.isroutine(function):
        raise TypeError(
            f"@metal.tool goes directly above a def, below any other decorator, not on {function!r:.60}"
        )
    if stand_in is not ... and not writes:
        raise TypeError(f"{function.__name__} has a stand_in, but would really run. Add writes=True")
    is_async = inspect.iscoroutinefunction(function)
    if inspect.iscoroutinefunction(stand_in) and not is_async:
        raise TypeError(f"{function.__name__} is not async, so its stand_in cannot be")
    declared = DeclaredTool(function, writes, stand_in)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return declared.call(args, kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await declared.call_async(args, kwargs)

    wrapper: Any = functools.wraps(function)(awaited if is_async else plain)
    wrapper.metal_tool = _declared[function.__module__, function.__qualname__] = declared
    if guard.is_on():
        follow_threads()
        # A tool that is made during a run has escaped the checks before it.
        code = getattr(function, "__code__", None)
        if writes and "<locals>" in function.__qualname__ and code not in _checked_late:
            _refuse_unguarded([declared])
            _checked_late.add(code)
    return wrapper


def any_declared() -> bool:
    return bool(_declared)


def tools_behind(module: str) -> list[DeclaredTool]:
    """The tools that a module's code can reach by its imports. In a notebook, which has no file, all."""
    sources, imported = own_code(module)

    def is_reached(home: str) -> bool:
        if not sources:
            return home in sys.modules and not home.startswith("metal_")
        is_installed = "site-packages" in str(getattr(sys.modules.get(home), "__file__", ""))
        return home in imported or (is_installed and home.partition(".")[0] in imported)

    # A tool that was made inside a function may be long out of use.
    if any("<locals>" in name for _, name in list(_declared)):
        gc.collect()
    return [each for each in list(_declared.values()) if is_reached(each.body.__module__)]


def check_tools(tools: Collection[DeclaredTool]) -> None:
    """Raises `MetalError` unless METAL can stand in for every write."""
    for each in tools:
        if problem := each.problem():
            raise MetalError(problem)
    _refuse_unguarded([each for each in tools if each.writes])


def _refuse_unguarded(writing: Collection[DeclaredTool]) -> None:
    """A framework's decorator below ours may have kept the bare function, and would run it."""
    for holder in gc.get_referrers(*(each.body for each in writing)) if writing else ():
        members = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
        for each in writing:
            if any(members.get(name) is each.body for name in _HOLDING_NAMES) and "__name__" not in members:
                raise MetalError(
                    f"A framework holds the tool {each.name} as it was before @metal.tool, and would really "
                    "run it. Put @metal.tool directly above the def, below the framework's decorator."
                )
