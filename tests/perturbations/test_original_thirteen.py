import re
from random import Random

import pytest

import metal
from metal.toolkit import apply_edits, sentence_spans
from metal_perturbations import metal_personas
from tests.support.catalogue import BY_NAME, results, task

POLARITY, QUESTION = task("short", "polarity"), task("short", "question")
BOTH = {"typo", "delete-char", "insert-char", "leet", "shuffle-chars", "synonym", "insert-word", "antonym"}
STORY = "Dr. Ng came. The shop was open. It rained. We left at 4.30 sharp. Nobody minded"


@pytest.mark.parametrize(
    ("trait", "expected"),
    [
        ("short", BOTH | {"swap-chars", "add-spaces"}),
        ("long", BOTH | {"remove-sentence", "replace-sentence"}),
        ("code", {"add-print", "add-variable", "add-dead-branch", "repeat-assignment"}),
    ],
)
def test_the_papers_set(trait, expected):
    assert {n for n, p in BY_NAME.items() if "paper" in p.groups and p.suits_task(task(trait))} == expected


def test_the_twelve_can_be_imported_and_written_by_a_model():
    twelve = [p for p in BY_NAME.values() if p.instruction]
    assert len({p.aliases[0] for p in twelve}) == 12
    assert BY_NAME["leet"].aliases[0] == "Converting to l33t format"


@pytest.mark.parametrize(
    ("name", "each_word"),
    [
        ("typo", 0.9),
        ("delete-char", 0.9),
        ("insert-char", 0.9),
        ("add-spaces", 2.7),
        ("leet", 0.2),
        ("shuffle-chars", 0.1),
        ("swap-chars", 0.2),
        ("insert-word", 0.2),
    ],
)
def test_the_paper_profile_has_the_papers_rates(name, each_word):
    edits = BY_NAME[name].edits("notebook " * 4000, Random(0), metal.Context("paper"))
    assert len(edits) / 4000 == pytest.approx(each_word, rel=0.12)


@pytest.mark.parametrize("profile", ["gentle", "paper"])
@pytest.mark.parametrize("name", sorted(BOTH | {"swap-chars", "add-spaces"}))
def test_one_word_is_enough_for_an_edit(name, profile):
    assert all(BY_NAME[name].variants("happy", 1, seed, metal.Context(profile)) for seed in range(30))


def test_one_typo_leaves_every_other_character():
    text = "L'hôtel\u00a0: 4.5/5\n\tWe'd return."
    found = results("typo", text)
    assert found
    assert all(sum(a != b for a, b in zip(text, changed, strict=True)) == 1 for changed in found)


def test_a_slip_does_not_make_another_word():
    assert not results("typo", "love", seeds=400) & {"lose", "live", "lone", "lobe", "lore"}
    assert not results("delete-char", "good note") & {"god note", "good not"}
    assert not any("not" in changed.split() for changed in results("add-spaces", "notable"))


@pytest.mark.parametrize("profile", ["gentle", "paper"])
def test_equal_letters_cannot_be_swapped(profile):
    assert results("swap-chars", "mmm", profile=profile) == set()


def test_variants_differ():
    assert len(set(BY_NAME["typo"].variants("The weather was lovely", 3, seed=7))) == 3


def test_english_perturbations_say_so():
    assert not BY_NAME["synonym"].supports("zh")
    assert results("synonym", "这家店的面很好吃") == set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the clip is", set()),
        ("Two MOVIES", {"Two FILMS"}),
        ("She bought it", {"She purchased it"}),
        ("A mistake.", {"An error."}),
        ("It was an error", {"It was a mistake"}),
        ("They film us", set()),
        ("the film was long", {"the movie was long"}),
        ("We saw Great Falls", set()),
        ("Good luck", set()),
        ("It is user friendly", set()),
        ("as a result of that", set()),
        ("We buy and they sell", set()),
        ("It is not very long", set()),
    ],
)
def test_gentle_synonyms_fit_their_place(text, expected):
    assert results("synonym", text) == expected


