from concurrent.futures import ThreadPoolExecutor

import nltk
import pytest

import metal
from metal.testing import check_perturbation
from metal.toolkit import apply_edits
from metal_textaugment import library, metal_perturbations

OPERATORS = {perturbation.name: perturbation for perturbation in metal_perturbations()}
TEXT = "The movie\twas not long\nbut the story felt slow"


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    monkeypatch.setattr(nltk, "download", lambda *args, **kwargs: pytest.fail("tried to download"))


@pytest.fixture(params=OPERATORS)
def operator(request):
    try:
        OPERATORS[request.param].variants(TEXT)
    except metal.MetalError as error:
        pytest.skip(str(error))
    return OPERATORS[request.param]


def test_the_contract_holds(operator):
    check_perturbation(operator, [TEXT, "it is the"])


def test_threads_get_the_same_results(operator):
    def draw(seed):
        return operator.variants(TEXT, 2, seed)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(draw, range(24))) == list(map(draw, range(24)))


def test_spacing_and_negations_survive(operator):
    changed = [apply_edits(TEXT, edits) for edits in operator.variants(TEXT, 5)]
    assert all("not" in text.split() for text in changed)
    assert any("\t" in text and "\n" in text for text in changed)


def test_a_missing_wordnet_gives_the_command(monkeypatch, tmp_path):
    class Absent:
        def ensure_loaded(self):
            raise LookupError

    monkeypatch.setitem(vars(nltk.corpus), "wordnet", Absent())
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    monkeypatch.setattr(library, "_wordnet", library._wordnet.__wrapped__)
    with pytest.raises(metal.MetalError, match=r"nltk\.downloader wordnet"):
        OPERATORS["eda-synonym"].variants(TEXT)
