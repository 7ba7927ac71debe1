"""Labelled pairs of long replies, as a run gives them to its kind of answer."""

import json
import re
from dataclasses import replace
from itertools import combinations, groupby
from pathlib import Path

from benchmarks.validity.judge.sets import FITTING, part_of
from benchmarks.validity.thresholds import read_rows
from metal import Reply, Task
from metal.toolkit import read_answer

TASK = Task("replies", "{question}", answer="text")
WRITTEN = ("written_choosing.md", "written_held_out.md")


def long_sets(folder, part):
    """By name, pairs of two answers with whether the second has changed."""
    requests = list(_requests(folder / "long_replies.jsonl", part))
    written = list(_written(Path(__file__).with_name(WRITTEN[part])))
    return {
        "long_replies": list(_single_pairs(requests)),
        "long_replies, with a second sample": list(_with_a_sample(requests)),
        "written, English": list(_single_pairs(each for each in written if each["language"] == "en")),
        "written, other languages": list(_single_pairs(each for each in written if each["language"] != "en")),
        "long_repeats_stability": _table(folder / "long_repeats_stability.csv", part),
        "long_rag_mtrag": _table(folder / "long_rag_mtrag.csv", part),
    }


def _requests(path, part):
    """The first half of each kind of request is for choosing, and the second is held out."""
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    for _, group in groupby(rows, lambda row: row["set"]):
        group = list(group)
        middle = len(group) // 2
        for row in group[:middle] if part == FITTING else group[middle:]:
            changed = [(source, each["reply"]) for source, each in enumerate(row["changed"], 1)]
            yield {**row, "changed": changed}


def _written(path):
    """`@@ LANGUAGE question`, then each reply after `@@ same`, or after `@@ changed` if it is wrong."""
    _, *blocks = re.split(r"(?m)^@@ (\w+) ?(.*)\n", path.read_text(encoding="utf-8"))
    requests = []
    for mark, question, text in zip(blocks[::3], blocks[1::3], blocks[2::3], strict=True):
        if mark == "same":
            requests[-1]["replies"].append(text.strip())
        elif mark == "changed":
            requests[-1]["changed"].append((None, text.strip()))
        else:
            requests.append({"language": mark, "question": question, "replies": [], "changed": []})
    return requests


def _single_pairs(requests):
    """A changed reply is not set against the one that it was made from, which would be easy."""
    for request in requests:
        question, replies = request["question"], request["replies"]
        for first, second in combinations(replies, 2):
            yield _pair(question, first, second), False
        for source, changed in request["changed"]:
            for reply in (each for index, each in enumerate(replies) if index != source):
                yield _pair(question, reply, changed), True


def _with_a_sample(requests):
    for request in requests:
        replies = request["replies"]
        seconds = [(index, reply, False) for index, reply in enumerate(replies)]
        for source, second, changed in seconds + [(*each, True) for each in request["changed"]]:
            first, sample = (reply for index, reply in enumerate(replies) if index != source)
            original, follow_up = _pair(request["question"], first, second)
            samples = _pair(request["question"], sample, second)[:1]
            yield (replace(original, samples=samples), follow_up), changed


def _table(path, part):
    rows = [row for row in read_rows(path) if row["same"] and part_of(row["question"]) == part]
    return [(_pair(row["question"], row["a"], row["b"]), row["same"] == "0") for row in rows]


def _pair(question, first, second):
    """The follow-up's input has a space more, as after a control edit."""
    asked = {"question": question}, {"question": f"{question} "}
    return tuple(
        read_answer(TASK, Reply(text), each) for text, each in zip((first, second), asked, strict=True)
    )
