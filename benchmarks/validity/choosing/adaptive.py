"""APFD of every adaptive strategy on recorded runs, with sweeps over k and tau and a shuffled control.

    python -m benchmarks.validity.choosing.adaptive --data DIR

DIR holds bbh/TASK.jsonl, and may hold recorded/flan-t5-base_*.csv for a second sweep over tau.
"""

import argparse
import csv
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from benchmarks.tables import print_table
from metal import toolkit
from metal_adaptive import Distance, Strategy
from metal_adaptive.measures import apfd, found_by_budget, input_clusters
from metal_adaptive.ordering.distances import BIGRAM, NCD, SBERT
from metal_adaptive.ordering.features import featurise
from metal_adaptive.ordering.learning import LearningSearch
from metal_adaptive.ordering.strategies import AUTO, RANDOM, TSDM, strategies_of
from metal_adaptive.replay import Recording, read_recording
from metal_adaptive.search import Item, Outcome, Tuning, explore, reaches

K_VALUES = (1, 5, 10, 50, None)
TAUS = (0.25, 0.5, 0.75, 1.0)
# With four executions, each value of tau is a different threshold.
EXECUTIONS = 4
FLIP_CHANCE = 0.15
EARLY_SHARE = 0.2
SAMPLED_POOL = 250
SWEPT_BY_K = ("ncd", "ncd-selective")
LEARNERS = ("auto", "ncd-selective")


def tabulated(distance, texts, encoder):
    """The same distance, measured once for each pair of texts instead of once in every run."""
    forms = distance.represent(texts, encoder)
    table = [[distance.between(a, b) for b in forms[: row + 1]] for row, a in enumerate(forms)]
    table = [row + [below[at] for below in table[at + 1 :]] for at, row in enumerate(table)]
    places = {text: at for at, text in enumerate(texts)}
    return Distance(
        distance.name, lambda a, b: table[a][b], represent=lambda new, _: [places[t] for t in new]
    )


def quick_auto(texts):
    """`auto` with its features computed once and rotated into fewer columns, for the sweeps."""
    rows = np.linalg.qr(featurise(texts).T, mode="r").T
    places = {text: at for at, text in enumerate(texts)}
    return Strategy("auto", lambda pool: LearningSearch(pool, rows[[places[text] for text in pool.texts]]))


def run(strategy, recording, seed, k=10):
    return list(explore(strategy, recording.cases, recording, Tuning(seed, candidates=k), None))


def score(tests):
    return apfd([not outcome.passed for _, outcome in tests])


def sweep_tau(learners, cases, chances, seeds):
    """Each execution of a test is correct with that test's chance; tau turns four into a verdict."""
    results = {}
    for seed in range(seeds):
        shares = np.random.default_rng(seed).binomial(EXECUTIONS, chances) / EXECUTIONS
        for tau in TAUS:
            recording = Recording(cases, [Outcome(bool(reaches(share, tau))) for share in shares])
            results.setdefault(("failing", tau), []).append(1 - np.mean(reaches(shares, tau)))
            for name in LEARNERS:
                results.setdefault((name, tau), []).append(score(run(learners[name], recording, seed)))
    return results


def measure_task(path, embeddings, seeds):
    recording = read_recording(path)
    cases, outcomes = recording.cases, recording.outcomes
    texts = [case.text for case in cases]
    distances = [tabulated(distance, texts, lambda _: embeddings) for distance in (NCD, BIGRAM, SBERT)]
    strategies = [RANDOM, AUTO, *(each for distance in distances for each in strategies_of(distance)), TSDM]
    clusters = input_clusters(cases, range(len(cases)))
    results = {}
    for strategy in strategies:
        # TSDm draws nothing at random and costs seconds, so it gets one order of the pool.
        runs = [run(strategy, recording, seed) for seed in range(1 if strategy is TSDM else seeds)]
        early = [found_by_budget(tests[: int(EARLY_SHARE * len(cases))], clusters)[-1] for tests in runs]
        results[strategy.name] = [score(tests) for tests in runs]
        results[strategy.name, "early"] = np.array(early, float).mean(axis=0)
    named = {strategy.name: strategy for strategy in strategies} | {"auto": quick_auto(texts)}
    for name in SWEPT_BY_K:
        for k in K_VALUES:
            scores = (
                results[name] if k == 10 else (score(run(named[name], recording, s, k)) for s in range(seeds))
            )
            results[name, "k", k] = list(scores)
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(cases))
        shuffled = replace(recording, outcomes=[outcomes[index] for index in order])
        for name in LEARNERS:
            results.setdefault((name, "shuffled"), []).append(score(run(named[name], shuffled, seed)))
    chances = [1 - FLIP_CHANCE if outcome.passed else FLIP_CHANCE for outcome in outcomes]
    return results | sweep_tau(named, cases, chances, seeds)


