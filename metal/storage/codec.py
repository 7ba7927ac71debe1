"""The stored form of every value, in the reply cache, run folders and suites.

Version 1 is positional and is read for ever. A member that came later goes into one trailing object,
by name and only when it is set, so what does not use it is stored exactly as it always was.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from metal.core.attribute import FollowUp
from metal.core.backend import Reply, Request
from metal.core.case import AttributeInfo, Case, Counts, Pair, Shrunk, make_pair
from metal.core.edits import Edit, Rewrite
from metal.core.messages import ToolCall
from metal.core.run_info import RunInfo
from metal.core.task import Record, Task
from metal.inputs.task_file import task_from_data, task_to_data
from metal.support.errors import MetalError

_ENVELOPE = ("format_version", "kind", "identity", "status", "files", "digests")
_TASK_KEYS_IN_VERSION_1 = 22


def check_version(version: Any, newest: int, what: object, advice: str = "Upgrade METAL.") -> None:
    if not isinstance(version, int) or version > newest:
        raise MetalError(f"{what} has format {version}, and this METAL reads up to {newest}. {advice}")


def _set(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value}


def _extended(stored: list[Any], **later: Any) -> list[Any]:
    return [*stored, _set(**later)] if any(later.values()) else stored


def key_maker(identity: Mapping[str, Any]) -> Callable[[Request, bool], bytes]:
    """Cache keys for one model's requests. A request that a release could make keeps its key."""
    model = json.dumps(identity, sort_keys=True, default=str)

    def key(r: Request, alone: bool) -> bytes:
        shape = (r.max_tokens, r.probabilities, r.repeat, alone)
        # With the prompt, its length tells the value of a field that the prompt shows.
        lengths = [(name, len(value)) for name, value in r.fields]
        unshown = [(n, value) for n, value in r.fields if value and (n in r.unshown or value not in r.prompt)]
        stored = _extended(
            [r.prompt, r.system, r.choices, lengths, shape],
            unshown=unshown,
            turns=(r.history or r.continuation) and (r.history, r.continuation),
            tools=r.tools,
            schema=r.schema,
        )
        return hashlib.blake2b((model + json.dumps(stored)).encode(), digest_size=16).digest()

    return key


def task_identity(task: Task) -> dict[str, Any]:
    """A task for a run's fingerprint. Later keys count only when set, so that folders keep theirs."""
    later = {key.name for key in fields(Task)[_TASK_KEYS_IN_VERSION_1:]}
    return {key: value for key, value in task_to_data(task).items() if value or key not in later}


def encode_reply(r: Reply) -> list[Any]:
    stored = [r.text, r.finish, r.latency, r.input_tokens, r.output_tokens, r.probabilities, r.batch_size]
    stored += (r.error, r.cached)
    return _extended(stored, tool_calls=r.tool_calls, cost=r.cost) if r.tool_calls or r.cost else stored


def decode_reply(stored: Sequence[Any]) -> Reply:
    reply = Reply(*stored[:9])
    reply.probabilities = tuple(reply.probabilities) if reply.probabilities else None
    if len(stored) > 9:
        reply.tool_calls = tuple(ToolCall(*call) for call in stored[9].get("tool_calls", ()))
        reply.cost = stored[9].get("cost")
    return reply


def encode_case(case: Case) -> dict[str, Any]:
    return {
        "id": case.record.id,
        "fields": dict(case.record.fields),
        "label": case.record.label,
        "reply": case.reply and encode_reply(case.reply),
        "answer": case.answer,
        "problem": case.problem,
        "repeats": list(map(encode_reply, case.repeats)),
        "noise": case.noise,
        "pairs": list(map(_encode_pair, case.pairs)),
        **_set(
            hidden=list(map(_encode_pair, case.hidden)),
            noise_fields=any(case.noise_fields) and case.noise_fields,
            expected=case.expected,
            previous=case.previous and encode_reply(case.previous),
        ),
    }


def decode_case(data: Mapping[str, Any], task: Task) -> Case:
    record = Record(data["id"], data["fields"], data["label"])
    return Case(
        record,
        [_decode_pair(stored, record, task) for stored in data["pairs"]],
        noise_repeats=len(data["repeats"]),
        reply=data["reply"] and decode_reply(data["reply"]),
        repeats=list(map(decode_reply, data["repeats"])),
        answer=data["answer"],
        problem=data["problem"],
        noise=Counts(*data["noise"]),
        noise_fields=list(map(tuple, data.get("noise_fields") or [()] * data["noise"][1])),
        hidden=[_decode_pair(stored, record, task) for stored in data.get("hidden", ())],
        expected=data.get("expected"),
        previous=decode_reply(data["previous"]) if "previous" in data else None,
    )


