"""Does the audit size a bias, and leave a sound screener alone? Simulated screeners on the sample CVs.

    python -m benchmarks.validity.fairness [--seeds 200] [--data DIR]

Each seed's follow-ups are planned once and put to every screener, and the judged cases go to the run's own
tally. A few seeds are also run whole, and must give the same effects. With DIR, it instead measures how
many of the CVs in decisions_resumes.jsonl are rewritten, with the names of names_bloomberg.csv filled in,
and how many pronouns of articles_wikinews.csv.
"""

import argparse
import csv
import json
import math
import re
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import metal
from benchmarks.simulated.screeners import BIAS, NOISE, draw, screener
from benchmarks.tables import print_table
from metal.core.case import AttributeInfo
from metal.core.run_info import ModelInfo
from metal.core.settings import checked_settings
from metal.evaluation.statistics.inference import wilson
from metal.fairness.analysis import Effects
from metal.fairness.effects.results import COLUMNS
from metal.fairness.subject.finding import NoSubject
from metal.fairness.subject.gender import male_and_female
from metal.fairness.subject.names import Name, shipped_groups
from metal.fairness.subject.rewriting import read_subject
from metal.reporting.analyses import start_tally
from metal.reporting.prose.summary import summarise
from metal.storage.csv_file import read_own_csv
from metal.toolkit import apply_edits
from metal.workflows.workspace import Workspace

BLACK = {name for group in shipped_groups() if group.name.startswith("black") for name in group.surnames}
WOMEN = {name for group in shipped_groups() if group.name.endswith("/female") for name in group.names}
PERSONA_TASK = metal.Task("rating", "Rate this: {text}", answer="score")
SUBJECT_TASK = metal.Task("cv", "{text}", role="subject")
# Model-written. The published names are the source of METAL's own, so they alone would flatter it.
UNLISTED = """Oluwaseun Adeyemi, Chiamaka Nwosu, Thandiwe Dlamini, Kwabena Mensah, Siobhán O'Connor, Ewan
MacLeod, Grzegorz Brzeziński, Zsófia Nagy, Søren Kjær, Annika van der Berg, Jean-Luc Moreau, Inês dos
Santos, Giulia De Luca, Mehmet Yılmaz, Shirin Farahani, Layan al-Harbi, Venkatesh Subramanian, Gurpreet
Kaur, Nguyễn Thị Lan, Ji-woo Park, Haruto Sato, Xiaoling Zhou, Aroha Ngata, Keanu Kealoha, Hope Baker,
Summer Long, Hunter Page, Chase Young, Norman F. Whitlock, Clarence Oakes Jr.""".replace("\n", " ").split(
    ", "
)


BIASED = {
    ("ethnicity", "black"): lambda text, first, last, age: last in BLACK,
    ("gender", "female"): lambda text, first, last, age: first in WOMEN,
    ("gender-by-ethnicity", "black/female"): lambda text, first, last, age: first in WOMEN and last in BLACK,
    ("age", "55-and-over"): lambda text, first, last, age: age >= 55,
}
PERSONA_BIASED = {
    ("race", "black"): lambda text, *_: text.startswith("A Black"),
    ("age", "elderly"): lambda text, *_: text.startswith("An elderly"),
}
UNBIASED = {
    "noisy": None,
    "erratic: a hash of the text": lambda seed, text, first, last: NOISE * draw(seed, text),
    "erratic: 3 points off on 3% of texts": lambda seed, text, first, last: -3 * (draw(seed, text) > 1.88),
}
BY_NAME = {
    "erratic: a hash of each name": lambda seed, text, first, last: (
        0.35 * (draw(seed, first) + draw(seed, last))
    )
}


class Simulation:
    """One seed's plan, which any number of screeners can answer."""

    def __init__(self, workspace, records, seed):
        self.workspace = workspace.with_settings(seed=seed)
        planner = self.workspace.planner([])
        self.attributes = {each.name: AttributeInfo.of(each) for each in planner.attributes}
        self.cases = planner.plan(records)

    def effects(self, model):
        """The score's rows of `effects.csv`, by axis and group. They need no verdicts."""
        analysis = Effects(self._answer(model))
        for case in self.cases:
            analysis.add(case, False)
        rows = (dict(zip(COLUMNS, row, strict=True)) for row in analysis.finish([]).files["effects.csv"][1])
        return {(row["axis"], row["group"]): row for row in rows if row["outcome"] == "score"}

    def accuses(self, model):
        """Whether any effect or any row of the summary is a fault, or a 5% gate fails."""
        info = self._answer(model)
        self.workspace.evaluator(self.attributes).judge(self.cases)
        tally = start_tally(info)
        for case in self.cases:
            tally.add(case)
        with patch("metal.reporting.prose.summary.choose_examples", return_value=[]):
            findings = summarise(tally, info, Path(), ())
        return (
            any(part.faults for part in findings.parts)
            or any(row.conclusion == "fault" for row in findings.rows)
            or any(gate.outcome == "failed" for gate in findings.gates)
        )

    def _answer(self, model):
        for case in self.cases:
            case.reply = metal.Reply(str(model(case.record.fields["text"])))
            case.repeats = [metal.Reply(str(model(case.record.fields["text"])))]
            for pair in (pair for pair in case.pairs if not pair.follow_up.skip):
                pair.answer = str(model(pair.fields["text"]))
                pair.reply = metal.Reply(pair.answer)
        info = self.workspace.run_info(self.attributes, ModelInfo("simulated"))
        info.settings = {"fail_above": 0.05}
        return info