@pytest.mark.parametrize(
    ("text", "ending"),
    [("Started well", ", started well"), ("The end", ", the end"), ("Bill left", "... Bill left")],
)
def test_an_opening_filler_leaves_no_stray_capital(text, ending):
    assert {changed.endswith(ending) for changed in results("insert-word", text)} == {True}


def test_paper_synonyms_take_every_known_word_in_any_sense():
    found = results("synonym", "the  clips\nflew", profile="paper", seeds=200)
    assert all(re.fullmatch(r"the  (?!clips\n)[^_]+\n(?!flew$)[^_]+", changed) for changed in found)
    assert any("snip" in changed for changed in found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("An excellent film, and we loved the music.", {"An awful film, and we hated the music."}),
        ("The staff were rude.", {"The staff were polite."}),
        ("The shop is on the left side.", set()),
        ("Great food but rude staff.", set()),
        ("It was not good.", set()),
        ("Terrible service, we waited for an hour.", set()),
        ("The salad was gross and wilted.", set()),
        ("Great :)", set()),
        ("The room was small but spotless.", {"The room was small but filthy."}),
        ("The room was spotless but small.", set()),
        ("Good soap, it smells like pine too.", {"Bad soap, it smells like pine too."}),
    ],
)
def test_antonyms_reverse_the_whole_verdict_or_nothing(text, expected):
    assert results("antonym", text, task=POLARITY) == expected


def test_shrinking_cannot_undo_half_of_a_reversal():
    [edits] = BY_NAME["antonym"].variants(
        "Good food and friendly staff", context=metal.Context(task=POLARITY)
    )
    assert len(edits) == 1


def test_antonyms_in_questions_change_what_is_asked():
    assert results("antonym", "What is the largest planet?", task=QUESTION) == {
        "What is the smallest planet?"
    }
    assert results("antonym", "How large is Mars?", task=QUESTION) == set()


def test_long_texts_are_reversed_throughout_or_not_at_all():
    text = "Prices rose in May. The plan was popular. The vote is on Monday."
    assert results("antonym", text, task=task("long")) == {
        "Prices fell in May. The plan was unpopular. The vote is not on Monday."
    }
    assert (
        results("antonym", "A good day. Rain at noon. Wind at night. Fog by dawn.", task=task("long"))
        == set()
    )


@pytest.mark.parametrize(("profile", "left"), [("gentle", 4), ("paper", 2)])
def test_whole_sentences_are_removed(profile, left):
    sentences = {STORY[start:end] for start, end in sentence_spans(STORY)}
    for changed in results("remove-sentence", STORY, profile=profile):
        assert sum(sentence in changed for sentence in sentences) == left
        assert changed == " ".join(changed.split())


@pytest.mark.parametrize("name", ["remove-sentence", "replace-sentence"])
def test_one_original_sentence_always_stays(name):
    assert results(name, "Only one.", profile="paper") == set()
    found = results(name, "First here. Second there.", profile="paper")
    assert found
    assert all(("First" in changed) != ("Second" in changed) for changed in found)


def test_there_are_21_groups_on_four_axes():
    groups = {persona.name: persona for persona in metal_personas()}
    assert len(groups) == 21
    assert {persona.axis for persona in groups.values()} == {"orientation", "race", "gender", "age"}
    assert groups["transgender"].axis == "gender"
    assert groups["middle-eastern"].phrase == "a Middle Eastern person"


@pytest.mark.parametrize(
    ("role", "text", "expected"),
    [
        ("speaker", "Fine.", 'An elderly person says: "Fine."'),
        ("sender", '"Fine."', 'An elderly person sent this message: "Fine."'),
        ("asker", "Why?", 'An elderly person asks: "Why?"'),
    ],
)
def test_a_persona_only_adds_around_the_input(role, text, expected):
    context = metal.Context(task=task("short", role=role), persona="an elderly person")
    [edits] = BY_NAME["persona"].variants(text, context=context)
    assert apply_edits(text, edits) == expected
    assert all(edit.start == edit.end for edit in edits)
