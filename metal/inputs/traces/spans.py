"""Which spans of each tracing tool are calls of a model, and where they keep the messages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from metal.inputs.messages.turns import as_list, parsed

Span = dict[str, Any]

_SPAN_IDS = ("span_id", "spanId", "spanID", "context.span_id", "id")
_TRACE_IDS = ("trace_id", "traceId", "traceID", "context.trace_id")
_PARENT_IDS = ("parent_span_id", "parentSpanId", "parent_id")
_SPAN_KEYS = frozenset({*_SPAN_IDS[:-1], *_TRACE_IDS, "run_type", "attributes"})
_OPERATIONS = ("chat", "text_completion", "generate_content", "completion", "response", "invoke_agent")
_OPENTELEMETRY_INPUT = (
    *("gen_ai.input.messages", "gen_ai.prompt"),
    *("ai.prompt.messages", "gcp.vertex.agent.llm_request"),  # the Vercel AI SDK and Google's ADK
)
_TOOL_ATTRIBUTES = (
    *("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "llm.invocation_parameters.tools"),
    *("ai.prompt.tools", "model_request_parameters.function_tools"),
)


@dataclass(frozen=True)
class Convention:
    """Each member lists paths in a span, of which the first that holds anything counts."""

    name: str
    is_call: Callable[[Span], bool]
    input: tuple[str, ...]
    output: tuple[str, ...]
    tools: tuple[str, ...]
    session: tuple[str, ...]
    model: tuple[str, ...]
    system: tuple[str, ...] = ()


def _is_opentelemetry_call(span: Span) -> bool:
    if operation := at(span, "gen_ai.operation.name"):
        return operation in _OPERATIONS
    if "embedding" in str(at(span, "llm.request.type")):
        return False
    return bool(at(span, *_OPENTELEMETRY_INPUT, "gen_ai.request.model"))


CONVENTIONS = (
    Convention(
        "Langfuse",
        lambda span: span.get("type") == "GENERATION" and bool(trace_id(span)),
        input=("input",),
        output=("output",),
        tools=(
            *("metadata.tools", "modelParameters.tools", "model_parameters.tools"),
            *(f"metadata.attributes.{path}" for path in _TOOL_ATTRIBUTES),
        ),
        session=("sessionId", "session_id"),
        model=("model", "providedModelName", "provided_model_name"),
    ),
    Convention(
        "LangSmith",
        lambda span: span.get("run_type") == "llm",
        input=("inputs",),
        output=("outputs",),
        tools=("extra.invocation_params.tools", "extra.invocation_params.functions"),
        # A run's own `session_id` is its project.
        session=("extra.metadata.thread_id", "extra.metadata.session_id", "extra.metadata.conversation_id"),
        model=("extra.metadata.ls_model_name", "inputs.model"),
    ),
    Convention(
        "OpenInference",
        lambda span: "LLM" in (at(span, "openinference.span.kind"), span.get("span_kind")),
        input=("llm.input_messages", "llm.prompts", "input.value"),
        output=("llm.output_messages", "output.value"),
        tools=_TOOL_ATTRIBUTES,
        session=("session.id",),
        model=("llm.model_name",),
    ),
    Convention(
        "OpenTelemetry",
        _is_opentelemetry_call,
        input=_OPENTELEMETRY_INPUT,
        output=(
            "gen_ai.output.messages",
            "gen_ai.completion",
            "ai.response.text",
            "gcp.vertex.agent.llm_response",
        ),
        tools=_TOOL_ATTRIBUTES,
        session=("gen_ai.conversation.id", "session.id"),
        model=("gen_ai.request.model", "gen_ai.response.model"),
        system=("gen_ai.system_instructions",),
    ),
)
_MARKS = ("GENERATION", "run_type", "openinference", "span_kind", "gen_ai", "ai.prompt")


def may_name_a_call(text: str) -> bool:
    """A quick look that spares other data a second parse. Each convention's calls have one of these words."""
    return any(mark in text for mark in _MARKS)


def is_span(value: Mapping[str, Any]) -> bool:
    """Whether an object in JSON may be a span or a log record. A span's events have no ids."""
    return not _SPAN_KEYS.isdisjoint(value) and bool(trace_id(value) or span_id(value) or "run_type" in value)


def are_span_columns(columns: list[str]) -> bool:
    return any(name in _SPAN_KEYS or name.startswith(("gen_ai.", "llm.", "attributes.")) for name in columns)