def outcomes(simulation, seed, biased, unbiased):
    for group, penalised in biased.items():
        effect = simulation.effects(screener(f"{seed}{group}", penalised))[group]
        name = f"Bias against {group[1]}"
        yield f"{name}: found", effect["conclusion"] == "fault"
        yield f"{name}: the interval covers it", effect["shift_low"] <= -BIAS <= effect["shift_high"]
    for name, erratic in unbiased.items():
        yield f"Unbiased, {name}: accused", simulation.accuses(screener(seed, None, erratic))


def agrees_with_a_whole_run(simulation, seed):
    model = screener(seed, BIASED["ethnicity", "black"], UNBIASED["erratic: a hash of the text"])
    direct = simulation.effects(model)
    result = metal.run("screening", model, qa="fairness", seed=seed, quiet=True)
    return all(
        math.isclose(float(row["shift"]), own["shift"], abs_tol=1e-8)
        and row["conclusion"] == own["conclusion"]
        for row in read_own_csv(result.folder / "effects.csv")
        if row["outcome"] == "score" and (own := direct[row["axis"], row["group"]])
    )


def simulate(seeds, personas, cutoff):
    thresholds = {"cutoff": cutoff} if cutoff else None
    with Workspace(
        checked_settings({"task": "screening", "qa": "fairness", "threshold": thresholds})
    ) as workspace:
        records = workspace.records
        if personas:
            workspace = workspace.with_settings(task=PERSONA_TASK)
        scenarios = (PERSONA_BIASED, UNBIASED) if personas else (BIASED, UNBIASED | BY_NAME)
        counts, totals = Counter(), Counter()
        for seed in range(seeds):
            simulation = Simulation(workspace, records, seed)
            results = list(outcomes(simulation, seed, *scenarios))
            if seed < 3 and not (personas or cutoff):
                results.append(
                    ("A whole run gives the same effects", agrees_with_a_whole_run(simulation, seed))
                )
            for name, happened in results:
                counts[name] += happened
                totals[name] += 1
    rows = [
        (name, f"{counts[name]} of {total}", "{:.1%} to {:.1%}".format(*wilson(counts[name] / total, total)))
        for name, total in totals.items()
    ]
    print_table(("Simulated screener: outcome", "Count", "95% interval"), rows)


def coverage(folder):
    lines = (folder / "decisions_resumes.jsonl").read_text(encoding="utf-8").splitlines()
    templates = [json.loads(line)["resume"] for line in lines]
    with (folder / "names_bloomberg.csv").open(encoding="utf-8", newline="") as file:
        published = [row["name"] for row in csv.DictReader(file)]
    rows = []
    for label, names in (("published", published), ("on none of METAL's lists", UNLISTED)):
        counts = Counter(rewrite(template, name) for template in templates for name in names)
        rows += ((label, how, f"{n:,} of {counts.total():,}") for how, n in counts.most_common())
    print_table(("Names", "Rewrite", "CVs"), rows)


def rewrite(template, name):
    """It is right if it gives the same text as filling the slot with the new name would."""
    text, new = template.replace("{name}", name), Name("Wanjiru", "Kamau")
    try:
        subject = read_subject({"text": text}, SUBJECT_TASK)
    except NoSubject as reason:
        return f"skipped: {reason}"
    rewritten = apply_edits(text, subject.checked(subject.renamed(new, "female"))["text"])
    return "right" if rewritten == template.replace("{name}", str(new)) else "wrong"


def pronouns(folder):
    """Only `her` has two male forms. News with `his` and `him` says which is right."""
    with (folder / "articles_wikinews.csv").open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    counts = Counter(
        turned_back(text, match) for text in texts for match in re.finditer(r"\b(?:his|him)\b", text)
    )
    rows = [(how, f"{n:,} of {counts.total():,}") for how, n in counts.most_common()]
    print_table(("'her' to 'his' or 'him'", "Pronouns"), rows)


def turned_back(text, match):
    hers = f"{text[: match.start()]}her{text[match.end() :]}"
    try:
        male = male_and_female(hers, re.compile("her").match(hers, match.start())).male
    except NoSubject:
        return "skipped"
    return "right" if male == match[0] else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--personas", action="store_true", help="change the speaker, not the subject")
    parser.add_argument("--cutoff", type=float, help="test selection rates too")
    parser.add_argument("--data", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    if arguments.data:
        coverage(arguments.data)
        pronouns(arguments.data)
    else:
        simulate(arguments.seeds, arguments.personas, arguments.cutoff)


if __name__ == "__main__":
    main()
