import pytest

from metal.toolkit import guess_language


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The soup was not warm and we left early.", "en"),
        ("They wrote 很好吃 on the wall of the shop.", "en"),
        ("My favorite café serves crème brûlée.", "en"),
        ("Die Suppe war nicht warm und wir sind früh gegangen.", "de"),
        ("Wer ist der Vorsitzende?", "de"),
        ("La soupe était froide et nous sommes partis.", "fr"),
        ("La sopa estaba muy fría y el servicio fue lento.", "es"),
        ("A sopa não estava muito boa, mas o pão sim.", "pt"),
        ("Il servizio è molto lento e la zuppa era fredda.", "it"),
        ("De soep was niet warm en het brood ook niet.", "nl"),
        ("这家店的面很好吃", "zh"),
        ("IPCC 现任主席是谁？", "zh"),
        ("電池が長持ちする", "ja"),
        ("배터리가 오래 갑니다", "ko"),
        ("Суп был холодный", "ru"),
        ("Їжа була смачною", "uk"),
        ("الحساء كان باردا", "ar"),
        ("सूप बहुत ठंडा था और हम चले गए", "hi"),
    ],
)
def test_a_clear_text_gets_its_language(text, language):
    assert guess_language(text) == language


@pytest.mark.parametrize(
    "text",
    [
        "",
        "👍🏽 42",
        "Meh.",
        "lol ya im so ded rn",
        "Die Hard was a con",
        "Oscar de la Hoya vs El Toro in Los Angeles",
        "ooh la la de da",
        "gg ez ¯\\_(ツ)_/¯",
        "Grеаt рhоnе",
        "α = β",
        "Rio de Janeiro",
        "Leonardo da Vinci",
        "int y = x + un * de;",
    ],
)
def test_short_slangy_or_borrowing_english_is_never_called_something_else(text):
    assert guess_language(text) in (None, "en")
