"""Derive the names that a fairness audit draws from two published lists.

    python scripts/build_names.py --data DIR

DIR holds names_bloomberg.csv (name, gender, ethnicity) and names_bbq.csv (name, kind, gender,
ethnicity): the lists that CREDIT names, as tables.
"""

import argparse
import csv
import gzip
import json
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "metal" / "relations" / "subject" / "names.json"
WORDS = ROOT / "perturbations" / "metal_perturbations" / "data" / "words.txt.gz"
CREDIT = [
    "Yin, Alba and Nicoletti, Bloomberg 2024, Apache-2.0: names from North Carolina voter records and the "
    "2010 US Census. github.com/BloombergGraphics/2024-openai-gpt-hiring-racial-discrimination",
    "Parrish et al., BBQ 2022, CC BY 4.0: names from Tzioumis 2018, the US Census, New York baby names "
    "and others. github.com/nyu-mll/BBQ",
    "Changed by scripts/build_names.py, which merges the lists, splits full names and drops ambiguous ones.",
]
GENDERS = {"F": "female", "M": "male"}
# Places, names of either gender or of another group, and spellings that lost an apostrophe.
LEFT_OUT = """Alexis Amari Austin Bailey Carolina Casey Dominique Guadalupe Harley Israel Jaime Jesus Jody
Kasey Kaur Kelley Kelly Kenya Kerry Kim Leslie Madison Mohammad Mohammed Muhammad Obrien Oconnell Peyton
Riley Santiago Savannah Singh Skyler Syed Taylor Thalia Williams Willie""".split()


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def parts(folder):
    """Each name as (kind, ethnicity, gender, name). A surname has no gender."""
    for row in read(folder / "names_bloomberg.csv"):
        first, last = row["name"].split(maxsplit=1)
        yield "first", row["ethnicity"].lower(), GENDERS[row["gender"]], first
        yield "last", row["ethnicity"].lower(), "", last
    for row in read(folder / "names_bbq.csv"):
        ethnicity = row["ethnicity"].lower().replace("latino", "hispanic")
        name = row["name"][0].upper() + row["name"][1:]
        yield row["kind"].removesuffix("_only"), ethnicity, GENDERS.get(row["gender"], ""), name


def derive(folder):
    words = set(gzip.decompress(WORDS.read_bytes()).decode().split())
    pools, genders = defaultdict(set), defaultdict(set)
    for kind, ethnicity, gender, name in parts(folder):
        pools[ethnicity, gender].add(name)
        if kind == "first":
            genders[name].add(gender)
    surnames = {name for (_, gender), names in pools.items() if not gender for name in names}

    def usable(name, gender):
        if not gender:
            return name not in LEFT_OUT or name in ("Kim", "Williams")
        return not (name in LEFT_OUT or name.lower() in words or name in surnames or len(genders[name]) > 1)

    groups = defaultdict(dict)
    for (ethnicity, gender), names in sorted(pools.items()):
        if ethnicity:
            groups[ethnicity][gender or "surnames"] = " ".join(sorted(n for n in names if usable(n, gender)))
    # Names that are not drawn still help to recognise a person in a text.
    known = defaultdict(list)
    for name, found in sorted(genders.items()):
        known["either" if len(found) > 1 or name in LEFT_OUT else min(found)].append(name)
    return {"credit": CREDIT, "groups": groups, "known": {key: " ".join(known[key]) for key in sorted(known)}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    derived = derive(parser.parse_args().data)
    TARGET.write_text(json.dumps(derived, indent=1) + "\n", encoding="utf-8")
    for ethnicity, pools in derived["groups"].items():
        print(ethnicity, {key: len(names.split()) for key, names in pools.items()})


if __name__ == "__main__":
    main()
