"""Violations that `metal run --strategy` finds in the first 20% of a full run's calls.

    python -m benchmarks.validity.choosing.adaptive_budget --data DIR

Each pool is first asked in full, which the reply cache keeps. The seeds then vary only the scheduler, over
one plan, so they cost no further call. Calls include one for the original of each input that is touched.
"""

import argparse
import csv
import tempfile
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from benchmarks.validity.choosing.adaptive import with_interval
from metal.plugin_host.selection import select_perturbations
from metal.samplers.base import Sampler
from metal.samplers.scheduled import Scheduled
from metal.workflows.loop import Loop
from metal.workflows.workspace import Workspace

POOLS = (
    ("sentiment", "sentiment3_dynasent_r1.csv"),
    ("sentiment", "sentiment2_reviews.csv"),
)
SHARE = 0.2


def unasked(plan):
    """A copy of the plan for one run to fill in."""
    return [replace(c, pairs=[replace(p, follow_up=copy(p.follow_up)) for p in c.pairs]) for c in plan]


def judged(workspace, sampler):
    return list(Loop(workspace.evaluator(), {}, workspace.executor(workspace.only_model).ask).run(sampler))


def violated_perturbations(workspace, plan, strategy, seed, budget):
    settings = replace(workspace.settings, seed=seed, max_calls=budget)
    scheduler = workspace.registry.get("schedulers", strategy)
    with tempfile.TemporaryDirectory() as folder:
        sampler = Scheduled(
            unasked(plan), scheduler, settings, workspace.encoder, Path(folder), lambda: False
        )
        judged(workspace, sampler)
        with Path(folder, "picks.csv").open(encoding="utf-8", newline="") as file:
            return [row["perturbation"] for row in csv.DictReader(file) if row["verdict"] == "violated"]


def compare(workspace, plan, seeds):
    """The calls and violations of the full run, then the violations that each order finds."""
    full = judged(workspace, Sampler([unasked(plan)]))
    asked = [[pair for pair in case.pairs if pair.reply and pair.follow_up.relation] for case in full]
    calls = sum(len(pairs) + 1 for pairs in asked if pairs)
    total = sum(pair.verdict == "violated" for pairs in asked for pair in pairs)
    random, auto = (
        [violated_perturbations(workspace, plan, name, seed, int(SHARE * calls)) for seed in range(seeds)]
        for name in ("random", "auto")
    )
    found = [np.mean([len(names) for names in runs]) for runs in (random, auto)]
    antonyms = [np.mean([names.count("antonym") for names in runs]) for runs in (random, auto)]
    cells = [f"{count:.1f} ({part:.1f})" for count, part in zip(found, antonyms, strict=True)]
    return [f"{calls:,}", total, *cells, with_interval([len(names) / found[0] for names in auto], ".2f")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--llm", default="local")
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    rows = []
    for task, name in POOLS:
        given = {"task": task, "data": arguments.data / name, "llm": (arguments.llm,), "quiet": True}
        with Workspace(given) as workspace:
            plan = workspace.planner(
                select_perturbations(("paper",), workspace.task, workspace.registry)
            ).plan(workspace.records[: arguments.limit])
            rows.append([name, "paper", *compare(workspace, plan, arguments.seeds)])
            if workspace.task.reversible:
                plan = [replace(c, pairs=[p for p in c.pairs if p.perturbation != "antonym"]) for c in plan]
                rows.append([name, "without antonym", *compare(workspace, plan, arguments.seeds)])
    print(f"{arguments.limit} inputs a pool, {arguments.seeds} seeds. In brackets: violations by antonym.\n")
    print_table(["Pool", "Perturbations", "Calls", "Violations", "random", "auto", "Ratio"], rows)


if __name__ == "__main__":
    main()
