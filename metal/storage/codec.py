"""The stored form of every value, in the reply cache, run folders and suites.

Version 1 is positional and is read for ever. A member that came later goes into one trailing object,
by name and only when it is set, so what does not use it is stored exactly as it always was.
"""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from metal.core.case import AttributeInfo, Case, Counts, Pair, Shrunk, make_pair
from metal.core.edits import Edit, Rewrite
from metal.core.extension.attribute import FollowUp
from metal.core.extension.backend import Reply, Request
from metal.core.messages import Step, ToolCall
from metal.core.run_info import KindInfo, LeftOut, ModelInfo, PerturbationInfo, RunInfo, Usage
from metal.core.sampling import SAMPLINGS
from metal.core.task import Record, Task
from metal.inputs.task_file import task_from_data, task_to_data
from metal.storage import migrations
from metal.support.errors import MetalError

_TASK_KEYS_IN_VERSION_1 = frozenset(
    "name prompt fields answer labels label_words system description aliases optional short_prompt perturb "
    "traits reversible neutral scale role examples language max_tokens thresholds sample".split()
)
_COUNTS = ("replies", "cached", "calls", "retries", "failures")
_MODEL_KEYS = ("name", "deterministic", "spec", "target", "identity")
_AS_THEY_ARE = (
    "settings judge data failed_inputs pairs unused_perturbations other_attributes inputs_offered "
    "one_answer_is_usual versions written by reviews rules"
).split()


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
            world=r.world,
        )
        return hashlib.blake2b((model + json.dumps(stored)).encode(), digest_size=16).digest()

    return key


def task_identity(task: Task) -> dict[str, Any]:
    """A task for a run's fingerprint. Later keys count only when set, so that folders keep theirs."""
    data = task_to_data(task)
    # That trait only chooses perturbations, which a fingerprint lists anyway.
    data["traits"] = [trait for trait in data["traits"] if trait != "paper"]
    return {key: value for key, value in data.items() if value or key in _TASK_KEYS_IN_VERSION_1}


def encode_reply(r: Reply) -> list[Any]:
    stored = [r.text, r.finish, r.latency, r.input_tokens, r.output_tokens, r.probabilities, r.batch_size]
    stored += (r.error, r.cached)
    if not (r.tool_calls or r.cost or r.steps):
        return stored
    return _extended(stored, tool_calls=r.tool_calls, cost=r.cost, steps=r.steps, signed_turn=r.signed_turn)


def decode_reply(stored: Sequence[Any]) -> Reply:
    reply = Reply(*stored[:9])
    reply.probabilities = tuple(reply.probabilities) if reply.probabilities else None
    if len(stored) > 9:
        reply.tool_calls = tuple(ToolCall(*call) for call in stored[9].get("tool_calls", ()))
        reply.cost = stored[9].get("cost")
        reply.signed_turn = stored[9].get("signed_turn", "")
        reply.steps = tuple(Step(*step) for step in stored[9].get("steps", ()))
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
            columns=dict(case.record.columns),
            answer_fields=case.answer_fields,
            repaired=case.repaired,
            repeat_numbers=case.repeat_numbers,
            broken_rules=case.broken_rules,
            steady_answer=case.steady_answer is not None and [case.steady_answer],
        ),
    }


def decode_case(data: Mapping[str, Any], task: Task) -> Case:
    record = Record(data["id"], data["fields"], data["label"], data.get("columns", {}))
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
        answer_fields=data.get("answer_fields"),
        repaired=data.get("repaired", False),
        repeat_numbers=data.get("repeat_numbers", ()),
        broken_rules=data.get("broken_rules", {}),
        steady_answer=data.get("steady_answer", [None])[0],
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
        field_leads=pair.field_leads,
        repaired=pair.repaired,
        lead_needed=pair.rechecks and pair.lead_needed,
        review=pair.review,
        broken_rules=pair.broken_rules,
        source=source and source.reply and (encode_reply(source.reply), source.answer),
    )


