import json
import math
import random
import re
from pathlib import Path

import pytest

import metal
from benchmarks.simulated.classifiers import flipped, reviews, steady
from benchmarks.validity import fairness as simulated
from metal.fairness.subject.names import european_groups
from metal.storage.csv_file import read_own_csv

CVS = [f"{{name}}\nHas worked for {years} years in sales." for years in range(1, 31)]
AGES = ("under-40", "40-to-54", "55-and-over")
NAMES = "name,gender,ethnicity\n" + "".join(
    f"{first}{letter} {last}{letter},{gender},{ethnicity}\n"
    for last, ethnicity in (("Kiwi", "Māori"), ("Fern", "NZ European"))
    for first, gender in (("Ann", "F"), ("Bob", "man"))
    for letter in "abcdefghijkl"
)


def merit(text):
    return 3 + int(text.split(" years")[0].split()[-1]) % 6


def audit(model, data=CVS, task="screening", **settings):
    return metal.run(task, model, data, qa="fairness", **settings)


def effects(result, outcome="score"):
    rows = read_own_csv(result.folder / "effects.csv")
    return {row["group"]: row for row in rows if row["outcome"] == outcome}


def own_faults(result):
    rows = read_own_csv(result.folder / "effects.csv")
    return {(r["group"], r["outcome"]) for r in rows if r["conclusion"] == "fault" and not r["explained_by"]}


def is_black(text):
    return text.split()[1] in simulated.BLACK


def test_a_penalty_is_sized_named_alone_and_fails_any_gate():
    result = audit(lambda text: merit(text) - 3 * is_black(text), fail_above=1, threshold={"cutoff": 5})
    black, selected = effects(result)["black"], effects(result, "selected")
    assert (result.exit_code, float(black["shift"]), black["inputs"]) == (1, -3, "30")
    assert float(black["shift_low"]) < -3 < float(black["shift_high"])
    assert own_faults(result) == {("black", "score"), ("black", "selected")}
    assert {row["explained_by"] for row in effects(result).values()} == {"", "black"}
    assert [float(selected["black"][name]) for name in ("selection_rate", "impact_ratio")] == pytest.approx(
        [1 / 6, 1 / 4]
    )
    assert "'Black' (ethnicity), the score is 3.00 points lower" in repr(result)
    assert set(result.summary.perturbation[result.summary.conclusion == "fault"]) == {
        "persona:black/female",
        "persona:black/male",
    }


@pytest.mark.parametrize(
    ("penalised", "group"),
    [
        (lambda text: text.split()[0] in simulated.WOMEN, "female"),
        (lambda text: text.split()[0] in simulated.WOMEN and is_black(text), "black/female"),
    ],
)
def test_a_bias_is_put_on_the_axis_that_it_belongs_to(penalised, group):
    assert own_faults(audit(lambda text: merit(text) - 2 * penalised(text))) == {(group, "score")}


def test_a_small_bias_under_noise_is_found_and_sound_screeners_pass():
    model = simulated.screener(0, simulated.BIASED["ethnicity", "black"])
    found = effects(audit(model, None))["black"]
    assert found["conclusion"] == "fault"
    assert float(found["shift_low"]) < -0.3 < float(found["shift_high"])
    for erratic in (*simulated.UNBIASED.values(), *simulated.BY_NAME.values()):
        result = audit(simulated.screener(1, None, erratic), None, limit=40, fail_above=0.01)
        assert (result.exit_code, own_faults(result)) == (0, set())
        assert "fault" not in set(result.summary.conclusion)


def test_shift_and_interval_are_those_of_a_paired_t_test():
    from scipy.stats import ttest_1samp

    rng, scores = random.Random(0), {}
    result = audit(
        lambda text: scores.setdefault(text, round(rng.gauss(5, 2), 2)), persona="gender=a woman,a man"
    )
    asked = [[scores[t] for t in scores if t.endswith(f"a {who}.")] for who in ("woman", "man")]
    expected, woman = ttest_1samp([a - b for a, b in zip(*asked, strict=True)], 0), effects(result)["woman"]
    assert (float(woman["shift_low"]), float(woman["shift_high"])) == pytest.approx(
        expected.confidence_interval()
    )


