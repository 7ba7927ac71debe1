"""What holds for every perturbation, on any text."""

import os
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal.testing import check_perturbation
from metal.toolkit import apply_edits
from tests.support.catalogue import BY_NAME, EVERY, results, task

PIECES = [
    *["The food was not very good", "I love it", "He saw her", "Sarah", "New Zealand", "a", "an", "great"],
    *["is", "it's", "do not", "for 3 days", "color", "favourite", "(A) x", "(B) y", "{name}", "https://a.io"],
    *["e\u0301", "👍🏽", "🇳🇿", "面很好吃。", "नहीं", "جدًا", ". ", ", ", "\r\n", "# a small note\n", "x = 1\n"],
    "int f() { int y = 1; /* a big one */ }",
    *"é\u0301\u200d\u0600ßİſﬁ?\"'’-\n\r\t\u00a0\ud800",
    *" " * 12,
]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
CONTEXTS = st.builds(
    metal.Context,
    st.sampled_from(["gentle", "paper"]),
    st.sampled_from([None, "en", "de"]),
    st.sampled_from([None, task("short", "polarity"), task("short", "question"), task("long"), task("code")]),
)
EXAMPLES = (
    "The staff were friendly and the soup was delicious.",
    "We waited for 20 minutes. The cups were dirty. My favourite color is blue.",
    "Sarah did not like New Zealand, and it's far. She left.",
    "Which is a fruit? (A) leek (B) plum (C) kale",
)
# These exist to change how negations or numbers are written, or they remove whole sentences.
REWRITERS = {"contract", "expand-contractions", "number-words", "uppercase", "title-case", "negation"}
REWRITERS |= {"remove-sentence", "replace-sentence", "typography", "casual"}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, CONTEXTS, st.integers(0, 99))
def test_edits_are_repeatable_and_keep_graphemes_whole(text, context, seed):
    boundaries = {0, *accumulate(map(len, regex.findall(r"\X", text)))}
    for perturbation in BY_NAME.values():
        variants = perturbation.variants(text, 2, seed, context)
        assert variants == perturbation.variants(text, 2, seed, context), perturbation.name
        changed = [apply_edits(text, edits) for edits in variants]
        assert len({text, *changed}) == len(changed) + 1, perturbation.name
        assert {end for edits in variants for edit in edits for end in edit[:2]} <= boundaries, (
            perturbation.name
        )


# These need a writer, other rows or an agent's tools; tests/writer and tests/agents have their tests.
NEED_MORE = {"paraphrase", "translate", "equivalent", "long-context", "result-format", "tool-error"}


@pytest.mark.parametrize("name", [name for name in EVERY if name not in NEED_MORE])
def test_the_authors_check_passes(name):
    check_perturbation(EVERY[name], EXAMPLES)


def test_each_perturbation_of_a_text_says_what_it_needs():
    assert [
        name for name, perturbation in BY_NAME.items() if not perturbation.needs and name != "persona"
    ] == []


def test_results_do_not_depend_on_row_order_or_hash_seed():
    script = f"""
import sys, metal
from tests.support.catalogue import BY_NAME
print(ascii(sorted(
    (name, text, profile, p.variants(text, 3, 7, metal.Context(profile)))
    for text in {EXAMPLES!r}[:: int(sys.argv[1])] + ("int f() {{ int a = 1; int b = 2; }}",)
    for name, p in BY_NAME.items() for profile in ("gentle", "paper")
)))"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, step],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
        )
        for hash_seed, step in (("1", "1"), ("2", "-1"))
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("name", sorted(BY_NAME.keys() - REWRITERS))
def test_gentle_leaves_negations_numbers_urls_and_placeholders(name):
    kept = ["never", "wasn't", "without", "1,250.50", "twenty", "https://Example.com/great-movie?id=7"]
    kept += ["{customer_name}", "{{ Good }}", "[USER]", "@nice_person", "help@example.org", "<b class=good>"]
    kept += ["/usr/local/share", "Report.docx", "--verbose", ":thumbsup:", "getUserName", "C:\\Users\\good"]
    text = "She said the movie " + " good ".join(kept) + " very good."
    for changed in results(name, text):
        assert [piece for piece in kept if piece not in changed] == []


@pytest.mark.parametrize(
    "name", ["typo", "delete-char", "insert-char", "shuffle-chars", "swap-chars", "add-spaces"]
)
@pytest.mark.parametrize(
    ("text", "negation"),
    [
        ("这家店的面条不好吃，我们下次再也不来了", "不"),
        ("Die Straße war überhaupt nicht schön", "nicht"),
        ("الطعام ليس لذيذا والخدمة بطيئة", "ليس"),
        ("अस्पताल का खाना स्वादिष्ट नहीं था", "नहीं"),
    ],
)
def test_character_slips_stay_in_the_script_and_spare_its_negations(name, text, negation):
    found = results(name, text)
    assert found
    for changed in found:
        assert changed.count(negation) == text.count(negation)
        assert bool(regex.search("[a-z]", changed)) == bool(regex.search("[a-z]", text))
