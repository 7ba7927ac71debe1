"""Whole default runs on a stand-in that answers in a strong model's paragraphs, with two planted faults."""

import argparse
import io
import json
import random
from contextlib import redirect_stderr
from pathlib import Path

import metal
from benchmarks.simulated.polyglots import recogniser
from benchmarks.tables import print_table

AFFECTED = 0.3


def stand_in(requests, seed, is_faulty):
    """Draws one of three agreeing replies. Some requests get a wrong one if added to, or in lower case."""
    rng = random.Random(seed)
    place_of = recogniser([request["question"] for request in requests])

    def answer(text):
        request = requests[place_of(text)]
        question = request["question"]
        triggers = {
            "lower case": text.islower() and not question.islower(),
            "longer": len(text) > len(question) + 30,
        }
        for name, is_met in triggers.items():
            if is_faulty and is_met and random.Random(f"{seed}{name}{request['id']}").random() < AFFECTED:
                return rng.choice(request["changed"])["reply"]
        return rng.choice(request["replies"])

    return answer


def measure(requests, seed, is_faulty):
    wrong = {change["reply"] for request in requests for change in request["changed"]}
    questions = [request["question"] for request in requests]
    with redirect_stderr(io.StringIO()):
        result = metal.run("chat", stand_in(requests, seed, is_faulty), questions, seed=seed, quiet=True)
    verdicts = result.verdicts
    is_planted = verdicts.perturbed_output.isin(wrong)
    is_violated = verdicts.verdict == "violated"
    is_shown = is_violated & (verdicts.confirmation != "flaky")
    return (
        f"{'Two faults' if is_faulty else 'Sound'}, seed {seed}",
        is_violated.sum(),
        is_shown.sum(),
        (is_shown & is_planted).sum(),
        is_planted.sum(),
        ", ".join(result.findings.cause) or "none",
        f"{result.usage['calls'] / len(requests):.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with long_replies.jsonl")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    lines = (options.data / "long_replies.jsonl").read_text(encoding="utf-8").splitlines()
    # The file leaves articles out, so its requests for a summary cannot be told apart.
    requests = list({request["question"]: request for request in map(json.loads, lines)}.values())
    rows = [measure(requests, seed, faulty) for faulty in (True, False) for seed in range(options.seeds)]
    header = ("Model", "Violations", "Shown", "Shown and real", "Planted", "Findings", "Calls an input")
    print_table(header, rows)


if __name__ == "__main__":
    main()