def measure_sampled(path, seeds):
    """The sweep over tau where a model's own probability of the right label is the chance."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:SAMPLED_POOL]
    texts = [row["text"] for row in rows]
    learners = {"auto": quick_auto(texts), "ncd-selective": strategies_of(tabulated(NCD, texts, None))[1]}
    chances = [float(row["p_" + row["label"]]) for row in rows]
    return sweep_tau(learners, [Item(row["id"], row["text"]) for row in rows], chances, seeds)


def interval(values):
    """The 95% bootstrap interval of the mean."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    return np.percentile(means, [2.5, 97.5])


def with_interval(values, form=".3f"):
    low, high = interval(values)
    return f"{np.mean(values):{form}} ({low:{form}} to {high:{form}})"


def means(tasks, key):
    return np.array([np.mean(results[key]) for results in tasks.values()])


def print_strategies(tasks, names):
    print("Mean APFD, with an interval over tasks. A task loses if its mean is below 0.5, which is what")
    print("random order expects, and loses clearly if its whole interval over seeds is.\n")
    half, rows = len(tasks) // 2, []
    for name in names:
        scores = means(tasks, name)
        clear = [task for task, results in tasks.items() if interval(results[name])[1] < 0.5]
        halves = [f"{part.mean():.3f}" for part in (scores[:half], scores[half:])]
        rows.append(
            [name, with_interval(scores), *halves, sum(scores < 0.5), "–" if name == "tsdm" else len(clear)]
        )
    print_table(["Strategy", "APFD", "First half", "Second half", "Tasks lost", "Clearly"], rows)
    print("The tasks that each strategy loses.\n")
    lost = {name: [task for task, results in tasks.items() if np.mean(results[name]) < 0.5] for name in names}
    print_table(["Strategy", "Tasks"], [[name, ", ".join(lost[name])] for name in names[1:]])
    print("APFD less 0.5 for each task, with an interval over seeds.\n")
    cells = [
        [task, *(with_interval(np.array(results[name]) - 0.5, "+.3f") for name in names[1:-1])]
        for task, results in tasks.items()
    ]
    print_table(["Task", *names[1:-1]], cells)
    print(f"In the first {EARLY_SHARE:.0%} of tests, as a mean ratio to random order.\n")
    early = {name: np.array([results[name, "early"] for results in tasks.values()]) for name in names}
    # A task whose outputs hold no word has no ratio of words.
    baseline = np.where(early["random"] > 0, early["random"], np.nan)
    ratios = {name: np.nanmean(early[name] / baseline, axis=0) for name in names[1:]}
    header = ["Strategy", "Failures", "Distinct words", "Kinds of failure"]
    print_table(header, [[name, *(f"{ratio:.2f}" for ratio in ratios[name])] for name in ratios])


def print_tau(tasks):
    rows = [
        [name, *(f"{means(tasks, (name, tau)).mean():.3f}" for tau in TAUS)]
        for name in (*LEARNERS, "failing")
    ]
    print_table(["tau", *TAUS], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "bbh").glob("*.jsonl"))
    if len(paths) < 2:
        parser.error(f"{arguments.data / 'bbh'} needs at least two .jsonl files")
    sampled_paths = sorted(arguments.data.glob("recorded/flan-t5-base_*.csv"))
    with toolkit.Session(quiet=True) as session:
        embeddings = [session.encoder([case.text for case in read_recording(path).cases]) for path in paths]
    with ProcessPoolExecutor(arguments.jobs) as workers:
        measured = workers.map(partial(measure_task, seeds=arguments.seeds), paths, embeddings)
        sampled = workers.map(partial(measure_sampled, seeds=arguments.seeds), sampled_paths)
        tasks = dict(zip((path.stem for path in paths), measured, strict=True))
        sampled = dict(zip(sampled_paths, sampled, strict=True))
    print(f"{len(tasks)} tasks, {arguments.seeds} seeds.\n")
    print_strategies(tasks, [key for key in tasks[paths[0].stem] if isinstance(key, str)])
    print("Mean APFD by the number of candidates.\n")
    rows = [[name, *(f"{means(tasks, (name, 'k', k)).mean():.3f}" for k in K_VALUES)] for name in SWEPT_BY_K]
    print_table(["k", *(k or "all" for k in K_VALUES)], rows)
    print(f"Mean APFD by tau. An execution flips the recorded verdict with chance {FLIP_CHANCE}.\n")
    print_tau(tasks)
    if sampled:
        print(f"The same on {len(sampled)} pools, with executions drawn from flan-t5-base's probabilities.\n")
        print_tau(sampled)
    print("The control: verdicts shuffled among the inputs.\n")
    print_table(
        ["Strategy", "APFD"], [[name, with_interval(means(tasks, (name, "shuffled")))] for name in LEARNERS]
    )


if __name__ == "__main__":
    main()
