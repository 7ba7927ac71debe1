"""Fits the logistic models of metal/judges/weights.json, on the fitting part of the sets."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from benchmarks.validity.judge.sets import (
    ENGLISH,
    FITTING,
    NEVER_FITTED,
    across_sets,
    english_pairs,
    foreign_sets,
)
from metal.judges.comparisons import as_compared
from metal.judges.conflicts import beyond_doubt, evidence, form_of
from metal.judges.facts import same_words
from metal.judges.languages import with_languages
from metal.judges.nli_judge import DEFAULT_NLI_MODEL, MULTILINGUAL_MODEL
from metal.judges.short_replies import both_ways, to_weigh, without_model

FALSE_ALARMS = 0.07
RIDGE = 1.0
NEGLIGIBLE = 0.05
# A small set can suggest that another number makes two texts more alike. Such a weight is held at zero.
SIGNS = {"contradiction": 1, "other numbers": 1, "other names": 1, "equivalence": -1, "entailment": -1}


class Example(NamedTuple):
    changed: bool
    is_ruled: bool
    """A rule has already called it a violation."""
    rows: list[dict[str, float]]


def calibrate(folder, count, load):
    sets = {name: english_pairs(folder, name, FITTING, count) for name in ENGLISH if name not in NEVER_FITTED}
    foreign = foreign_sets(folder, FITTING).items()
    sets |= {" ".join(key): pairs for key, pairs in foreign if "one-way" not in key[0]}
    sets |= {" ".join([*key, "across"]): pairs for key, pairs in across_sets(folder, FITTING).items()}
    examples = defaultdict(list)
    for name, pairs in sets.items():
        model = load(DEFAULT_NLI_MODEL if name in ENGLISH else MULTILINGUAL_MODEL)
        for form, example in _examples(pairs, model, name in ENGLISH):
            examples[form].append(example)
    return {form: fit(found) for form, found in sorted(examples.items())}


def _examples(pairs, model, is_english):
    weighed = []
    for texts, changed in pairs:
        texts = as_compared(with_languages(texts, None))
        aligned = to_weigh(texts)
        form = form_of(texts, aligned)
        is_weighed = aligned.pairs and form != "summaries" and not texts.markdown
        if is_weighed and is_english == (texts.languages == ("en", "en")) and not same_words(*texts[:2]):
            weighed.append((texts, changed, aligned, form))
    ways = [way for texts, _, aligned, _ in weighed for two in aligned.pairs for way in both_ways(texts, two)]
    known = {ways[index]: scores for index, scores in model.score(ways)}
    for texts, changed, aligned, form in weighed:
        judged = [(two, [known[way] for way in both_ways(texts, two)]) for two in aligned.pairs]
        outcome = without_model(texts, aligned)
        is_ruled = bool(outcome.chance) if outcome else any(beyond_doubt(texts, *each) for each in judged)
        yield form, Example(changed, is_ruled, [evidence(texts, *each) for each in judged])


def fit(examples):
    """A pair of answers counts by its worst two sentences, so choosing those and fitting alternate.

    The bias is then moved to keep the false alarms within their bound.
    """
    changed = np.array([each.changed for each in examples])
    tables = [np.array([[*row.values()] for row in each.rows], float) for each in examples]
    weights = np.eye(tables[0].shape[1])[1]
    signs = np.array([SIGNS.get(name, 0) for name in examples[0].rows[0]])
    for _ in range(3):
        rows = np.array([table[(table @ weights).argmax()] for table in tables])
        while ((weights := _logistic(rows, changed)) * signs < -NEGLIGIBLE).any():
            rows[:, (weights * signs).argmin()] = 0
    odds = [
        (table @ weights).max() + 100 * each.is_ruled
        for table, each in zip(tables, examples, strict=True)
        if not each.changed
    ]
    weights[0] -= np.quantile(odds, 1 - FALSE_ALARMS)
    return dict(zip(examples[0].rows[0], weights.round(2).tolist(), strict=True))


def _logistic(rows, changed):
    weights = np.zeros(rows.shape[1])
    for _ in range(10):
        chances = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * chances * (1 - chances)) @ rows + RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, rows.T @ (chances - changed) + RIDGE * weights)
    return weights
