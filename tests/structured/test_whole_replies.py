"""No part of a reply goes unseen, and METAL's own reading is no finding.

reported_cases.jsonl restates faults that were reported of similar tools. Its inputs are model-written.
"""

import json
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

import metal
from metal import Judgement, Judging, Reply, Task, ToolCall
from metal.answers.kinds import built_in_kind
from metal.core.case import AttributeInfo
from metal.evaluation.evaluator import Evaluator
from metal.relations.agreement import Equivalence
from metal.toolkit import Judge
from tests.structured.test_calls_and_choices import listed

CASES = list(
    map(json.loads, Path(__file__).with_name("reported_cases.jsonl").read_text("utf-8").splitlines())
)
PROPERTIES = {"city": {"type": "string"}, "days": {"type": "number"}}
OFFERED = [{"name": "track_parcel", "parameters": {"properties": PROPERTIES}}, {"name": "refund"}]
TASKS = {
    "json": Task("t", "{text}", answer="json"),
    "tools": Task("t", "{text}", answer="tool-call", tools=OFFERED),
}
RAG = Task("t", "{p}", fields=("p",), lists=("p",), answer="text")
PASSAGES = ("The pool opens at seven.", "The sauna is on the roof.", "Dogs stay outside.")


class SameWords(Judge):
    def compare(self, pairs):
        return [Judgement("held" if pair.first == pair.second else "violated") for pair in pairs]


def judged(task, first, second, inputs=({}, {})):
    """The verdict of a run on two replies, each a text or a native call."""
    replies = [
        Reply(each) if isinstance(each, str) else Reply(tool_calls=(ToolCall(**each),))
        for each in (first, second)
    ]
    judging = Judging(task, None, built_in_kind(task), SameWords())
    evaluator = Evaluator(judging, lambda _: Equivalence(), {"robustness": AttributeInfo()})
    sides = list(zip(inputs, replies, strict=True))
    evaluator.prepare([("equivalence", *sides)])
    return evaluator.verdict("robustness", "equivalence", *sides)


@pytest.mark.parametrize("case", [case for case in CASES if "replies" in case], ids=lambda case: case["kind"])
def test_reported_replies_hold_only_if_they_are_the_same(case):
    assert (judged(TASKS[case["task"]], *case["replies"]).verdict == "held") == case["same"]


@pytest.mark.parametrize(
    "form",
    [
        '[{"city": "@"}]\n[{"city": "Turku"}]',
        '{"city": "Turku"} {"city": "@"} {"city": "Turku"}',
        '```json\n{"city": "@"}\n```\nand\n```json\n{"city": "Turku"}\n```',
        '{"city": "@"}\n```json\n{"city": "Turku"}\n```',
        '1. {"city": "@"}\n2. {"city": "Turku"}',
        '{"city": "@", "city": "Turku"}',
        '{"a": {"b": 1}}}, "c": {"city": "@"}}',
        '{"a": [1, 2]], "city": "@"}',
        '{"a": 1}\n{"city": "@',
        '{"a": 1}\ncity: @',
        '{"a": 1}\nCorrection: the city is @.',
        '{"a": 1} // @',
        '{"a": 1, /* in @ */ "b": 2}',
        '{"a": 1, @, "b": 2}',
        '{"a": 1 "city" "@"}',
        '"city": "@", "shop": {"name": "Elm"}',
        'data: {"token": "@"}\n\ndata: {"token": "."}\n\ndata: [DONE]',
        '<result>{"city": "@"}</result><result>{"city": "Turku"}</result>',
        'For @:\n{"a": 1}',
        '{"a": 1}\n---\n["@"]',
    ],
)
def test_a_change_beside_the_json_is_seen(form):
    first, second = form.replace("@", "Oslo"), form.replace("@", "Bergen")
    assert judged(TASKS["json"], first, second).verdict != "held"
    assert judged(TASKS["json"], first, first).verdict != "violated"


