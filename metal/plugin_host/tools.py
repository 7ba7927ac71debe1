"""Before any call: whether METAL can keep an agent's writes from running, and what will really run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

from metal.agents import guard
from metal.agents.driving import ESTIMATED_CALLS, MAX_STEPS
from metal.agents.recording import WRITES_UNKNOWN
from metal.agents.toolbox import toolbox_of
from metal.agents.tools import DeclaredTool
from metal.backends.applications.application import Application
from metal.backends.applications.function import FunctionBackend
from metal.core.extension.backend import Backend
from metal.core.task import Task
from metal.storage.cache import ReplyCache
from metal.support.errors import MetalError
from metal.support.user_code import own_code, source_file


@contextmanager
def tools_in_use(task: Task, journal: Path | None) -> Iterator[None]:
    """No write runs meanwhile, and what a driven model's tools return is saved in the run's journal."""
    with guard.held(), ExitStack() as stack:
        if task.tool_module:
            toolbox = toolbox_of(task)
            # Opened on first use, so that a run which never gets a reply leaves no trace.
            toolbox.journal = cache(lambda: stack.enter_context(closing(ReplyCache(journal))))
            stack.callback(setattr, toolbox, "journal", None)
        yield


def check_stored_tools(task: Task, source: Path) -> None:
    """A suite or a run may come from someone else, so it does not get to run code that came with it."""
    folder = (source if source.is_dir() else source.parent).resolve()
    module = task.tool_module
    if not module or Path.cwd().is_relative_to(folder):
        return
    file = Path(module) if module.endswith(".py") else source_file(module)
    if file and file.resolve().is_relative_to(folder):
        raise MetalError(f"{source} names the tools in {file}. To run that code, name the task with --task.")


def announce_tools(backend: Backend, task: Task, dry_run: bool) -> str:
    """What the user should know of the tools. Raises `MetalError` where the run would be unsafe or blind."""
    backend = getattr(backend, "wrapped", backend)
    own: list[DeclaredTool] = []
    may_have_tools = False
    if isinstance(backend, FunctionBackend):
        sources, imported = own_code(backend.module)
        may_have_tools = "metal" in imported or not sources
        if may_have_tools or task.answer == "agent":
            backend.prepare()
            own = backend.tools
    if task.answer != "agent":
        return _listed(own) if own else ""
    if _takes_tools(backend, task):
        return _driven(backend, task, own, dry_run)
    if not isinstance(backend, FunctionBackend):
        raise MetalError(
            f"METAL can neither see nor stop the tools behind {backend.model}. Test that agent as a "
            "python: function, or send a model the tools with {tools} in --param body=."
        )
    if not (own or may_have_tools):
        raise MetalError(
            f"{backend.model} has no tool with @metal.tool, so METAL could neither see its steps nor stop "
            "its writes. Put @metal.tool on each tool that reads, and @metal.tool(writes=True, stand_in=...) "
            "on each that writes."
        )
    listed = _listed(own) if own else "No tool with @metal.tool is known yet."
    return f"{listed} Beware: any code without @metal.tool really runs too, and is not recorded."


def _takes_tools(backend: Backend, task: Task) -> bool:
    """A bare URL may be a live agent, which would act on every edited request."""
    if isinstance(backend, FunctionBackend):
        return "tools" in backend.names_taken(task)
    return not isinstance(backend, Application) or "{tools}" in str(backend.options.params.get("body"))


def _driven(backend: Backend, task: Task, own: list[DeclaredTool], dry_run: bool) -> str:
    if task.tool_module:
        sentences = [_listed(dict.fromkeys([*toolbox_of(task).tools.values(), *own]))]
    elif task.writes is None:
        raise MetalError(f'{WRITES_UNKNOWN} For tools that run, write tools = "python:MODULE".')
    else:
        sentences = [f"Results come from the logs. {_listed(own) if own else 'No tool really runs.'}"]
    if isinstance(backend, Application) and not isinstance(backend, FunctionBackend):
        sentences.append("METAL cannot stop tools that the server runs itself.")
    if dry_run:
        most = (task.max_steps or MAX_STEPS) + 1
        sentences.append(f"Each run is counted as {ESTIMATED_CALLS} calls, and may take up to {most}.")
    return " ".join(sentences)


def _listed(tools: Collection[DeclaredTool]) -> str:
    reads = ", ".join(each.name for each in tools if not each.writes) or "none"
    writes = ", ".join(each.name for each in tools if each.writes)
    return f"Tools that really run: {reads}." + (f" Recorded and never run: {writes}." if writes else "")
