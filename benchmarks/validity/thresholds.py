"""Chooses the relations' thresholds for an encoder, on each half of some pairs, and reports on the other.

`--data` is a folder with `qa_xquad_en.csv` (id, question, context, answer) and, under
`metal-original/runs`, the recorded runs of the original METAL study. Without it, only the bundled
model-written answers are used.
"""

import argparse
import csv
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from benchmarks.tables import print_table
from metal import Answer, Context, Judging, Reply, Task
from metal.backends.encoder import load_encoder
from metal.core.thresholds import THRESHOLDS
from metal.judges.embedding_judge import EmbeddingJudge
from metal.judges.similarity import sts
from metal.relations.agreement import Discrepancy, Distance
from metal.toolkit import Session, apply_edits, read_answer, sentence_spans

FALSE_VIOLATIONS = 0.05
SHORTEST_ARTICLE = 1000
# From strict to lenient. The first is chosen that keeps each set's false violations within the bound.
CANDIDATES = {
    "sts": [step / 20 for step in range(19, -1, -1)],
    "a_sts": [step / 20 for step in range(19, -1, -1)],
    "msrd": [step / 2 for step in range(1, 19)],
    "unchanged": [step / 200 for step in range(160, 201)],
}
# METAL's measures as first specified: round thresholds, and items compared by position.
UNCALIBRATED = {"sts": 0.6, "a_sts": 0.6, "shift": 0, "msrd": 2.0, "unchanged": 0.6}
WITHOUT_EFFECT = {"a_sts": -1.0, "shift": float("inf"), "msrd": float("inf")}


@dataclass
class PairSet:
    name: str
    kind: str
    thresholds: tuple[str, ...]
    should_hold: bool
    pairs: list[tuple[int, Answer, Answer]]
    """Each with the number of its question or article. Even ones are one half, and odd ones the other."""


def read(kind, text):
    return read_answer(Task("pairs", "{text}", answer=kind), Reply(text))


def text_pairs(numbered):
    return [(number, read("text", first), read("text", second)) for number, first, second in numbered]


def written_sets():
    lines = Path(__file__).with_name("answer_pairs.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    for column, name, threshold, should_hold in [
        (2, "written: other words", "sts", True),
        (3, "written: another answer", "sts", False),
        (4, "written: the opposite", "sts", False),
        (4, "written: the opposite", "unchanged", True),
        (3, "written: another answer", "unchanged", True),
        (1, "written: other punctuation", "unchanged", False),
    ]:
        pairs = text_pairs(
            (number, row[0], row[column]) for number, row in enumerate(rows) if column < len(row)
        )
        yield PairSet(name, "text", (threshold,), should_hold, pairs)


def xquad_sets(path):
    by_context = defaultdict(list)
    for row in read_rows(path):
        by_context[row["context"]].append(row["answer"])
    with Session(quiet=True) as session:
        antonym = session.get("perturbations", "antonym")
    wider, other, reversed_ = [], [], []
    for number, (context, answers) in enumerate(by_context.items()):
        for answer in answers:
            # An extractive model often takes a word too many.
            if span := re.search(rf"\w+ {re.escape(answer)}", context):
                wider.append((number, answer, span[0]))
        sentence = context[slice(*sentence_spans(context)[0])]
        for edits in antonym.variants(sentence, 1, 0, Context(language="en")):
            reversed_.append((number, sentence, apply_edits(sentence, edits)))
        other += [(number, a, b) for a, b in combinations(answers, 2) if a not in b and b not in a]
    yield PairSet("XQuAD: a sentence with antonyms", "text", ("unchanged",), True, text_pairs(reversed_))
    yield PairSet("XQuAD: one more word", "text", ("sts",), True, text_pairs(wider))
    yield PairSet("XQuAD: another answer in the paragraph", "text", ("sts",), False, text_pairs(other))