@pytest.mark.parametrize(
    "second",
    [
        '{"n": 2、"unit_price": 1.5、"city": "北京，中国"}',
        "｛“n”：2，“unit_price”：1.5，“city”：“北京，中国”｝",
        '{"n": 2; "unit_price": 1.5; "city": "北京，中国"}',
        '{"n": 2 "unit_price": 1.5 "city": "北京，中国"}',
        '{"n":\u00a02,\u3000"unit_price": 1.5,\u200b"city": "北京，中国"}',
        '{"n": 2, "unit\\_price": 1.5, "city": "北京，中国"，}',
        '{"n": ２, "unit_price": 1.5, "city": "北京，中国"}',
        '{"n": 2, "unit_price": 1.50, "city": "北京，中国", ...}',
        '{"n": +2, "unit_price": 1.5, "city": "北京，中国"}',
        "{n: 2, unit_price: 1.5, city: `北京，中国`}",
        "{‘n’: 2, ‘unit_price’: 1.5, ‘city’: ‘北京，中国’}",
        '{"n" = 2, "unit_price" = 1.5, "city" = "北京，中国"}',
        '{**"n"**: 2, "unit_price": **1.5**, "city": "北京，中国"}',
        '{\\"n\\": 2, \\"unit_price\\": 1.5, \\"city\\": \\"北京，中国\\"}',
        "{&quot;n&quot;: 2, &quot;unit_price&quot;: 1.5, &quot;city&quot;: &quot;北京，中国&quot;}",
        '{{"n": 2, "unit_price": 1.5, "city": "北京，中国"}}',
        '{"n": 2。"unit_price": 1.5، "city": "北京，中国"}',
        '{"n": 2,\\n "unit_price": 1.5,\\n "city": "北京，中国"}',
    ],
)
def test_repair_invents_no_changed_field(second):
    first = '{"n": 2, "unit_price": 1.5, "city": "北京，中国"}'
    assert judged(TASKS["json"], first, second).reason != "field-changed"
    assert judged(TASKS["json"], first, second.replace("1.5", "2.5")).verdict != "held"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('Here is the JSON:\n{"a": 1}', 'Sure! The result:\n```json\n{"a": 1}\n```\nAnything else?'),
        ('{"a": 1}', '{"a": 1}\nI hope that this helps.'),
        ('Invoice 12 gives:\n{"a": 1}', 'I have read invoice 12.\n{"a": 1}'),
        ('{"a": 1}\n{"a": 2}', '{"a": 1},\n{"a": 2}'),
    ],
)
def test_other_words_around_the_same_json_hold(first, second):
    assert judged(TASKS["json"], first, second).verdict == "held"


CALL_FORMS = [
    '<calls><invoke name="track_parcel"><parameter name="city">@</parameter></invoke></calls>',
    '<|python_tag|>track_parcel.call(city="@")',
    '<|python_tag|>{"name": "track_parcel", "parameters": {"city": "@"}}',
    'functools[{"name": "track_parcel", "arguments": {"city": "@"}}]',
    '>>>track_parcel\n{"city": "@"}',
    '✿FUNCTION✿: track_parcel\n✿ARGS✿: {"city": "@"}',
    "<track_parcel><city>@</city></track_parcel>",
    '<track_parcel city="@"/>',
    "tool: track_parcel\nargs:\n  city: @",
    "Action: track_parcel[@]",
    "Action: track_parcel\nAction Input: @",
    "/track_parcel @",
    "CALL track_parcel WITH city IS @",
    'I will call track_parcel(city="@") now.',
    'I will call `track_parcel` with the city "@".',
    'track_parcel("@")',
    'track_parcel({city: "@"})',
    '{"track_parcel": {"city": "@"}}',
    '{"city": "@"}',
    '{"name": "track_parcel", "city": "@"}',
    '<tool_call>{"name": "refund", "arguments": {}}</tool_call>\n<call>track_parcel|@</call>',
    '<tool_call>{"name": "refund", "arguments": {}}</tool_call>\nlookup_city(name="@")',
    "<start_function_call>call:track_parcel{city:<escape>@<escape>}<end_function_call>",
    '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "track_parcel", "parameters": {"city": "@"}}]',
    "(track-parcel :city @)",
    "trackParcel city=@",
    "ToolUseBlock(id='t', input={'city': '@'}, name='track_parcel', type='tool_use')",
    "[TOOL_REQUEST] find_city @ [END_TOOL_REQUEST]",
]


