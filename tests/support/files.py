import csv
import json
from pathlib import Path

from benchmarks.simulated.classifiers import reviews


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_summary(folder):
    return {row["perturbation"]: row for row in read_rows(Path(folder, "summary.csv"))}


def read_run(folder):
    return json.loads(Path(folder, "run.json").read_text(encoding="utf-8"))


def write_reviews(count, name="reviews.csv"):
    Path(name).write_text("text\n" + "".join(f"{text}\n" for text in reviews(count)))
    return name