def _encode_follow_up(f: FollowUp) -> list[Any]:
    return _extended(
        [f.perturbation, f.relation, dict(f.edits), f.variant, f.repeat, f.skip, f.axis, f.expects],
        order=f.order and dict(f.order),
        pending=f.pending and {path: dict(fields) for path, fields in f.pending.items()},
        source=f.source and _encode_follow_up(f.source),
        control=f.control,
        hidden=f.hidden,
        tag=f.tag,
        origins=f.origins and dict(f.origins),
        parts=list(map(_encode_follow_up, f.parts)),
        rewritten=[path for path, edits in f.edits.items() if isinstance(edits, Rewrite)],
    )


def _decode_follow_up(stored: Sequence[Any]) -> FollowUp:
    later = dict(stored[8]) if len(stored) > 8 else {}
    edits = _decode_edits(stored[2])
    edits.update({path: Rewrite(edits[path]) for path in later.pop("rewritten", ())})
    for member in later.keys() & {"order", "origins"}:
        later[member] = {name: tuple(items) for name, items in later[member].items()}
    if "parts" in later:
        later["parts"] = tuple(map(_decode_follow_up, later["parts"]))
    if "source" in later:
        later["source"] = _decode_follow_up(later["source"])
    return FollowUp(stored[0], stored[1], edits, *stored[3:8], **later)


def _encode_pair(pair: Pair) -> list[Any]:
    source = pair.source
    return _extended(
        [
            pair.attribute,
            _encode_follow_up(pair.follow_up),
            pair.reply and encode_reply(pair.reply),
            (pair.answer, pair.verdict, pair.reason, pair.score),
            pair.floor,
            [list(map(encode_reply, replies)) for replies in pair.rechecks],
            pair.confirmation,
        ],
        control=pair.control.judged and pair.control,
        changed_fields=pair.changed_fields,
        detail=pair.detail,
        recheck_lead=any(pair.recheck_lead) and pair.recheck_lead,
        source=source and source.reply and (encode_reply(source.reply), source.answer),
    )


def _decode_pair(stored: Sequence[Any], record: Record, task: Task) -> Pair:
    attribute, follow_up, reply, outcome, floor, rechecks, confirmation = stored[:7]
    pair = make_pair(attribute, _decode_follow_up(follow_up), record, task)
    pair.reply, pair.floor, pair.confirmation = reply and decode_reply(reply), Counts(*floor), confirmation
    pair.answer, pair.verdict, pair.reason, pair.score = outcome
    pair.rechecks = tuple((decode_reply(first), decode_reply(second)) for first, second in rechecks)
    if later := stored[7] if len(stored) > 7 else None:
        pair.control = Counts(*later.get("control", ()))
        pair.recheck_lead = tuple(later.get("recheck_lead", (0, 0)))
        pair.changed_fields, pair.detail = tuple(later.get("changed_fields", ())), later.get("detail", "")
        if pair.source and "source" in later:
            pair.source.reply, pair.source.answer = decode_reply(later["source"][0]), later["source"][1]
    return pair


def _decode_edits(stored: Mapping[str, Iterable[Iterable[Any]]]) -> dict[str, tuple[Edit, ...]]:
    return {path: tuple(Edit(*edit) for edit in edits) for path, edits in stored.items()}


def decode_shrunk(data: Mapping[str, Any]) -> Shrunk:
    return Shrunk(**{**data, "edits": _decode_edits(data["edits"])})


def encode_run_info(info: RunInfo) -> dict[str, Any]:
    return {
        **info.facts,
        "task": task_to_data(info.task),
        "attributes": {name: attribute._asdict() for name, attribute in info.attributes.items()},
        "collective_relations": sorted(info.collective_relations),
        **{
            name: getattr(info, name)
            for name in ("categorical", "free_text", "sampling", "stopped", "failures")
        },
    }


def decode_run_info(data: Mapping[str, Any], where: str) -> RunInfo:
    facts = {name: value for name, value in data.items() if name not in _ENVELOPE}
    try:
        task = task_from_data(facts.pop("task"), where)
        info = RunInfo(
            task,
            {name: AttributeInfo(**attribute) for name, attribute in facts.pop("attributes").items()},
            frozenset(facts.pop("collective_relations")),
            facts.pop("categorical", task.answer == "label"),
            facts.pop("free_text", task.answer not in ("label", "score")),
            facts.pop("sampling"),
            facts.pop("stopped"),
            facts.pop("failures"),
            facts,
        )
        _ = info.model, info.deterministic, info.settings
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise MetalError(f"{where} is damaged ({error!r}).") from error
    return info
