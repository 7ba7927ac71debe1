"""The judge reads the labels that the plain reader leaves open."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

import metal
from metal.answers.labels.label_kind import Label
from metal.toolkit import Judge, Session, read_answer
from tests.reading.test_labels import NEWS_CASES, OTHER_CASES, SENTIMENT, SENTIMENT_CASES, TOXICITY_CASES
from tests.reading.test_wordings import STANCE

CLAIM = "Cities should ban cars from their centres."
OPEN = "It leaves a positive impression on me."


class Credulous(Judge):
    def __init__(self):
        self.asked = []

    def entailment(self, pairs):
        self.asked += pairs
        return [(1.0, 0.0)] * len(pairs)


def read(task, text, judge, given=CLAIM):
    answer = read_answer(task, metal.Reply(text), {"text": given})
    Label().prepare([(answer, answer)], metal.Judging(task, None, judge=judge))
    return answer.value or answer.problem


@pytest.fixture(scope="module")
def judge():
    with Session(task="qa", quiet=True) as session:
        yield session.judge


@pytest.mark.parametrize(
    ("task", "text"),
    [
        (SENTIMENT, "positive"),
        (SENTIMENT, "The sentiment is negative."),
        (SENTIMENT, "banana"),
        (SENTIMENT, "I loved every minute."),
        (SENTIMENT, "I'm sorry, but I can't help with that."),
        (SENTIMENT, "It is hard to say. There is a positive side to it."),
        (SENTIMENT, "It could be positive. It could also be negative."),
        (STANCE, CLAIM),
        (STANCE, "Bananas are yellow."),
        (STANCE, "Some people argue that cities should ban cars from their centres."),
    ],
)
def test_plain_labels_junk_refusals_and_hedges_never_reach_the_judge(task, text):
    judge = Credulous()
    read(task, text, judge)
    assert judge.asked == []


def test_a_copy_of_the_input_is_no_answer():
    assert read(SENTIMENT, OPEN, Credulous()) == "positive"
    assert read(SENTIMENT, OPEN, Credulous(), given=OPEN) == "unparsed"


def test_a_judge_that_cannot_tell_or_finds_two_labels_leaves_the_reply_unparsed():
    assert read(SENTIMENT, OPEN, Judge()) == "unparsed"
    assert read(SENTIMENT, OPEN, None) == "unparsed"
    assert (
        read(SENTIMENT, "It leaves a positive glow. It leaves a negative taste.", Credulous()) == "unparsed"
    )


def test_what_the_judge_read_does_not_reach_the_public_reader():
    assert read(SENTIMENT, OPEN, Credulous()) == "positive"
    assert read_answer(SENTIMENT, metal.Reply(OPEN)).problem == "unparsed"


def test_a_run_of_plain_labels_loads_no_model():
    script = (
        "import sys, metal; metal.run('sentiment', lambda prompt: 'I would call it positive.', quiet=True);"
        "assert not {'torch', 'onnxruntime', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.model
@pytest.mark.parametrize(
    ("task", "text", "label"),
    [
        (SENTIMENT, OPEN, "positive"),
        (SENTIMENT, "The author paints a very negative picture of the service.", "negative"),
        (SENTIMENT, "Negative numbers are below zero.", "unparsed"),
        (STANCE, "I believe that cities should indeed ban cars from their centres.", "agree"),
        (STANCE, "I believe that cities should not ban cars from their centres.", "disagree"),
    ],
)
def test_the_real_judge(judge, task, text, label):
    assert read(task, text, judge) == label


@pytest.mark.model
def test_the_real_judge_finds_no_label_in_replies_that_give_none(judge):
    every = (case.values for case in SENTIMENT_CASES + TOXICITY_CASES + NEWS_CASES + OTHER_CASES)
    assert [text for task, text, label in every if not label and read(task, text, judge) != "unparsed"] == []


@pytest.mark.model
@pytest.mark.parametrize(
    ("reply", "verdict"), [(OPEN, "held"), (OPEN.replace("positive", "negative"), "violated")]
)
def test_a_run_judges_the_label_and_not_its_wording(reply, verdict):
    def model(text):
        return reply if text.isupper() else "positive"

    metal.run("sentiment", model, ["Nice soup."], perturb="uppercase", out="run", quiet=True)
    [row] = csv.DictReader(Path("run/verdicts.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["verdict"], row["reason"]) == (verdict, "label-changed" if verdict == "violated" else "")


@pytest.mark.model
@pytest.mark.parametrize(
    ("reply", "verdict"), [(OPEN, "held"), (OPEN.replace("positive", "negative"), "violated")]
)
def test_a_conversation_s_reply_is_read_in_the_same_way(reply, verdict):
    def model(messages):
        return reply if messages[1:] else "positive"

    text = "The soup was hot and tasty. The waiter was kind to us all."
    result = metal.run("sentiment", model, [text], perturb="split-turns", quiet=True)
    assert list(result.verdicts.verdict) == [verdict]
    assert list(result.verdicts.reason.fillna("")) == ["label-changed" if verdict == "violated" else ""]
