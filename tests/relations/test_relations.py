import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import Answer, Judging, Reply, Task
from metal.backends.encoder import load_encoder
from metal.judges.embedding_judge import EmbeddingJudge
from metal.judges.facts import contradiction, same_words
from metal.relations import built_in

RELATIONS = {relation.name: relation for relation in built_in.RELATIONS}
SAMENESS = ["equivalence", "set-equivalence", "distance", "set-distance"]
SCALE = ("negative", "neutral", "positive")


def by_angle(texts):
    """A text's meaning is an angle in degrees, written as that many x's."""
    angles = np.radians([text.count("x") for text in texts])
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def judge(name, first, second, encoder=None, **task):
    answers = (
        Answer(Reply(), " ".join(value), tuple(value))
        if isinstance(value, list)
        else Answer(Reply(), value, (value,))
        for value in (first, second)
    )
    judge = EmbeddingJudge(encoder, task.get("thresholds", {}))
    return RELATIONS[name].judge(*answers, Judging(Task("task", "{text}", **task), encoder, judge=judge))


def outcome(*arguments, **task):
    judgement = judge(*arguments, **task)
    return judgement.reason or judgement.verdict


def test_only_the_set_relations_are_collective():
    assert [name for name, relation in RELATIONS.items() if relation.collective] == SAMENESS[1::2]


@pytest.mark.parametrize("name", SAMENESS)
def test_labels_and_equal_texts_need_no_encoder(name):
    assert judge(name, "yes", "yes").verdict == "held"
    assert judge(name, "yes", "no").verdict == "violated"
    for kind in ("text", "sentences", "list"):
        judgement = judge(name, ["電池"] * 9, ["電池"] * 9, answer=kind)
        assert (judgement.verdict, judgement.score) == ("held", 1)


@pytest.mark.parametrize(("kind", "key"), [("text", "sts"), ("sentences", "a_sts"), ("list", "a_sts")])
def test_free_text_is_judged_by_the_tasks_threshold(kind, key):
    pair = "distance", ["a"], ["x" * 30], by_angle
    assert judge(*pair, answer=kind).score == pytest.approx(0.866, abs=1e-3)
    assert outcome(*pair, answer=kind) == "held"
    assert outcome(*pair, answer=kind, thresholds={key: 0.9}) == "meaning-changed"
    assert outcome("distance", ["a"], ["x" * 85], by_angle, answer=kind) == "meaning-changed"


def test_only_a_list_must_keep_its_order():
    items = ["x" * (rank + 1) for rank in range(10)]
    assert outcome("distance", items, items[::-1], by_angle, answer="list") == "order-changed"
    assert outcome("distance", items, items[::-1], by_angle, answer="list", thresholds={"msrd": 5}) == "held"
    assert outcome("distance", items, items[::-1], by_angle, answer="sentences") == "held"


def test_scores_are_numbers_with_a_tolerance():
    assert outcome("equivalence", "4", "4.0", answer="score") == "held"
    assert outcome("equivalence", "0.3", "0.4", answer="score") == "score-changed"
    assert outcome("equivalence", "0.3", "0.4", answer="score", thresholds={"score": 0.1}) == "held"
    assert outcome("discrepancy", "4", "4.0", answer="score") == "answer-unchanged"


