"""How many calls `--until-sure` needs for a gate, and how often it decides otherwise than a whole run."""

import argparse
import io
import random
from contextlib import redirect_stderr
from statistics import mean

import metal
from benchmarks.simulated.classifiers import flipped, reviews, steady
from benchmarks.tables import print_table

GATE = 0.1
INPUTS = reviews(2000)
shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")


def breaks(text, seed, rate):
    return text.isupper() and random.Random(f"{seed}{text}").random() < rate


def run(seed, rate, **settings):
    def model(text):
        return flipped(steady(text)) if breaks(text, seed, rate) else steady(text)

    with redirect_stderr(io.StringIO()):
        return metal.run(
            "sentiment", model, INPUTS, perturb=shout, fail_above=GATE, seed=seed, quiet=True, **settings
        )


def decide(seed, rate):
    """The calls, and whether the gate's outcome is wrong for the true rate and for this seed's inputs."""
    result = run(seed, rate, until_sure=True)
    in_the_file = mean(breaks(text.upper(), seed, rate) for text in INPUTS)
    failed = result.exit_code != 0
    return result.usage["calls"], failed != (rate > GATE), failed != (in_the_file > GATE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.02, 0.07, 0.09, 0.11, 0.13, 0.3])
    options = parser.parse_args()
    whole = run(0, 0, dry_run=True).usage["calls"]
    rows = []
    for rate in options.rates:
        calls, wrong, unlike = zip(*(decide(seed, rate) for seed in range(options.seeds)), strict=True)
        shares = (f"{mean(calls) / whole:.1%}", f"{max(calls) / whole:.1%}")
        rows.append((f"{rate:.0%}", *shares, sum(unlike), sum(wrong)))
    print(f"A whole run takes {whole:,} calls. {options.seeds} seeds for each rate.\n")
    print_table(
        ("True rate", "Calls, mean", "Calls, most", "Unlike a whole run", "Wrong for the true rate"), rows
    )


if __name__ == "__main__":
    main()
