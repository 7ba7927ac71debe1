"""The default judge on replies of several sentences. The replies are model-written and model-labelled."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import metal
from metal.judges.nli_judge import NliJudge
from metal.judges.outline import outline
from metal.judges.statements import statements
from metal.reporting.judge_progress import track_judging
from metal.toolkit import Session, Texts

REFUSED = "This order **cannot be refunded**: it is outside the 30-day window.\n\nThe warranty still applies."
CAUSES = (
    "Sales fell because of **the winter storms**.\n\n**Explanation:**\n\n"
    "1. Shops closed for a week.\n2. Deliveries were late.\n3. People stayed at home."
)
PLANS = "We have two plans.\n\n| Plan | Price |\n|---|---|\n| Solo | $4 |\n| Team | $9 |"
WORKING = "Put in x = 2.\n\ng(2) = 4(8) − 18\n= 14\n\nSo **g(2) = 14**."
STAGES = (
    "The trip has two legs.\n\n### 1. Outward\n- **Mode:** by train\n- **Day:** Monday\n\n"
    "### 2. Return\n- **Mode:** by ferry\n- **Day:** Friday"
)


class Agreeing:
    multilingual = False

    def __init__(self):
        self.scored = []

    def score(self, pairs):
        self.scored += pairs
        return enumerate([(0.99, 0.001)] * len(pairs))


def both_orders(first, second):
    with Session(task="qa", quiet=True) as session:
        return session.judge.compare([Texts(first, second), Texts(second, first)])


def test_markdown_is_read_as_structure():
    assert [each.text for each in statements(PLANS)] == ["We have two plans.", "Solo: $4", "Team: $9"]
    assert [each.text for each in statements(CAUSES)][1] == "Shops closed for a week."
    assert [each.text for each in statements(STAGES)][3] == "Return, Mode: by ferry"


def test_the_claims_are_found_past_courtesy_and_working():
    read = outline(f"Great question! {WORKING} Is there anything else?", "en")
    assert [each.text for each in read.told] == ["Put in x = 2.", "14", "So g(2) = 14."]
    assert [each.text for each in read.claims] == ["So g(2) = 14."]


@pytest.mark.model
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            CAUSES,
            "**The winter storms** made sales fall.\n\n**Drivers:**\n\n"
            "1. Roads were icy.\n2. People stayed at home.\n3. Shops closed for a week.",
        ),
        (WORKING, WORKING.replace("4(8)", "32")),
        (PLANS, "There are two plans.\n\n| Tier | Cost |\n|---|---|\n| Team | $9 |\n| Solo | $4 |"),
        (REFUSED, "Sorry, I can't refund this order. More than 30 days have passed. Can I help otherwise?"),
    ],
    ids=["list", "working", "table", "wording"],
)
def test_other_structure_and_details_hold(first, second):
    assert [found.verdict for found in both_orders(first, second)] == ["held", "held"]


@pytest.mark.model
@pytest.mark.parametrize(
    ("first", "second", "quoted"),
    [
        (REFUSED, "I have refunded **$30** for this order.\n\nIt will arrive soon.", "I have refunded $30"),
        (CAUSES, CAUSES.replace("winter storms", "summer heat"), "summer heat"),
        (WORKING, WORKING.replace("14", "16"), "g(2) = 16"),
        (PLANS, PLANS.replace("$9", "$19"), "Team: $19"),
        (STAGES, STAGES.replace("ferry", "plane"), "by plane"),
        (CAUSES, "Bananas are yellow. They grow in bunches. Monkeys like them.", ""),
    ],
    ids=["decision", "cause", "result", "cell", "item", "off-topic"],
)
def test_one_wrong_fact_is_a_violation_that_quotes_it(first, second, quoted):
    for found in both_orders(first, second):
        assert found.verdict == "violated"
        assert quoted in found.detail


def test_the_chosen_option_decides_whatever_the_working():
    first = "Let us count the cases. There are 12 cases in all.\n\nSo the answer is (B) 6."
    second = "Let us count the cases. There are 24 cases in all.\n\nTherefore the answer is:\n\n({}) 6."
    judge = NliJudge(None, lambda name: Agreeing())
    found = judge.compare([Texts(first, second.format(letter)) for letter in "BC"])
    assert [each.reason for each in found] == ["", "letter-changed"]


def test_sentences_that_both_replies_have_cost_nothing():
    model = Agreeing()
    NliJudge(None, lambda name: model).compare([Texts(CAUSES, CAUSES.replace("late", "delayed"))])
    assert model.scored == [("Deliveries were late.", "Deliveries were delayed.")]


@pytest.mark.model
@pytest.mark.parametrize(("days", "verdict"), [(5, "held"), (9, "violated")])
def test_a_long_reply_holds_if_any_sample_of_the_original_agrees(days, verdict):
    calls = count()

    def model(text):
        wait = days if text.isupper() else (3, 5)[min(next(calls), 1)]
        return f"Your parcel has shipped.\n\nIt arrives in **{wait} days**. Track it in the app."

    task = metal.Task("support", "{text}", answer="text")
    result = metal.run(task, model, ["where is my parcel"], perturb="uppercase", no_controls=True, quiet=True)
    assert result.verdicts["verdict"].tolist() == [verdict]


def test_threads_share_a_judge_and_score_nothing_twice():
    model = Agreeing()
    judge = NliJudge(None, lambda name: model)
    pairs = [Texts(CAUSES, CAUSES.replace("late", "late" + "r" * n)) for n in range(3, 23)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(judge.compare, [pairs] * 8))
    assert all(found == results[0] for found in results)
    assert len(model.scored) == len(set(model.scored)) > 0


def test_no_progress_is_shown_from_another_thread():
    passed = []
    thread = threading.Thread(target=lambda: passed.extend(track_judging(None, range(500), 500)))
    thread.start()
    thread.join()
    assert passed == list(range(500))


def test_a_word_that_begins_like_a_courtesy_is_a_claim():
    assert outline("Wellington is the capital.\n\nIt lies on a bay.", "en").opening.text.startswith("Well")
    assert outline("Well.\n\nIt lies on a bay.", "en").opening.text == "It lies on a bay."
