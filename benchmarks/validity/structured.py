"""Reads real JSON, calls and choices, and tests scripted models on real tools and passages.

`--data` is a folder with json_zeroeval.jsonl, json_outputguard.jsonl, choice_aqua.jsonl, tools_bfcl.jsonl
and rag_chat_mtrag.jsonl. A scripted model recognises its input however it is edited, so each fault that it
has was planted.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import metal
from benchmarks.simulated.structured import (
    agent,
    extractor,
    reader,
)
from benchmarks.tables import print_table
from metal import Reply, Task
from metal.core.paths import list_fields
from metal.toolkit import read_answer

JSON = Task("json", "{text}", answer="json")
CALLS = Task("calls", "{text}", answer="tool-call")
CHOICE = Task("choice", "{options}", answer="choice", options="options")
SEEDS = 40
RUN_COLUMNS = ("model", "pairs", "violated", "faults", "inconclusive")


def rows_of(path):
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def share(count, total):
    return f"{count} of {total} ({count / total:.1%})"


def json_reading(folder):
    table = []
    for name in ("json_zeroeval", "json_outputguard"):
        rows = rows_of(folder / f"{name}.jsonl")
        for shape in ("strict", "wrapped", "broken", "all"):
            own = [row for row in rows if shape in (row["shape"], "all")]
            answers = [(row, read_answer(JSON, Reply(row["reply"]))) for row in own]
            read = [(row, answer.data) for row, answer in answers if answer.value]
            stated = [(written, found.value) for row, found in read if (written := written_answers(row))]
            kept = sum(
                isinstance(value, dict) and str(value.get("answer")) in texts for texts, value in stated
            )
            repaired = sum(found.repaired for _, found in read)
            table.append((name, shape, share(len(read), len(own)), repaired, f"{kept} of {len(stated)}"))
    print_table(("set", "shape", "read", "repaired", "`answer` is as written"), table)


def written_answers(row):
    """Found without a JSON parser, to check that repair keeps the value that matters."""
    return re.findall(r'"answer":\s*"([^"\\\n]*)"', row["reply"])


def other_reading(folder):
    replies = [reply for row in rows_of(folder / "tools_bfcl.jsonl") for reply in row["replies"].values()]
    written = [reply for reply in replies if re.match(r"\[[\w.]+\(", reply)]
    calls = sum(bool(read_answer(CALLS, Reply(reply)).data) for reply in written)
    choices = Counter()
    for row in rows_of(folder / "choice_aqua.jsonl"):
        answer = read_answer(CHOICE, Reply(row["rationale"]), list_fields("options", row["options"]))
        choices[answer.value and "ABCDE"[answer.data] == row["answer"]] += 1
    print_table(
        ("replies", "read", "read as another option than the set's answer"),
        [
            ("tools_bfcl, calls written as text", share(calls, len(written)), ""),
            (
                "choice_aqua, rationales",
                share(choices.total() - choices[None], choices.total()),
                choices[False],
            ),
        ],
    )


def outcome(task, model, path):
    result = metal.run(task, model, path, quiet=True, no_cache=True)
    rows = result.summary.query("held + violated > 0")
    named = [
        ", ".join(f"{r.perturbation} {r.violated}/{r.violated + r.held}" for r in found.itertuples())
        or "none"
        for found in (rows[rows.conclusion == conclusion] for conclusion in ("fault", "inconclusive"))
    ]
    return (rows.violated + rows.held).sum(), rows.violated.sum(), *named


def scripted(task, path, script, habits):
    rows = rows_of(path)
    print_table(RUN_COLUMNS, [(own, *outcome(task, script(rows, own), path)) for own in habits])


def tools(folder):
    habits = (
        "sound",
        "copies typos into arguments",
        "drops a call at random",
        "never calls the last of several tools",
        "calls the first of over four tools",
    )
    scripted("tools", folder / "tools_bfcl.jsonl", agent, habits)


def passages(folder):
    habits = (
        "sound",
        "uses another passage at random",
        "uses whichever passage comes first",
        "always cites [1]",
    )
    scripted("rag", folder / "rag_chat_mtrag.jsonl", reader, habits)


def fields(_):
    invoices = [f"The garden centre sent invoice {100 + number} yesterday" for number in range(50)]
    settings = {"perturb": "uppercase,lowercase,typo", "fail_above": 0.05, "quiet": True, "no_cache": True}
    table = []
    for wavering, broken in ((8, 0), (0, 0.2), (8, 0.2)):
        runs = [
            metal.run(JSON, extractor(seed, wavering, broken), invoices, **settings) for seed in range(SEEDS)
        ]
        faults = [set(run.summary.query("conclusion == 'fault'").perturbation) for run in runs]
        found = sum("uppercase" in names for names in faults) if broken else ""
        false = sum(bool(names - {"uppercase"} if broken else names) for names in faults)
        table.append((wavering, f"{broken:.0%}", SEEDS, found, false))
    print_table(
        ("wavering fields", "inputs whose total breaks", "runs", "found", "with a false fault"), table
    )


PARTS = {"json": json_reading, "replies": other_reading, "tools": tools, "rag": passages, "fields": fields}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
