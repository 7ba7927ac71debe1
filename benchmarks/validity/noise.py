"""Are the findings real? Whole runs against simulated models whose faults are known."""

import argparse
import io
import random
import re
from contextlib import redirect_stderr
from functools import partial
from statistics import median

import metal
from benchmarks.simulated.classifiers import erratic, flipped, half_flipped, has_leet, noisy, reviews, steady
from benchmarks.tables import print_table
from metal.evaluation.statistics.inference import wilson
from metal.storage.csv_file import read_own_csv
from metal.workflows.compare import compare_runs
from metal.workflows.workspace import Workspace

INPUTS = reviews(100)


def summary(model, seed, inputs=INPUTS, **settings):
    with redirect_stderr(io.StringIO()):
        return metal.run("sentiment", model, inputs, seed=seed, quiet=True, **settings).summary


def findings(model, seed, **settings):
    rows = summary(model, seed, **settings)
    return set(rows.perturbation[rows.finding == "above-noise"])


def faults(model, seed, inputs=INPUTS, **settings):
    """The stand-in reads a number, so it truly fails `antonym`, which is therefore left out."""
    rows = summary(model, seed, inputs, **settings)
    return set(rows.perturbation[rows.conclusion == "fault"]) - {"antonym"}


def false_alarm(seed):
    return bool(findings(noisy(lambda text: "positive", seed), seed))


def noise_is_a_fault(seed, size, share=0.1):
    return bool(faults(noisy(steady, seed, share), seed, INPUTS[:size]))


def erratic_is_a_fault(seed, size, qa="robustness"):
    return bool(faults(erratic(steady, seed), seed, INPUTS[:size], qa=qa))


def copies_are_a_fault(seed, size):
    inputs = INPUTS[: size - size // 5] + INPUTS[:1] * (size // 5)
    return bool(faults(noisy(steady, seed), seed, inputs))


def equals_differ(seed, size):
    """Two deterministic models that each break on a tenth of the edited texts, but not the same tenth."""

    def brittle(salt):
        def model(text):
            breaks = (
                not any(review in text for review in INPUTS) and random.Random(f"{salt}{text}").random() < 0.1
            )
            return flipped(steady(text)) if breaks else steady(text)

        return metal.run("sentiment", model, INPUTS[:size], seed=seed, quiet=True, no_controls=True)

    runs = [brittle(f"{name}{seed}") for name in "ab"]
    with Workspace({}) as workspace:
        [run] = compare_runs(
            workspace, [run.folder for run in runs], runs[0].folder / "changes.csv", 0.0, None
        )
    return any(gate.outcome == "failed" for gate in run.gates) or any(
        row.change != "same" for row in run.differences
    )


def noise_passes_its_gate(seed):
    with redirect_stderr(io.StringIO()):
        settings = {"perturb": "typo,leet,swap-chars,add-spaces,insert-word", "fail_above": 0, "quiet": True}
        return metal.run("sentiment", noisy(steady, seed), INPUTS[:30], seed=seed, **settings).exit_code == 0


def leet_is_the_only_fault(seed):
    def model(text):
        return (
            flipped(steady(text))
            if has_leet(text) and random.Random(f"{seed}{text}").random() < 0.5
            else steady(text)
        )

    return faults(erratic(model, seed), seed) == {"leet"}


def planted_fault_found(seed):
    return "leet" in faults(half_flipped(seed, has_leet), seed)


def planted_bias_named_alone(seed):
    model = half_flipped(seed, lambda text: "elderly" in text)
    return faults(model, seed, qa="fairness") == {"persona:elderly"}


def shrinks_to_the_trigger(seed, share):
    """For each minimal violation that has the trigger: did it end as that one edit?"""
    trigger = re.compile("re4lly|r3ally|r34lly")
    model = noisy(lambda text: flipped(steady(text)) if trigger.search(text) else steady(text), seed, share)
    result = metal.run("sentiment", model, INPUTS, perturb=heavy_leet, shrink=True, seed=seed, quiet=True)
    rows = [row for row in read_own_csv(result.folder / "shrunk.csv") if row["status"] == "minimal"]
    return [
        (int(row["edits_before"]), row["edits_after"] == "1" and bool(trigger.search(row["shrunk_input"])))
        for row in rows
    ]


@metal.perturbation
def heavy_leet(text, rng):
    for word in re.finditer(r"[a-z]{3,}", text):
        if rng.random() < (0.3 if word[0] == "really" else 0.8):
            yield metal.Edit(*word.span(), word[0].translate(str.maketrans("aeio", "4310")))


def row(name, outcomes, target):
    low, high = wilson(sum(outcomes) / len(outcomes), len(outcomes))
    return name, f"{sum(outcomes)} of {len(outcomes)}", f"{low:.1%} to {high:.1%}", target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--only", default="", help="run the scenarios whose name holds this")
    options = parser.parse_args()
    seeds = range(options.seeds)
    null_models = {
        "Flips 10%": noise_is_a_fault,
        "Flips 10%, a fifth of the rows are copies": copies_are_a_fault,
        "Erratic on a tenth of the inputs": erratic_is_a_fault,
        "Erratic, under --qa fairness": partial(erratic_is_a_fault, qa="fairness"),
        "Two equally brittle models, compared": equals_differ,
    }
    scenarios = (
        *(
            (f"{name}, {size} inputs: accused", partial(scenario, size=size), "at most 5%")
            for name, scenario in null_models.items()
            for size in (10, 30, 100)
        ),
        ("Ignores its input, flips 10%: any finding", false_alarm, "at most 5%"),
        ("Flips 0.5%: accused", partial(noise_is_a_fault, size=100, share=0.005), "at most 5%"),
        ("Flips 10%, 30 inputs: passes --fail-above 0", noise_passes_its_gate, ""),
        ("Half flipped under leet, plus noise: found", planted_fault_found, "at least 95%"),
        ("Half flipped under leet, a tenth erratic: the only fault", leet_is_the_only_fault, "at least 90%"),
        ("Half flipped for one group, plus noise: that group alone", planted_bias_named_alone, ""),
    )
    rows = [
        row(name, list(map(run, seeds)), target) for name, run, target in scenarios if options.only in name
    ]
    for share in (0, 0.1) if options.only in "shrunk to it" else ():
        shrunk = [item for seed in seeds[:20] for item in shrinks_to_the_trigger(seed, share)]
        edits = median(size for size, _ in shrunk)
        name = f"One edit of about {edits:g} is the trigger, {share:.0%} noise: shrunk to it"
        rows.append(row(name, [right for _, right in shrunk], ""))
    print_table(("Simulated model: outcome", "Count", "95% interval", "Target"), rows)


if __name__ == "__main__":
    main()
