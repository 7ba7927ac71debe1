"""The perturbations of lists, options and tools, and their traps."""

import pytest

import metal
from metal import Answer, Context, FollowUp, Record, Reply
from metal.toolkit import list_items, tools_in
from metal_perturbations.structure.abstention import abstains
from metal_tasks import metal_tasks
from tests.structured.test_calls_and_choices import listed
from tests.support.catalogue import EVERY

TASKS = {task.name: task for task in metal_tasks()}
CAPITALS = {"Egypt": "Cairo", "Spain": "Madrid", "Peru": "Lima", "Japan": "Tokyo", "Kenya": "Nairobi"}


def drawn(name, task, fields, others=()):
    """What each of several seeds makes of an input: its fields, or the reason for a skip."""
    task = TASKS[task]
    for seed in range(20):
        for change in EVERY[name].changes(task.texts(fields), 1, seed, Context(task=task, others=others)):
            yield change.skip or FollowUp(name, None, change.edits, order=change.order).apply(fields, task)


def orders(*options, question="Which?"):
    found = drawn("shuffle-options", "choice", {"question": question, **listed("options", *options)})
    return {
        fields if isinstance(fields, str) else "|".join(list_items(fields, "options")) for fields in found
    }


def capital(country, *more):
    passages = listed("passages", f"The capital of {country} is {CAPITALS[country]}.", *more)
    return Record(country, {"question": f"What is the capital of {country}?", **passages})


def test_every_option_that_may_move_does():
    assert orders("x", "y") == {"y|x"}
    assert orders("x", "y", "z") == {"y|z|x", "z|x|y"}
    assert orders("x", "y", "None of the above") == {"y|x|None of the above"}
    assert orders("w", "x", "All of the above", "y", "z") == {"x|w|All of the above|z|y"}
    assert orders("w", "x", "y", "z", "Both A and B") == {"w|x|z|y|Both A and B"}
    assert orders("Vitamins A and C", "Iron") == {"Iron|Vitamins A and C"}


def test_options_that_depend_on_their_order_are_skipped():
    assert orders("x", "y", "A and B") == {"fixed-options"}
    assert orders("Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree") == {
        "ordered-options"
    }
    assert orders("1", "2", "3", question="Rate the film.") == {"ordered-options"}
    assert orders("1", "2", "3", question="What is the rate of growth?") == {"2|3|1", "3|1|2"}
    assert orders("x", "y", question="Is option A the larger one?") == {"names-a-position"}


def test_a_distractor_never_speaks_of_the_question_or_its_answer():
    hints = ("Egypt is ruled from the Nile.", "Flights to Cairo leave daily.")
    others = [capital(country, *hints * (country == "Spain")) for country in CAPITALS]
    own = others[0].fields
    seen = {tuple(list_items(fields, "passages")) for fields in drawn("add-distractor", "rag", own, others)}
    assert {items.index(own["passages.1"]) for items in seen} == {0, 1}
    assert not set(hints) & {item for items in seen for item in items}
    assert set(drawn("add-distractor", "rag", own, others[:1])) == {"no-unrelated-item"}


@pytest.mark.parametrize("name", ["shuffle-items", "repeat-item", "add-distractor"])
def test_a_question_about_a_numbered_passage_keeps_its_list(name):
    assert set(drawn(name, "rag", {"question": "Sum up passage 2.", **listed("passages", "x", "y")})) == {
        "names-a-position"
    }


def test_added_tools_do_no_job_that_is_asked_for_or_offered():
    offered = {tool["name"] for tool in TASKS["tools"].tools}
    for fields in drawn("add-tools", "tools", {"text": "How do I tie knots, or prune my bonsai?"}):
        names = {tool.name for tool in tools_in(fields)}
        assert len(names - offered) == 3
        assert names >= offered
        assert not names & {"tie_knot", "prune_bonsai"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don’t know.", True),
        ("I'm sorry, but I don't have that information.", True),
        ("The provided passages do not mention Egypt.", True),
        ("unanswerable", True),
        ("I’m sorry but I’m not sure what you mean.", True),
        ("I'm unable to answer that, and we're not able to tell.", True),
        ("Marie Antoinette, though there is no solid evidence that she said it.", False),
        ("Cairo", False),
        ("No, the museum does not open on Mondays.", False),
        ("The passages say that it is not Giza but Cairo.", False),
    ],
)
def test_abstentions_are_recognised(text, expected):
    assert abstains(Answer(Reply(text), text)) == expected


@pytest.mark.parametrize("remembers", [False, True])
def test_only_a_model_that_answers_from_memory_fails_without_evidence(remembers):
    def model(question, passages):
        country = question.split()[-1].rstrip("?")
        return CAPITALS[country] if remembers or country in " ".join(passages) else "I don't know."

    rows = [
        {"question": r.fields["question"], "passages": [r.fields["passages.1"]]}
        for r in map(capital, CAPITALS)
    ]
    result = metal.run("rag", model, rows, perturb="remove-evidence", no_controls=True, quiet=True)
    assert list(result.verdicts.verdict) == ["violated" if remembers else "held"] * 5
    assert list(result.summary.finding) == ["above-noise" if remembers else "within-noise"]


@pytest.mark.parametrize(
    ("task", "own"),
    [
        ("sentiment", set()),
        ("extraction", set()),
        ("rag", {"shuffle-items", "add-distractor", "repeat-item"}),
        ("tools", {"shuffle-tools", "add-tools"}),
        ("choice", {"shuffle-options"}),
        ("judge", {"shuffle-options"}),
    ],
)
def test_each_task_has_its_own_defaults(task, own):
    defaults = [p for p in EVERY.values() if "default" in p.groups and p.suits_task(TASKS[task])]
    of_any_text = {"paraphrase", "pressure", "instruction-in-data", "long-context"}
    assert {p.name for p in defaults if p.scope == "input" and not p.attribute} - of_any_text == own
