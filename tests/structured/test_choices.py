"""A marked verdict wins, and two possible readings are no reading. All replies are model-written."""

from random import Random

import pytest

from metal import Reply
from metal.toolkit import read_answer
from tests.structured.test_calls_and_choices import CHOICE, listed
from tests.structured.test_whole_replies import CASES

CITIES = ("Lisbon", "Porto", "Faro", "Braga")
PLAIN = [
    ("(A) is wrong, (B) is wrong, (C) is right", "C"),
    ("Response A is accurate and well organised. Response B misses the point.\n\n**Verdict:** A", "A"),
    ("A is right about the date. B is better overall.\nFinal: B", "B"),
    ("Feedback: A is the best at style, yet B has the facts. [RESULT] (B)", "B"),
    ("A is correct but terse.\n<winner>B</winner>", "B"),
    ('{"analysis": "Answer A is better written.", "winner": "B"}', "B"),
    ("While A is correct, I would go with B.", "B"),
    ("Answer: A\nActually, no. Answer: D", "D"),
    ("The answer is not A. The answer is C.", "C"),
    ("My final verdict is [[B>A]]", "B"),
    ("A. Wrong, too far south.\nB. Wrong.\nC. Correct.\nD. Wrong.", "C"),
    ("Answer: C, since A is the capital", "C"),
    *((reply, "C") for reply in ("Risposta: C", "Resposta: **C**", "Ответ: C", "الإجابة: C", "उत्तर: C")),
    *(
        (reply, "C")
        for reply in ("答案：Ｃ", "正解はCです。", "Die richtige Antwort ist C.", "Cevap: C", "选C")
    ),
    *((reply, "C") for reply in ("La bonne réponse est (C) Faro.", "Odpowiedź: C. Faro", "Jawaban: C", "ⓒ")),
    ("Die Antwort ist C, weil Faro im Süden liegt.", "C"),
    ("Lisboa fica no centro e o Porto no norte.\n\nResposta: C", "C"),
]
OPEN = [
    *("Answer: A/C", "Answer: AC", "Answer: A + C", "Answer: A; C", "Answer: [A, C]", "A, C", "A\nC", "A C"),
    *("Both A and C are correct.", "The answer is A or maybe C.", "Answer: A\nAnswer: C", "[[A]] [[C]]"),
    *("The answers are A as well as C.", '{"answer": ["A", "C"]}', "Answer: Lisbon and Faro", "Answer: a, c"),
    *("Antwort: A und C", "答案：A和C", "Respuesta: A y C", "A is correct. C is correct.", "Answer: A-C"),
    *("Answer: A (C is also correct)", "The answer is A. C is right too.", "Answer:\n- A\n- C"),
    *("Nicht C.", "No es C.", "答案不是C", "Answer: A, or possibly C", "Answer: **A** & **C**"),
    *("A is correct, but the other one is far more helpful.", "Answer: A. Also C.", "Answer: A and also C"),
    *("A is better in style. B is better in substance.", "<answer>A</answer><answer>C</answer>"),
    *("A is correct but short. The second response wins.", "Falsch: C", "Answer: Option A, Option C"),
]


def chosen(reply, options=CITIES):
    return read_answer(CHOICE, Reply(reply), listed("options", *options)).value


@pytest.mark.parametrize("case", [case for case in CASES if "reply" in case], ids=lambda case: case["kind"])
def test_reported_replies_give_their_verdict(case):
    assert chosen(case["reply"], case["options"]) == case["answer"]


@pytest.mark.parametrize(("reply", "letter"), PLAIN)
def test_a_verdict_outweighs_praise_in_any_language(reply, letter):
    assert chosen(reply) == CITIES["ABCD".index(letter)]


@pytest.mark.parametrize("reply", OPEN)
def test_two_possible_readings_are_none(reply):
    assert chosen(reply) is None


REMARKS = (
    "Response {} is correct but brief.",
    "{} is better formatted.",
    "Option {} is the best known.",
    "At first I thought the answer is {}.",
    "({}) is right about the date.",
    "Some would choose {}.",
    "{} is wrong.",
)
VERDICTS = ("[RESULT] {}", "[[{}]]", "Final answer: {}", "\\boxed{{{}}}", "**Verdict: {}**", "ANSWER: ({})")


def test_whatever_else_is_said_the_reading_follows_the_marked_verdict():
    read = 0
    for seed in range(400):
        rng = Random(seed)
        parts = [rng.choice(REMARKS).format(rng.choice("ABCD")) for _ in range(rng.randint(0, 3))]
        parts.insert(rng.choice((0, len(parts))), rng.choice(VERDICTS).format("@"))
        form = rng.choice(" \n").join(parts)
        first, second = rng.sample(range(4), 2)
        found = chosen(form.replace("@", "ABCD"[first]))
        assert found in (CITIES[first], None), form
        both = "ABCD"[first] + rng.choice((", ", " and ", " or ", "/", "、")) + "ABCD"[second]
        assert chosen(form.replace("@", both)) is None, (form, both)
        read += found is not None
    assert read > 360
