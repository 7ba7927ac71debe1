"""How often the language of an input is resolved rightly, alone and among other inputs.

    python -m benchmarks.validity.language_identification --data DIR

DIR holds the sets named below as CSV files, with `text` and perhaps `lang`.
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path

from metal.language.identify import guess_language, language_shares, likely_language

PARALLEL = ("parallel_intents_xsid", "parallel_topics_sib200", "parallel_maths_mgsm")
ENGLISH = ("sentiment3_dynasent_r2", "sentiment3_poem", "toxicity_surge", "toxicity_hatecheck")


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row.get("lang", "en")) for row in csv.DictReader(file)]


def resolved(rows, shares):
    return [(guess_language(text) or likely_language(text, shares), language) for text, language in rows]


def shown(results):
    counts = Counter(
        "unsure" if not found else "right" if found == real else "wrong" for found, real in results
    )
    return " / ".join(str(counts[outcome]) for outcome in ("right", "unsure", "wrong"))


def main(data):
    print("| Set: right / unsure / wrong | Text alone | Run in its language | Mixed run | English run |")
    print("| --- " * 5 + "|")
    for name in (*PARALLEL, *ENGLISH):
        rows = read(data / f"{name}.csv")
        own = []
        for language in dict.fromkeys(language for _, language in rows):
            part = [row for row in rows if row[1] == language]
            own += resolved(part, language_shares(text for text, _ in part))
        alone = [(guess_language(text), language) for text, language in rows]
        mixed = resolved(rows, language_shares(text for text, _ in rows))
        print("|", " | ".join([name, *map(shown, (alone, own, mixed, resolved(rows, {"en": 1})))]), "|")
    texts = [text for name in ENGLISH for text, _ in read(data / f"{name}.csv")]
    start = time.process_time()
    resolved([(text, "en") for text in texts], {"en": 1})
    print(f"\n{(time.process_time() - start) / len(texts) * 1e6:.0f} µs of CPU for an English input")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    main(parser.parse_args().data)
