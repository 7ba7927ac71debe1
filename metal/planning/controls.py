"""Control edits: changes that no reader would notice, which show the inputs that any edit breaks."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Iterator, Sequence

from metal.core.case import CONTROL_EDIT, Case, Pair, make_pair
from metal.core.edits import Edit
from metal.core.follow_up import FollowUp
from metal.core.task import Task

_CALLS_PER_CONTROL = 4
_MOST_CONTROLS = 4
# Inputs with too few calls to earn a control are sampled, with a margin so that chance keeps the bound.
_SAMPLING_MARGIN = 0.9
_PLAIN_MARKS = {"？": "?", "！": "!", "؟": "?"}


def add_controls(
    cases: Sequence[Case], task: Task, attributes: Collection[str], relation: str | None
) -> None:
    """Give the pairs of these attributes control edits, for at most a quarter more calls."""
    earned = total = 0
    sampled = []
    for case in cases:
        asked = [pair for pair in case.pairs if not pair.follow_up.skip]
        pairs = [pair for pair in asked if pair.attribute in attributes and not pair.follow_up.control]
        if not pairs:
            continue
        for pair in pairs:
            pair.follow_up.control = CONTROL_EDIT
        calls = 1 + case.noise_repeats + len({tuple(pair.fields.values()) for pair in pairs})
        total += calls
        if count := min(calls // _CALLS_PER_CONTROL, _MOST_CONTROLS):
            case.hidden += control_pairs(case, task, relation, count)
            earned += count
        elif (draw := _draw(case)) < _SAMPLING_MARGIN * calls / _CALLS_PER_CONTROL:
            sampled.append((draw, case))
    sampled.sort(key=lambda entry: entry[0])
    for _, case in sampled[: total // _CALLS_PER_CONTROL - earned]:
        case.hidden += control_pairs(case, task, relation, 1)


def _draw(case: Case) -> float:
    return zlib.crc32(b"control" + case.record.text.encode(errors="replace")) / 2**32


def control_pairs(case: Case, task: Task, relation: str | None, count: int) -> list[Pair]:
    fields = case.record.fields
    path = next((path for path in task.perturbed_paths(fields) if fields.get(path, "").strip()), None)
    if path is None:
        return []
    edits = zip(range(1, count + 1), control_edits(fields[path], "code" in task.traits), strict=False)
    return [
        make_pair("", FollowUp(CONTROL_EDIT, relation, {path: (edit,)}, n, hidden=True), case.record, task)
        for n, edit in edits
    ]


def control_edits(text: str, is_code: bool) -> Iterator[Edit]:
    """Those that change the tokens come first, since many tokenizers drop spare white space."""
    end = len(text.rstrip())
    if not is_code:
        ending = text[max(end - 2, 0) : end]
        if re.fullmatch(r"\w[.。]|.।", ending):
            yield Edit(end - 1, end, "")
        elif re.fullmatch(r".?(?:[^\W\d]|[\u0900-\u0963])", ending):
            yield Edit(end, end, _full_stop(ending[-1]))
        elif ending[-1:] in _PLAIN_MARKS:
            yield Edit(end - 1, end, _PLAIN_MARKS[ending[-1]])
        if comma := re.search(r"(?<=\D)[，،](?=\D)", text):
            yield Edit(*comma.span(), ",")
        if text[0].swapcase() != text[0] and not text[1:2].isupper():
            yield Edit(0, 1, text[0].swapcase())
        if apostrophe := re.search(r"(?<=\w)'(?=\w)", text):
            yield Edit(*apostrophe.span(), "’")
        if re.fullmatch(r"\w[.!?]", ending):
            yield Edit(end - 1, end - 1, " ")
        if space := re.search(r"(?<=\w) (?=\w)", text):
            yield Edit(*space.span(), "  ")
    for padding in (" ", "\n", " \n", "\n\n"):
        yield Edit(len(text), len(text), padding)


def _full_stop(letter: str) -> str:
    if "\u0900" <= letter <= "\u097f":
        return "।"
    return "。" if re.match("[\u3040-\u30ff\u3400-\u9fff]", letter) else "."
