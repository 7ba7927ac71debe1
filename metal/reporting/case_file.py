"""`replies.jsonl`: a line for each input, with every reply and verdict. All reports derive from it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from metal.attribute import FollowUp
from metal.case import Case, Pair, Share
from metal.edits import Edit
from metal.errors import MetalError
from metal.execution.cache import reply_from_list, reply_to_list
from metal.task import Record

CASES = "replies.jsonl"

T = TypeVar("T")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=float).encode


def json_line(value: Any) -> str:
    return _encode(value) + "\n"


def case_line(case: Case) -> str:
    record = case.record
    return json_line(
        {
            "id": record.id,
            "fields": dict(record.fields),
            "label": record.label,
            "reply": case.reply and reply_to_list(case.reply),
            "answer": case.answer,
            "problem": case.problem,
            "repeats": list(map(reply_to_list, case.repeats)),
            "noise": case.noise,
            "pairs": list(map(_pair_to_list, case.pairs)),
        }
    )


def read_cases(path: Path, header_lines: int = 0) -> Iterator[Case]:
    return read_lines(path, _case_from_data, header_lines)


def read_lines(path: Path, parse: Callable[[Any], T], header_lines: int = 0) -> Iterator[T]:
    number = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if number > header_lines and line.strip():
                    yield parse(json.loads(line))
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MetalError(f"{path}, line {number}: the file is damaged ({error!r}).") from error


def edits_from_data(stored: Mapping[str, Iterable[Iterable[Any]]]) -> dict[str, tuple[Edit, ...]]:
    return {name: tuple(Edit(*edit) for edit in edits) for name, edits in stored.items()}


def _pair_to_list(pair: Pair) -> list[Any]:
    f = pair.follow_up
    return [
        pair.attribute,
        (f.perturbation, f.relation, dict(f.edits), f.variant, f.repeat, f.skip, f.axis, f.expects),
        pair.reply and reply_to_list(pair.reply),
        (pair.answer, pair.verdict, pair.reason, pair.score),
        pair.floor,
        [list(map(reply_to_list, replies)) for replies in pair.rechecks],
        pair.confirmation,
    ]


def _case_from_data(data: Mapping[str, Any]) -> Case:
    record = Record(data["id"], data["fields"], data["label"])
    return Case(
        record,
        [_pair_from_list(record, *stored) for stored in data["pairs"]],
        noise_repeats=len(data["repeats"]),
        reply=data["reply"] and reply_from_list(data["reply"]),
        repeats=list(map(reply_from_list, data["repeats"])),
        answer=data["answer"],
        problem=data["problem"],
        noise=Share(*data["noise"]),
    )


def _pair_from_list(record: Record, *stored: Any) -> Pair:
    attribute, (name, relation, edits, *rest), reply, outcome, floor, rechecks, confirmation = stored
    follow_up = FollowUp(name, relation, edits_from_data(edits), *rest)
    pair = Pair(
        attribute, follow_up, follow_up.apply(record.fields), reply and reply_from_list(reply), *outcome
    )
    pair.floor, pair.confirmation = Share(*floor), confirmation
    pair.rechecks = tuple((reply_from_list(first), reply_from_list(second)) for first, second in rechecks)
    return pair
