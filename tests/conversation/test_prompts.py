"""`--qa prompt`: what is changed in a prompt, what never is, and which variant is recommended."""

import random
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from benchmarks.simulated.classifiers import flipped, literal, reviews
from metal import Reply, Task
from metal.analyses.better_prompt import BETTER, task_files
from metal.inputs.task_file import task_to_data
from metal.planning.rewrites import accept_wording
from metal.plugin_host.registry import Registry
from metal.toolkit import apply_edits, load_task
from metal_perturbations.structure.prompt import prompt_format
from tests.support.files import read_rows, write_reviews

LABELS = {"positive": (), "negative": ()}
HASHES = Task("t", "### Task\nSay positive or negative.\n\n### Review\n{text}", labels=LABELS)
PLAIN = Task("t", "Say positive or negative.\n\nReview: {text}", labels=LABELS)
LABELLED = [{"text": text, "label": literal(text)} for text in reviews(40)]


def layouts(prompt, labels=("positive", "negative", "neutral"), **more):
    task = Task("t", prompt, labels=dict.fromkeys(labels, ()), **more)
    changes = prompt_format.changes(task.texts({"text": "x"}), 1, 0, metal.Context(task=task))
    return {change.tag: apply_edits(prompt, change.edits["@prompt"]) for change in changes if not change.skip}


def run(task, model, data=LABELLED, **settings):
    return metal.run(task, model, data, quiet=True, **{"qa": "prompt", **settings})


def ranking(result):
    return {row["variant"]: row for row in read_rows(result.folder / "prompts.csv")}


def recommended(result):
    return [name for name, row in ranking(result).items() if row["recommended"] == "true"]


@pytest.mark.parametrize(
    ("prompt", "name", "expected"),
    [
        ("Text: {text}\nAnswer:", "dashes after headings", "Text - {text}\nAnswer:"),
        ("Code A: {text}", "lower-case headings", "code A: {text}"),
        ("Text: {text}\nAnswer:", "### headings", "### Text\n{text}\n### Answer\n"),
        ("### Text\n{text}\n## Answer:", "plain headings", "Text:\n{text}\nAnswer:"),
        ("See the ### marks.\n###\n{text}\n###", "other delimiters", "See the --- marks.\n---\n{text}\n---"),
        ("1. Read.\n2. Answer.\n{text}", "other list markers", "1) Read.\n2) Answer.\n{text}"),
        ("Positive, negative or neutral? {text}", "labels reversed", "neutral, negative or Positive? {text}"),
        (
            "Say positive (glad), negative (sad) or 'neutral'. {text}",
            "labels rotated",
            "Say negative (sad), 'neutral' or positive (glad). {text}",
        ),
        (
            "- positive: glad,\n  or proud\n- negative: sad\n- neutral: flat\n{text}",
            "labels reversed",
            "- neutral: flat\n- negative: sad\n- positive: glad,\n  or proud\n{text}",
        ),
    ],
)  # fmt: skip
def test_layouts(prompt, name, expected):
    assert layouts(prompt)[name] == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "1. positive\n2. negative\n3. neutral\nGive the number. {text}",
        "Answer 1, 2 or 3 for positive, negative or neutral. {text}",
        "Say positive, negative or neutral: glad, sad and flat texts respectively. {text}",
        "- positive: glad\n- negative: sad\n- neutral: none of the above\n{text}",
        "Say positive, or neutral if in doubt. {text}",
        "Is it very positive or negative? {text}",
        "Say positive, negative or neutral. If in doubt, take the last one. {text}",
    ],
)
def test_labels_stay_where_their_order_has_a_meaning(prompt):
    assert not [name for name in layouts(prompt) if name.startswith("labels")]


def test_the_headings_that_the_reply_must_have_stay():
    form = "\nVerdict: one word\n## Reasons\nTwo at most."
    variants = layouts(f"Task: Judge it.\nRespond exactly in this format:{form}\n\nText: {{text}}")
    assert all(form in text for text in variants.values())
    assert re.findall(r"[A-Z]+:", variants["upper-case headings"]) == ["TASK:", "TEXT:"]


def test_json_code_and_quoted_headings_stay():
    kept = (
        '{\n"a": 1,\n\nTotal: 2\n}',
        "```\nName: x\n\n- a\n- b\n```",
        '"Verdict:"',
        "\nVerdict: yes",
        "\nvendor: who",
    )
    prompt = "Text: {text}\n\n" + "\n".join(kept)
    variants = layouts(prompt, schema={"properties": {"vendor": {}}})
    assert len(variants) > 4
    assert all(part in text for text in variants.values() for part in kept)


LINES = st.sampled_from(
    [
        *("Text: {text}", "{text}", "### Review", "## Notes: be brief", "###", "---", "",),
        *("Answer:", "Sentiment: positive", "### {text} ###", "###Text"),
        *("- positive", "- negative: sad {text}", "- neutral", "1. Read it. Then decide.", "A) positive"),
        *("Say positive, negative or neutral.", "positive/negative/neutral", '{"label": "positive"}'),
    ]
)  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(LINES, min_size=1, max_size=8).map("\n".join))
def test_no_layout_loses_a_word_or_touches_a_placeholder_or_label(prompt):
    def words(text):
        return Counter(re.findall(r"\w+", text.casefold())), Counter(
            re.findall(r"\{text\}|positive|negative", text)
        )

    assert all(words(text) == words(prompt) for text in layouts(prompt).values())