def recorded_sets(folder, task, kind):
    """Replies to one article, with its meaning intact, against each other and against other articles'."""
    replies = defaultdict(dict)
    for path in sorted(folder.glob(f"*_{task}_*.csv")):
        for row in read_rows(path):
            article, perturbed = row["InputText"], row["PerturbedText"]
            # Asked for ten points of a few lines, a model invents some, and other ones each time.
            if len(article) < SHORTEST_ARTICLE:
                continue
            own = replies[path.name, article]
            own[row["OriginalOutput"]] = None
            altered = re.search("antonyms|sentences", row["PerturbationID"])
            # A model that was asked to perturb an article often cut it short or wrote something else.
            if not altered and kept_share(article, perturbed) > 0.5:
                own[row["PerturbedOutput"]] = None
    groups = [
        (article, [a for text in texts if (a := read(kind, text)).value])
        for (_, article), texts in replies.items()
    ]
    groups = [(article, answers) for article, answers in groups if answers]
    same = [(n, *pair) for n, (_, answers) in enumerate(groups) for pair in combinations(answers, 2)]
    unrelated, related = [], []
    encoder = load_encoder()  # The pairs are the same whichever encoder is measured.
    for (n, (article, ours)), (m, (another, theirs)) in combinations(enumerate(groups), 2):
        likeness = sts(article[:500], another[:500], encoder)
        if n % 2 == m % 2 and likeness < 0.95:
            (related if likeness > 0.6 else unrelated).extend((n, a, b) for a in ours for b in theirs)
    name = "summaries" if kind == "sentences" else "lists"
    yield PairSet(
        f"{name}: one article", kind, ("a_sts", "msrd") if kind == "list" else ("a_sts",), True, same
    )
    yield PairSet(f"{name}: another article on the story", kind, ("a_sts",), False, related)
    yield PairSet(f"{name}: another story", kind, ("a_sts",), False, unrelated)
    if kind == "list":
        backwards = [(n, a, replace(b, items=b.items[::-1])) for n, a, b in same]
        yield PairSet("lists: one article, reversed", kind, ("msrd",), False, backwards)


def kept_share(original, changed):
    """The share of a text's character triples that another has too."""
    ours, theirs = (Counter(text[at : at + 3] for at in range(len(text))) for text in (original, changed))
    return (ours & theirs).total() / ours.total()


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def violations(pairs, half, name, thresholds, encoder):
    """For each pair of one half, whether the product's own relation calls it violated on this threshold."""
    used = {key: thresholds[key] for key in (name, "shift") if key in thresholds}
    task = Task("pairs", "{text}", answer=pairs.kind, thresholds={**WITHOUT_EFFECT, **used})
    relation, judging = (
        Discrepancy() if name == "unchanged" else Distance(),
        Judging(task, encoder, judge=EmbeddingJudge(encoder, task.thresholds)),
    )
    return [relation.judge(a, b, judging).verdict == "violated" for n, a, b in pairs.pairs if n % 2 == half]


def choose(name, sets, half, encoder):
    for value in CANDIDATES[name]:
        found = (violations(pairs, half, name, {name: value}, encoder) for pairs in sets if pairs.should_hold)
        if all(sum(violated) <= FALSE_VIOLATIONS * len(violated) for violated in found):
            return value
    return CANDIDATES[name][-1]


def rates(pairs, name, chosen, encoder):
    """The share violated: each half by the other's choice, then all by the default and uncalibrated."""
    for by_half in (
        [{name: value} for value in reversed(chosen)],
        [{name: THRESHOLDS[name]}] * 2,
        [UNCALIBRATED] * 2,
    ):
        violated = [flag for half in (0, 1) for flag in violations(pairs, half, name, by_half[half], encoder)]
        yield f"{sum(violated) / len(violated):.0%}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path)
    parser.add_argument("--encoder", help="as for metal run")
    options = parser.parse_args()
    encoder = load_encoder(options.encoder)
    sets = list(written_sets())
    if options.data:
        sets += xquad_sets(options.data / "qa_xquad_en.csv")
        runs = options.data / "metal-original" / "runs"
        sets += recorded_sets(runs, "text summarization", "sentences")
        sets += recorded_sets(runs, "information retrieval", "list")
    encoder(
        [item for pairs in sets for _, *answers in pairs.pairs for answer in answers for item in answer.items]
    )

    chosen, rows = [], []
    for name in CANDIDATES:
        own = sorted(
            (pairs for pairs in sets if name in pairs.thresholds), key=lambda pairs: not pairs.should_hold
        )
        if not own:
            continue
        values = [choose(name, own, half, encoder) for half in (0, 1)]
        chosen.append([name, *values, max(values, key=CANDIDATES[name].index), THRESHOLDS[name]])
        for pairs in own:
            expected = "hold" if pairs.should_hold else "violate"
            if pairs.pairs:
                rows.append(
                    [name, pairs.name, expected, len(pairs.pairs), *rates(pairs, name, values, encoder)]
                )
    print_table(["threshold", "on even", "on odd", "the more lenient", "default"], chosen)
    print_table(
        ["threshold", "pairs", "should", "count", "violated, held out", "by default", "uncalibrated"], rows
    )


if __name__ == "__main__":
    main()
