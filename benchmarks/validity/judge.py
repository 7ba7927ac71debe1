"""Measures a judge on pairs of answers that people labelled as the same or different.

`--data` is a folder of `same_NAME.csv` files with the columns question, a, b and same (1 or 0). Each set is
split in two by question. `--calibrate` fits the NLI judge's weights on one part of some sets; every figure
is from the other part. `--checks` adds pairs of other kinds, as for `benchmarks.validity.thresholds`.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean
from zlib import crc32

import numpy as np

from benchmarks.tables import print_table
from benchmarks.validity.thresholds import PairSet, read, read_rows, recorded_sets, written_sets
from metal import Judging, Task
from metal.answers.kinds import built_in_kind
from metal.backends.encoder import load_encoder
from metal.backends.encoder.nli_model import NliModel
from metal.judges.alignment import align
from metal.judges.conflicts import WEIGHTS, beyond_doubt, evidence, form_of, other_quantity, plain_conflict
from metal.judges.embedding_judge import EmbeddingJudge
from metal.judges.facts import yes_against_no
from metal.judges.nli_judge import DEFAULT_NLI_MODEL, NliJudge, both_ways
from metal.toolkit import Session, Texts

CALIBRATING = ("demetr", "evouna_gold", "evouna_replies", "paws", "sas_squad", "summedits")
NOT_ENGLISH = ("sas_german",)
# The set that is closest to METAL's own use is taken whole.
WHOLE = "evouna_replies"
PAIRS = 150
FALSE_ALARMS = 0.07
RIDGE = 1.0


class SavedScores:
    """The NLI model, with its scores kept in a file so that fitting again costs nothing."""

    multilingual = False

    def __init__(self, path):
        self.path, self.model = path, None
        self.known = json.loads(path.read_text()) if path and path.exists() else {}

    def score(self, pairs):
        if new := [pair for pair in pairs if json.dumps(pair) not in self.known]:
            self.model = self.model or NliModel(DEFAULT_NLI_MODEL)
            self.known.update((json.dumps(new[index]), scores) for index, scores in self.model.score(new))
            if self.path:
                self.path.write_text(json.dumps(self.known))
        return enumerate(tuple(self.known[json.dumps(pair)]) for pair in pairs)


def labelled_pairs(folder, name, part, count):
    """Up to `count` pairs of one part, half of each label, each with whether the answer changed."""
    rows = read_rows(folder / f"same_{name}.csv")
    rows = [row for row in rows if crc32((row["question"] or row["a"]).encode()) % 2 == part]
    rows.sort(key=lambda row: crc32((row["b"] + row["a"]).encode()))
    limit = None if name == WHOLE else count // 2
    return [
        (Texts(as_read(row["a"]), as_read(row["b"]), row["question"]), same == "0")
        for same in "01"
        for row in [row for row in rows if row["same"] == same][:limit]
    ]


def as_read(reply):
    return (read("text", reply).items or (reply,))[0]


def calibrate(sets, model):
    """For each form of text, a logistic fit whose bias then keeps the false alarms within the bound."""
    judge = NliJudge(None, lambda name: model, None)
    examples = {name: [] for name in WEIGHTS}
    for pairs in sets.values():
        judge.entailment(
            [way for texts, _ in pairs for two in align(texts).pairs for way in both_ways(texts, two)]
        )
        for texts, changed in pairs:
            sentences, form = align(texts).pairs, form_of(texts, align(texts))
            scores = [judge.entailment(both_ways(texts, two)) for two in sentences]
            if form not in WEIGHTS or not sentences or not all(map(all, scores)):
                continue
            judged = list(zip(sentences, scores, strict=True))
            ruled = bool(yes_against_no(texts.first, texts.second) or other_quantity(texts)) or any(
                plain_conflict(texts, two) or beyond_doubt(texts, two, both) for two, both in judged
            )
            rows = [evidence(texts, *each) for each in judged]
            features, table = list(rows[0]), np.array([[*row.values()] for row in rows], float)
            examples[form].append((changed, ruled, table))
    return {
        key: dict(zip(features, fit(found).round(2).tolist(), strict=True)) for key, found in examples.items()
    }


def fit(examples):
    """A pair of answers counts by its worst two sentences, so choosing those and fitting alternate."""
    changed, ruled, tables = zip(*examples, strict=True)
    changed = np.array(changed)
    weights = np.eye(tables[0].shape[1])[1]
    for _ in range(3):
        rows = np.array([table[(table @ weights).argmax()] for table in tables])
        weights = np.zeros_like(weights)
        for _ in range(10):
            chances = 1 / (1 + np.exp(-rows @ weights))
            curvature = (rows.T * chances * (1 - chances)) @ rows + RIDGE * np.eye(len(weights))
            weights -= np.linalg.solve(curvature, rows.T @ (chances - changed) + RIDGE * weights)
    # What a rule has already called a violation counts against the bound too.
    odds = np.array([(table @ weights).max() for table in tables]) + 100 * np.array(ruled)
    weights[0] -= np.quantile(odds[~changed], 1 - FALSE_ALARMS)
    return weights


def rates(judge, pairs):
    """The shares of changed and of equal answers that are violations."""
    verdicts = judge.compare([texts for texts, _ in pairs])
    flags = [
        (changed, found.verdict == "violated") for (_, changed), found in zip(pairs, verdicts, strict=True)
    ]
    by_label = ([flag for changed, flag in flags if changed == label] for label in (True, False))
    return [fmean(found) if found else None for found in by_label]


def report(sets, judges):
    found = {name: [rate for judge in judges for rate in rates(judge, pairs)] for name, pairs in sets.items()}
    english = zip(*(row for name, row in found.items() if name not in NOT_ENGLISH), strict=True)
    found["mean of the English sets"] = [fmean(r for r in column if r is not None) for column in english]
    columns = [f"{judge.spec}: {what}" for judge in judges for what in ("caught", "false alarms")]
    print_table(
        ["Set", "Pairs", *columns],
        [
            [name, len(sets.get(name, ())) or "", *("" if rate is None else f"{rate:.1%}" for rate in row)]
            for name, row in found.items()
        ],
    )


def edited_summaries(folder):
    """SummEdits once more, as a task whose answer is `sentences` has it judged."""
    labelled = labelled_pairs(folder, "summedits", 1, PAIRS)
    for name, label in (("reworded", False), ("one fact changed", True)):
        pairs = [
            (0, read("sentences", t.first), read("sentences", t.second))
            for t, changed in labelled
            if changed == label
        ]
        yield PairSet(f"summedits as summaries: {name}", "sentences", ("a_sts",), not label, pairs)


def report_checks(folder, judges, encoder):
    runs, rows = folder / "metal-original" / "runs", []
    for pairs in [
        *written_sets(),
        *edited_summaries(folder),
        *recorded_sets(runs, "text summarization", "sentences"),
        *recorded_sets(runs, "information retrieval", "list"),
    ]:
        if {"sts", "a_sts"} & set(pairs.thresholds):
            task = Task("pairs", "{text}", answer=pairs.kind)
            kind, answers = built_in_kind(task), [pair[1:] for pair in pairs.pairs]
            rows.append([pairs.name, "hold" if pairs.should_hold else "violate", len(answers)])
            for judging in (Judging(task, encoder, kind, judge) for judge in judges):
                kind.prepare(answers, judging)
                rows[-1].append(
                    f"{fmean(kind.compare(*two, judging).verdict == 'violated' for two in answers):.0%}"
                )
    print_table(["Pairs", "Should", "Count", *(f"{judge.spec}: violated" for judge in judges)], rows)


def report_speed(sets, encoder):
    """Seconds on the clock and of the CPU, after loading, against scoring one comparison at a time."""
    model = NliModel(DEFAULT_NLI_MODEL)
    list(model.score([("Warm up.", "Warm up.")]))
    rows = []
    for name in ("sas_nq", "evouna_gold"):
        pairs = [texts for texts, _ in sets[name] if texts.first != texts.second]
        for way, groups in (("in batches", [pairs]), ("one by one", [[texts] for texts in pairs[::5]])):
            judge = NliJudge(None, lambda name: model, EmbeddingJudge(encoder, {}))
            starts = time.perf_counter(), time.process_time()
            count = sum(len(judge.compare(group)) for group in groups)
            spent = time.perf_counter() - starts[0], time.process_time() - starts[1]
            rows.append([name, way, count, *(f"{1000 * seconds / count:.0f}" for seconds in spent)])
    print_table(["Set", "Judged", "Pairs", "ms a pair", "CPU ms a pair"], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--judge", help="as for metal run; default: nli")
    parser.add_argument("--judge-base-url")
    parser.add_argument("--pairs", type=int, default=PAIRS, help="for each set and part")
    parser.add_argument("--scores", type=Path, help="a file that keeps the default NLI model's scores")
    for flag in ("--calibrate", "--checks", "--speed"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    model, encoder = SavedScores(options.scores), load_encoder()
    if options.calibrate:
        sets = {name: labelled_pairs(options.data, name, 0, options.pairs) for name in CALIBRATING}
        print("WEIGHTS =", json.dumps(calibrate(sets, model), indent=4))
        return
    names = sorted(path.stem.removeprefix("same_") for path in options.data.glob("same_*.csv"))
    sets = {name: labelled_pairs(options.data, name, 1, options.pairs) for name in names}
    if options.speed:
        report_speed(sets, encoder)
        return
    embedding = EmbeddingJudge(encoder, {})
    with Session(task="qa", judge=options.judge, judge_base_url=options.judge_base_url) as session:
        judges = [
            session.judge if options.judge else NliJudge(None, lambda name: model, embedding),
            embedding,
        ]
        if options.checks:
            report_checks(options.data, judges, encoder)
        else:
            report(sets, judges)


if __name__ == "__main__":
    main()
