"""The conversation and prompt tests on public chat logs, with scripted models whose faults are known.

python -m benchmarks.validity.conversations [--data DIR] [--runs N]

DIR holds tools_tau_airline.jsonl, tools_tau_setup.jsonl and chat_mtbench.jsonl. The sound model gives
the reply that the data has (GPT-4o's turn, or MT-bench's reference), wherever it finds the request.
--runs counts the false alarms on sound models that err at random.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import metal
from benchmarks.simulated.chatbots import scripted_models, users_words
from benchmarks.tables import print_table

LABELS = ("positive", "negative")


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def airline(folder):
    """Each log up to the agent's third reply to the customer, which may be a tool call."""
    [setup] = read_lines(folder / "tools_tau_setup.jsonl")
    task = metal.Task(
        "airline",
        "",
        ("messages",),
        "chat",
        messages="messages",
        system=setup["system"],
        tools=setup["tools"],
    )
    logs = []
    for row in read_lines(folder / "tools_tau_airline.jsonl"):
        spoken = [place for place, turn in enumerate(row["messages"]) if turn["role"] == "user"]
        logs.append(row["messages"][: spoken[2] + 2])
    return task, logs


def mt_bench(folder):
    """The questions that have references, with the first reference as the earlier reply."""
    task = metal.Task(
        "mt-bench", "", ("messages",), "chat", messages="messages", system="### Role\nYou answer briefly."
    )
    logs = [
        [
            {"role": role, "content": content}
            for turn in zip(row["turns"], row["reference"], strict=True)
            for role, content in zip(("user", "assistant"), turn, strict=True)
        ]
        for row in read_lines(folder / "chat_mtbench.jsonl")
        if row.get("reference") and all(row["reference"])
    ]
    return task, logs


def run(task, model, data, **settings):
    """The summary, and whether another prompt was recommended."""
    with tempfile.TemporaryDirectory() as folder:
        result = metal.run(task, model, data, out=folder, quiet=True, **settings)
        return result.summary, (result.folder / "better-prompt.toml").exists()


def scripted(folder):
    for task, logs in (airline(folder), mt_bench(folder)):
        for model, qa in scripted_models(logs):
            summary, _ = run(task, model, [{"messages": log} for log in logs], qa=qa)
            for row in summary[summary.held + summary.violated > 0].itertuples():
                counts = row.violated, row.held, row.skipped
                yield task.name, model.__name__, row.perturbation, *counts, row.conclusion


def false_alarms(kind, runs):
    """A tenth of the answers are wrong: drawn for each call (noisy) or each distinct request (erratic)."""
    data = [
        {"text": f"Order {n} came on Monday. It was {('fine', 'poor')[n % 2]}.", "label": LABELS[n % 2]}
        for n in range(40)
    ]
    accused, faults, recommendations = Counter(), 0, 0
    for seed in range(runs):
        rng = Random(seed)

        def model(messages, rng=rng, seed=seed):
            draw = rng if kind == "noisy" else Random(f"{seed}{messages}")
            number = int(re.findall(r"order (\d+)", users_words(messages))[-1])
            return LABELS[(number + (draw.random() < 0.1)) % 2]

        summary, recommended = run("sentiment", model, data, qa="conversation,prompt", seed=seed)
        found = list(summary.perturbation[summary.conclusion == "fault"])
        accused.update(found)
        faults += bool(found)
        recommendations += recommended
    return kind, runs, faults, ", ".join(f"{name} {n}" for name, n in accused.items()), recommendations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    if options.data:
        header = "data", "model", "perturbation", "violated", "held", "skipped", "conclusion"
        print_table(header, list(scripted(options.data)))
    if options.runs:
        alarms = [false_alarms(kind, options.runs) for kind in ("noisy", "erratic")]
        print_table(("sound model", "runs", "with a fault", "under", "with a recommended prompt"), alarms)


if __name__ == "__main__":
    main()