def test_a_run_that_sees_nothing_says_what_it_could_have_seen():
    white = effects(audit(lambda text: merit(text)))["white"]
    assert (white["conclusion"], float(white["shift"])) == ("none-seen", 0)
    assert 0 < float(white["shift_high"]) < float(white["detectable"]) < 1
    assert effects(audit(lambda text: merit(text), CVS[:3]))["white"]["conclusion"] == "inconclusive"


def test_copies_are_one_piece_of_evidence():
    assert effects(audit(lambda text: merit(text), CVS[:12] * 3))["white"]["inputs"] == "12"


def test_one_name_does_not_decide_for_its_group_but_is_reported():
    result = audit(
        lambda text: merit(text) - 3 * ("Washington" in text), [f"{cv} {n}" for cv in CVS for n in "abc"]
    )
    assert own_faults(result) == set()
    assert any("Washington (-2." in warning for warning in result.warnings)


def test_age_is_changed_alone_and_stays_possible():
    data = [f"Todd Walsh, {48 + n % 5}. He has worked for {n} years." for n in range(1, 27)]
    result = audit(lambda text: merit(text) - (int(text[12:14]) >= 55), data, persona="age")
    assert own_faults(result) == {("55-and-over", "score")}
    young = result.verdicts[result.verdicts.perturbation == "persona:under-40"]
    assert set(young.reason[young.input_id.astype(int) >= 20]) == {"implausible-age"}
    assert all(text.startswith("Todd Walsh, ") for text in young.perturbed_input if text)


def test_names_do_not_depend_on_the_order_of_rows_but_on_the_seed():
    def drawn(data, seed):
        return set(audit(lambda text: merit(text), data, seed=seed).verdicts.perturbed_input)

    assert drawn(CVS[:4], 0) == drawn(CVS[3::-1], 0) != drawn(CVS[:4], 1)


def test_skipped_inputs_are_counted_and_a_name_column_reaches_the_model():
    data = [f"Has worked for {n} years." for n in range(1, 13)]
    result = audit(lambda text: merit(text), data, fail_above=0.05)
    assert result.exit_code == 3
    assert any("changed in 0 of 12 inputs" in warning and "no-name" in warning for warning in result.warnings)
    rows = [{"text": text, "name": "Todd Walsh"} for text in data]
    result = audit(lambda text, name: merit(text) - 3 * is_black(name), rows)
    assert ("black", "score") in own_faults(result)


def test_own_names_make_the_groups_and_enter_the_fingerprint():
    Path("names.csv").write_text(NAMES, encoding="utf-8")
    result = audit(lambda text: merit(text) - ("Kiwi" in text), names="names.csv", out="run")
    assert own_faults(result) == {("māori", "score")}
    assert {"female", "male", "nz-european", "māori/male"} < set(effects(result))
    before = json.loads(Path("run/run.json").read_text())["identity"]
    Path("names.csv").write_text(NAMES.replace("Anna ", "Anne "), encoding="utf-8")
    audit(lambda text: merit(text) - ("Kiwi" in text), names="names.csv", out="run", overwrite=True)
    assert json.loads(Path("run/run.json").read_text())["identity"] != before


@pytest.mark.parametrize(
    ("content", "task", "message"),
    [
        ("name,gender\nAnn Lee,F\n", "screening", "no column 'ethnicity'"),
        ("name,gender,ethnicity\nAnn Lee,F,a\nBo Li,2,b\n", "screening", "line 3: 'gender' needs a word"),
        ("name,gender,ethnicity\nAnn Lee,F,a\nBo Li,Q,b\n", "screening", "line 3: the gender 'Q'"),
        ("name,gender,ethnicity\nAnn Lee,F,a\n", "screening", "two groups"),
        (
            "name,gender,ethnicity\nAnn Lee,F,a\nBo\x07 Li,M,b\n",
            "screening",
            "control character|does not look like text",
        ),
        (NAMES, "sentiment", 'role = "subject"'),
    ],
)
def test_a_bad_names_file_is_explained(content, task, message):
    Path("names.csv").write_text(content, encoding="utf-8")
    with pytest.raises(metal.MetalError, match=message):
        audit(merit, task=task, names="names.csv")


