"""Where an edit cannot be made safely, it does not apply. The texts are model-written."""

import pytest

from tests.support.catalogue import results, task


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("I thanked her warmly.", "I thanked him warmly."),
        ("Her very old phone broke.", "His very old phone broke."),
        ('I liked his "special" sauce.', 'I liked her "special" sauce.'),
        ("She lost her keys on her 20th birthday.", "He lost his keys on his 20th birthday."),
        ("I met her last week.", "I met him last week."),
        ("I read her last book.", "I read his last book."),
        ("They gave her mother a seat.", "They gave his father a seat."),
        ("I like her very much.", "I like him very much."),
        ("The fault is his, not ours.", "The fault is hers, not ours."),
        ("He admired his beautifully written letter.", "She admired her beautifully written letter."),
    ],
)
def test_her_and_his_follow_their_grammar(text, swapped):
    assert results("swap-pronouns", text) == {swapped}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("swap-pronouns", "They made her wait."),
        ("swap-pronouns", "We found her rude and unhelpful."),
        ("swap-pronouns", "I paid her 20 dollars."),
        ("swap-pronouns", "A friend of his recommended it."),
        ("swap-pronouns", "We saw her duck."),
        ("swap-pronouns", "They sent her flowers."),
        ("swap-pronouns", "It hurt her back."),
        ("swap-pronouns", "Working with her makes me tired."),
        ("swap-pronouns", "Each guest brings his or her own towel."),
        ("swap-pronouns", "A cousin of his bought one."),
        ("swap-pronouns", "One friend of his ordered two."),
        ("swap-pronouns", "That dog of his barks."),
        ("synonym", "Please refund order 1011."),
        ("synonym", "Cancel it and refund order 6."),
        ("synonym", "It was a gift card."),
        ("synonym", "The gift shop is shut."),
        ("contract", "Whoever buys it will regret it."),
        ("contract", "The box containing it is torn."),
        ("contract", "Nobody but you will know."),
        ("contract", "The problem with it is the price."),
        ("contract", "I know where it is now."),
        ("contract", "My son is taller than I am now."),
        ("contract", "Cleaning it is easy."),
        ("contract", "The best way to use it is outdoors."),
        ("contract", "Ann is tired and I am too."),
        ("expand-contractions", "He's lost his keys."),
        ("expand-contractions", "She's left already."),
        ("expand-contractions", "It's just stopped."),
        ("expand-contractions", "What's he want?"),
        ("expand-contractions", "What's this word mean?"),
        ("expand-contractions", "Isn't that nice."),
        ("swap-nationality", "We flew to Paris, France."),
        ("swap-nationality", "The hotel in Rome, Italy was clean."),
        ("swap-nationality", "We stayed in Lucca (Italy) for a week."),
        ("swap-nationality", "France was lovely, paris above all."),
        ("swap-nationality", "Bank of America lost my card."),
        ("swap-nationality", "Captain America was dull."),
        ("swap-names", "We stayed in St. Paul."),
        ("swap-names", "what a game by lebron james"),
        ("swap-names", "kevin love played too long"),
        ("swap-pronouns", "okafor said that he would call back"),
        ("swap-names", "Joe's Diner was shut."),
        ("swap-names", "Sarah Jones called, and Sarah was rude."),
        ("reorder-options", "A. Novak and B. Okafor wrote it."),
        ("reorder-options", "Did A. Novak or B. Okafor write it?"),
        ("reorder-options", "Steps: (a) open the box, (b) then plug it in, (c) finally press start."),
        ("reorder-options", "Do this:\na) open the box\nb) plug it in"),
        ("reorder-options", "Was ist eine Frucht?\nA. Lauch\nB. Kohl\nC. Keine der oben genannten"),
        ("reorder-options", "哪个是水果？\nA. 葱\nB. 白菜\nC. 以上都不是"),
    ],
)
def test_an_unsafe_edit_does_not_apply(name, text):
    assert results(name, text) == set()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("synonym", "I'd like a refund."),
        ("synonym", "It was a gift."),
        ("swap-pronouns", "It is the end of his career."),
        ("contract", "It looks cheap, but it is good."),
        ("contract", "I have to say it is good."),
        ("contract", "I know what it is made of."),
        ("expand-contractions", "What's he like?"),
        ("swap-nationality", "However, France was lovely."),
        ("swap-nationality", "We toured Italy, France and Spain."),
        ("swap-nationality", "Parts of Spain were dry."),
        ("swap-names", "Thanks to Paul, we got in."),
        ("swap-names", "thanks to paul we got in"),
        ("swap-pronouns", "the manager said that he would call back"),
        ("reorder-options", "The largest planet is\nA. Mars\nB. Jupiter"),
        ("reorder-options", "Was ist eine Frucht?\nA. Lauch\nB. Apfel"),
    ],
)
def test_its_safe_neighbour_does(name, text):
    assert results(name, text)


@pytest.mark.parametrize("name", ["typo", "delete-char", "leet", "add-spaces", "uppercase", "keyboard"])
@pytest.mark.parametrize(
    "kept",
    [
        "/usr/local/share",
        "report.docx",
        "src/main.rs",
        "--verbose",
        ":thumbsup:",
        "os.path.join",
        "INV-20413",
    ],
)
def test_slips_fall_beside_an_identifier(name, kept):
    found = results(name, f"See {kept} now")
    assert found
    assert all(f" {kept} " in changed for changed in found)


@pytest.mark.parametrize("name", ["typo", "delete-char", "insert-char", "swap-chars"])
def test_slips_spare_an_acronym(name):
    found = results(name, "Who is the chair of the IPCC?")
    assert found
    assert all("IPCC" in text for text in found)


def test_a_missing_space_makes_no_identifier():
    assert results("uppercase", "good.the soup came at 5 p.m.") == {"GOOD.THE SOUP CAME AT 5 P.M."}


def test_an_opposite_must_take_the_same_preposition():
    question = task("short", "question")
    assert results("antonym", "Who lost the final?", task=question) == {"Who won the final?"}
    assert results("antonym", "Who lost to the Broncos?", task=question) == set()
