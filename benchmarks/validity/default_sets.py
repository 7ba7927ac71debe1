"""The default perturbations against the group `paper`: what each costs, and what it finds.

    python -m benchmarks.validity.default_sets
    python -m benchmarks.validity.default_sets --data DIR --llm SPEC --task reviews|questions [--count 36]

The first form uses scripted chatbots. For the second, DIR holds sentiment2_reviews.csv and qa_xquad_en.csv,
and the runs are kept under --out, so that their violations can be read.
"""

import argparse
import csv
import json
import tempfile
import zlib
from pathlib import Path

import metal
from benchmarks.simulated import shop_bots
from benchmarks.tables import print_table

SETS = ("paper", "default")
# A task as a user would write it: the bundled `sentiment` is one of the papers', and keeps their ten.
REVIEWS = metal.Task(
    "reviews",
    "Is this review positive or negative? Reply with one word.\n\nReview: {text}",
    labels={"positive": (), "negative": ()},
    traits=("short", "polarity"),
    reversible=True,
)
QUESTIONS = metal.Task(
    "questions",
    "Answer in a few words, using the context.\n\nContext: {context}\n\nQuestion: {question}",
    ("question", "context"),
    "text",
    perturb=("question",),
    traits=("short", "question"),
    role="asker",
    max_tokens=32,
)
TASKS = {"reviews": (REVIEWS, "sentiment2_reviews.csv"), "questions": (QUESTIONS, "qa_xquad_en.csv")}
_LONGEST_CONTEXT = 550


def calls(result):
    """Those of the model and of the writer, whether sent or taken from the cache."""
    run = json.loads((result.folder / "run.json").read_text(encoding="utf-8"))
    counts = [each["counts"] for each in (run, run.get("generator")) if each]
    return sum(each["calls"] + each["cached"] for each in counts)


def faults(result):
    return list(result.summary.query("conclusion == 'fault'").perturbation)


def run_chat(model, logs, **settings):
    return metal.run("chat", model, logs, quiet=True, out=tempfile.mkdtemp(), **settings)


def scripted():
    plans = {
        "paper": {"perturb": "paper"},
        "default": {},
        "default, with a writer": {"writer": shop_bots.writer},
    }
    rows = []
    for count, with_results in ((40, False), (12, False), (40, True)):
        logs = shop_bots.logs(count, with_results)
        results = [run_chat(shop_bots.bot(varies=True), logs, **plan) for plan in plans.values()]
        assert not any(map(faults, results))
        name = f"{count} logs" + (" with a tool's result" if with_results else "")
        rows.append((name, *(f"{calls(each) / count:.1f}" for each in results)))
    print_table(["Calls an input, sound bot", *plans], rows)
    logs = shop_bots.logs(40, with_results=True)
    found = [
        (fault, *(", ".join(faults(run_chat(shop_bots.bot(fault), logs, **each))) for each in plans.values()))
        for fault in shop_bots.FAULTS
    ]
    print_table(["The bot", *plans], found)


def inputs(path, fields, count):
    with path.open(encoding="utf-8", newline="") as file:
        rows = [{name: row[name] for name in fields} for row in csv.DictReader(file)]
    short = [row for row in rows if len(row.get("context", "")) <= _LONGEST_CONTEXT]
    return sorted(short, key=lambda row: zlib.crc32(ascii(row).encode()))[:count]


def real(arguments):
    task, file = TASKS[arguments.task]
    data = inputs(arguments.data / file, task.fields, arguments.count)
    models = {"writer": {"llm": arguments.writer, "param": {"dtype": "bfloat16"}}}
    settings = {"models": models, "writer": "writer", "param": arguments.param, "language": "en"}
    rows = []
    for name in SETS:
        out = arguments.out / f"{task.name}-{name}"
        result = metal.run(task, arguments.llm, data, perturb=name, out=out, quiet=True, **settings)
        broken = result.verdicts.query("verdict == 'violated'")
        spent = calls(result)
        counts = (spent, len(broken), broken.input_id.nunique(), f"{100 * len(broken) / spent:.1f}")
        rows.append((name, *counts, ", ".join(faults(result))))
    print_table(["Set", "Calls", "Violations", "Inputs broken", "For 100 calls", "Blamed"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--llm", default="hf:google/flan-t5-base")
    parser.add_argument("--param", action="append")
    parser.add_argument("--writer", default="hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--task", choices=TASKS, default="reviews")
    parser.add_argument("--count", type=int, default=36)
    parser.add_argument("--out", type=Path, default=Path("outputs/default-sets"))
    arguments = parser.parse_args()
    if arguments.data:
        real(arguments)
    else:
        scripted()


if __name__ == "__main__":
    main()
