import json
from difflib import SequenceMatcher

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal import MetalError, Reply, Task, toolkit
from metal_mucs import make_mutants
from metal_mucs.stated import read_stated, stated_request

TASK = Task(
    "mood", "Text: {text}", labels={"positive": ("pos",), "negative": (), "neutral": ("très neutre",)}
)
TEXTS = [
    {"text": "The quiet waiter brought a cold meal to our small table"},
    {"text": "I like the new chair"},
]


def mutants_of(inputs, task="sentiment", seed=0, **options):
    with toolkit.Session(task=task, seed=seed) as session:
        return make_mutants(session, inputs, **options)


@metal.perturbation
def mark(text, rng):
    return text + rng.choice("!?")


@metal.perturbation
def never(text, rng):
    return None


def test_each_mutant_starts_from_the_original_and_skips_operators_that_do_not_apply():
    [mutants] = mutants_of([{"text": "hi"}], operators=[mark, never])
    assert [len(mutant["text"]) for mutant in mutants] == [5] * 10
    assert mutants_of([{"text": "hi"}], operators=[never]) == [[]]


def test_a_pair_of_programs_takes_one_step_in_either_program():
    [mutants] = mutants_of([{"code_a": "a", "code_b": "b"}], "clone", operators=[mark])
    assert {tuple(map(len, mutant.values())) for mutant in mutants} == {(1, 2), (2, 1)}


def test_mutants_depend_only_on_the_seed_and_the_input():
    first, second = mutants_of(TEXTS)
    assert mutants_of(TEXTS[::-1]) == [second, first]
    assert mutants_of(TEXTS, seed=1)[0] != first
    texts = {mutant["text"] for mutant in first}
    assert len(texts) == 10
    assert all(SequenceMatcher(None, text, TEXTS[0]["text"]).ratio() > 0.5 for text in texts)


def test_the_samples_of_code_tasks_get_code_mutants():
    with toolkit.Session(task="problem") as session:
        original = session.records[0].fields
        [mutants] = make_mutants(session, [original])
    assert len(mutants) == 10
    assert any(mutant["text"].count(";") > original["text"].count(";") for mutant in mutants)


def test_an_operator_that_changes_the_meaning_is_refused():
    with pytest.raises(MetalError, match="changes an input's meaning"):
        mutants_of(TEXTS, operators=["antonym"])


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        ('{"positive": 0.7, "negative": 0.2, "neutral": 0.1}', ""),
        ('Sure!\n```json\n{\n "Neutral": "0.1",\n "negative": 2e-1,\n "pos": .7\n}\n```', ""),
        ('{"probabilities":{"positive":0.7,"negative":0.2,"tr\\u00e8s neutre":0.1}}', ""),
        ("<think>positive: 0.1</think>- **Positive**: 70%\n- **Negative:** 20 %\n- Neutral - 10%.", ""),
        ("positive (0,7), negative (0,2), neutral (0,1)", ""),
        ("| class | p |\n|---|---|\n| positive | 0.7 |\n| negative | 0.2 |\n| neutral | 0.1 |", ""),
        ("positive=0.7 negative=0.2 neutral=0.1", ""),
        ('[{"label": "positive", "score": 0.7}, {"label": "negative", "score": 0.2}]', "completed"),
        ("{'positive': 70, 'negative': 20, 'neutral': 10,}", "renormalised"),
        ('{"positive": 0.35, "negative": 0.1, "neutral": 0.05}', "renormalised"),
        ('{"positive": 70, "negative": 20}', "completed"),
        ("[0.7, 0.2, 0.1]", "unnamed"),
    ],
)
def test_stated_confidence_is_read_and_repaired(reply, note):
    assert read_stated(TASK, Reply(reply)) == (pytest.approx((0.7, 0.2, 0.1)), note)


def test_one_label_with_its_confidence_is_completed():
    reply = Reply("Label: negative\nConfidence: 0.9")
    assert read_stated(TASK, reply) == (pytest.approx((0.05, 0.9, 0.05)), "completed")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply("positive"), "no-probabilities"),
        (Reply("not positive: 0.9"), "no-probabilities"),
        (Reply("positive: 7/10"), "no-probabilities"),
        (Reply("[1, 2, 3]"), "no-probabilities"),
        (Reply('{"positive": 0.4}'), "incomplete"),
        (Reply('{"positive": 1.1, "negative": -0.1, "neutral": 0}'), "negative"),
        (Reply('{"positive": 0.9, "negative": NaN, "neutral": 0}'), "not-finite"),
        (Reply('{"positive": 0, "negative": 0, "neutral": 0}'), "all-zero"),
        (Reply("positive: 0.9, or maybe positive: 0.2"), "contradictory"),
        (Reply('{"positive": 0.6, "negative": 0.', finish="length"), "truncated"),
        (Reply("positive: 1", error="timeout"), "timeout"),
    ],
)
def test_what_cannot_be_repaired_safely_is_rejected(reply, reason):
    assert read_stated(TASK, reply) == (None, reason)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(list(TASK.labels)), st.floats() | st.integers(0, 100)))
def test_a_repair_gives_a_distribution_and_keeps_the_likeliest_answer(stated):
    probabilities, _ = read_stated(TASK, Reply(json.dumps(stated)))
    if probabilities:
        assert sum(probabilities) == pytest.approx(1)
        assert dict(zip(TASK.labels, probabilities, strict=True))[max(stated, key=stated.get)] == max(
            probabilities
        )


def test_labels_that_are_numbers():
    stars = Task("stars", "{text}", labels={"1": (), "2": ()})
    assert read_stated(stars, Reply('{"2":0.75,"1":0.25}')).probabilities == (0.25, 0.75)


def test_one_shot_needs_examples():
    with pytest.raises(MetalError, match="none for 'positive'"):
        stated_request(TASK, {"text": "hi"}, one_shot=True)
