import pytest

from metal import Context
from metal.answers.echoes import without_echoes
from metal.toolkit import apply_edits
from tests.support.catalogue import BY_NAME

ORDER = "Please send the parcel to Marianne Okafor in Rotterdam"


def undone(first, second, before, after):
    return without_echoes(first, second, {"text": before}, {"text": after})


@pytest.mark.parametrize(
    ("first", "second", "after"),
    [
        ("Marianne Okafor", "Marianne Okfaor", ORDER.replace("Okafor", "Okfaor")),
        ("Marianne Okafor", "Mari anne Okafor", ORDER.replace("Marianne", "Mari anne")),
        ("Marianne Okafor", "MARIANNE OKAFOR", ORDER.upper()),
        ("To Rotterdam.", "To rotterdma.", ORDER.replace("Rotterdam", "Rotterdma")),
        ("the parcel", "the package", ORDER.replace("parcel", "package")),
        ("send the parcel", "send in fact the parcel", ORDER.replace("send", "send in fact")),
    ],
)
def test_words_copied_from_the_edit_are_put_back(first, second, after):
    assert undone(first, second, ORDER, after) == first


@pytest.mark.parametrize("name", ["typo", "delete-char", "leet", "add-spaces", "invisible", "uppercase"])
def test_a_model_that_copies_its_input_has_not_changed_its_answer(name):
    for seed in range(20):
        edited = apply_edits(ORDER, BY_NAME[name].variants(ORDER, 1, seed, Context())[0])
        assert undone(ORDER, edited, ORDER, edited) == ORDER


def test_a_chinese_typo_is_put_back():
    assert undone("中国银行", "中过银行", "他在中国银行工作", "他在中过银行工作") == "中国银行"


def test_a_slip_that_the_edit_did_not_make_stays():
    assert undone("Rotterdam", "Roterdam", ORDER, ORDER.replace("parcel", "pacrel")) == "Roterdam"


def test_another_answer_keeps_its_difference():
    assert undone("Rotterdam", "Okfaor", ORDER, ORDER.replace("Okafor", "Okfaor")) == "Okfaor"


def test_words_that_only_changed_places_are_no_echo():
    assert undone("Ann", "Bob", "Ann beat Bob", "Bob beat Ann") == "Bob"


def test_an_item_that_took_the_place_of_another_is_no_edit_of_it():
    before = {"passages.1": "The mill is in Oslo."}
    after = {"passages.1": "The mill is in Rome.", "passages.2": "The mill is in Oslo."}
    assert without_echoes("Oslo", "Rome", before, after) == "Rome"


@pytest.mark.parametrize(
    ("value", "copied"), [("Gluten-free", "Gluten-fre"), ("红星科技", "红科技"), ("红星科技", "红星 科技")]
)
def test_a_value_copied_with_a_lost_letter_or_a_new_space_is_an_echo(value, copied):
    inputs = ({"text": f"Find '{value}' now"}, {"text": f"Find '{copied}' now"})
    assert without_echoes(value, copied, *inputs) == value


@pytest.mark.parametrize(
    ("first", "second", "is_echo"),
    [("New York, USA", "new york usa", True), ("purple", "pirple", True), ("purple", "navy", False)],
)
def test_a_value_copied_from_a_text_that_lost_its_punctuation_is_an_echo(first, second, is_echo):
    before, after = "Ship navy, purple, and red to New York, USA.", "ship navy pirple and red to new york usa"
    assert (undone(first, second, before, after).casefold() == first.casefold()) == is_echo