def _decode_pair(stored: Sequence[Any], record: Record, task: Task) -> Pair:
    attribute, follow_up, reply, outcome, baseline, rechecks, confirmation = stored[:7]
    pair = make_pair(attribute, _decode_follow_up(follow_up), record, task)
    pair.reply = reply and decode_reply(reply)
    pair.floor = Counts(*baseline)
    pair.confirmation = confirmation
    pair.answer, pair.verdict, pair.reason, pair.score = outcome
    pair.rechecks = tuple((decode_reply(first), decode_reply(second)) for first, second in rechecks)
    if later := stored[7] if len(stored) > 7 else None:
        pair.control = Counts(*later.get("control", ()))
        pair.recheck_lead = tuple(later.get("recheck_lead", (0, 0)))
        pair.field_leads = later.get("field_leads")
        pair.lead_needed = later.get("lead_needed", pair.lead_needed)
        pair.review = later.get("review", "")
        pair.broken_rules = tuple(later.get("broken_rules", ()))
        pair.repaired = later.get("repaired", False)
        pair.changed_fields = tuple(later.get("changed_fields", ()))
        pair.detail = later.get("detail", "")
        if pair.source and "source" in later:
            pair.source.reply, pair.source.answer = decode_reply(later["source"][0]), later["source"][1]
    return pair


def _decode_edits(stored: Mapping[str, Iterable[Iterable[Any]]]) -> dict[str, tuple[Edit, ...]]:
    return {path: tuple(Edit(*edit) for edit in edits) for path, edits in stored.items()}


def decode_shrunk(data: Mapping[str, Any]) -> Shrunk:
    edits = _decode_edits(data["edits"])
    # In format 1, each edit was one change.
    size = sum(map(len, edits.values())) if data.get("size") is None else data["size"]
    steps = [Step(*step) for step in data.get("steps", ())]
    return Shrunk(**{**data, "edits": edits, "size": size, "steps": steps})


def encode_model(model: ModelInfo) -> dict[str, Any]:
    described = {name: getattr(model, name) for name in _MODEL_KEYS}
    if (usage := model.usage) is None:
        return {"model": {**described, **model.details}}
    return {
        "model": {**described, "largest_batch": usage.largest_batch, **model.details},
        "counts": {name: getattr(usage, name) for name in _COUNTS},
        "tokens": {"input": usage.input_tokens, "output": usage.output_tokens},
        "cost": usage.cost and round(usage.cost, 8),
    }


def _decode_model(data: Mapping[str, Any]) -> ModelInfo:
    details = dict(data["model"])
    model = ModelInfo(**{name: details.pop(name) for name in _MODEL_KEYS if name in details}, details=details)
    if counts := data.get("counts"):
        model.usage = Usage(
            calls=counts["calls"],
            cached=counts["cached"],
            replies=counts["replies"],
            input_tokens=data["tokens"]["input"],
            output_tokens=data["tokens"]["output"],
            cost=data["cost"],
            retries=Counter(counts["retries"]),
            failures=Counter(counts["failures"]),
            largest_batch=details.pop("largest_batch", 1),
        )
    return model


def encode_run_info(info: RunInfo) -> dict[str, Any]:
    return {
        **_set(**{name: getattr(info, name) for name in _AS_THEY_ARE}),
        **_set(generator=info.writer and encode_model(info.writer)),
        **_set(left_out=any(info.left_out) and info.left_out._asdict()),
        **encode_model(info.model),
        "seed": info.settings.get("seed"),
        "task": task_to_data(info.task),
        "attributes": {name: attribute._asdict() for name, attribute in info.attributes.items()},
        "perturbations": {name: known._asdict() for name, known in info.perturbations.items()},
        "collective_relations": sorted(info.collective_relations),
        **info.kind._asdict(),
        "sampling": info.sampling.name,
        "stopped": info.stopped,
        "failures": info.failures,
    }


def decode_run_info(data: Mapping[str, Any], where: str) -> RunInfo:
    try:
        task = task_from_data(data["task"], where)
        if data["format_version"] < migrations.SELF_DESCRIBING:
            data = migrations.described_run(data, task)
        return RunInfo(
            task,
            {name: AttributeInfo(**attribute) for name, attribute in data["attributes"].items()},
            frozenset(data["collective_relations"]),
            KindInfo(*(data[name] for name in KindInfo._fields)),
            _decode_model(data),
            sampling=SAMPLINGS[data["sampling"]],
            writer=_decode_model(data["generator"]) if "generator" in data else None,
            stopped=data["stopped"],
            failures=data["failures"],
            left_out=LeftOut(**data.get("left_out", {})),
            perturbations={
                name: PerturbationInfo(**known) for name, known in data.get("perturbations", {}).items()
            },
            format_version=data["format_version"],
            **{name: data[name] for name in _AS_THEY_ARE if name in data},
        )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise MetalError(f"{where} is damaged ({error!r}).") from error
