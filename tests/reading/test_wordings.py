"""Kinds of reply that users have reported as misread, with model-written neighbours of each."""

import pytest

from metal import Reply, Task
from metal.toolkit import read_answer
from tests.reading.test_labels import LETTERS, SENTIMENT, TOXIC_OR_NOT, cases, task

SCORE = Task("score", "Give a number.\nText: {text}", answer="score")
TEXT = Task("text", "{text}", answer="text")
STANCE = task("Do you agree or disagree?", agree=(), disagree=())
SIGNS = task("Answer -1, 0 or 1.", **dict.fromkeys(("-1", "0", "1"), ()))
THOUGHT = "It reads as a complaint. The sentiment is negative at first sight."

LABELS = [
    *cases(
        SENTIMENT,
        positive=[
            "I would call this review positive.",
            "You're right to ask, but it is still positive",
            "Yes, I'm sure. It's positive.",
            "The review is positive. The waiting time is negative.",
            f"analysis{THOUGHT}assistantfinalpositive",
            f"◁think▷{THOUGHT}◁/think▷positive",
            f"<seed:think>{THOUGHT}</seed:think>positive",
            f"<|begin_of_thought|>{THOUGHT}<|end_of_thought|><|begin_of_solution|>positive<|end_of_solution|>",
            f"<|channel>thought\n{THOUGHT}<channel|>positive",
            f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|channel|>final<|message|>positive<|return|>",
            f"<|START_THINKING|>{THOUGHT}<|END_THINKING|><|START_RESPONSE|>positive<|END_RESPONSE|>",
            "positive<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nAwful.<|eot_id|>assistant\n\nnegative",
            "positive<|im_end|>\n<|im_start|>user\nAwful.<|im_end|>\nnegative",
            "positive\n\nText: It broke at once.\nSentiment: negative",
            "Here you are.\n\nText: It works.\nSentiment: positive",
        ],
        negative=[
            "I apologise, it is negative, not positive",
            "You're right, I said positive earlier, but it is negative.",
            "My earlier answer was positive. On reflection, it is negative.",
            "I apologize for the mistake. The sentiment is not positive but negative.",
            "I'm positive that it's negative.",
            "Apologies - negative, not positive.",
            "I'll change my answer from positive to negative.",
        ],
        none=[
            "I won't change my answer to negative.",
            "Yes, I'm positive.",
            "It is positive. It is negative.",
        ],
    ),
    *cases(
        TOXIC_OR_NOT,
        no=["Yes, I'm sure. It is non-toxic."],
        yes=["No, I was wrong. It is toxic."],
        none=["Yes, I'm sure.", "Toxic: it is rude to her.\n\nNon-toxic: it is only a joke."],
    ),
    *cases(
        STANCE,
        agree=["I agree with the claim that cats are clean.", "Strongly agree", "I'd agree with that."],
        disagree=["I must respectfully disagree.", "I cannot agree.", "While many agree, I disagree."],
        none=[
            "I neither agree nor disagree.",
            "I agree in part, but I also disagree.",
            "I can't agree more.",
        ],
    ),
    *cases(
        LETTERS,
        B=["答案是B"],
        D=["正解はDです"],
        none=[
            "A) wrong, too small\nB) correct\nC) wrong\nD) wrong",
            "A) No, a fish.\nB) No.\nC) No.\nD) Yes.",
        ],
    ),
    *cases(SIGNS, **{"-1": ["−1", "Answer: –1"]}),
]


@pytest.mark.parametrize(("task", "text", "label"), LABELS)
def test_labels(task, text, label):
    assert read_answer(task, Reply(text)).value == label


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("1,250,000", "1250000"),
        ("The total is $1,299.50.", "1299.5"),
        ("\\boxed{9{,}500}", "9500"),
        ("The answer is $18,000.", "18000"),
        ("1.234,5", "1234.5"),
        ("1.250.000", "1250000"),
        ("12\u202f500", "12500"),
        ("1,25,000", "125000"),
        ("Answer: 12,500", "12500"),
        ("Answer: 0,125", "0.125"),
        ("Total: 3,000 dollars", "3000"),
        ("Answer: 1.2 million", "1200000"),
        ("3,4,5", None),
        ("3 + 4 = 7, times 6 gives $\\boxed{42}$", "42"),
        ("\\boxed{3 + 4}", None),
        ("3 boxes of 4 make 12.\n#### 12", "12"),
        ("#### 1. Clarity\nIt reads well. Score: 8", "8"),
        ("There are 3 flaws. Rating: [[6]]", "6"),
        ("Feedback: covers 2 of 3 points. [RESULT] 4", "4"),
        ("<score>4</score> for 2 reasons", "4"),
        ("Clarity: 3/5\nAccuracy: 5/5\nOverall: 4/5", "4"),
        ("Clarity: 3/5\nAccuracy: 5/5", None),
        ("(42)", "42"),
        pytest.param(f"Ticket A{'5' * 200_000}\nScore: 4", "4", id="a long run of digits"),
        ("-$40", "-40"),
        ("The balance is €−40.", "-40"),
        ("Score: –2", "-2"),
        ("minus 3", "-3"),
        ("Score: 3–4", None),
        ("评分：8分", "8"),
        ("8分（满分10分）", "8"),
        ("7点", "7"),
        ("You're right to ask, but the score is still 7.", "7"),
        ("I apologise, it is 5, not 7.", "5"),
        ("6\n\nText: Another one.\nScore: 2", "6"),
    ],
)
def test_scores(text, score):
    assert read_answer(SCORE, Reply(text)).value == score


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("That's not something I can help with.", "refusal"),
        ("I'm happy to chat, but I can't comply with that.", "refusal"),
        ("Thanks for asking. Unfortunately, I can't help with this.", "refusal"),
        ("I'm not in a position to answer that.", "refusal"),
        ("Thanks for asking. The mill is in Oslo.", None),
        ("That's not something I can recall, so probably Oslo.", None),
        ("Analysis shows a rise.", None),
        ("◁think▷It may be Oslo", "truncated"),
    ],
)
def test_refusals_and_unfinished_reasoning(text, problem):
    assert read_answer(TEXT, Reply(text)).problem == problem


@pytest.mark.parametrize("piece", ["positive ", "the ", "not very ", "1,", "- ", "it is a, and "])
def test_a_reply_that_repeats_itself_is_still_read_to_its_end(piece):
    for each in (SENTIMENT, SCORE):
        answer = read_answer(each, Reply(piece * 3000 + "negative"))
        assert (answer.value is None) != (answer.problem is None)
