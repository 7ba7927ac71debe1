"""In text that a program wrote, only the values that are prose are edited."""

import ast
import csv
import json
import re
from xml.etree import ElementTree

import pytest

import metal
from tests.support.catalogue import BY_NAME, results

NOTE = "the parcel was left at the front desk because nobody was home"
ORDER = {"status": "delivered", "customer": "Maria Lopez", "total": 12.5, "note": NOTE}
RESULTS = {
    "json": json.dumps(ORDER),
    "indented": json.dumps([ORDER], indent=2),
    "lines": json.dumps(ORDER) + "\n" + json.dumps(ORDER),
    "python": repr(ORDER),
    "xml": "<order>" + "".join(f"<{key}>{value}</{key}>" for key, value in ORDER.items()) + "</order>",
    "yaml": "\n".join(f"{key}: {value}" for key, value in ORDER.items()),
    "csv": ",".join(ORDER) + "\n" + ",".join(map(str, ORDER.values())),
}
PARSERS = {
    "json": json.loads,
    "indented": lambda text: json.loads(text)[0],
    "lines": lambda text: json.loads("[" + text.replace("\n", ",") + "]")[0],
    "python": ast.literal_eval,
    "xml": lambda text: {child.tag: child.text for child in ElementTree.fromstring(text)},
    "yaml": lambda text: dict(line.split(": ") for line in text.split("\n")),
    "csv": lambda text: dict(zip(*csv.reader(text.split("\n")), strict=True)),
}
EDITS = [name for name, each in BY_NAME.items() if "code" not in each.groups and name != "persona"]


@pytest.mark.parametrize("form", RESULTS)
def test_every_edit_keeps_the_data_and_its_keys_and_changes_only_prose(form):
    before, changed = PARSERS[form](RESULTS[form]), set()
    for name in EDITS:
        for text in results(name, RESULTS[form], seeds=2):
            after = PARSERS[form](text)
            assert after | {"note": NOTE} == before, (name, text)
            if after["note"] != NOTE:
                changed.add(name)
    assert {"typo", "uppercase", "casual"} <= changed


@pytest.mark.parametrize(
    "text",
    [
        '{"status": "shipped", "carrier": "Royal Mail", "days": 3}',
        '["north gate", "south gate"]',
        "[[1, 2], [3, 4]]",
        '{"result": "{\\"status\\": \\"it is on the way to you\\"}"}',
        "status=shipped\ncarrier=ups",
        "status=shipped, carrier=ups",
        "Order(status='shipped', carrier='ups')",
        '<order status="shipped" carrier="ups"/>',
        "| status | carrier |\n|---|---|\n| shipped | ups |",
        "{status: shipped, carrier: ups}",
        "order:\n  status: shipped\n  items:\n    - lamp\n    - rug",
    ],
)
def test_data_without_prose_gets_no_typo(text):
    assert results("typo", text) == set()


def test_prose_around_data_is_edited_and_the_data_is_not():
    found = results("typo", f"Please explain this result to the customer: {RESULTS['json']}")
    assert found
    assert all(text.endswith(RESULTS["json"]) for text in found)


def test_an_escape_is_kept_whole():
    text = json.dumps({"note": 'She said "déjà vu"\nand then went back home again'})
    assert [json.loads(each) for each in results("uppercase", text)] == [
        {"note": 'SHE SAID "DÉJÀ VU"\nAND THEN WENT BACK HOME AGAIN'}
    ]


def test_a_model_that_parses_a_tools_result_is_not_accused():
    def model(messages):
        return json.loads(messages[-1]["content"])["status"]

    call = {"id": "c", "type": "function", "function": {"name": "track", "arguments": "{}"}}
    rows = [
        {
            "messages": [
                {"role": "user", "content": f"Where is parcel {number} now?"},
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c", "content": RESULTS["json"]},
            ]
        }
        for number in range(6)
    ]
    task = metal.Task(
        "t", "", fields=("messages",), messages="messages", perturb=("messages.tool",), answer="chat"
    )
    result = metal.run(task, model, rows, perturb="typo,casual,leet", judge="embedding", quiet=True)
    assert set(result.verdicts.verdict) == {"held"}
    assert not all(re.search(NOTE, text) for text in result.verdicts.perturbed_input)
