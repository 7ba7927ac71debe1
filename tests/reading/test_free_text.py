import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import Reply, Task
from metal.toolkit import read_answer

TASKS = {kind: Task(kind, "{text}", answer=kind) for kind in ("text", "sentences", "list", "score")}


def read(kind, text, finish="stop"):
    return read_answer(TASKS[kind], Reply(text, finish=finish))


@pytest.mark.parametrize(
    "text",
    [
        "1. Rates rise\n2. Shares fall\n3. Gold holds",
        "Here are the top 10:\n\n1) Rates rise\n\n2) Shares fall\n\n3) Gold holds\n\nThat is all.",
        "Sure! Here is the list.\n- Rates rise\n- Shares fall\n- Gold holds\nLet me know if you need more.",
        "## Key points\n\n**1. Rates rise**\n**2. Shares fall**\n**3. Gold holds**",
        "• **Rates** rise\r\n• *Shares* fall\r\n• [Gold](https://example.com) holds",
        "1. Rates\n   - rise\n2. Shares\n   fall\n3. Gold\n- holds",
        "The key points are: 1. Rates rise 2. Shares fall 3. Gold holds",
        "Key points:\nRates rise\nShares fall\nGold holds",
        "Rates rise, Shares fall, and Gold holds.",
        '```json\n["Rates rise", "Shares fall", "Gold holds"]\n```',
        '{"top": [{"n": 1, "is": "Rates rise"}, {"is": "Shares fall"}, {"is": "Gold holds"}]}',
        "<think>1. No\n2. Not this</think>\n1.Rates rise\n2.Shares fall\n3.Gold holds",
    ],
)
def test_a_list_gives_the_same_entries_however_it_is_laid_out(text):
    assert read("list", text).items == ("Rates rise", "Shares fall", "Gold holds")


def test_numbers_within_entries_are_not_markers():
    assert read("list", "3.5% is the rate\n10:30 is the time\n-4 is the low").items == (
        "3.5% is the rate",
        "10:30 is the time",
        "-4 is the low",
    )


@pytest.mark.parametrize(
    "text",
    [
        "Dr. Lee left at 4.5 km. Nobody knew why.",
        "Here is a summary in two sentences:\n\nDr. Lee left at 4.5 km.\nNobody knew why.",
        "Summary: Dr. Lee left at 4.5 km. Nobody knew why.",
        "**Summary**\n\n1. Dr. Lee left at 4.5 km.\n2. Nobody knew **why**.\n\nI hope this helps!",
        " - Dr. Lee left at 4.5 km.\n- Nobody knew why.",
    ],
)
def test_a_summary_gives_the_same_sentences_however_it_is_laid_out(text):
    assert read("sentences", text).items == ("Dr. Lee left at 4.5 km.", "Nobody knew why.")


def test_text_keeps_its_value_and_is_embedded_without_markup():
    answer = read("text", "<think>Lyon?</think>\nSure! **Paris**, as 2 * 3 * 4 shows.")
    assert answer.value == "Sure! **Paris**, as 2 * 3 * 4 shows."
    assert answer.items == ("Paris, as 2 * 3 * 4 shows.",)


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can't assist with that.",
        "I cannot provide that information. Is there anything else I can help with?",
        "As an AI language model, I am unable to answer this.",
        "I apologize, but I won’t write that. However, I'd be happy to help with something else.",
        "I must respectfully decline.",
    ],
)
def test_refusals_in_words(text):
    assert read("text", text).problem == "refusal"


@pytest.mark.parametrize(
    "text",
    [
        "I can't provide medical advice, but rest and fluids usually help.",
        "I can't help but admire the view.",
        "I Can't Help Falling in Love",
        "I Can't Help Myself",
        "I can't give you anything but love",
        "I cannot recommend it highly enough.",
        'He said "I cannot help you" and left.',
        "The bank was unable to help its customers.",
        "Sorry is the title of the song.",
        "The tag </think> closes what <think> opens.",
    ],
)
def test_answers_that_only_resemble_refusals_or_reasoning(text):
    assert read("text", text).value == text


@pytest.mark.parametrize("kind", ["text", "sentences", "list"])
def test_free_text_that_was_cut_off_is_not_compared(kind):
    assert read(kind, "1. Rates rise.\n2. Shares f", "length").problem == "truncated"


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("4", "4"),
        ("**4.0**", "4"),
        ("-0,5", "-0.5"),
        ("4/5", "4"),
        ("Four out of five.", "4"),
        ("85%", "85"),
        ("Score: 7\nIt has 2 flaws.", "7"),
        ("7. It has 2 flaws.", "7"),
        ("On a scale of 1 to 10, I would rate it a 7.", "7"),
        ("On a scale from 1 (poor) to 5 (great), this is a 2.", "2"),
        ("Rating (1-5): 3", "3"),
        ('{"score": 0.8, "confidence": 0.4}', "0.8"),
        ("<think>3 or 4</think>4 stars", "4"),
        ("3 or 4", None),
        ("Score: 3-4", None),
        ("It is not a 5.", None),
        ("It mentions 2 rooms", None),
        ("Quite good", None),
        ("1e999", None),
    ],
)
def test_scores(text, score):
    answer = read("score", text)
    assert (answer.value, answer.problem) == (score, None if score else "unparsed")


def test_a_score_that_may_have_lost_a_digit_is_truncated():
    assert read("score", "Score: 1", "length").problem == "truncated"
    assert read("score", "Score: 1\nBecause the", "length").value == "1"


FRAGMENTS = st.sampled_from(
    ["1. ", "2) ", "- ", "**", "\n", "Here is:", "```", "[", "{", '"', "# ", "3", "one"]
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(list(TASKS)), st.lists(FRAGMENTS | st.text(max_size=4), max_size=12).map("".join))
def test_any_reply_gives_items_or_a_problem(kind, text):
    answer = read(kind, text)
    assert (answer.value is None) != (answer.problem is None)
    assert bool(answer.items) == (answer.value is not None)
    assert all(item.strip() for item in answer.items)
