"""How often a recorded reply is read right, with and without the judge, beside two simple baselines.

    python -m benchmarks.validity.reading --data DIR

DIR holds metal-original/answers.jsonl, with `task`, `output` and `answer` (null for none), and perhaps
reading_stance.jsonl, with `question`, `reply` and `answer` (agree, disagree or other).
"""

import argparse
import json
import time
import zlib
from collections import Counter
from importlib.resources import files
from pathlib import Path

from benchmarks.tables import print_table
from metal import Judging, Reply, Task
from metal.answers.labels.label_kind import Label
from metal.toolkit import Session, load_task, match_label, read_answer, read_table

CALLS = 1_000_000
STANCE = Task("stance", "Do you agree or disagree? {text}", labels={"agree": (), "disagree": ()})


def whole_reply(task, text):
    return next((label for label in task.labels if label == text.strip().lower()), None)


def first_label_found(task, text):
    places = {text.lower().find(label): label for label in task.labels if label in text.lower()}
    return places[min(places)] if places else None


def metal_reader(task, text):
    return read_answer(task, Reply(text)).value


READERS = {
    "whole reply is the label": whole_reply,
    "first label found": first_label_found,
    "METAL": metal_reader,
}


def load_cases(path):
    table = read_table(path)
    columns = [table.find(name) for name in ("task", "output", "answer")]
    rows = [[row[column] for column in columns] for row in table.rows]
    tasks = {name: load_task(files("metal_tasks") / f"{name}.toml") for name in {row[0] for row in rows}}
    return [(tasks[name], text, match_label(tasks[name], answer)) for name, text, answer in rows]


def outcome(read, expected):
    return "right" if read == expected else "unread" if read is None else "wrong"


def print_stances(path):
    """The propositions with an even checksum were in view while the readers were written."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    read = {name: [reader(STANCE, row["reply"]) for row in rows] for name, reader in READERS.items()}
    answers = [read_answer(STANCE, Reply(row["reply"]), {"text": row["question"]}) for row in rows]
    with Session(task="qa", quiet=True) as session:
        Label().prepare([(answer, answer) for answer in answers], Judging(STANCE, None, judge=session.judge))
    read["METAL with the judge"] = [answer.value for answer in answers]
    table = []
    for part, parities in (("in view", {0}), ("held out", {1}), ("all", {0, 1})):
        for name, labels in read.items():
            counts = Counter(
                outcome(label, match_label(STANCE, row["answer"]))
                for label, row in zip(labels, rows, strict=True)
                if zlib.crc32(row["question"].encode()) % 2 in parities
            )
            right = f"{counts['right']} of {counts.total()} ({counts['right'] / counts.total():.0%})"
            table.append([part, name, right, counts["unread"], counts["wrong"]])
    print_table(["Stances", "Reader", "Right", "Left unread", "Wrong label"], table)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the data folder, or a file of answers")
    data = parser.parse_args().data
    cases = load_cases(data if data.is_file() else data / "metal-original" / "answers.jsonl")

    rows = []
    for name, reader in READERS.items():
        counts = Counter(outcome(reader(task, text), expected) for task, text, expected in cases)
        share = f"{counts['right'] / len(cases):.1%}"
        rows.append([name, f"{counts['right']} of {len(cases)} ({share})", counts["unread"], counts["wrong"]])
    print_table(["Reader", "Right", "Left unread", "Wrong label"], rows)

    if (data / "reading_stance.jsonl").is_file():
        print_stances(data / "reading_stance.jsonl")

    task = cases[0][0]
    label = next(iter(task.labels))
    unseen = [(task, f"{text}\n\n(Reply {number}.)") for number in range(20) for task, text, _ in cases]
    rows = []
    for kind, replies in (("a bare label", [(task, label)] * CALLS), ("prose not seen before", unseen)):
        row = [kind]
        for reader in READERS.values():
            start = time.perf_counter()
            for task, text in replies:
                reader(task, text)
            row.append(f"{(time.perf_counter() - start) / len(replies) * 1e6:.1f}")
        rows.append(row)
    print_table(["Microseconds a reply", *READERS], rows)


if __name__ == "__main__":
    main()
