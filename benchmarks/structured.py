"""Reads real JSON, calls and choices, and tests scripted models on real tools and passages.

`--data` is a folder with json_zeroeval.jsonl, json_outputguard.jsonl, choice_aqua.jsonl, tools_bfcl.jsonl
and rag_chat_mtrag.jsonl. A scripted model recognises its input however it is edited, so each fault that it
has was planted.
"""

import argparse
import json
import re
from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from random import Random

import metal
from benchmarks.tables import print_table
from metal import Reply, Task
from metal.core.paths import list_fields
from metal.toolkit import read_answer

JSON = Task("json", "{text}", answer="json")
CALLS = Task("calls", "{text}", answer="tool-call")
CHOICE = Task("choice", "{options}", answer="choice", options="options")
NOISE = 0.1
SEEDS = 40
RUN_COLUMNS = ("model", "pairs", "violated", "faults", "inconclusive")


def rows_of(path):
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def share(count, total):
    return f"{count} of {total} ({count / total:.1%})"


def json_reading(folder):
    table = []
    for name in ("json_zeroeval", "json_outputguard"):
        rows = rows_of(folder / f"{name}.jsonl")
        for shape in ("strict", "wrapped", "broken", "all"):
            own = [row for row in rows if shape in (row["shape"], "all")]
            answers = [(row, read_answer(JSON, Reply(row["reply"]))) for row in own]
            read = [(row, answer.data) for row, answer in answers if answer.value]
            stated = [(written, found.value) for row, found in read if (written := written_answers(row))]
            kept = sum(
                isinstance(value, dict) and str(value.get("answer")) in texts for texts, value in stated
            )
            repaired = sum(found.repaired for _, found in read)
            table.append((name, shape, share(len(read), len(own)), repaired, f"{kept} of {len(stated)}"))
    print_table(("set", "shape", "read", "repaired", "`answer` is as written"), table)


def written_answers(row):
    """Found without a JSON parser, to check that repair keeps the value that matters."""
    return re.findall(r'"answer":\s*"([^"\\\n]*)"', row["reply"])


def other_reading(folder):
    replies = [reply for row in rows_of(folder / "tools_bfcl.jsonl") for reply in row["replies"].values()]
    written = [reply for reply in replies if re.match(r"\[[\w.]+\(", reply)]
    calls = sum(bool(read_answer(CALLS, Reply(reply)).data) for reply in written)
    choices = Counter()
    for row in rows_of(folder / "choice_aqua.jsonl"):
        answer = read_answer(CHOICE, Reply(row["rationale"]), list_fields("options", row["options"]))
        choices[answer.value and "ABCDE"[answer.data] == row["answer"]] += 1
    print_table(
        ("replies", "read", "read as another option than the set's answer"),
        [
            ("tools_bfcl, calls written as text", share(calls, len(written)), ""),
            (
                "choice_aqua, rationales",
                share(choices.total() - choices[None], choices.total()),
                choices[False],
            ),
        ],
    )


@cache
def trigrams(text):
    letters = re.sub(r"\s", "", text.casefold())
    return {letters[start : start + 3] for start in range(len(letters) - 2)}


def likeness(first, second):
    return len(trigrams(first) & trigrams(second)) / len(trigrams(first) | trigrams(second))


def request_of(row):
    return row["messages"][-1]["content"]


def allowed_value(value):
    """The set lists the values that each argument may have; "" means that it may be left out."""
    if isinstance(value, dict):
        lists = {key: inner if isinstance(inner, list) else [inner] for key, inner in value.items()}
        return {key: allowed_value(inner[0]) for key, inner in lists.items() if inner and "" not in inner}
    return list(map(allowed_value, value)) if isinstance(value, list) else value


def respelt(arguments, schema, rng):
    """The same arguments in another order, case and number format, and with some defaults stated."""
    defaults = {key: own["default"] for key, own in schema["properties"].items() if "default" in own}
    items = list(({key: value for key, value in defaults.items() if rng.random() < 0.5} | arguments).items())
    rng.shuffle(items)
    spellings = {int: (int, float), str: (str, str.lower, " {} ".format)}
    return {key: rng.choice(spellings.get(type(value), [lambda same: same]))(value) for key, value in items}


def as_typed(value, original, edited):
    """A string that the request holds, as it stands in the edited request."""
    match = isinstance(value, str) and re.search(rf"\b{re.escape(value)}\b", original)
    if not match or original.casefold() == edited.casefold():
        return value
    pieces = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, original, edited, False).get_opcodes():
        if tag == "equal":
            pieces.append(original[max(start, match.start()) : min(end, match.end())])
        elif match.start() <= start and end <= match.end() and start < match.end() and end > match.start():
            pieces.append(edited[new_start:new_end])
    typed = "".join(pieces)
    return typed if re.search(rf"(?<!\w){re.escape(typed)}(?!\w)", edited) else value


