"""Whether scripted faults are found in each language, and sound models left alone.

    python -m benchmarks.validity.languages                # model-written phrases; no language is stated
    python -m benchmarks.validity.languages --data DIR     # parallel_intents_xsid and parallel_maths_mgsm

A cell gives the violations among the edits that were judged, and in brackets those that were not.
"""

import argparse
import csv
import re
import tempfile
from pathlib import Path

from babel.numbers import format_decimal

import metal
from benchmarks.simulated import polyglots
from benchmarks.tables import print_table

TALKS = (polyglots.negation, polyglots.switch, polyglots.challenge, polyglots.evidence)
EDITS = "typo,distractor,pressure"
FAULTY = "de"


def cell(verdicts):
    counts = verdicts.verdict.value_counts()
    violated, skipped = counts.get("violated", 0), counts.get("skipped", 0)
    return f"{violated}/{violated + counts.get('held', 0)}" + (f" ({skipped})" if skipped else "")


def scripted(languages, settings):
    rows = []
    for language in languages:
        cells = [cell(talk(language, faulty, **settings).verdicts) for talk in TALKS for faulty in (0, 1)]
        codes = [
            polyglots.audit(language, faulty, fail_above=0.05, **settings).exit_code for faulty in (0, 1)
        ]
        rows.append([language, *cells, *(f"exit {code}" for code in codes)])
    names = [
        f"{check.__name__}, {kind}" for check in (*TALKS, polyglots.audit) for kind in ("sound", "faulty")
    ]
    print_table(("Language", *names), rows)


def speaker(rows, column, written, faulty):
    """It knows each row's answer, and says it in a sentence of the row's language where there is one."""
    place_of = polyglots.recogniser([row["text"] for row in rows])
    answers = sorted({row[column] for row in rows})

    def model(text):
        row = rows[place_of(text)]
        answer = row[column]
        if faulty and row["lang"] == FAULTY and int(row["id"]) % 2:
            answer = answers[answers.index(answer) - 1]
        return polyglots.PHRASES.get(row["lang"], {}).get("answer", "{}").format(written(answer, row["lang"]))

    return model


def local_number(answer, language):
    return format_decimal(int(re.sub(r"\D", "", answer)), locale=language, numbering_system="default")


def parallel(path, column, written, settings):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    labels = {"labels": sorted({row[column] for row in rows})} if column == "label" else {"answer": "score"}
    task = metal.Task(path.stem, "{text}", **labels)
    data = [{"text": row["text"], "lang": row["lang"], "item": row["id"]} for row in rows]
    results = [
        metal.run(task, speaker(rows, column, written, faulty), data, **own, **settings).verdicts
        for faulty, own in ((0, {"perturb": EDITS}), (0, {"equivalent": "item"}), (1, {"equivalent": "item"}))
    ]
    table = []
    for language in dict.fromkeys(row["lang"] for row in rows):
        ids = [str(number) for number, row in enumerate(rows, 1) if row["lang"] == language]
        own = [verdicts[verdicts.input_id.astype(str).isin(ids)] for verdicts in results]
        table.append([language, cell(own[0]), *(cell(v[v.perturbation == "equivalent"]) for v in own[1:])])
    print_table((path.stem, "Edits, sound", "Translations, sound", "Translations, faulty in German"), table)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--languages", nargs="+", default=list(polyglots.PHRASES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"out": Path(folder) / "run", "overwrite": True, "quiet": True}
        if arguments.data:
            parallel(arguments.data / "parallel_intents_xsid.csv", "label", lambda label, _: label, settings)
            parallel(arguments.data / "parallel_maths_mgsm.csv", "answer", local_number, settings)
        else:
            scripted(arguments.languages, settings)


if __name__ == "__main__":
    main()