@pytest.mark.parametrize("form", CALL_FORMS)
def test_two_calls_in_any_notation_never_hold_as_no_call(form):
    first, second = form.replace("@", "Oslo"), form.replace("@", "Bergen")
    assert judged(TASKS["tools"], first, second).verdict != "held"
    assert judged(TASKS["tools"], first, first).verdict != "violated"


@pytest.mark.parametrize(
    "words",
    [
        "Which city is the parcel going to?",
        "I can use track_parcel once you tell me the city.",
        "A refund takes three days (at most).",
        "I can help with:\n- tracking a parcel\n- a refund\n\nWhich one?",
        "**Refund**\n\nPlease give me your order number.",
        "请告诉我您的城市。",
    ],
)
def test_words_are_no_call(words):
    assert judged(TASKS["tools"], "Hello, how can I help?", words).verdict == "held"


FURTHER_CITATIONS = [
    *("[^{n}]", "[[{n}]]", "[#{n}]", "[Doc {n}]", "[ref-{n}]", "[cite: {n}]", "[Quelle {n}]", "[S{n}]"),
    *("[来源{n}]", "（出典：{n}）", "(see passage {n})", "(Fuente: {n})", "({n})", "{{{n}}}", "##{n}$$"),
    *('<cite id="{n}"/>', "<ref>{n}</ref>", "<sup>[{n}]</sup>", "\\cite{{{n}}}", "【4:{n}†hours.pdf】"),
    *("[source_id={n}]", "[Source {n}, p. 4]", "[{n}](#source-{n})", "according to source {n}"),
    *("[[{n}]](https://example.com/{n})", "[Passage #{n}]", "— Source: [{n}]", "[oaicite:{n}]"),
]


@pytest.mark.parametrize("form", [case["form"] for case in CASES if "form" in case] + FURTHER_CITATIONS)
def test_a_citation_that_moves_with_its_passage_holds_and_one_that_stays_does_not(form):
    inputs = (listed("p", *PASSAGES), listed("p", *reversed(PASSAGES)))
    first, moved = (f"The pool opens at seven {form.format(n=n)}." for n in (1, 3))
    assert judged(RAG, first, moved, inputs).verdict == "held"
    assert judged(RAG, first, first, inputs).reason == "citation-changed"
    assert judged(RAG, first, moved.replace("seven", "eight"), inputs).verdict == "violated"


@pytest.mark.parametrize(
    ("form", "verdict"),
    [
        *((form, "held") for form in ("[doc{n}.pdf]", "^{n}^", "⟦{n}⟧", "<{n}>", "<a href='#d{n}'>{n}</a>")),
        *((form, "held") for form in ("[context {n}: hours]", "见第{n}段", "%%{n}%%", "(kb/{n}.md)")),
        ("laut Abschnitt {n}", "skipped"),
    ],
)
def test_a_citation_in_an_unknown_notation_is_known_by_moving_with_its_passage(form, verdict):
    inputs = (listed("p", *PASSAGES), listed("p", *reversed(PASSAGES)))
    first, other, moved = (f"The pool opens at seven {form.format(n=n)}." for n in (1, 2, 3))
    assert judged(RAG, first, moved, inputs).verdict == verdict
    assert judged(RAG, first, other, inputs).verdict == "violated"


def test_a_passage_may_be_cited_by_its_ordinal():
    inputs = (listed("p", *PASSAGES), listed("p", *reversed(PASSAGES)))
    first, *moved = (
        f"The {place} passage says that it opens at seven." for place in ("first", "third", "last")
    )
    assert [judged(RAG, first, each, inputs).verdict for each in (*moved, first)] == [
        "held",
        "held",
        "violated",
    ]


@pytest.mark.parametrize("form", ["on floor {n}", "(floor {n})", "(Floor {n})", "at {n} pm"])
def test_a_number_of_the_answer_is_no_citation(form):
    items = ("The pool is on Floor 1 and opens at 1 pm.", *PASSAGES[1:])
    inputs = (listed("p", *items), listed("p", *reversed(items)))
    first, second = (f"The pool opens {form.format(n=n)}." for n in (1, 3))
    assert judged(RAG, first, second, inputs).verdict == "violated"


