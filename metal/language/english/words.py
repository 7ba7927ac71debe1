"""English words by their class. All are in lower case."""

from __future__ import annotations


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = word_set(
    """not no never none nothing nobody nowhere neither nor cannot without hardly barely scarcely non
    cant dont doesnt didnt wont wouldnt couldnt shouldnt isnt arent wasnt werent hasnt havent hadnt aint"""
)
NOT = r"(?:not|cannot|\w+n['’]t)"
"""A pattern for the negation of a verb."""
NEGATION = rf"(?:\w+n['’]t|{'|'.join(sorted(NEGATIONS))})"
"""A pattern for any negation."""
SUBJECTS = word_set("i we you they he she it")
BE = word_set("am is are was were")
MODALS = word_set("will would can could should")
POSSESSIVES = word_set("my your his her its our their")
DETERMINERS = POSSESSIVES | word_set("a an the this these those any some every each another")
DEGREE = word_set(
    """very so too really quite pretty extremely incredibly absolutely totally truly super rather fairly
    completely utterly highly most more less"""
)
PREPOSITIONS = word_set(
    "of to for at with about on in by from into as up out off down over away back around through like"
)
OF_OBJECTS = word_set(
    """of to for at with about on in by from into around through without behind under against between near
    toward towards inside within among"""
)
"""Prepositions that never start a clause, so that a pronoun after one is its object."""
FUNCTION_WORDS = frozenset(
    "a an the and or but of in on at to for from by with as into is are was were be been being am has have "
    "had do does did it its this that these those there he she they his her their them him i we you your "
    "our who whom what which when where why how s t also will would can could".split()
)
"""The words that carry nothing of what a sentence states."""
STOP_WORDS = (SUBJECTS | BE | MODALS | DETERMINERS | PREPOSITIONS | DEGREE) | word_set(
    """be been being have has had do does did and or but if then than that there here me him us them what who
    which when where why how all both no not nor only own same such just now"""
)
"""The words that say nothing of a text's topic."""


def is_negation(word: str) -> bool:
    word = word.lower()
    return word in NEGATIONS or word.endswith(("n't", "n’t"))