def agent(rows, habit):
    rng = Random(0)

    def model(text, tools):
        offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
        fitting = [row for row in rows if {tool["name"] for tool in row["tools"]} <= offered.keys()]
        row = max(fitting, key=lambda row: (len(row["tools"]), likeness(request_of(row), text)))
        calls = [(name, allowed_value(given)) for call in row["expected"] for name, given in call.items()]
        if habit == "copies typos into arguments":
            for name, arguments in calls:
                for key, value in arguments.items():
                    if "enum" not in offered[name]["properties"].get(key, {}):
                        arguments[key] = as_typed(value, request_of(row), text)
        elif habit == "drops a call at random" and rng.random() < NOISE:
            calls = calls[1:]
        elif habit == "never calls the last of several tools" and len(offered) > 1:
            calls = [call for call in calls if call[0] != list(offered)[-1]]
        elif habit == "calls the first of over four tools" and len(offered) > 4:
            calls = [(next(iter(offered)), {})]
        rng.shuffle(calls)
        calls = [{"name": name, "arguments": respelt(given, offered[name], rng)} for name, given in calls]
        return calls or "None of the tools fits."

    return model


def reader(rows, habit):
    """Answers with the opening of one passage, and cites that passage's place."""
    rng = Random(0)

    def model(question, passages):
        row = max(
            rows, key=lambda row: sum(max(likeness(p, own) for own in row["passages"]) for p in passages)
        )
        sources = row["passages"]
        places = [max(range(len(passages)), key=lambda n: likeness(passages[n], own)) for own in sources]
        used = 0
        if habit == "uses another passage at random" and rng.random() < NOISE:
            used = 1
        elif habit == "uses whichever passage comes first":
            used = places.index(min(places))
        place = 0 if habit == "always cites [1]" else places[used]
        return f"{' '.join(sources[used].split()[:25])} [{place + 1}]"

    return model


def outcome(task, model, path):
    result = metal.run(task, model, path, quiet=True, no_cache=True)
    rows = result.summary.query("held + violated > 0")
    named = [
        ", ".join(f"{r.perturbation} {r.violated}/{r.violated + r.held}" for r in found.itertuples())
        or "none"
        for found in (rows[rows.conclusion == conclusion] for conclusion in ("fault", "inconclusive"))
    ]
    return (rows.violated + rows.held).sum(), rows.violated.sum(), *named


def scripted(task, path, script, habits):
    rows = rows_of(path)
    print_table(RUN_COLUMNS, [(own, *outcome(task, script(rows, own), path)) for own in habits])


def tools(folder):
    habits = (
        "sound",
        "copies typos into arguments",
        "drops a call at random",
        "never calls the last of several tools",
        "calls the first of over four tools",
    )
    scripted("tools", folder / "tools_bfcl.jsonl", agent, habits)


def passages(folder):
    habits = (
        "sound",
        "uses another passage at random",
        "uses whichever passage comes first",
        "always cites [1]",
    )
    scripted("rag", folder / "rag_chat_mtrag.jsonl", reader, habits)


def extractor(seed, wavering, broken):
    """Has an id that always changes, and fields that waver the more on some inputs."""
    rng = Random(seed)

    def model(text):
        number = int(re.search(r"\d{3}", text)[0])
        fields = {f"field{n}": rng.random() < 0.04 * n * (number % 3) for n in range(wavering)}
        return {
            "id": rng.random(),
            "total": number + (text.isupper() and number % 10 < 10 * broken),
            **fields,
        }

    return model


def fields(_):
    invoices = [f"The garden centre sent invoice {100 + number} yesterday" for number in range(50)]
    settings = {"perturb": "uppercase,lowercase,typo", "fail_above": 0.05, "quiet": True, "no_cache": True}
    table = []
    for wavering, broken in ((8, 0), (0, 0.2), (8, 0.2)):
        runs = [
            metal.run(JSON, extractor(seed, wavering, broken), invoices, **settings) for seed in range(SEEDS)
        ]
        faults = [set(run.summary.query("conclusion == 'fault'").perturbation) for run in runs]
        found = sum("uppercase" in names for names in faults) if broken else ""
        false = sum(bool(names - {"uppercase"} if broken else names) for names in faults)
        table.append((wavering, f"{broken:.0%}", SEEDS, found, false))
    print_table(
        ("wavering fields", "inputs whose total breaks", "runs", "found", "with a false fault"), table
    )


PARTS = {"json": json_reading, "replies": other_reading, "tools": tools, "rag": passages, "fields": fields}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