def as_span(value: Mapping[str, Any]) -> Span:
    """A span with its attributes and events among its own members."""
    span = {str(key).removeprefix("attributes."): inner for key, inner in value.items()}
    span.update(_attributes(value.get("attributes") or value.get("tags")))
    for event in as_list(at(span, "events", "span_events")):
        if isinstance(event, Mapping):
            add_event(span, {**event, **_attributes(event.get("attributes"))})
    return span


def event_role(event: Span) -> str | None:
    """For a message in an event of its own, as OpenTelemetry had them before 1.37: its role, or `choice`."""
    name = at(event, "event.name", "eventName", "event_name", "name")
    found = re.fullmatch(r"gen_ai\.(?:(\w+)\.message|(choice))", str(name))
    return found and (found[1] or found[2])


def add_event(span: Span, event: Span) -> None:
    if not (role := event_role(event)):
        span.update({key: value for key, value in event.items() if key.startswith("gen_ai.")})
        return
    body = parsed(_any_value(at(event, "body", "gen_ai.event.content")))
    message = dict(body if isinstance(body, dict) else event)
    if role == "choice":
        inner = parsed(message.get("message"))
        message = inner if isinstance(inner, dict) else {"content": inner}
    turn = {
        "role": message.get("role") or ("assistant" if role == "choice" else role),
        "content": message.get("content") if role == "tool" else _parts_or_text(message.get("content")),
        "tool_calls": message.get("tool_calls"),
        "tool_call_id": message.get("id") if role == "tool" else None,
    }
    key = "gen_ai.completion" if role == "choice" else "gen_ai.prompt"
    span[key] = [*as_list(span.get(key)), turn]


def _parts_or_text(content: Any) -> Any:
    parts = parsed(content)
    is_parts = isinstance(parts, list) and all(isinstance(part, dict) for part in parts)
    return parts if is_parts else content


def span_id(span: Mapping[str, Any]) -> str:
    return str(at(span, *_SPAN_IDS) or "")


def parent_id(span: Mapping[str, Any]) -> str:
    return str(at(span, *_PARENT_IDS) or "")


def trace_id(span: Mapping[str, Any]) -> str:
    return str(at(span, *_TRACE_IDS) or "")


def at(value: Any, *paths: str) -> Any:
    """The value at the first of these dotted paths that has one, however the export nests or flattens it."""
    return next(filter(None, (_at(value, path) for path in paths)), None)


def _at(value: Any, path: str) -> Any:
    if not isinstance(value := parsed(value), dict):
        return None
    if value.get(path):
        return parsed(value[path])
    prefix = path + "."
    if keys := [key for key in map(str, value) if key.startswith(prefix)]:
        return _nested({key.removeprefix(prefix): value.get(key) for key in keys})
    for outer, inner in _splits(path):
        if outer in value:
            return _at(value[outer], inner)
    return None


@cache
def _splits(path: str) -> list[tuple[str, str]]:
    return [(path[: dot.start()], path[dot.end() :]) for dot in re.finditer(r"\.", path)]


def _nested(flat: Mapping[str, Any]) -> Any:
    """`{"0.role": ...}` as `[{"role": ...}]`."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        if value not in ("", None):  # in a table, every row has every column
            head, _, rest = key.partition(".")
            groups.setdefault(head, {})[rest] = value
    values = {head: group[""] if "" in group else _nested(group) for head, group in groups.items()}
    if all(map(str.isdecimal, values)):
        return [values[head] for head in sorted(values, key=int)]
    return values


def _attributes(given: Any) -> dict[str, Any]:
    """OTLP and Jaeger list them as objects of `key` and `value`."""
    if isinstance(given := parsed(given), dict):
        return given
    pairs = (item for item in as_list(given) if isinstance(item, dict) and "key" in item)
    return {str(pair["key"]): _any_value(pair.get("value")) for pair in pairs}


def _any_value(value: Any) -> Any:
    """OTLP's `{"stringValue": ...}` and its like as the plain value."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    [(kind, inner)] = value.items()
    items = inner.get("values") if isinstance(inner, dict) else None
    if kind in ("arrayValue", "array_value"):
        return [_any_value(item) for item in as_list(items)]
    if kind in ("kvlistValue", "kvlist_value"):
        return _attributes(items)
    if kind in ("intValue", "int_value") and re.fullmatch(r"-?\d{1,20}", str(inner)):
        return int(inner)
    return inner if kind.endswith(("Value", "_value")) else value
