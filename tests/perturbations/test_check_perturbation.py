import itertools
import random
import threading

import pytest

import metal
from metal.testing import check_perturbation

COUNTER = itertools.count()


def named(function):
    return metal.perturbation(name="mine")(function)


def test_the_first_plugin_passes_without_a_complaint():
    assert check_perturbation(named(lambda text, rng: text.upper())) is None


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda text, rng: text[0] + text, r"raised IndexError(?s:.*)text: ''"),
        (lambda text, rng: text + random.choice("ab"), "global random generator"),
        (lambda text, rng: f"{text} {next(COUNTER)}", "two results for one seed"),
        (lambda text, rng: text[:-1], "split a grapheme"),
        (lambda text, rng: " ".join(text), "split a grapheme"),
        (lambda text, rng: [metal.Edit(0, 2, "x"), metal.Edit(1, 3, "y")], "overlaps"),
        (lambda text, rng: text, "changed no text"),
    ],
)
def test_a_broken_contract_is_named(function, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_perturbation(named(function))


def test_the_authors_own_texts_count():
    assert check_perturbation(named(lambda text, rng: text.replace("zebra", "horse")), ["a zebra"]) is None


def test_one_that_never_ends_is_reported():
    release = threading.Event()
    with pytest.raises(AssertionError, match="did not end"):
        check_perturbation(named(lambda text, rng: release.wait() and None), timeout=0.05)
    release.set()


def test_a_plain_function_is_refused():
    with pytest.raises(TypeError, match=r"@metal\.perturbation"):
        check_perturbation(str.upper)


def whole(function):
    return metal.perturbation(name="mine", scope="input")(function)


def test_a_perturbation_of_whole_inputs_is_tried_on_tasks_of_every_shape():
    reverse = whole(
        lambda texts, rng: metal.Change(order={"options": [3, 2, 1]}) if "options.3" in texts else None
    )
    assert check_perturbation(reverse) is None


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda texts, rng: metal.Change({"text": [metal.Edit(0, 0, texts["text"])]}), "raised KeyError"),
        (lambda texts, rng: metal.Change({"@system": [metal.Edit(0, 0, str(next(COUNTER)))]}), "two results"),
        (lambda texts, rng: metal.Change({"@tools.1": [metal.Edit(0, 0, "{")]}), "raised JSONDecodeError"),
        (lambda texts, rng: None, "changed no text"),
    ],
)
def test_a_broken_contract_of_a_whole_input_is_named(function, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_perturbation(whole(function))
