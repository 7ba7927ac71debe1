"""The calls that make up one run of an agent, whoever carries out its tools."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from metal.agents.recording import RECORDED, WRITES_UNKNOWN, RecordedError, Recording
from metal.agents.runs import NO_REPLY, Run, Stopped
from metal.agents.toolbox import Toolbox, toolbox_of
from metal.agents.values import parsed
from metal.agents.world import changes_in
from metal.core.extension.backend import DRY_RUN, NOT_ASKED, Reply, Request
from metal.core.messages import ToolCall
from metal.core.respond import Dialogue
from metal.core.task import Task
from metal.support.errors import MetalError
from metal.support.secrets import redact

MAX_STEPS = 20
ESTIMATED_CALLS = 5
"""What a dry run counts for each run of a driven model."""
_ESTIMATED_RESULT = "result " * 150

N = TypeVar("N", int, float)


def drive(request: Request, task: Task, fields: Mapping[str, str]) -> Dialogue:
    """An agent with tools of its own takes the world, and answers at once. A model asks for each step."""
    world = {"max_steps": str(task.max_steps or MAX_STEPS), **changes_in(fields)}
    request = replace(request, world=tuple(sorted(world.items())))
    tools = _tools(task, fields)
    run = Run(world, tools.writes if tools else ())
    replies: list[Reply] = []
    while True:
        reply = yield request
        if reply.error == NOT_ASKED and reply.text == DRY_RUN:
            return (yield from _estimate(request, reply, ESTIMATED_CALLS - 1 - len(replies)))
        if reply.error:
            return reply
        replies.append(reply)
        run.steps += reply.steps
        if not reply.tool_calls or reply.finish != "stop":
            return _whole(replies, run)
        if tools is None:
            raise MetalError(WRITES_UNKNOWN)
        try:
            request = request.after(reply, [_result(tools, request, call, run) for call in reply.tool_calls])
        except Stopped:
            return _whole(replies, run)


def _tools(task: Task, fields: Mapping[str, str]) -> Toolbox | Recording | None:
    """A log of other tools than the module's is answered from its own results."""
    logged = {call["tool"] for call in parsed(fields.get(RECORDED) or "[]")}
    if task.tool_module and logged <= toolbox_of(task).tools.keys():
        return toolbox_of(task)
    return None if task.writes is None else Recording(task, fields)


def _result(tools: Toolbox | Recording, request: Request, call: ToolCall, run: Run) -> str:
    """What the model is told. As in agent frameworks, a tool that raises does not end the run."""
    try:
        text = tools.answer(call, run, request)
    except MetalError:
        raise
    except RecordedError as error:
        return str(error)
    except Exception as error:
        return redact(f"Error: {error}")
    step = run.steps[-1]
    if step.result == text:
        run.steps[-1] = step._replace(result=parsed(text))
    return text


def _whole(replies: list[Reply], run: Run) -> Reply:
    last = replies[-1]
    return replace(
        last,
        text=last.text if last.text.strip() or not run.steps else NO_REPLY,
        tool_calls=(),
        steps=tuple(run.steps),
        latency=_total([reply.latency for reply in replies]),
        input_tokens=_total([reply.input_tokens for reply in replies]),
        output_tokens=_total([reply.output_tokens for reply in replies]),
        cost=_total([reply.cost for reply in replies]),
        cached=all(reply.cached for reply in replies),
    )


def _total(values: list[N | None]) -> N | None:
    return None if None in values else sum(value for value in values if value is not None)


def _estimate(request: Request, unasked: Reply, rounds: int) -> Dialogue:
    """Made-up further rounds, so that a dry run counts more than each run's first call."""
    for _ in range(rounds):
        request = request.after(
            Reply(tool_calls=(ToolCall("tool"),)), [f"{request.world} {_ESTIMATED_RESULT}"]
        )
        yield request
    return unasked
