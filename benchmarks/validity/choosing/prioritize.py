"""Mean TRC by method and task, with and without MuCS, and AUROC for question answering.

python -m benchmarks.validity.choosing.prioritize --data DIR [--only sentiment,qa] [--llm SPEC] [--scale 2]

Replies are cached, so a second run only ranks and measures.
"""

import argparse
import tempfile
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from benchmarks.tables import print_table
from metal import toolkit
from metal_prioritize import measures
from metal_prioritize.evaluation import smoothing_tests, without_mutants
from metal_prioritize.methods import BUILT_IN
from metal_prioritize.options import Options
from metal_prioritize.ranking import rank_all
from metal_prioritize.workflow import prioritize

BASE, SMALL = "hf:google/flan-t5-base", "hf:google/flan-t5-small"
RESAMPLES = 1000


class Setup(NamedTuple):
    file: str
    llm: str
    inputs: int
    training: int = 0


SETUPS = {
    "sentiment": Setup("sentiment3_dynasent_r1.csv", BASE, 150, 50),
    "news7": Setup("news7_tagmynews.csv", BASE, 70, 30),
    "clone": Setup("clones_bigclonebench.csv", SMALL, 60, 30),
    "problem": Setup("java5_irplag.csv", SMALL, 70, 25),
    "qa": Setup("qa_xquad_en.csv", SMALL, 360),
}


def sample(path, task, count):
    """A seeded sample. A larger one begins with the smaller, so its replies are reused."""
    with toolkit.Session(task=task, data=path) as session:
        records = sorted(session.records, key=lambda record: record.id)
    Random(0).shuffle(records)
    return records[:count]


def ask(task, llm, records, training=(), **options):
    """Run the command's own workflow on these records."""
    with tempfile.TemporaryDirectory() as scratch:
        if training:
            options["train"] = f"{scratch}/train.csv"
            rows = [(each.id, *each.fields.values(), each.label) for each in training]
            toolkit.write_csv(options["train"], ("id", *training[0].fields, "label"), rows)
        with toolkit.Session(task=task, llm=llm, data=records, out=f"{scratch}/run", quiet=True) as session:
            return prioritize(session, Options(**options))


class Scored:
    """A measure of each ranking: on the pool itself, and then on bootstrap resamples of it."""

    def __init__(self, outcome, measure):
        self.outcome, pool = outcome, outcome.dataset.pool
        faults = np.array([outcome.dataset.faults[row] for row in range(len(pool))])
        even = np.full(len(pool), 1 / len(pool))
        copies = [np.ones(len(pool), int), *np.random.default_rng(0).multinomial(len(pool), even, RESAMPLES)]

        def resampled(order):
            return (np.repeat(order, each[order]) for each in copies)

        def score(rankings):
            return {
                name: np.array([measure(faults[rows], scores[rows]) for rows in resampled(order)], float)
                for name, (order, scores) in rankings.items()
            }

        self.smoothed = score(outcome.rankings)
        self.plain = score(rank_all(BUILT_IN, without_mutants(pool))[0]) if pool.classes else {}


def interval(values, sign=""):
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    return f"{values[0]:{sign}.2f} ({low:{sign}.2f} to {high:{sign}.2f})"


def print_methods(title, results, cell):
    print(f"{title}\n")
    rows = [[method.name, *(cell(each, method.name) for each in results.values())] for method in BUILT_IN]
    print_table(["method", *results], [row for row in rows if set(row[1:]) != {"–"}])


def change(scored, name):
    if name not in scored.smoothed or name == "random":
        return "–"
    if name not in scored.plain:
        return interval(scored.smoothed[name])
    return f"{scored.smoothed[name][0]:.2f}, {interval(scored.smoothed[name] - scored.plain[name], '+')}"


def print_classification(results):
    rows = []
    for task, scored in results.items():
        evaluation = scored.outcome.evaluation
        plain, smoothed = evaluation.calibrations[False], evaluation.calibrations[True]
        rows.append(
            [
                *(task, evaluation.labelled, evaluation.faults),
                f"{measures.mean_or_none(evaluation.random_trcs):.2f}",
                f"{plain.ece:.2f}, {smoothed.ece:.2f}",
                f"{plain.diversity:.0f}, {smoothed.diversity:.0f}",
            ]
        )
    print_table(
        ["task", "inputs", "faults", "expected at random", "ECE, with MuCS", "diversity, with MuCS"], rows
    )
    print_methods(
        "Mean TRC without MuCS (95% bootstrap interval)",
        results,
        lambda scored, name: interval(scored.plain[name]) if name in scored.plain else "–",
    )
    print_methods("Mean TRC with MuCS, and the change (95% paired bootstrap interval)", results, change)

    paired = {
        method.name: [
            (each.plain[method.name][0], each.smoothed[method.name][0])
            for each in results.values()
            if method.name in each.plain and method.name in each.smoothed
        ]
        for method in BUILT_IN
        if method.name not in ("random", "bald")
    }
    print("MuCS against none, paired by task, with Holm's correction\n")
    rows = [
        [
            test.method,
            f"{sum(after > before for before, after in paired[test.method])} of {test.pairs}",
            *("–" if p is None else f"{p:.2f}" for p in (test.welch_p, test.wilcoxon_p)),
        ]
        for test in smoothing_tests(paired)
    ]
    print_table(["method", "tasks helped", "Welch p", "Wilcoxon p"], rows)


def print_generation(scored):
    evaluation = scored.outcome.evaluation
    print(f"Question answering: {evaluation.faults} of {evaluation.labelled} answers are wrong\n")
    rows = [[name, interval(values)] for name, values in scored.smoothed.items()]
    print_table(["method", "AUROC (95% bootstrap interval)"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", default=",".join(SETUPS))
    parser.add_argument("--llm", help="one model for every task")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of inputs")
    arguments = parser.parse_args()
    results = {}
    for task in arguments.only.split(","):
        file, llm, inputs, training = SETUPS[task]
        records = sample(arguments.data / file, task, training + round(inputs * arguments.scale))
        outcome = ask(
            task, arguments.llm or llm, records[training:], records[:training], method=["all"], mucs=True
        )
        measure = measures.auroc if task == "qa" else lambda faults, _: measures.mean_trc(faults)
        results[task] = Scored(outcome, measure)
    generation = results.pop("qa", None)
    if results:
        print_classification(results)
    if generation:
        print_generation(generation)


if __name__ == "__main__":
    main()