@pytest.mark.parametrize("task", Registry((), print).all("tasks"), ids=lambda task: task.name)
def test_every_bundled_task_survives_as_a_task_file(task):
    Path(BETTER).write_text(task_files(task, {})[BETTER], encoding="utf-8")
    assert task_to_data(load_task(BETTER)) == task_to_data(task)


@pytest.mark.parametrize("prompt", ['\nSay """it""" \\ {text}"', "a\r\nb\t{text}\n", "é\x1b\n'''{text}"])
def test_any_prompt_survives_as_a_task_file(prompt):
    Path(BETTER).write_text(task_files(PLAIN, {PLAIN.prompt: prompt})[BETTER], encoding="utf-8")
    assert load_task(BETTER).prompt == prompt


def test_the_data_is_never_touched():
    text, seen = "Note: ### - a\n\n- b {text} positive or negative", []
    run(PLAIN, lambda prompt: seen.append(prompt) or "positive", [text], no_controls=True)
    assert len(set(seen)) > 6
    assert all(text in prompt for prompt in seen)


def needs_hashes(prompt):
    return literal(prompt) if "###" in prompt else "positive"


def test_a_model_that_depends_on_hashes_is_found_and_the_variant_named():
    result = run(HASHES, needs_hashes, fail_above=0.01)
    rows = ranking(result)
    assert list(result.summary.perturbation[result.summary.conclusion == "fault"]) == ["prompt-format"]
    assert [name for name, row in rows.items() if float(row["agreement"]) < 1] == ["plain headings"]
    assert (list(rows)[-1], float(rows["plain headings"]["accuracy"])) == ("plain headings", 0.5)
    assert (recommended(result), result.exit_code) == ([], 1)


def test_a_model_that_ignores_the_layout_passes():
    result = run(HASHES, lambda prompt: literal(prompt), fail_above=0)
    assert (result.summary.violated.sum(), result.exit_code, recommended(result)) == (0, 0, [])


def test_the_more_accurate_variant_is_saved():
    result = run(PLAIN, needs_hashes)
    assert recommended(result) == ["### headings"]
    assert load_task(result.folder / BETTER).prompt == "Say positive or negative.\n\n### Review\n{text}"


@pytest.mark.parametrize("seed", range(4))
def test_no_winner_is_picked_by_chance(seed):
    def erratic(prompt):
        return (
            flipped(literal(prompt)) if random.Random(f"{seed}{prompt}").random() < 0.25 else literal(prompt)
        )

    result = run(PLAIN, erratic, qa="prompt,robustness", perturb="typo")
    assert len({row["accuracy"] for row in ranking(result).values()}) > 2
    assert (recommended(result), (result.folder / BETTER).exists()) == ([], False)


def test_a_variant_that_gets_one_answer_to_everything_is_not_the_robust_one():
    def model(prompt):
        return "positive" if "REVIEW" in prompt else literal(prompt)

    mostly_praise = reviews(100)[::2] + reviews(12)[1::2]
    result = run(PLAIN, model, mostly_praise, qa="prompt,robustness", perturb="uppercase")
    assert float(ranking(result)["upper-case headings"]["p_value"]) < 0.05
    assert recommended(result) == []


def test_the_commands_verify_the_variant_that_breaks_least(cli):
    Path("app.py").write_text(
        "from benchmarks.simulated.classifiers import literal\n"
        "def model(prompt):\n"
        "    return literal(prompt.lower() if '###' in prompt else prompt)\n"
    )
    settings = ("--data", write_reviews(40), "--llm", "python:app:model", "--perturb", "uppercase")
    printed = cli("run", "--task", "sentiment", *settings, "--qa", "prompt", "--out", "run").stdout
    assert "'### headings' beats the original" in printed
    commands = re.search(r"check it on others: metal (.*)", printed)[1].split(" && metal ")
    assert [cli(*shlex.split(command)).exit_code for command in commands] == [0, 0, 0]
    [changes] = Path("outputs").glob("compare*/comparison.csv")
    assert [(row["change"], float(row["rate"])) for row in read_rows(changes)] == [("better", 0)]


def test_the_tasks_wordings_are_ranked():
    task = Task("t", PLAIN.prompt, labels=LABELS, wordings=("Glad or sad? {text}", "Is it positive? {text}"))
    result = run(task, lambda prompt: "negative" if "sad" in prompt else literal(prompt))
    assert [float(ranking(result)[f"wording {n}"]["agreement"]) for n in (1, 2)] == [0.5, 1]


def test_a_generator_writes_the_wordings_once_and_the_layouts_stay():
    asked = []

    def writer(prompt):
        asked.append(prompt)
        return f"{'Please ' * len(asked)}classify this text: {{text}}\nSay positive or negative."

    result = run(PLAIN, needs_hashes, perturb_with=writer)
    assert len(asked) == 4
    assert {"written wording 4", "### headings"} < set(ranking(result))


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("In 1 word, is this positive or negative? {text}", None),
        ("In 1 word, is this positive or negative? {review}", "changed-placeholder"),
        ("In 1 word, is this good or negative? {text}", "lost-label"),
        ("In 2 words, is this positive or negative? {text}", "lost-number"),
        ("Reworded prompt: In 1 word, positive or negative? {text}", "preamble"),
    ],
)
def test_a_written_wording_keeps_placeholders_labels_and_numbers(reply, problem):
    assert (
        accept_wording("Say positive or negative, in 1 word. {text}", "", Reply(reply), PLAIN)[1] == problem
    )


def test_an_application_with_its_own_prompt_gets_no_pass():
    result = run(PLAIN, lambda text: literal(text), fail_above=0)
    assert ("not-sent" in set(result.verdicts.reason), result.exit_code) == (True, 3)
