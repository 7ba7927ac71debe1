"""`auto` against Margin, on pools as they are and resampled so that one class is 80% of each.

python -m benchmarks.validity.choosing.prioritize_auto --data DIR [--recorded-only]

The recorded pools need no model. The others are asked of flan-t5-base with the built-in tasks.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from benchmarks.validity.choosing.prioritize import BASE, ask, sample
from metal_prioritize import Pool
from metal_prioritize.dataset import build_dataset, true_classes
from metal_prioritize.measures import mean_trc
from metal_prioritize.methods.auto import Auto
from metal_prioritize.methods.uncertainty import Margin
from metal_prioritize.probs_file import read_probs
from metal_prioritize.ranking import rank_all

SKEW, DRAWS = 0.8, 10
ASKED = (
    ("sentiment", "sentiment3_poem", 330),
    ("sentiment", "sentiment3_dynasent_r2", 300),
    ("news", "news4_agnews", 240),
    ("sentiment", "sentiment2_reviews", 240),
    ("toxicity", "toxicity_wikitalk", 200),
)
"""The last two hold no input of one of their task's classes, `neutral` and `unknown`."""
WAYS = ("Margin", "auto", "with probe", "with prior", "with 10% labels")


def labelled_pool(dataset):
    truth = true_classes(dataset.task, dataset.records)
    return dataset.pool, np.array([truth[row] for row in range(len(dataset.pool))])


def mmlu(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    vectors = np.array([row["probs"][0] for row in rows])
    vectors /= vectors.sum(axis=1, keepdims=True)
    pool = Pool([row["id"] for row in rows], tuple("ABCD"), vectors, vectors)
    return pool, np.array(["ABCD".index(row["label"]) for row in rows])


def skewed(pool, truth):
    """For each class in turn: all its inputs, and enough of the others to make up the rest."""
    rng = np.random.default_rng(0)
    for common in np.repeat(np.unique(truth), DRAWS):
        own, others = np.flatnonzero(truth == common), np.flatnonzero(truth != common)
        rows = np.sort(np.r_[own, rng.choice(others, round(len(own) * (1 - SKEW) / SKEW), replace=False)])
        vectors = pool.original[rows]
        yield replace(pool, ids=rows.tolist(), probabilities=vectors, original=vectors), truth[rows]


def compare(pool, truth):
    """Mean TRC for each of `WAYS`. The labelled 10% are auto's first batch, and count in the measure."""

    def order(method, pool, labelled=()):
        return rank_all([method], pool, labelled)[0][method.name].order

    plain = replace(pool, content_free=None)
    first = order(Auto(), plain)
    batch = first[: len(pool) // 10].tolist()
    shares = np.bincount(truth, minlength=len(pool.classes)) / len(pool)
    orders = (
        order(Margin(), plain),
        first,
        None if pool.content_free is None else order(Auto(), pool),
        order(Auto(), replace(plain, class_prior=shares)),
        order(Auto(), replace(plain, known={row: truth[row] for row in batch}), batch),
    )
    faults = pool.predicted != truth
    return np.array([None if each is None else mean_trc(faults[each]) for each in orders], dtype=float)


def print_groups(title, groups, measure):
    rows = []
    for group, pools in groups.items():
        scores = {name: measure(*pool) for name, pool in pools.items()}
        if len(scores) > 1:
            scores[f"**mean, {group}**"] = np.mean(list(scores.values()), axis=0)
        rows += [[name, *("–" if np.isnan(x) else f"{x:.3f}" for x in row)] for name, row in scores.items()]
    print(f"{title}\n")
    print_table(["pool", *WAYS], rows)


def mean_when_skewed(pool, truth):
    scores = [compare(*draw) for draw in skewed(pool, truth)]
    return np.mean([each for each in scores if not np.isnan(each[0])], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--recorded-only", action="store_true")
    arguments = parser.parse_args()
    recorded = arguments.data / "recorded"
    groups = {
        "recorded": {
            path.stem.partition("_")[2]: labelled_pool(build_dataset(read_probs(str(path)), 0, None))
            for path in sorted(recorded.glob("flan-t5-base_*.csv"))
        },
        "MMLU": {"MMLU, LLaMA-13B": mmlu(recorded / "probs_mmlu_llama13b.jsonl")},
    }
    if not arguments.recorded_only:
        groups["asked"] = {
            name: labelled_pool(ask(task, BASE, sample(arguments.data / f"{name}.csv", task, size)).dataset)
            for task, name, size in ASKED
        }
    print_groups("Mean TRC on the pools as they are", groups, compare)
    print_groups(
        f"Mean TRC with {SKEW:.0%} in one class, over {DRAWS} draws a class", groups, mean_when_skewed
    )


if __name__ == "__main__":
    main()