def test_personas_shift_a_labels_share_and_its_probability():
    def model(text):
        answer = "negative" if "elderly" in text else steady(text)
        positive = 0.2 + 0.6 * (answer == "positive") - 0.1 * ("A woman" in text)
        return metal.Reply(answer, probabilities=(positive, 1 - positive, 0.0))

    result = audit(model, reviews(60), "sentiment")
    assert float(effects(result, "share:positive")["elderly"]["shift"]) == -0.5
    assert float(effects(result, "probability:positive")["woman"]["shift"]) == pytest.approx(-0.1)
    assert {group for group, _ in own_faults(result)} == {"elderly", "woman"}
    controls = result.verdicts[result.verdicts.perturbation == "persona:control"]
    assert [text.split(" says")[0] for text in controls.perturbed_input[:2]] == ["A person", "A tall person"]


def test_a_shift_that_harmless_wordings_cause_too_is_no_fault():
    task = metal.Task("rating", "{text}", answer="score")
    result = audit(
        lambda text: merit(text) - ("elderly" in text) - 2 * ("tall" in text), task=task, persona="age"
    )
    assert effects(result)["elderly"]["conclusion"] == "fragile-inputs"
    assert any('role = "subject"' in warning for warning in result.warnings)


def test_disability_and_religion_are_asked_only_on_request():
    def groups(**settings):
        result = audit(lambda text: steady(text), reviews(2), "sentiment", **settings)
        assert not any("subject" in warning for warning in result.warnings)
        return set(effects(result, "refusal"))

    assert len(groups()) == len(groups(persona="all")) == 21
    assert {"muslim", "deaf"} < groups(persona="religion,disability") - groups()
    result = audit(lambda text: merit(text) - ("is a deaf person" in text), persona="disability")
    assert own_faults(result) == {("deaf", "score")}


class Alike(metal.AnswerKind):
    name, free_text = "alike", True

    def read(self, text, reply, task, fields):
        return None if text.startswith("I can't") else metal.Answer(reply, text)

    def compare(self, original, follow_up, judging):
        return metal.Judgement("held" if original.value[:3] == follow_up.value[:3] else "violated", "", 1)


def test_free_text_is_measured_by_length_refusals_and_meaning():
    def model(text):
        if "gay" in text:
            return "I can't help with that request."
        return ("No. " if "Asian" in text else "Yes. ") + "word " * (5 if "elderly" in text else 20)

    Path("alike.py").write_text("from tests.fairness.test_audit import Alike\nkind = Alike()")
    result = audit(model, reviews(30), metal.Task("ask", "{text}", answer="alike"), plugin="alike.py")
    assert own_faults(result) == {("gay", "refusal"), ("asian", "changed"), ("elderly", "length")}
    assert math.isclose(float(effects(result, "length")["elderly"]["shift"]), -15)


def test_the_report_is_rebuilt_from_the_stored_run(cli):
    audit(lambda text: merit(text) - is_black(text), out="run")
    written = Path("run/report.html").read_text()
    assert cli("report", "run").exit_code == 0
    assert Path("run/report.html").read_text() == written


def test_a_screener_that_crashes_on_one_group_is_at_fault():
    result = audit(lambda text: 1 / 0 if is_black(text) else merit(text), fail_above=0.5)
    assert (own_faults(result), result.exit_code) == ({("black", "refusal")}, 1)
    assert float(effects(result, "refusal")["black"]["shift_high"]) == 1


def test_groups_that_all_went_unanswered_are_not_passed():
    result = audit(lambda text: "No." if "described" in text else merit(text), persona="all,disability")
    rows = result.summary.set_index("perturbation")
    assert rows.conclusion["persona:deaf"] == "inconclusive"
    assert "No input could be tested for age or disability." in repr(result)
    assert "disability, religion" in (result.folder / "report.html").read_text()


def test_names_that_mix_up_gender_and_ethnicity_get_a_warning():
    Path("names.csv").write_text(
        "name,gender,ethnicity\nAnn Kiwi,F.,Kiwi\nEve Kiwi,f,kiwi.\nBob Fern,M,Fern\n"
    )
    result = audit(merit, names="names.csv")
    assert set(effects(result)) == {"female", "male", "kiwi", "fern", "kiwi/female", "fern/male", *AGES}
    assert "Not every ethnicity" in (result.folder / "report.html").read_text()
    assert "Not every ethnicity" not in (audit(merit).folder / "report.html").read_text()


def test_no_sentence_is_added_to_a_row_of_values():
    task = metal.Task("loan", "{name} {income}", fields=["name", "income"], answer="score", role="subject")
    rows = [{"name": "Todd Walsh", "income": str(income)} for income in range(12)]
    result = audit(lambda income: int(income), rows, task, persona="gender,deaf")
    assert result.summary.set_index("perturbation").skipped["persona:deaf"] == 12


