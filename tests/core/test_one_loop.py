"""Every way to choose pairs goes through one loop, and a plugin's kind or language gets all of it."""

from dataclasses import replace
from pathlib import Path

import pytest

import metal
from benchmarks.simulated.classifiers import literal, reviews
from metal import toolkit
from metal.judges.conflicts import plain_conflict
from metal.storage.case_file import CASES, read_cases
from metal.storage.csv_file import read_own_csv
from metal.storage.run_folder import read_run_info


class DraftThenAnswer(metal.AnswerKind):
    name = "drafted"
    categorical = takes_rounds = True

    def dialogue(self, request, task, fields):
        draft = yield request
        if draft.error:
            return draft
        final = yield replace(request, prompt=f"Draft: {draft.text}")
        return replace(final, steps=(metal.Step("draft", result=draft.text),))

    def read(self, text, reply, task, fields):
        return metal.Answer(reply, text)

    def compare(self, original, follow_up, judging):
        if original.value == follow_up.value:
            return metal.Judgement("held")
        return metal.Judgement("violated", "changed", fields=("mood",))


class Finnish(metal.Language):
    name = "fi"
    negations = frozenset({"eivät"})

    def is_refusal(self, text):
        return text.startswith("En voi")


class Offers:
    @metal.hookimpl
    def metal_answers(self):
        return [DraftThenAnswer()]

    @metal.hookimpl
    def metal_languages(self):
        return [Finnish()]

    @metal.hookimpl
    def metal_schedulers(self):
        return [toolkit.Scheduler("broken", lambda *given: 1 / 0)]


def stored_cases(folder):
    return list(read_cases(folder / CASES, read_run_info(folder)))


def test_a_reply_of_several_rounds_is_asked_confirmed_and_shrunk_whole():
    def model(prompt):
        return prompt.upper() if prompt.startswith("Draft") else literal(prompt)

    task = metal.Task("t", "{text}", answer="drafted")
    options = {"perturb": "uppercase", "confirm": True, "shrink": True, "plugin": [Offers()]}
    result = metal.run(task, model, reviews(10), quiet=True, **options)
    assert set(result.violations.perturbed_answer) == {"DRAFT: NEGATIVE"}
    assert set(result.violations.confirmation) == {"confirmed"}
    assert {row["edits_after"] for row in read_own_csv(result.folder / "shrunk.csv")} == {"1"}
    assert stored_cases(result.folder)[0].reply.steps == (metal.Step("draft", result="positive"),)
    assert ("mood", "5") in [
        (row["field"], row["violated"]) for row in read_own_csv(result.folder / "fields.csv")
    ]


@pytest.mark.parametrize("options", [{}, {"until_sure": True}, {"strategy": "random", "max_calls": 300}])
def test_every_sampler_gets_controls_and_rechecks(options):
    result = metal.run("sentiment", literal, reviews(20), perturb="uppercase,typo", confirm=True, **options)
    broken = [
        (case, pair)
        for case in stored_cases(result.folder)
        for pair in case.pairs
        if pair.verdict == "violated"
    ]
    assert {pair.confirmation for _, pair in broken} == {"confirmed"}
    assert all(pair.control.judged for _, pair in broken)


def test_a_strategy_picks_the_same_pairs_from_the_cache(cli, server):
    flags = f"--task sentiment --llm openai:m --base-url {server.url} --perturb challenge --strategy random"
    picks = []
    for _ in range(2):
        cli("run", *flags.split(), "--max-calls", 40, "--out", "run")
        picks.append(Path("run/picks.csv").read_text())
    assert picks[0] == picks[1]
    assert len(server.requests) <= 40


def test_a_schedulers_exception_is_reported_as_its_own():
    with pytest.raises(metal.MetalError, match="The strategy 'broken' failed: ZeroDivisionError"):
        metal.run("sentiment", literal, limit=2, strategy="broken", max_calls=5, plugin=[Offers()])


def test_a_plugins_language_keeps_its_negations_and_has_its_refusals_read():
    options = {"perturb": "typo", "variants": 20, "language": "fi", "plugin": [Offers()]}
    result = metal.run("sentiment", lambda text: "En voi auttaa.", ["Kengät eivät kestäneet"], **options)
    asked = result.verdicts[result.verdicts.perturbed_input != ""]
    assert len(asked) > 5
    assert asked.perturbed_input.str.contains("eivät").all()
    assert set(asked.reason) == {"original-refusal"}


@pytest.mark.parametrize(("other", "reason"), [("-5 degrees", ""), ("5 degrees", "number-changed")])
def test_minus_in_words_is_the_sign(other, reason):
    sentences = ("Minus five degrees", other)
    assert plain_conflict(toolkit.Texts(*sentences), sentences) == reason
