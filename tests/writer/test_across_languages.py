"""`translate:CODE` and `--equivalent`."""

import re

import pytest

import metal
from metal.planning.kept_facts import lost_in_translation
from tests.support.files import read_rows

# Model-written.
FORMS = {
    "en": "I would like to return order {}, because the lamp is broken.",
    "de": "Ich möchte die Bestellung {} zurückgeben, weil die Lampe kaputt ist.",
    "zh": "灯坏了，所以我想退回订单{}。",
}
RETURNED = "I want to return order {}, as the lamp is broken."
TASK = metal.Task("returns", "Approve or deny?\n{text}", labels={"approve": (), "deny": ()}, role="asker")
ORDERS = range(100, 120)


def number(text):
    return int(re.search(r"\d+", text)[0])


def sound(text):
    return "approve" if number(text) % 2 else "deny"


def denies_germans(text):
    return "deny" if "Lampe" in text else sound(text)


def translator(prompt):
    instruction, _, text = prompt.partition("\n")
    forms = {"German": FORMS["de"], "Chinese": FORMS["zh"], "English": RETURNED}
    return next(form for name, form in forms.items() if f"into {name}." in instruction).format(number(text))


def translated(model, writer=translator, perturb="translate:de,translate:zh", judge="entailment", **more):
    texts = [FORMS["en"].format(order) for order in ORDERS]
    return metal.run(TASK, model, texts, perturb=perturb, writer=writer, judge=lambda text: judge, **more)


def test_each_language_has_a_row_and_only_the_broken_one_is_blamed():
    summary = translated(denies_germans).summary.set_index("perturbation")
    assert summary.violated.to_dict() == {"translate:de": 10, "translate:zh": 0}
    assert summary.conclusion["translate:de"] == "fault"
    assert translated(sound).summary.held.sum() == 40


def test_translations_are_reported_by_language_unasked():
    result = translated(denies_germans, perturb="typo,translate:de,translate:zh")
    slices = [
        (row["value"], row["perturbation"], row["violated"])
        for row in read_rows(result.folder / "slices.csv")
    ]
    assert slices == [("de", "translate:de", "10"), ("en", "typo", "0"), ("zh", "translate:zh", "0")]


def test_the_round_trip_takes_the_blame_for_what_any_rewording_breaks():
    row = translated(lambda text: sound(text) if "would like" in text else "deny").summary.iloc[0]
    assert row.control == row.rate == 0.5
    assert row.conclusion != "fault"


def test_a_translation_whose_round_trip_means_something_else_is_skipped():
    assert set(translated(sound, judge="neutral").verdicts.reason) == {"edit-changed-meaning"}


def test_a_gate_runs_the_translation_that_it_names():
    result = translated(denies_germans, perturb="typo", gates={"translate:de": 0.1})
    assert (set(result.summary.perturbation), result.exit_code) == ({"typo", "translate:de"}, 1)


@pytest.mark.parametrize(
    ("text", "into", "reason"),
    [
        ("Bitte senden Sie 1.250,50 Euro an Ingrid Voss in München.", "de", None),
        ("Veuillez envoyer 1 250,50 euros à Ingrid Voss à Munich.", "fr", None),
        ("يرجى إرسال ١٢٥٠٫٥٠ يورو إلى إنغريد فوس في ميونخ.", "ar", None),
        ("请给慕尼黑的英格丽·沃斯汇1250.50欧元。", "zh", None),
        ("Bitte senden Sie 1.250 Euro an Ingrid Voss in München.", "de", "edit-changed-number"),
        ("Bitte senden Sie 1.250,50 Euro an die Kundin in München.", "de", "edit-lost-name"),
        ("Veuillez envoyer 1 250,50 euros à Ingrid Voss à Munich.", "de", "edit-not-translated"),
        ("Kindly transfer 1,250.50 euros to Ingrid Voss in Munich.", "de", "edit-not-translated"),
    ],
)
def test_a_translation_keeps_numbers_and_names(text, into, reason):
    assert (
        lost_in_translation("Please send 1,250.50 euros to Ingrid Voss in Munich.", text, "en", into)
        == reason
    )


@pytest.mark.parametrize("name", ["translate", "translate:german", "translate:xx"])
def test_translate_needs_a_code(name):
    with pytest.raises(metal.MetalError, match="as in translate:de"):
        translated(sound, perturb=name)


def parallel():
    return [
        {"case": order, "lang": code, "text": form.format(order)}
        for code, form in FORMS.items()
        for order in ORDERS
    ]


def test_own_translations_are_compared_with_the_first_row_and_each_is_asked_once():
    asked = []

    def model(text):
        asked.append(text)
        return denies_germans(text)

    result = metal.run(TASK, model, parallel(), equivalent="case", noise_repeats=0, no_controls=True)
    assert result.summary[["perturbation", "held", "violated", "skipped"]].values.tolist() == [
        ["equivalent", 30, 10, 0]
    ]
    broken = read_rows(result.folder / "violations.csv")
    assert {(row["input"], row["perturbed_input"]) for row in broken} == {
        (FORMS["en"].format(order), FORMS["de"].format(order)) for order in ORDERS if order % 2
    }
    assert {asked.count(FORMS["zh"].format(order)) for order in ORDERS} == {1}


@pytest.mark.parametrize("columns", [("case", "lang", "text"), ("case", "text")])
def test_equivalent_rows_are_reported_by_language_unasked(columns):
    rows = [{name: row[name] for name in columns} for row in parallel()]
    result = metal.run(TASK, denies_germans, rows, equivalent="case")
    slices = [row for row in read_rows(result.folder / "slices.csv") if row["perturbation"] == "equivalent"]
    assert {row["value"]: row["violated"] for row in slices if row["rate"]} == {"de": "10", "zh": "0"}


def test_a_sound_model_passes_and_a_row_without_a_partner_is_counted():
    rows = [*parallel(), {"case": "", "lang": "en", "text": FORMS["en"].format(7)}]
    result = metal.run(TASK, sound, rows, equivalent="case")
    assert result.summary[["held", "violated", "skipped"]].values.tolist() == [[40, 0, 1]]


def test_equivalent_needs_a_column_with_a_shared_value():
    with pytest.raises(metal.MetalError, match="needs --equivalent COLUMN"):
        metal.run(TASK, sound, parallel(), perturb="equivalent")
    with pytest.raises(metal.MetalError, match="no two of the 20 rows"):
        metal.run(TASK, sound, parallel()[:20], equivalent="case")
