"""Measures a judge on pairs of answers that are labelled as the same or different.

`--data` is a folder with the `same_*.csv`, `qa_xquad_*.csv` and `long_*` files that docs/measurements.md
describes. Each set is split in two. `calibrate` fits the default judge's weights on one part, and every
figure is from the other, unless `--fitting-part` is given.
"""

import argparse
import json
import time
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from statistics import fmean

from benchmarks.tables import print_table
from benchmarks.validity.judge.calibration import calibrate
from benchmarks.validity.judge.long_sets import TASK, long_sets
from benchmarks.validity.judge.saved_scores import SavedScores
from benchmarks.validity.judge.sets import (
    ENGLISH,
    FITTING,
    HELD_OUT,
    across_sets,
    english_pairs,
    foreign_sets,
)
from benchmarks.validity.thresholds import PairSet, read, recorded_sets, written_sets
from metal import Judging, Task
from metal.answers.kinds import built_in_kind
from metal.backends.encoder import load_encoder
from metal.backends.encoder.nli_model import NliModel
from metal.judges.conflicts import WEIGHTS_FILE
from metal.judges.nli_judge import DEFAULT_NLI_MODEL, NliJudge
from metal.toolkit import Session

PAIRS = 150
REPORTS = ("english", "languages", "across", "long", "checks", "speed", "calibrate")


def judge_texts(judge, pairs):
    """Each verdict, with whether the answer had changed."""
    return list(zip(judge.compare([texts for texts, _ in pairs]), (each for _, each in pairs), strict=True))


def judge_answers(judge, pairs):
    """A run skips a refusal before it asks the judge."""
    pairs = [(two, changed) for two, changed in pairs if all(answer.value for answer in two)]
    kind = built_in_kind(TASK)
    judging = Judging(TASK, load_encoder(), kind, judge)
    kind.prepare([two for two, _ in pairs], judging)
    return [(kind.compare(*two, judging), changed) for two, changed in pairs]


def print_rates(results):
    rows = []
    for name, judged in results.items():
        rows.append([name])
        for label in (True, False):
            flags = [found.verdict == "violated" for found, changed in judged if changed == label]
            rows[-1].append(f"{sum(flags)} of {len(flags)} ({fmean(flags):.1%})" if flags else "")
        rows[-1].append(sum(found.verdict == "skipped" for found, _ in judged))
    print_table(["Pairs", "Caught", "False", "Skipped"], rows)


def report_languages(sets, judge, apart=()):
    """By set and by language. The sets that are `apart` count in no language's row, nor in the total."""
    by_set, by_language = defaultdict(list), defaultdict(list)
    for (name, language), pairs in sets.items():
        judged = judge_texts(judge, pairs)
        by_set[name] += judged
        if name not in apart:
            by_language[language] += judged
    print_rates(by_set)
    print_rates({**by_language, "all": [each for judged in by_language.values() for each in judged]})


def edited_summaries(folder):
    """SummEdits once more, as a task whose answer is `sentences` has it judged."""
    labelled = english_pairs(folder, "summedits", HELD_OUT, PAIRS)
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


def report_speed(sets):
    """CPU time after loading, against the model on every pair of aligned sentences in both directions."""
    model = NliModel(DEFAULT_NLI_MODEL)
    list(model.score([("Warm up.", "Warm up.")]))
    start = time.process_time()
    count = len(judge_answers(NliJudge(None, lambda name: model), sets["long_replies"]))
    print_table(["Pairs", "CPU seconds a pair"], [[count, f"{(time.process_time() - start) / count:.3f}"]])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("report", choices=REPORTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--judge", help="as for metal run; default: nli")
    parser.add_argument("--judge-base-url")
    parser.add_argument("--pairs", type=int, default=PAIRS, help="for each English set and part")
    parser.add_argument("--scores", type=Path, help="a folder that keeps the default models' scores")
    parser.add_argument("--fitting-part", action="store_true", help="for work on the judge")
    options = parser.parse_args()
    folder, part = options.data, FITTING if options.fitting_part else HELD_OUT
    load = cache(partial(SavedScores, options.scores))
    with Session(task="qa", judge=options.judge, judge_base_url=options.judge_base_url) as session:
        judge = session.judge if options.judge else NliJudge(None, load)
        match options.report:
            case "calibrate":
                WEIGHTS_FILE.write_text(json.dumps(calibrate(folder, options.pairs, load), indent=2) + "\n")
            case "english":
                sets = {name: english_pairs(folder, name, part, options.pairs) for name in ENGLISH}
                print_rates({name: judge_texts(judge, pairs) for name, pairs in sets.items()})
            case "languages":
                report_languages(foreign_sets(folder, part), judge, ("xnli, one-way", "xquad"))
            case "across":
                report_languages(across_sets(folder, part), judge)
            case "long":
                sets = long_sets(folder, part)
                print_rates({name: judge_answers(judge, pairs) for name, pairs in sets.items()})
            case "checks":
                report_checks(folder, [judge], load_encoder())
            case "speed":
                report_speed(long_sets(folder, part))


if __name__ == "__main__":
    main()
