import csv
from pathlib import Path

import numpy as np

from metal_prioritize import Pool


def pool_of(vectors, **more):
    vectors = np.array(vectors, dtype=float)
    classes = tuple(f"c{index}" for index in range(vectors.shape[1]))
    return Pool([str(row) for row in range(len(vectors))], classes, vectors, vectors, **more)


def simulated_model(shares, bias=0.0, skill=1.5, size=600, seed=0):
    """Probabilities and true classes. Without `bias`, the model is calibrated for equally common classes."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(shares), size, p=shares)
    evidence = skill * np.eye(len(shares))[truth] + rng.normal(size=(size, len(shares)))
    odds = np.exp(skill * evidence + bias)
    return odds / odds.sum(axis=1, keepdims=True), truth


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def probs_rows(vectors, truth=None, classes=("cat", "dog", "fox")):
    return [
        {
            "id": f"{row:04}",
            "text": f"café note {row}",
            **({} if truth is None else {"label": classes[truth[row]]}),
            **{f"p_{name}": p for name, p in zip(classes, vector, strict=True)},
        }
        for row, vector in enumerate(np.asarray(vectors).tolist())
    ]


def ranked_ids(folder, method="auto"):
    return [row["id"] for row in read_rows(Path(folder, "ranking.csv")) if row["method"] == method]
