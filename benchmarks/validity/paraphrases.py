"""Has a real model paraphrase real inputs, and lists what `paraphrase` keeps, to be read and labelled.

    python -m benchmarks.validity.paraphrases --data DIR [--writer SPEC] [--start 12] [--count 30]

DIR holds sentiment2_reviews.csv, qa_xquad_en.csv and parallel_intents_xsid.csv. The first twelve texts of
each were used to word the writer's instructions and to set the checks.
"""

import argparse
import csv
import zlib
from collections import Counter
from pathlib import Path

from benchmarks.tables import print_table
from metal.core.settings import checked_settings
from metal.workflows.preview import preview
from metal.workflows.workspace import Workspace

SOURCES = {
    "sentiment2_reviews.csv": "text",
    "qa_xquad_en.csv": "question",
    "parallel_intents_xsid.csv": "text",
}


def texts(path, column):
    with path.open(encoding="utf-8", newline="") as file:
        english = {row[column] for row in csv.DictReader(file) if row.get("lang", "en") == "en"}
    return sorted(english, key=lambda text: zlib.crc32(text.encode()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--writer", default="hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--start", type=int, default=12)
    parser.add_argument("--count", type=int, default=30, help="texts from each file")
    arguments = parser.parse_args()

    chosen = slice(arguments.start, arguments.start + arguments.count)
    data = [text for name, column in SOURCES.items() for text in texts(arguments.data / name, column)[chosen]]
    param = {"dtype": "bfloat16"} if arguments.writer.startswith("hf:") else {}
    models = {"writer": {"llm": arguments.writer, "param": param}}
    settings = {"data": data, "perturb": "paraphrase", "language": "en", "writer": "writer", "models": models}
    with Workspace(checked_settings(settings)) as workspace:
        rows = list(preview(workspace, None))
    print_table(["Original", "Kept"], [(row.input, row.perturbed_input) for row in rows if not row.reason])
    print_table(["Outcome", "Texts"], Counter(row.reason or "kept" for row in rows).most_common())


if __name__ == "__main__":
    main()
