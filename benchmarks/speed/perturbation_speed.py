"""Follow-ups a second from the perturbations of `paper` on short texts, beside one that does no work.

python -m benchmarks.speed.perturbation_speed [--data DIR]
"""

import argparse
import time
from pathlib import Path

import metal
from benchmarks.tables import print_table
from metal.toolkit import Session, apply_edits, read_records

ROUNDS = 5
BASELINE = metal.Perturbation("baseline", lambda text, rng, context: [metal.Edit(0, 0, " ")])


def follow_ups_a_second(perturbations, texts, context):
    """The best of a few rounds, each from seeding to the finished text. Inapplicable draws cost time too."""
    best = 0.0
    for seed in range(ROUNDS):
        start = time.process_time()
        made = [
            apply_edits(text, edits)
            for text in texts
            for perturbation in perturbations
            for edits in perturbation.variants(text, 1, seed, context)
        ]
        best = max(best, len(made) / (time.process_time() - start))
    return f"{best:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="holds sentiment2_reviews.csv; else the bundled sample")
    arguments = parser.parse_args()
    with Session(task="sentiment") as session:
        task = session.task
        paper = [p for p in session.all("perturbations") if "paper" in p.groups and p.suits_task(task)]
    source = arguments.data / "sentiment2_reviews.csv" if arguments.data else task.sample
    texts = [record.text for record in read_records(source, task)]

    rows = [
        [f"The {len(paper)} of paper, profile {profile}", follow_ups_a_second(paper, texts, context)]
        for profile in ("gentle", "paper")
        for context in [metal.Context(profile, "en", task)]
    ]
    rows.append(["One fixed edit (baseline)", follow_ups_a_second([BASELINE] * 10, texts, metal.Context())])
    print(
        f"{len(texts):,} texts of {sum(map(len, texts)) / len(texts):.0f} characters on average, one core\n"
    )
    print_table(["Perturbations", "Follow-ups a second"], rows)


if __name__ == "__main__":
    main()
