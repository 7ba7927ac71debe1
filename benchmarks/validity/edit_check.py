"""What `--check meaning` skips: of synonyms that people rated, and of METAL's own word-level edits.

    python -m benchmarks.validity.edit_check --data DIR [--sample 100]

DIR holds edits_swords.csv (`text`, `offset`, `word`, `substitute`, `acceptable`) and sentiment2_reviews.csv.
"""

import argparse
import csv
import zlib
from itertools import product
from pathlib import Path

import metal
from benchmarks.tables import print_table
from metal.core.case import make_pair
from metal.toolkit import Session, read_records
from metal_perturbations import metal_perturbations
from metal_perturbations.checks import Meaning

TASK = metal.Task("text", "{text}", answer="text")


def skipped(edited, judge):
    pairs = []
    for text, edits in edited:
        record, follow_up = metal.Record("", {"text": text}), metal.FollowUp("synonym", None, {"text": edits})
        pairs.append((record, make_pair("robustness", follow_up, record, TASK)))
    count = sum(map(bool, Meaning().check(pairs, metal.Judging(TASK, None, judge=judge))))
    return f"{count} of {len(pairs)} ({count / len(pairs):.0%})"


def rated(path, acceptable):
    """The texts with an odd checksum. The others set the check's threshold."""
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["acceptable"] == acceptable and zlib.crc32(row["text"].encode()) % 2:
                start = int(row["offset"])
                yield row["text"], (metal.Edit(start, start + len(row["word"]), row["substitute"]),)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sample", type=int, default=100, help="reviews edited for each row")
    arguments = parser.parse_args()

    reviews = read_records(arguments.data / "sentiment2_reviews.csv", None)[-arguments.sample :]
    sets = {
        "Synonyms that nobody accepted": rated(arguments.data / "edits_swords.csv", "0"),
        "Synonyms that most accepted": rated(arguments.data / "edits_swords.csv", "1"),
    }
    by_name = {perturbation.name: perturbation for perturbation in metal_perturbations()}
    for profile, name in product(("gentle", "paper"), ("synonym", "insert-word")):
        context = metal.Context(profile, "en")
        sets[f"`{name}`, {profile}"] = [
            (review.text, edits)
            for review in reviews
            for edits in by_name[name].variants(review.text, context=context)
        ]
    with Session(task="qa", quiet=True) as session:
        print_table(
            ["Edits", "Skipped"], [[name, skipped(edited, session.judge)] for name, edited in sets.items()]
        )


if __name__ == "__main__":
    main()
