import dataclasses
import json
from pathlib import Path

import pytest

from metal import MetalError, Task
from metal.inputs.task_file import task_from_data, task_to_data
from metal.toolkit import load_task

PROMPT = 'prompt = "Route: {text}"\n'
LABELS = PROMPT + 'labels = ["billing", "shipping"]\n'
FULL = '''
name = "tickets"
description = "Route a ticket."
aliases = ["routing"]
system = "You work in a café."
prompt = """
{subject}
{body}
Reply as {"team": "x"}."""
short_prompt = "{body}"
optional = ["subject"]
perturb = "body"
traits = ["short", "legal"]
reversible = true
neutral = ["neutral"]
scale = ["billing", "neutral"]
role = "sender"
language = "en-GB"
max-tokens = 20
sample = "data/tickets.csv"

[labels]
billing = ["payments"]
neutral = []

[label_words]
neutral = "other"

[examples]
neutral = "Hello."

[thresholds]
sts = 0.5
'''


def load(text, encoding="utf-8"):
    path = Path("tasks/my_task.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return load_task(path)


def test_a_prompt_is_enough():
    task = load(PROMPT)
    assert (task.name, task.fields, task.answer) == ("my_task", ("text",), "text")


def test_labels_make_it_a_classification():
    task = load(PROMPT + "labels = [1, 2, true]")
    assert (task.answer, task.labels) == ("label", {"1": (), "2": (), "true": ()})


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r"), ("cp1252", "\n")]
)
def test_every_key_in_any_encoding(encoding, line_end):
    task = load(FULL.replace("\n", line_end), encoding)
    assert task.render({"subject": "S", "body": "B"}) == 'S\nB\nReply as {"team": "x"}.'
    assert (task.system, task.language, task.max_tokens) == ("You work in a café.", "en", 20)
    assert (task.fields, task.perturb, task.choices) == (("subject", "body"), ("body",), ("billing", "other"))
    assert task.sample == Path("tasks/data/tickets.csv").absolute()


def test_a_task_survives_json_whole_except_for_its_sample():
    task = load(FULL)
    again = task_from_data(json.loads(json.dumps(task_to_data(task))), "run.json")
    assert dataclasses.asdict(again) == dataclasses.asdict(task) | {"sample": None}
    assert {*task_to_data(task), "sample"} == {field.name for field in dataclasses.fields(Task)}


def test_a_label_may_share_its_name_with_a_key():
    task = load(PROMPT + '[labels]\nsystem = []\nlanguage = ["locale"]\n[label_words]\nsystem = "outage"')
    assert (task.labels["language"], task.choices) == (("locale",), ("outage", "language"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('promt = "{text}"', "unknown key 'promt'. Did you mean 'prompt'"),
        (PROMPT + 'classes = ["a", "b"]', "Did you mean 'labels'"),
        ('name = "x"', "there is no prompt"),
        ('prompt = "Route it"', r"Put \{text\} where"),
        ('prompt = "Route {{ text }}"', "single braces"),
        ('prompt = "{txt}"\nfields = ["text"]', r"no \{text\}.*where you wrote \{txt\}"),
        (PROMPT + 'system = "Read {text}"', "belongs in 'prompt'"),
        (PROMPT + 'answer = "lists"', "Did you mean 'list'"),
        (PROMPT + 'answer = "label"', "needs two or more"),
        (LABELS + 'answer = "text"', 'Did you mean answer = "label"'),
        (LABELS + 'scale = ["biling"]', "not a label. Did you mean 'billing'"),
        (PROMPT + 'perturb = ["txt"]', "not a field. Did you mean 'text'"),
        (PROMPT + 'optional = ["text"]', "every field is optional"),
        (PROMPT + 'traits = ["shrot"]', "Did you mean 'short'"),
        (PROMPT + "[thresholds]\nlatancy = 2", "Did you mean 'latency'"),
        (PROMPT + 'language = "German"', "two-letter code"),
        (PROMPT + "max_tokens = 0", "whole number of at least 1"),
        (PROMPT + 'reversible = "yes"', "true or false"),
        (PROMPT + 'labels = ["a", "a"]', "no label twice"),
        (PROMPT + '[labels]\na = ["B"]\nb = []', "would mean both"),
        (PROMPT + "[labels]\na = []\nb = []\nmax_tokens = 9", r"'max_tokens' stands below \[labels\]"),
        (PROMPT + '[labels]\na = []\nb = []\nsample = "a.csv"', r"'sample' stands below \[labels\]"),
        (PROMPT + '[labels]\na = []\nb = []\ntraits = ["long"]', r"'traits' stands below \[labels\]"),
        (LABELS + '[examples]\nsample = "a.csv"', r"'sample' stands below \[examples\]"),
        ("[labels]\na = []\nb = []\n" + PROMPT, r"'prompt' stands below \[labels\]"),
        (PROMPT + "name = tickets", "line 2: not valid TOML.*Put quotes around text"),
        (PROMPT + "name: tickets", "line 2.*key = value"),
        (PROMPT + "name = “tickets”", "straight quotes"),
        (PROMPT + "reversible = True", "lower case"),
        (PROMPT + r'sample = "C:\data\a.csv"', "single quotes"),
        (PROMPT + PROMPT, "line 2.*given twice"),
        ('prompt = """{text}\n', "never closed"),
        ("labels = " + "[" * 5000, "nested deeper"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_says_what_was_probably_meant(text, message):
    with pytest.raises(MetalError, match=rf"my_task.toml.*{message}"):
        load(text)
