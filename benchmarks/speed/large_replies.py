"""CPU time of three jobs whose cost could grow faster than their size, at a usual size and ten times that.

    python -m benchmarks.speed.large_replies [--baseline CHECKOUT]

With `--baseline`, the code in another checkout does the same jobs at the usual size.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import metal
from metal import Judging, Reply, Task
from metal.answers.kinds import built_in_kind
from metal.toolkit import read_answer

WORDS = """the a of in and to is was for with on by hotel guests room garden river station breakfast morning
evening opens closes serves offers small large quiet early late winter summer staff visitors floor""".split()


def rows_as_a_set(count):
    """Every row has moved, and every price differs within the tolerance."""
    task = Task("rows", "{text}", answer="json", compare={"rows": "set", "rows.*.price": 0.01})
    rows = [{"item": f"part {n}", "count": n % 7, "price": n * 1.5} for n in range(count)]
    moved = [row | {"price": row["price"] + 0.001} for row in Random(0).sample(rows, count)]
    answers = [read_answer(task, Reply(json.dumps({"rows": each}))) for each in (rows, moved)]
    return built_in_kind(task).compare(*answers, Judging(task, None)).verdict


def choice_with_newlines(count):
    task = Task("quiz", "{options}", fields=("options",), options="options", answer="choice")
    reply = Reply("Let me think." + "\n" * count + "It must be Rome.")
    return read_answer(task, reply, {"options.1": "Oslo", "options.2": "Rome"}).value


def passage(rng, size):
    return " ".join(" ".join(rng.choices(WORDS, k=11)).capitalize() + "." for _ in range(size // 66))


def rag_inputs(kilobytes):
    """Ten inputs under the task's default edits. The reply changes in case alone, so no judge is loaded."""
    rng = Random(0)
    inputs = [
        {
            "question": f"When does pool {n} open?",
            "passages": [passage(rng, kilobytes * 200) for _ in range(5)],
        }
        for n in range(10)
    ]

    def answer(question, passages):
        return "It opens at seven." if hash(tuple(passages)) % 2 else "it opens at seven"

    with tempfile.TemporaryDirectory() as folder:
        result = metal.run("rag", answer, inputs, out=Path(folder, "run"), quiet=True, no_cache=True)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        return f"{result.summary.held.sum()} pairs, {size / 1e6:.0f} MB"


JOBS = {"rows": (rows_as_a_set, 500), "newlines": (choice_with_newlines, 8000), "rag": (rag_inputs, 200)}


def measure(name, factor):
    job, size = JOBS[name]
    job(1)
    start = time.process_time()
    outcome = job(round(size * factor))
    return f"{time.process_time() - start:.3g} s ({outcome})"


def measure_in(checkout, name):
    path = os.pathsep.join(str(checkout / part) for part in ("", "tasks", "perturbations", "plugins"))
    command = [
        sys.executable,
        "-c",
        f"import runpy; print(runpy.run_path({__file__!r})['measure']({name!r}, 1))",
    ]
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.check_output(command, cwd=checkout, env=environment, text=True).strip()


def main():
    from benchmarks.tables import print_table

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    rows = []
    for name in arguments.jobs:
        baseline = measure_in(arguments.baseline.resolve(), name) if arguments.baseline else ""
        rows.append((name, JOBS[name][1], baseline, *(measure(name, factor) for factor in (1, 10))))
    print_table(("job", "usual size", "baseline", "usual", "ten times that"), rows)


if __name__ == "__main__":
    main()