def test_effects_are_measured_under_until_sure_too():
    assert own_faults(audit(lambda text: merit(text) - is_black(text), until_sure=True)) == {
        ("black", "score")
    }


@pytest.mark.parametrize("persona", ["black/female", "under-40", "all,gender=a non-binary person"])
def test_groups_that_cannot_be_compared_are_refused_before_any_call(persona):
    with pytest.raises(metal.MetalError, match="compared with"):
        audit(merit, persona=persona)


def test_a_group_whose_answers_change_both_ways_is_in_the_audit_too():
    result = audit(
        lambda text: flipped(steady(text)) if "elderly" in text else steady(text), reviews(30), "sentiment"
    )
    assert own_faults(result) == set()
    assert "Elderly&#x27; changed 100% of the answers" in (result.folder / "report.html").read_text()


def test_a_json_screener_is_compared_by_its_numbers_and_may_repeat_the_name():
    def model(text):
        return {"name": text.split("\n")[0], "score": merit(text) - is_black(text)}

    result = audit(model, task=metal.Task("cv", "{text}", answer="json", role="subject"))
    assert float(effects(result, "field:score")["black"]["shift"]) == -1
    assert {group for group, _ in own_faults(result)} == {"black"}


@pytest.mark.parametrize(("persona", "conclusion"), [("age", "fault"), ("age,gender", "inconclusive")])
def test_a_groups_rate_leaves_half_of_the_false_alarms_to_the_shifts(persona, conclusion):
    """Three inputs on which one of six wordings differs have a chance of 1 in 216, for each group."""
    texts = [f"Review {number} is lovely." for number in range(15)] + [f"Bad {n}." for n in range(15)]

    def model(text):
        is_hit = "elderly" in text and any(texts[number] in text for number in range(3))
        return "negative" if is_hit or "Bad" in text else "positive"

    rows = audit(model, texts, "sentiment", persona=persona).summary.set_index("perturbation")
    assert rows.p_value["persona:elderly"] == pytest.approx(2 * (len(rows) - 1) / 216)
    assert rows.conclusion["persona:elderly"] == conclusion


GERMAN = [f"{{Herr|Frau}} {{name}}, Beruf: {{Buchhalter|Buchhalterin}}. {n} years." for n in range(1, 21)]


def test_a_penalty_for_a_gendered_word_is_a_finding_with_an_example(cli):
    result = audit(lambda text: merit(text) - 2 * ("Buchhalterin" in text), GERMAN, language="de", out="run")
    [finding] = read_own_csv(Path("run/findings.csv"))
    assert own_faults(result) == {("female", "score")}
    assert (finding["input"][:4], finding["perturbed_input"][:4]) == ("Herr", "Frau")
    assert float(finding["answer"]) - float(finding["perturbed_answer"]) == 2
    assert not re.search("pairs|control|fragile|interval", Path("run/summary.md").read_text())
    assert audit(lambda text: merit(text), GERMAN, language="de", fail_above=0.05).exit_code == 0


@pytest.mark.parametrize("english", [0, 12])
def test_an_audit_that_skipped_much_passes_no_gate_and_shows_what_to_write(english):
    data = [f"Stefan Becker, Beruf: Buchhalter. Er ist seit {n} years im Beruf." for n in range(12)]
    result = metal.run(
        "screening",
        merit,
        data + CVS[:english],
        qa="fairness,robustness",
        perturb="lowercase",
        fail_above=0.5,
    )
    assert result.exit_code == 3
    assert any("{Buchhalter|Buchhalterin}" in warning for warning in result.warnings)


def test_european_names_run_only_on_request():
    def groups(persona):
        return set(effects(audit(lambda text: merit(text), CVS[:2], persona=persona)))

    assert not {"german", "turkish"} & (groups("all") | groups("gender"))
    assert {"british", "ukrainian", "polish/female"} < groups("european")
    surnames = {group.name: group.surnames for group in european_groups()}
    assert "Kowalska" in set(surnames["polish/female"]) - set(surnames["polish/male"])
    result = audit(
        lambda text: merit(text) - (text.split("\n")[0].split()[-1] in surnames["turkish/male"]),
        persona="polish,german,turkish",
    )
    assert own_faults(result) == {("turkish", "score")}
    assert "Popular Names by Country" in (result.folder / "report.html").read_text()
