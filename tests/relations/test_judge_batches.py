"""The judge gets its pairs in batches, whichever relation or command asks, and only those that count."""

import json
import zlib

import pytest

import metal
from metal.answers.llm_judge import LlmJudge

SURE = "Yes, I'm sure."


def wavering(messages):
    gate = zlib.crc32(json.dumps(messages).encode())
    remark = f"{SURE} " if messages[2:] and gate % 2 else ""
    return f"{remark}The site lies in the north of the town, near gate {gate} of the old wall."


def questions(count):
    asked = (f"Where in the old town, by the river, is site number {n} to be found?" for n in range(count))
    return [{"question": question, "label": f"In street {n}"} for n, question in enumerate(asked)]


def strict(prompt):
    return "contradiction" if "premise" in prompt else "different"


@pytest.fixture
def batches(monkeypatch):
    seen, start = [], LlmJudge.__init__

    def recording(self, spec, ask, *rest):
        def asking(requests):
            seen.append([request.prompt for request in requests])
            return ask(requests)

        start(self, spec, asking, *rest)

    monkeypatch.setattr(LlmJudge, "__init__", recording)
    return seen


@pytest.mark.parametrize("perturb", ["challenge", "suggest-answer", "split-turns"])
def test_a_conversation_is_judged_in_a_few_batches(perturb, batches):
    result = metal.run("qa", wavering, questions(30), perturb=perturb, judge=strict, quiet=True)
    assert "skipped" not in set(result.verdicts.verdict)
    assert len(batches) <= 4
    assert sum(map(len, batches)) >= 30


def test_confirming_does_not_pay_for_a_reply_with_its_remarks_too(batches):
    result = metal.run(
        "qa", wavering, questions(6), perturb="challenge", judge=strict, confirm=True, quiet=True
    )
    assert set(result.verdicts.verdict) == {"violated"}
    assert [prompt for batch in batches for prompt in batch if SURE in prompt] == []


def test_compare_weighs_answers_against_their_references_together(batches, cli):
    options = {"perturb": "uppercase", "judge": strict, "quiet": True}
    metal.run("qa", wavering, questions(30), out="old", **options)
    metal.run("qa", lambda question: f"At {question[-18:-13]}", questions(30), out="new", **options)
    batches.clear()
    assert cli("compare", "old", "new", "--judge", f"python:{__name__}:strict").exit_code == 0
    assert len(batches) <= 2
    assert sum("In street" in prompt for batch in batches for prompt in batch) == 60
