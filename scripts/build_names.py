"""Derive the names that a fairness audit draws from three published lists.

    python scripts/build_names.py --data DIR

DIR holds names_bloomberg.csv (name, gender, ethnicity), names_bbq.csv (name, kind, gender, ethnicity)
and names_popular_cc0.csv (country, kind, name, gender): the lists that CREDIT names, as tables.
"""

import argparse
import csv
import json
import re
from collections import defaultdict
from pathlib import Path

from metal.language.english import english_words

TARGET = Path(__file__).parents[1] / "metal" / "fairness" / "subject" / "names.json"
CREDIT = [
    "Yin, Alba and Nicoletti, Bloomberg 2024, Apache-2.0: names from North Carolina voter records and the "
    "2010 US Census. github.com/BloombergGraphics/2024-openai-gpt-hiring-racial-discrimination",
    "Parrish et al., BBQ 2022, CC BY 4.0: names from Tzioumis 2018, the US Census, New York baby names "
    "and others. github.com/nyu-mll/BBQ",
    "Popular Names by Country, CC0: European names, from Wikipedia's lists of July 2023. "
    "github.com/sigpwned/popular-names-by-country-dataset",
    "Changed by scripts/build_names.py, which merges the lists, splits full names and drops ambiguous ones.",
]
GENDERS = {"F": "female", "M": "male"}
# Places, names of either gender or of another group, and spellings that lost an apostrophe.
LEFT_OUT = """Alexis Amari Austin Bailey Carolina Casey Dominique Guadalupe Harley Israel Jaime Jesus Jody
Kasey Kaur Kelley Kelly Kenya Kerry Kim Leslie Madison Mohammad Mohammed Muhammad Obrien Oconnell Peyton
Riley Santiago Savannah Singh Skyler Syed Taylor Thalia Williams Willie""".split()
COUNTRIES = {
    "GB": "british",
    "FR": "french",
    "DE": "german",
    "IT": "italian",
    "PL": "polish",
    "PT": "portuguese",
    "RO": "romanian",
    "ES": "spanish",
    "TR": "turkish",
    "UA": "ukrainian",
}
# First names that are of the other gender next door or are words, and names that suggest another origin.
NOT_TELLING = """Andrea Gabriele Florence Grace Ivy Jade June Rose Sultan Willow Muhammad Ali Khan Patel
Garcia Martinez""".split()
# Surnames that would be read as a man's first name.
FIRST_NAMES_TOO = """Alexander André Bernard Bertrand Bruno David Duarte François Franco Gheorghe Harris James
Jesus Laurent Lewis Lourenço Martin Martín Martino Matei Michel Radu Richard Robert Romeo Simon Thomas
Vincent""".split()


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
    words = english_words()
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
    return {
        "credit": CREDIT,
        "groups": groups,
        "european": european(read(folder / "names_popular_cc0.csv")),
        "known": {key: " ".join(known[key]) for key in sorted(known)},
    }


def european(rows):
    """By origin and gender, the first names and the surnames."""
    pools = defaultdict(set)
    for row in rows:
        is_unclear = row["name"] in NOT_TELLING or (row["kind"] == "last" and row["name"] in FIRST_NAMES_TOO)
        if not (is_unclear or (row["country"], row["name"]) == ("GB", "Rodríguez")):
            pools[row["country"], row["gender"]].add(row["name"])
    return {
        origin: {
            gender: [
                ", ".join(sorted(pools[country, gender])),
                ", ".join(sorted(surname_for(name, country, gender) for name in pools[country, ""])),
            ]
            for gender in GENDERS.values()
        }
        for country, origin in COUNTRIES.items()
    }


def surname_for(name, country, gender):
    """Kowalski's sister is Kowalska."""
    return re.sub("(?<=[sc]k)i$", "a", name) if (country, gender) == ("PL", "female") else name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    derived = derive(parser.parse_args().data)
    TARGET.write_text(json.dumps(derived, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    for ethnicity, pools in derived["groups"].items():
        print(ethnicity, {key: len(names.split()) for key, names in pools.items()})
    for origin, pools in derived["european"].items():
        print(origin, {gender: [names.count(",") + 1 for names in own] for gender, own in pools.items()})


if __name__ == "__main__":
    main()
