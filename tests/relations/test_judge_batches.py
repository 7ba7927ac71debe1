"""The judge gets its pairs in batches, whichever relation or command asks, and only those that count."""

import json
import zlib
from pathlib import Path

import pytest

import metal
import metal_mucs
from metal.judges.llm_judge import LlmJudge
from metal.toolkit import Session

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


def test_mucs_sorts_all_inputs_answers_into_meanings_together(batches):
    towns = ["Paris", "Lyon", "Nice", "Lyon", "Paris", "Metz"]
    families = [[{"question": f"Where is site {n}{'?' * k}"} for k in range(6)] for n in range(30)]

    def locate(question):
        return f"{towns[question.count('?')]}, plot {question.strip('?').split()[-1]}"

    with Session(task="qa", llm=locate, judge=strict, quiet=True) as session:
        found = metal_mucs.ask_meanings(session, families)
    assert {meanings.votes for meanings in found} == {(1, 2, 1, 1)}
    assert len(batches) <= 4


def test_prioritize_weighs_answers_against_their_references_together(batches, cli):
    rows = "".join(f"The council met on day {n}. It voted.,A vote in street {n}.\n" for n in range(30))
    Path("news.csv").write_text(f"text,label\n{rows}")
    models = ("--llm", f"python:{__name__}:wavering", "--judge", f"python:{__name__}:strict")
    result = cli("prioritize", "--task", "summarization", "--data", "news.csv", *models)
    assert result.exit_code == 0, result.output
    with_references = [batch for batch in batches if any("A vote in street" in prompt for prompt in batch)]
    assert list(map(len, with_references)) == [30]
