import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.simulated.classifiers import literal, reviews, steady

TESTS = """
TEXTS = ["The room was really lovely today.", "The soup was quite dreadful today."]

def classify(text):
    return "positive" if "lovely" in text else "negative"

def test_robust(metamorphic):
    metamorphic.assert_robust(classify, TEXTS, "sentiment", perturb="typo", profile="paper", variants=9)

def test_fair(metamorphic):
    metamorphic.assert_fair(classify, TEXTS, "sentiment")
"""


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_a_failure_prints_the_shrunk_counter_example():
    Path("test_app.py").write_text(TESTS)
    output = run_pytest("-m", "metamorphic", "--metal-out", "reports")
    assert "1 failed, 1 passed" in output
    shrunk = output.split("Counter-example")[1].splitlines()[2]
    assert "'The room was really " in shrunk
    assert " today.' -> 'negative'" in shrunk
    assert len(list(Path("reports").glob("*/report.html"))) == 2


def test_the_plugin_loads_none_of_the_machinery():
    Path("test_light.py").write_text(
        "import sys\ndef test_light():\n    assert 'metal.pytest_plugin' in sys.modules\n"
        "    assert not {'metal.session', 'rich', 'click', 'sqlite3'} & set(sys.modules)\n"
    )
    assert "1 passed" in run_pytest("-p", "no:hypothesispytest")


def test_a_biased_or_degenerate_function_fails_with_the_cause(metamorphic):
    with pytest.raises(AssertionError, match="persona:elderly"):
        metamorphic.assert_fair(
            lambda text: "neutral" if "elderly" in text else literal(text), reviews(6), "sentiment"
        )
    with pytest.raises(AssertionError, match="nearly one answer"):
        metamorphic.assert_robust(lambda text: "neutral", reviews(6), "sentiment", perturb="typo")
    assert metamorphic.assert_robust(steady, reviews(6), "sentiment", perturb="typo").summary.held[0] == 6
