"""--class-prior: the share of the pool that the user expects in each class."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from metal import MetalError, Task, toolkit

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats


def parse_class_prior(text: str, task: Task) -> Floats:
    """Read `uniform` or `CLASS=SHARE,...`.

    If every class is named, the numbers may be counts. Otherwise the others divide what is left of 1.
    """
    if task.answer != "label":
        raise MetalError(f"--class-prior needs classes, and the answers of '{task.name}' have none.")
    if text.strip().casefold() == "uniform":
        return np.full(len(task.labels), 1 / len(task.labels))
    shares: dict[str, float] = {}
    for item in text.strip(", ").split(","):
        label, share = _share(item, task)
        if label in shares:
            raise MetalError(f"--class-prior names '{label}' twice.")
        shares[label] = share
    unnamed = [label for label in task.labels if label not in shares]
    rest = 1 - sum(shares.values())
    if unnamed and rest < -1e-9:
        raise MetalError(
            f"--class-prior adds up to more than 1, so it needs a number for '{unnamed[0]}' too."
        )
    prior = np.array(
        [shares[label] if label in shares else max(rest, 0) / len(unnamed) for label in task.labels]
    )
    if not 0 < prior.sum() < math.inf:
        raise MetalError("--class-prior needs a share above 0 for some class.")
    prior /= prior.sum()
    return prior


def _share(item: str, task: Task) -> tuple[str, float]:
    name, _, number = (part.strip() for part in item.rpartition("="))
    try:
        share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not name or not 0 <= share < math.inf:
        example = next(iter(task.labels))
        raise MetalError(f"--class-prior takes CLASS=SHARE, as in {example}=0.8, not {item.strip()!r}.")
    label = toolkit.match_label(task, name)
    if label is None:
        raise MetalError(f"--class-prior: there is no class {name!r}. {toolkit.suggest(name, task.labels)}")
    return label, share