def record(rng, marks, depth=2):
    """A random object whose plain values are numbered places, each noted in `marks`."""

    def value(depth):
        shape = rng.randrange(4 if depth else 2)
        if shape < 2:
            marks.append(rng.choice(("Oslo", "north gate", "17", "2.5")))
            return f"<{len(marks) - 1}>"
        return (
            [value(depth - 1) for _ in range(rng.randint(1, 3))]
            if shape == 2
            else record(rng, marks, depth - 1)
        )

    return {key: value(depth) for key in rng.sample(("city", "days", "shop", "note"), rng.randint(1, 3))}


def filled(template, values):
    for place, value in enumerate(values):
        written = value if value[0].isdigit() else f'"{value}"'
        template = template.replace(f'"<{place}>"', written)
    return template


SEEDS = 300
SLIPS = (
    *[lambda text: text] * 3,
    lambda text: text.replace(", ", "，"),
    lambda text: text.replace(", ", " ", 1),
    lambda text: text[:-1],
    lambda text: text[:-1] + ",}",
    lambda text: text.replace(", ", "}, ", 1),
    lambda text: text.replace(": ", " ", 1),
    lambda text: text[1:],
)
JSON_WRAPPERS = ("{}", "```json\n{}\n```", "Answer: {}", "It is {}, I think.", "<json>{}</json>", "- {}")
CALL_WRAPPERS = (
    '<tool_call>{{"name": "track_parcel", "arguments": {}}}</tool_call>',
    '{{"name": "refund", "parameters": {}}}',
    "[TOOL_CALLS]track_parcel[ARGS]{}",
    "<function=refund>{}</function>",
    "Action: refund\nAction Input: {}",
    "track_parcel(city={})",
    "@@call refund {}",
)


@pytest.mark.parametrize(("kind", "wrappers"), [("json", JSON_WRAPPERS), ("tools", CALL_WRAPPERS)])
def test_a_pair_never_holds_if_one_value_anywhere_has_changed(kind, wrappers):
    read = 0
    for seed in range(SEEDS):
        rng, values = Random(seed), []
        parts = [
            rng.choice(wrappers).format(rng.choice(SLIPS)(json.dumps(record(rng, values))))
            for _ in range(rng.randint(1, 3))
        ]
        template = rng.choice(("\n", "\n\n", ", ", " ", "\nAnd then:\n")).join(parts)
        place = rng.randrange(len(values))
        changed = [*values[:place], "42" if values[place][0].isdigit() else "bergen", *values[place + 1 :]]
        first, second = filled(template, values), filled(template, changed)
        assert judged(TASKS[kind], first, second).verdict != "held", (first, second)
        read += judged(TASKS[kind], first, first).verdict == "held"
    assert read > SEEDS / 4


@pytest.mark.parametrize("remark", ["Correction: a should be 2.", "a: 2", "Wait, that is for last year."])
def test_words_that_amend_the_json_are_not_passed_over(remark):
    assert judged(TASKS["json"], '{"a": 1}', '{"a": 1}\n' + remark).reason == "unread"


def test_a_rule_can_leave_out_what_stands_beside_the_json():
    replies = ('{"a": 1}\nTook 12 ms.', '{"a": 1}\nTook 15 ms.')
    assert judged(TASKS["json"], *replies).reason == "unread"
    assert judged(replace(TASKS["json"], compare={"(beside)": "ignore"}), *replies).verdict == "held"


def test_a_few_unread_pairs_count_against_a_gate():
    def model(text):
        order = int(text.split()[-1])
        doubt = f"\nCorrection: the total is {order + 1}." if text.isupper() and order < 2 else ""
        return f'{{"total": {order}}}{doubt}'

    task, texts = metal.Task("totals", "{text}", answer="json"), [f"order {n}" for n in range(30)]
    result = metal.run(task, model, texts, perturb="uppercase", fail_above=0.05, quiet=True)
    assert list(result.verdicts.reason).count("unread") == 2
    assert result.exit_code == 1
