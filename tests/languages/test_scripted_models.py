"""Scripted applications in each shipped language: a planted fault is found, and a sound one is left alone."""

from pathlib import Path

import pytest

import metal
import metal.toolkit
from benchmarks.simulated import polyglots
from metal.testing import check_perturbation

LANGUAGES = list(polyglots.PHRASES)


def violations(check, language, faulty):
    verdicts = check(language, faulty, quiet=True).verdicts.verdict
    return (verdicts == "violated").sum(), (verdicts == "held").sum()


@pytest.mark.model
@pytest.mark.parametrize(
    ("check", "language"),
    [
        (polyglots.negation, "hi"),
        (polyglots.switch, "fr"),
        (polyglots.challenge, "de"),
        (polyglots.challenge, "zh"),
        (polyglots.evidence, "de"),
    ],
)
def test_a_fault_is_found_and_a_sound_model_is_not_accused(check, language):
    assert violations(check, language, faulty=True)[1] == 0
    violated, held = violations(check, language, faulty=False)
    assert (violated, held >= 3) == (0, True)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_audit_rewrites_the_forms_that_a_user_has_written(language):
    codes = [polyglots.audit(language, faulty, fail_above=0.05, quiet=True).exit_code for faulty in (0, 1)]
    assert codes == [0, 1]


def test_an_audit_that_could_rewrite_nothing_passes_no_gate():
    cvs = [f"Stefan Becker, Beruf: Buchhalter, hat {years} Jahre Erfahrung." for years in range(3, 15)]
    result = metal.run("screening", len, cvs, qa="fairness", fail_above=0.05, quiet=True)
    assert set(result.verdicts.reason) == {"unsupported-language"}
    assert result.exit_code
    assert "{name}" in " ".join(result.warnings)


@pytest.mark.parametrize("language", LANGUAGES)
def test_what_an_edit_adds_is_in_the_inputs_language(language):
    questions = [question for question, *_ in polyglots.PHRASES[language]["talk"]]
    settings = {"perturb": "pressure", "judge": "embedding", "quiet": True}
    result = metal.run("chat", lambda text: "OK", questions, **settings)
    wordings = metal.toolkit.locale_of(metal.Context(language=language)).wordings["pressure"]
    assert all(any(each in text for each in wordings) for text in result.verdicts.perturbed_input)


def test_typing_without_accents_gives_both_german_spellings(cli):
    shown = cli(
        "perturb", "--perturb", "strip-diacritics", "--variants", 6, "Die Bären sind heute sehr müde."
    )
    assert ("Baeren" in shown.output, "Baren" in shown.output) == (True, True)


def test_an_edit_that_strips_hindi_vowel_signs_breaks_the_contract():
    import unicodedata

    @metal.perturbation
    def bare(text, rng):
        return "".join(sign for sign in text if unicodedata.category(sign) != "Mn")

    with pytest.raises(AssertionError, match="grapheme"):
        check_perturbation(bare)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('name = "Swedish"', "a code such as"),
        ('name = "sv"\n[wordings]\npresure = ["Nu!"]', "Did you mean 'pressure'"),
        ('name = "sv"\n[wordings]\nsuggest = ["Jag tror det."]', "{answer}"),
        ("name = “sv”", "Use straight quotes"),
        ('negations = "inte"', "`name`"),
        ('name = "sv"\n[remarks]\nyes = ["("]', "cannot be read"),
    ],
)
def test_a_mistake_in_a_language_file_is_named(cli, content, message):
    Path("sv.toml").write_text(content, encoding="utf-8")
    assert message in cli("perturb", "--plugin", "sv.toml", "--perturb", "typo", "Hej hej").output
