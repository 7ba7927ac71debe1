"""Time and memory of a whole `metal run` against an instant model, at two sizes."""

import argparse
import csv
import json
import os
import tempfile
from pathlib import Path

from benchmarks.speed.processes import run_python
from benchmarks.tables import print_table
from metal.toolkit import Session

MODEL = """
import zlib

def answer(text):
    return "negative" if zlib.crc32(text[:12].encode()) % 2 else "positive"
"""
PAIRS_PER_INPUT = 10


def measure(pairs, texts):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "instant.py").write_text(MODEL)
        with (folder / "inputs.csv").open("w", encoding="utf-8", newline="") as file:
            rows = ([f"{texts[i % len(texts)]} (order {i})"] for i in range(pairs // PAIRS_PER_INPUT))
            csv.writer(file).writerows([["text"], *rows])
        command = "run --task sentiment --llm python:instant:answer --data inputs.csv --out run --quiet"
        command += " --perturb paper"
        environment = {**os.environ, "METAL_CACHE_DIR": scratch}
        seconds, megabytes, _ = run_python("-m", "metal", *command.split(), cwd=folder, env=environment)
        counts = json.loads((folder / "run/run.json").read_text())["pairs"]
        planned = counts["held"] + counts["violated"] + counts["skipped"]
        report = (folder / "run/report.html").stat().st_size
    return (
        f"{planned:,}",
        f"{seconds:.1f}",
        f"{1e6 * seconds / planned:.0f}",
        f"{megabytes:.0f}",
        f"{report / 1e6:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    pairs = parser.parse_args().pairs
    with Session(task="sentiment") as session:
        texts = [record.text for record in session.records]
    header = ("Pairs", "Seconds", "Microseconds a pair", "Peak memory, MB", "report.html, MB")
    print_table(header, [measure(size, texts) for size in (pairs // 10, pairs)])


if __name__ == "__main__":
    main()
