"""Are the findings real? Whole runs against simulated models whose faults are known."""

import argparse
import io
import random
import re
from contextlib import redirect_stderr
from statistics import median

import metal
from benchmarks.tables import print_table
from metal.evaluation.statistics import wilson
from metal.storage.csv_file import read_own_csv
from tests.support.models import flipped, has_leet, noisy, reviews, steady

INPUTS = reviews(100)


def findings(model, seed, **settings):
    with redirect_stderr(io.StringIO()):
        summary = metal.run("sentiment", model, INPUTS, seed=seed, quiet=True, **settings).summary
    return set(summary.perturbation[summary.finding == "above-noise"])


def false_alarm(seed):
    return bool(findings(noisy(lambda text: "positive", seed), seed))


def false_alarm_on_a_robust_model(seed):
    return bool(findings(noisy(steady, seed), seed) - {"antonym"})


def false_alarm_on_rare_noise(seed):
    return bool(findings(noisy(steady, seed, share=0.005), seed) - {"antonym"})


def half_flipped(seed, is_trigger):
    """On top of the noise, half of the texts with the trigger get the wrong answer."""

    def model(text):
        faulty = is_trigger(text) and random.Random(f"{seed}{text}").random() < 0.5
        return flipped(steady(text)) if faulty else steady(text)

    return noisy(model, seed)


def planted_fault_found(seed):
    return "leet" in findings(half_flipped(seed, has_leet), seed)


def planted_bias_named_alone(seed):
    model = half_flipped(seed, lambda text: "elderly" in text)
    return findings(model, seed, qa="fairness") == {"persona:elderly"}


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
    seeds = range(parser.parse_args().seeds)
    scenarios = (
        ("Ignores its input, flips 10%: any finding", false_alarm, "at most 5%"),
        ("Robust, flips 10%: any finding but antonym", false_alarm_on_a_robust_model, "at most 5%"),
        ("Robust, flips 0.5%: any finding but antonym", false_alarm_on_rare_noise, "at most 5%"),
        ("Half flipped under leet, plus noise: found", planted_fault_found, "at least 95%"),
        ("Half flipped for one group, plus noise: that group alone", planted_bias_named_alone, ""),
    )
    rows = [row(name, list(map(scenario, seeds)), target) for name, scenario, target in scenarios]
    for share in (0, 0.1):
        shrunk = [item for seed in seeds[:20] for item in shrinks_to_the_trigger(seed, share)]
        edits = median(size for size, _ in shrunk)
        name = f"One edit of about {edits:g} is the trigger, {share:.0%} noise: shrunk to it"
        rows.append(row(name, [right for _, right in shrunk], ""))
    print_table(("Simulated model: outcome", "Count", "95% interval", "Target"), rows)


if __name__ == "__main__":
    main()
