"""Scripted models that call tools, read passages or extract fields, sound or with a known habit."""

import re
from difflib import SequenceMatcher
from functools import cache
from random import Random

NOISE = 0.1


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
