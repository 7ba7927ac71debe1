"""The default judge outside English. The texts are model-written and model-labelled."""

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal.judges.nli_judge import DEFAULT_NLI_MODEL, MULTILINGUAL_MODEL, NliJudge
from metal.language.numbers import amounts_in, with_english_numbers
from metal.plugin_host import judges
from metal.toolkit import Session, Texts

# A reply, the same in other words, and its opposite.
REFUNDS = {
    "de": (
        "Sie können die Ware zurückgeben.",
        "Eine Rückgabe der Ware ist möglich.",
        "Sie können die Ware nicht zurückgeben.",
    ),
    "fr": (
        "Vous pouvez retourner cet article.",
        "Il est possible de retourner cet article.",
        "Vous ne pouvez pas retourner cet article.",
    ),
    "es": (
        "Puede devolver el producto.",
        "Es posible devolver el producto.",
        "No puede devolver el producto.",
    ),
    "pt": (
        "Você pode devolver o produto.",
        "É possível devolver o produto.",
        "Você não pode devolver o produto.",
    ),
    "it": (
        "Può restituire il prodotto.",
        "È possibile restituire il prodotto.",
        "Non può restituire il prodotto.",
    ),
    "zh": ("您可以退回这件商品。", "这件商品是可以退货的。", "您不能退回这件商品。"),
    "ja": ("この商品は返品できます。", "こちらの商品は返品が可能です。", "この商品は返品できません。"),
    "ar": ("يمكنك إرجاع المنتج.", "من الممكن إرجاع المنتج.", "لا يمكنك إرجاع المنتج."),
    "hi": ("आप यह सामान लौटा सकते हैं।", "यह सामान लौटाया जा सकता है।", "आप यह सामान नहीं लौटा सकते।"),
    "ru": ("Вы можете вернуть товар.", "Товар можно вернуть.", "Вы не можете вернуть товар."),
}
ENGLISH = "You can return the product."
GERMAN = "Sie können die Ware innerhalb der Frist zurückgeben."


class Agreeing:
    multilingual = True

    def score(self, pairs):
        return enumerate([(0.999, 0.0001)] * len(pairs))


@pytest.fixture
def judge():
    with Session(task="qa", quiet=True) as session:
        yield session.judge


@pytest.mark.model
def test_in_each_language_other_words_hold_and_a_negation_does_not(judge):
    pairs = [Texts(first, second) for first, *others in REFUNDS.values() for second in others]
    assert [found.verdict for found in judge.compare(pairs)] == ["held", "violated"] * len(REFUNDS)


@pytest.mark.model
def test_a_reply_is_compared_with_one_in_another_language(judge):
    pairs = [
        Texts(ENGLISH, REFUNDS[language][index], languages=("en", language))
        for language in ("de", "zh", "ar")
        for index in (0, 2)
    ]
    assert [found.verdict for found in judge.compare(pairs)] == ["held", "violated"] * 3


@pytest.mark.model
def test_long_replies_in_two_languages_are_compared_by_their_claims(judge):
    english = "The deposit is **€1,500**. You can pay it in instalments. It is returned when you leave."
    german = "Die Kaution beträgt **{} €**.\n\nSie ist vor dem Einzug fällig. Der Vermieter legt sie an."
    same, other = judge.compare([Texts(english, german.format(sum_)) for sum_ in ("1.500", "2.500")])
    assert (same.verdict, other.reason) == ("held", "number-changed")
    assert "2.500 €" in other.detail


def test_each_pair_goes_to_the_model_for_its_language():
    loaded = []
    judge = NliJudge(None, lambda name: loaded.append(name) or Agreeing())
    judge.compare([Texts(ENGLISH, "The product may be sent back.")])
    judge.entailment([("positive", "It is good.")])
    assert loaded == [DEFAULT_NLI_MODEL]
    judge.entailment([("肯定的", "It is good.")])
    assert loaded == [DEFAULT_NLI_MODEL, MULTILINGUAL_MODEL]


def test_without_the_multilingual_model_its_pairs_are_skipped_and_not_judged_in_english():
    def english_only(name):
        if name == MULTILINGUAL_MODEL:
            raise metal.MetalError("No network.")
        return Agreeing()

    judge = NliJudge(None, english_only)
    found = judge.compare([Texts(*REFUNDS["de"][:2]), Texts(ENGLISH, "You can return this product now.")])
    assert [each.reason for each in found] == ["judge-unavailable", ""]
    assert "No network." in judge.facts()["warnings"][0]


@pytest.mark.parametrize(
    ("language", "first", "second"),
    [("de", "Ja, das geht.", "Nein, das geht."), ("ru", "Да.", "Нет."), ("ja", "はい。", "いいえ。")],
)
def test_yes_against_no_needs_no_model(language, first, second):
    [found] = NliJudge(None, None).compare([Texts(first, second, languages=(language, language))])
    assert found.reason == "yes-no-changed"


@pytest.mark.parametrize(
    ("asked", "edited", "reason"),
    [
        (None, "Please: can I return the product?", "language-changed"),
        ("en", "May I send the product back?", "language-changed"),
        ("fr", "Puis-je retourner le produit ?", "language-changed"),
        ("de", "Rückgabe?", ""),
        (None, "Kann ich die Ware noch zurückgeben?", ""),
    ],
)
def test_a_switch_of_language_is_a_violation_unless_the_edit_brought_it(monkeypatch, asked, edited, reason):
    monkeypatch.setattr(judges, "_load_nli_model", lambda name: Agreeing())
    original = "Can I return the product?"

    @metal.perturbation(scope="input")
    def edit(texts, rng):
        note = {"@note.language": [metal.Edit(0, 0, asked)]} if asked else {}
        return metal.Change({"text": [metal.Edit(0, len(original), edited)], **note})

    task = metal.Task("support", "{text}", answer="text")
    result = metal.run(
        task,
        lambda text: ENGLISH if text == original else GERMAN,
        [original],
        perturb=edit,
        no_controls=True,
        quiet=True,
    )
    assert result.verdicts["reason"].fillna("").tolist() == [reason]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "1.500,50 €", "1500.50 €"),
        ("de", "2 Wochen", "2 weeks"),
        ("de", "3,5 Millionen", "3500000"),
        ("de", "am 03.10.2024", "am 03.10.2024"),
        ("fr", "1 200,5", "1200.5"),
        ("zh", "3万", "30000"),
        ("hi", "2 लाख", "200000"),
        ("ar", "١٢٫٥", "12.5"),
        ("xx", "1.500", "1.500"),
    ],
)
def test_numbers_are_read_by_their_locale(language, text, expected):
    assert with_english_numbers(text, language) == expected


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(list(REFUNDS)), st.decimals(0, 10**9, places=2))
def test_a_number_as_its_locale_writes_it_is_read_back(language, number):
    [amount] = amounts_in(format_decimal(number, locale=language), language)
    assert set(amount.values) == {float(number)}
