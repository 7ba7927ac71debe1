"""Time and peak memory of the whole command on a large --probs file, beside merely loading it.

python -m benchmarks.speed.prioritize_scale [--rows 100000] [--classes 3,7,10]
"""

import argparse
import tempfile

import numpy as np

from benchmarks.speed.processes import run_python
from benchmarks.tables import print_table
from metal import toolkit

METHODS = ("auto", "margin", "mcp", "ats")


def write_pool(path, rows, classes):
    """Uncertain vectors, which are the most work for ATS, with labels drawn from them."""
    rng = np.random.default_rng(0)
    vectors = rng.dirichlet(np.ones(classes), rows)
    labels = rng.multinomial(1, vectors).argmax(axis=1)
    lines = ([f"row-{row}", f"c{labels[row]}", *vector] for row, vector in enumerate(vectors.tolist()))
    toolkit.write_csv(path, ["id", "label", *(f"p_c{index}" for index in range(classes))], lines)


def measure(*arguments):
    seconds, megabytes, _ = run_python(*arguments)
    return f"{seconds:.1f} s, {megabytes:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--classes", default="3,7,10")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for classes in map(int, arguments.classes.split(",")):
            path = f"{scratch}/{classes}.csv"
            write_pool(path, arguments.rows, classes)
            command = ("-m", "metal", "prioritize", "--probs", path, "--out", f"{path}.out", "--quiet")
            baseline = measure("-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", path)
            rows.append([classes, baseline, *(measure(*command, "--method", name) for name in METHODS)])
    print(f"{arguments.rows:,} rows\n")
    print_table(["classes", "pandas.read_csv", *METHODS], rows)


if __name__ == "__main__":
    main()
