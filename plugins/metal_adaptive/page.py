"""What follows the first screen: how soon each strategy found what it found."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from metal import toolkit

Facts = Mapping[str, Any]
Curves = Mapping[str, Sequence[Mapping[str, str]]]
"""The rows of progress.csv, by strategy."""

_EARLY_SHARE = 0.2
_CHART_POINTS = 400
_MEASURES = ("failures", "distinct_words", "failure_kinds")


def read_rows(path: Path) -> list[dict[str, str]]:
    table = toolkit.read_table(path, ["strategy"])
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def details(folder: Path, facts: Facts, found: str) -> Iterator[toolkit.Section]:
    """`found` is what the oracle finds: faults, or wrong answers."""
    curves: dict[str, list[Mapping[str, str]]] = defaultdict(list)
    for row in read_rows(folder / "progress.csv"):
        curves[row["strategy"]].append(row)
    yield toolkit.Section("Strategies", _on_apfd(facts, found), table=_table(facts, curves, found))
    texts = {
        f"{found.capitalize()} found": "The sooner a line rises, the fewer inputs that strategy needs.",
        "Distinct words in the answers": "One answer for each input, lower-cased.",
        f"Kinds of {found}": "A kind is an expected and a given answer, a perturbation, or for free text a "
        "cluster of the inputs. A strategy that finds the same thing again and again stays low here.",
    }
    for measure, (heading, text) in zip(_MEASURES, texts.items(), strict=True):
        if series := [_series(name, curve, measure) for name, curve in curves.items() if curve[-1][measure]]:
            series += _at_random(facts) if measure == "failures" else []
            yield toolkit.Section(heading, text, toolkit.Chart("lines", series, "Inputs tried", heading))


def _on_apfd(facts: Facts, found: str) -> str:
    if any(each["tests"] < facts["pool"] for each in facts["strategies"]):
        return "APFD is undefined until every input is tried."
    if not any(each["failures"] for each in facts["strategies"]):
        return f"APFD is undefined, since there are no {found}."
    return f"APFD nears 1 as the {found} come first. A random order expects 0.5."


def _table(facts: Facts, curves: Curves, found: str) -> tuple[list[str], list[list[object]]]:
    """Orders of the whole pool all end at the same totals, so those are compared early on."""
    longest, pool = max(each["tests"] for each in facts["strategies"]), facts["pool"]
    early = math.ceil(_EARLY_SHARE * pool) if longest == pool else longest
    prefix = f"first {early:,}: " if longest == pool else ""
    header = ["strategy", "APFD", "inputs", "skipped", *(prefix + name for name in (found, "words", "kinds"))]
    rows = []
    for each in facts["strategies"]:
        so_far = curves.get(each["strategy"], [{}])[:early] or [{}]
        totals = [so_far[-1].get(measure) or None for measure in _MEASURES]
        rows.append([each["strategy"], each["apfd"], each["tests"], each["skipped"], *totals])
    return header, rows


def _series(name: str, curve: Sequence[Mapping[str, str]], measure: str) -> toolkit.Series:
    budgets = [*range(1, len(curve), math.ceil(len(curve) / _CHART_POINTS)), len(curve)]
    return toolkit.Series(name, [0, *budgets], [0, *(int(curve[budget - 1][measure]) for budget in budgets)])


def _at_random(facts: Facts) -> list[toolkit.Series]:
    longest = max(facts["strategies"], key=lambda each: each["tests"])
    tried, pool = longest["tests"], facts["pool"]
    known = longest["failures"] if tried == pool else facts.get("recorded_failures")
    return [toolkit.Series("expected at random", [0, tried], [0, known * tried / pool])] if known else []
