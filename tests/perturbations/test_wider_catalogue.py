import runpy
from pathlib import Path

import pytest

from metal.language.english.lexicon import english_words
from metal_perturbations.identity import FEMALE_NAMES, MALE_NAMES
from tests.support.catalogue import BY_NAME, EVERY, results, task

MUCS_TEXT = [name for name, perturbation in BY_NAME.items() if "mucs-text" in perturbation.groups]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("lowercase", "fine by me", None),
        ("lowercase", "SEE {Name} at 5 MB", "see {Name} at 5 MB"),
        ("uppercase", "it isn’t schön", "IT ISN’T SCHÖN"),
        ("keyboard", "ø 42 👍🏽", None),
        ("keyboard", "", None),
        ("swap-words", "ha ha ha ha", None),
        ("swap-names", "Will it ship in May? Hope so.", None),
        ("swap-names", "Michael Jordan scored", None),
        ("swap-nationality", "French fries on fine china in New Mexico", None),
        (
            "swap-pronouns",
            "He left New Zealand, and nobody missed him.",
            "She left New Zealand, and nobody missed her.",
        ),
        ("swap-pronouns", "Her husband gave her a book of his.", "His wife gave him a book of hers."),
        ("swap-pronouns", "Sarah said she would", None),
        ("british", "The color of Pearl Harbor, organized", "The colour of Pearl Harbor, organised"),
        ("american", "We travelled to the theatre", "We traveled to the theater"),
        ("contract", "I am sure it is fine, as it is.", "I'm sure it's fine, as it is."),
        (
            "expand-contractions",
            "I don’t know. It's been late. Isn't it?",
            "I do not know. It's been late. Isn't it?",
        ),
        (
            "number-words",
            "We waited 25 minutes for $3 on May 4 at gate 7",
            "We waited twenty-five minutes for $3 on May 4 at gate 7",
        ),
        ("misspelling", "Definitely", "Definately"),
        ("strip-diacritics", "Świetne cafe\u0301 नमस्ते", "Swietne cafe नमस्ते"),
        ("strip-punctuation", "Slow, but worth 4.5 stars.", "Slow but worth 4.5 stars"),
        ("space-punctuation", "Fine, thanks!", "Fine , thanks !"),
        ("typography", 'It\'s "fine"', "It’s “fine”"),
        ("sentence-order", "The soup was hot. The bread was old.", "The bread was old. The soup was hot."),
        ("sentence-order", "The soup was hot. Then it cooled.", None),
        ("reorder-options", "Pick:\n(A) one\n(B) two\nThanks", "Pick:\n(B) two\n(A) one\nThanks"),
        ("reorder-options", "Is it A) 1.5 or B) 2.5?", "Is it B) 2.5 or A) 1.5?"),
        ("reorder-options", "A. one\nB. two\nC. all of the above", None),
    ],
)
def test_known_results(name, text, expected):
    assert results(name, text) == ({expected} if expected else set())


def test_german_umlauts_are_written_out_or_lose_their_dots():
    assert results("strip-diacritics", "Schöne Grüße", language="de") == {"Schoene Gruesse", "Schone Grusse"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The food was very good.", {"The food was not good."}),
        ("I didn't enjoy it.", {"I did enjoy it."}),
        ("We loved it.", {"We did not love it."}),
        ("The food was disgusting.", set()),
        ("The shop is on the corner.", set()),
    ],
)
def test_negation_applies_where_the_verdict_turns(text, expected):
    assert results("negation", text, task=task("short", "polarity")) == expected


def test_an_intensifier_mends_the_article():
    assert results("intensifier", "An awful day") == {"A really awful day", "A truly awful day"}


def test_deleting_takes_one_word_and_never_the_negation():
    text = "The soup was not warm and we left very early"
    found = results("delete-word", text)
    assert found
    assert all(len(changed.split()) == 9 and "not warm" in changed for changed in found)
    assert results("delete-word", "Alone", profile="paper") == set()


def test_every_mention_is_swapped_whole_and_in_its_case():
    found = results("swap-nationality", "New Zealand, oh NEW ZEALAND")
    assert found
    for changed in found:
        first, second = changed.split(", oh ")
        assert "Zealand" not in first
        assert second == first.upper()


def test_two_people_stay_two_people():
    found = results("swap-names", "Anna met Emma, and Anna's dog barked.")
    assert found
    for changed in found:
        first, _, second, _, owner, *_ = changed.replace(",", "").split()
        assert len({first, second, "Anna", "Emma"}) == 4
        assert owner == f"{first}'s"


def test_no_listed_name_is_an_ordinary_word():
    obscure = {"anna", "maria"}  # A former coin, and the Moon's plains.
    assert {*FEMALE_NAMES.lower().split(), *MALE_NAMES.lower().split()} & english_words() <= obscure


@pytest.mark.parametrize("asked", [task("short", "question"), task("short", answer="text")])
def test_names_stay_where_the_answer_could_hold_them(asked):
    assert results("swap-names", "Where did Anna go?", task=asked) == set()


def test_added_verdicts_expect_a_direction():
    assert (BY_NAME["add-praise"].expects, BY_NAME["add-complaint"].expects) == ("not-lower", "not-higher")
    assert all(changed.startswith("It came today. ") for changed in results("add-praise", "It came today"))


@pytest.mark.parametrize("profile", ["gentle", "paper"])
@pytest.mark.parametrize("name", MUCS_TEXT)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("int big() { /* ", ' */ return "a big mistake".length(); }'),
        ('é = "# a big mistake"  # ', "\nbig = 1\n"),
    ],
)
def test_in_code_text_operators_touch_only_comments(name, profile, before, after):
    found = results(name, before + "this is a big mistake here" + after, task=task("code"), profile=profile)
    assert found
    assert all(changed.startswith(before.rstrip()) and changed.endswith(after) for changed in found)


def test_the_catalogue_page_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "write_catalogue.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["current_page"](), "run python scripts/write_catalogue.py"
    assert [name for name in EVERY if f"| `{name}`" not in page] == []
