"""Time and memory of choosing tests from a large pool, each strategy in a process of its own.

    python -m benchmarks.speed.adaptive_scale --data DIR

Each input joins the start of one recorded question in DIR/bbh to the end of another. The verdicts are
planted: 2% of inputs fail at random, and so does every input that has the word "penguin".
"""

import argparse
import json
import tempfile
from pathlib import Path
from random import Random

from benchmarks.speed.processes import run_python
from benchmarks.tables import print_table

STRATEGIES = ("random", "ncd", "ncd-selective", "2gram", "auto")


def write_pool(data, size, path):
    lines = [line for file in sorted(data.glob("bbh/*.jsonl")) for line in file.read_bytes().splitlines()]
    questions = [json.loads(line)["input"] for line in lines]
    rng, characters = Random(0), 0
    with path.open("w", encoding="utf-8") as file:
        for number in range(size):
            first, second = rng.sample(questions, 2)
            text = first[: len(first) // 2] + second[len(second) // 2 :]
            passed = rng.random() > 0.02 and "penguin" not in text
            print(json.dumps({"id": number, "input": text, "passed": passed}), file=file)
            characters += len(text)
    return characters / size


def measure(pool, strategy, budget, folder):
    command = ["-m", "metal", "adaptive", "--replay", pool, "--strategy", strategy]
    command += ["--budget", str(budget), "--out", folder / f"{strategy}-{budget}", "--json"]
    seconds, megabytes, printed = run_python(*command)
    failures = json.loads(printed)["strategies"][0]["failures"]
    return [strategy, f"{budget:,}", f"{seconds:.1f}", f"{megabytes:.0f}", f"{failures:,}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--budget", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        pool = Path(name) / "pool.jsonl"
        length = write_pool(arguments.data, arguments.size, pool)
        print(
            f"{arguments.size:,} inputs of {length:.0f} characters on average; the whole command is timed.\n"
        )
        runs = [(strategy, arguments.budget) for strategy in STRATEGIES] + [("auto", arguments.size)]
        rows = [measure(pool, strategy, budget, Path(name)) for strategy, budget in runs]
    print_table(["Strategy", "Tests chosen", "Seconds", "Peak MB", "Failures found"], rows)


if __name__ == "__main__":
    main()