def test_discrepancy_expects_a_change_except_from_neutral():
    assert outcome("discrepancy", "positive", "positive", neutral=("neutral",)) == "answer-unchanged"
    assert outcome("discrepancy", "positive", "neutral", neutral=("neutral",)) == "held"
    skipped = judge("discrepancy", "neutral", "neutral", neutral=("neutral",))
    assert (skipped.verdict, skipped.reason) == ("skipped", "neutral-original")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("same", "same", "answer-unchanged"),
        ("a", "x", "answer-unchanged"),
        ("a", "x" * 20, "held"),
        ("x" * 40, "The " + "X" * 40 + ".", "answer-unchanged"),
        ("It was built in 1889.", "It was built in 1989.", "held"),
    ],
)
def test_discrepancy_on_text_is_violated_only_by_no_real_change(first, second, expected):
    assert (
        outcome("discrepancy", first, second, by_angle, answer="text", thresholds={"unchanged": 0.99})
        == expected
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("1889", "in 1989.", "number-changed"),
        ("March 3, 1990", "5 March 1990", "number-changed"),
        ("-4 degrees", "4 degrees", "number-changed"),
        ("3.14", "3.41", "number-changed"),
        ("12.05.1990", "13.05.1990", "number-changed"),
        ("1946年", "1964年", "number-changed"),
        ("Yes, it is.", "no", "yes-no-changed"),
        ("1,000", "1000", ""),
        ("1,00,000", "100000", ""),
        ("1.234,5", "1,234.5", ""),
        ("3,5", "3.5", ""),
        ("3.14", "3.14159", ""),
        ("३०८", "308", ""),
        ("3 million", "3,000,000", ""),
        ("5 km", "3.1 miles", ""),
        ("50%", "0.5", ""),
        ("1914-1918", "1914 – 1918", ""),
        ("1914–18", "1914–1918", ""),
        ("July 1969", "20 July 1969", ""),
        ("Yes.", "No doubt about it.", ""),
        ("Yes", "No. 10 is right", ""),
    ],
)
def test_plain_contradictions_count_however_alike_the_embeddings(first, second, expected):
    assert outcome("distance", first, second, by_angle, answer="text") == (expected or "held")


@settings(derandomize=True, deadline=None)
@given(st.text("019.,- a३²"), st.text("019.,- a३²"))
def test_contradiction_is_symmetric_and_never_between_the_same_words(first, second):
    assert contradiction(first, second) == contradiction(second, first)
    assert not contradiction(first, first)
    assert same_words(first, f" {first.upper()}!")


@pytest.mark.parametrize(
    ("low", "high", "task"), [("negative", "neutral", {"scale": SCALE}), ("9", "10", {"answer": "score"})]
)
def test_directional_relations_allow_one_way(low, high, task):
    moves = [(low, high), (low, low), (high, low)]
    assert [outcome("not-lower", *move, **task) for move in moves] == ["held", "held", "answer-fell"]
    assert [outcome("not-higher", *move, **task) for move in moves] == ["answer-rose", "held", "held"]


def test_a_direction_needs_a_scale():
    assert outcome("not-lower", "world", "sports") == "no-scale"
    assert outcome("not-lower", "positive", "mixed", scale=SCALE) == "off-scale"


@pytest.mark.parametrize(
    ("latency", "tokens", "bounds", "expected"),
    [
        (3.0, 20, {}, ("skipped", "no-bound", -2)),
        (None, 20, {}, ("skipped", "no-latency", None)),
        (3.0, 20, {"latency": 2}, ("held", "", -2)),
        (3.0, 20, {"latency": 1}, ("violated", "slower", -2)),
        (0.5, 5, {"latency": 0, "tokens": 0}, ("held", "", 0.5)),
        (None, 20, {"latency": 1}, ("skipped", "no-latency", None)),
        (None, 20, {"latency": 1, "tokens": 9}, ("violated", "more-tokens", None)),
        (None, 20, {"tokens": 10}, ("held", "", None)),
        (1.0, None, {"tokens": 10}, ("skipped", "no-tokens", 0)),
    ],
)
def test_efficiency_gives_a_verdict_only_against_a_bound(latency, tokens, bounds, expected):
    original = Answer(Reply(latency=1.0, output_tokens=10), problem="unparsed")
    follow_up = Answer(Reply(latency=latency, output_tokens=tokens), problem="empty")
    judgement = RELATIONS["efficiency"].judge(
        original, follow_up, Judging(Task("t", "", thresholds=bounds), None)
    )
    assert (judgement.verdict, judgement.reason, judgement.score) == expected


@pytest.mark.model
def test_real_answers_with_the_default_encoder_and_thresholds():
    encoder = load_encoder()
    for first, second, expected in [
        ("The meeting was moved to Friday.", "They rescheduled the meeting for Friday.", "held"),
        ("The meeting was moved to Friday.", "Bananas are rich in potassium.", "meaning-changed"),
        ("Yes", "No", "yes-no-changed"),
        ("電池が長持ちする", "画面がとても暗い", "meaning-changed"),
    ]:
        assert outcome("distance", first, second, encoder, answer="text") == expected
