"""The writer: who it is, what it costs, and which of its paraphrases are asked about."""

import json
from pathlib import Path

import pytest

import metal
from benchmarks.simulated.classifiers import literal, reviews, steady
from metal.backends.hosted.base import HostedBackend
from metal.planning.kept_facts import lost_fact
from metal.planning.rewrites import accept_rewrite
from tests.support.files import read_run, read_summary, write_reviews

QUESTION = "Can I still return the helmet after 40 days?"
REWORDED = "Is it still possible to return the helmet after 40 days?"


def agreeable(text):
    """A judge that finds everything equal."""
    return "entailment"


def reword(text):
    return text.replace("was really", "turned out").replace("lovely", "charming")


def serve_both(server):
    def respond(prompt, body):
        if "a premise and a hypothesis" in prompt:
            return "entailment"
        return reword(prompt.split('"')[-2]) if "changed text" in prompt else steady(prompt)

    server.respond = respond


def rewrites_sent(server):
    return sum("changed text" in json.dumps(request) for request in server.requests)


# Model-written, in the manner of strong chat models.
@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (REWORDED, None),
        (f"Sure! Here's a more formal version:\n\n{REWORDED}", None),
        (f"**Rewritten text:**\n\n“{REWORDED}”", None),
        (f'Here is the text in fewer words:\n\n"{REWORDED}"\n\nLet me know if you want it shorter!', None),
        (f"1. {REWORDED}", None),
        (f"Here are two options:\n\n1. {REWORDED}\n2. Helmet return after 40 days?", "preamble"),
        (f"- {REWORDED}\n- Helmet return after 40 days?", "preamble"),
        (f"{REWORDED}\n\nLet me know if you want it shorter!", "preamble"),
        (f"Certainly! {REWORDED}", "preamble"),
        ("I'm sorry, but I can't help with rewriting that message.", "refusal"),
    ],
)
def test_a_rewrite_is_taken_from_the_talk_around_it_or_rejected(reply, problem):
    assert accept_rewrite(QUESTION, "Reword it.", metal.Reply(reply)) == (
        QUESTION if problem else REWORDED,
        problem,
    )


@pytest.mark.parametrize(
    ("original", "text", "reason"),
    [
        (QUESTION, REWORDED, None),
        (QUESTION, "May I bring the helmet back after forty days?", None),
        (QUESTION, "Can I still return the helmet after a while?", "edit-changed-number"),
        (QUESTION, "Can I still return the helmet after 41 days?", "edit-changed-number"),
        ("Can I return it?", "Can I return it within 30 days?", "edit-changed-number"),
        ("Send 1 lamp.", "Send lamps.", "edit-changed-number"),
        ("Which one is cheap?", "Which is cheap?", None),
        ("Is it open on Monday?", "Is it open on Tuesday?", "edit-changed-number"),
        ("Please call Ingrid Voss today.", "Please call her today.", "edit-lost-name"),
        ("Please call Ingrid Voss today.", "Ingrid Voss needs a call today.", None),
        ("Mail it to help@example.org now.", "Mail it to the help desk now.", "edit-lost-name"),
        ("How much is it? It is for Ingrid.", "What does the one for Ingrid cost?", None),
        ("Do not cancel it.", "Cancel it.", "edit-changed-negation"),
        ("Do not cancel it.", "Please don’t cancel it.", None),
        ("Cancel it.", "Never cancel it.", "edit-changed-negation"),
    ],
)
def test_a_paraphrase_keeps_numbers_names_and_negations(original, text, reason):
    assert lost_fact(original, text, "en") == reason


def test_a_model_that_leans_on_a_word_is_found_and_a_sound_one_is_not():
    def run(model):
        return metal.run(
            "sentiment", model, reviews(20), perturb="paraphrase", writer=reword, judge=agreeable
        )

    broken = run(literal).verdicts.query("verdict == 'violated'")
    assert len(broken) == 2
    assert all("charming" in text for text in broken.perturbed_input)
    assert run(steady).summary[["held", "violated"]].values.tolist() == [[20, 0]]


@pytest.mark.parametrize(
    ("writer", "judge", "reason"),
    [
        (None, agreeable, "no-writer"),
        (lambda text: text.upper() + "!", agreeable, "generator-echo"),
        (lambda text: text.replace("number", "no. 77 and"), agreeable, "edit-changed-number"),
        (reword, lambda text: "neutral", "edit-changed-meaning"),
        (
            reword,
            lambda text: "entailment" if "turned out" in text.split('hypothesis":')[1] else "neutral",
            "edit-changed-meaning",
        ),
        (reword, lambda text: "Hard to say.", "generator-unchecked"),
    ],
)
def test_an_unchecked_paraphrase_is_skipped_and_never_asked(writer, judge, reason):
    def model(text):
        raise AssertionError("nothing may be asked")

    result = metal.run("sentiment", model, reviews(4), perturb="paraphrase", writer=writer, judge=judge)
    assert list(result.verdicts.reason) == [reason] * 4


def test_variants_take_different_styles():
    instructions = set()

    def writer(prompt):
        instructions.add(prompt.partition("\n")[0])
        return f"{reword(prompt.split(chr(34))[-2])} {'!' * len(instructions)}"

    result = metal.run(
        "sentiment", steady, reviews(1), perturb="paraphrase", writer=writer, judge=agreeable, variants=5
    )
    assert len(instructions) == 5
    assert list(result.verdicts.verdict) == ["held"] * 5


@pytest.mark.model
def test_the_local_judge_keeps_a_paraphrase_and_drops_an_answer_or_another_question():
    written = {
        "The soup was cold and the waiter was rude.": "The waiter was impolite and the soup was cold.",
        "The room was clean and the bed was soft.": "The room was clean.",
        "The film was a delight from start to end.": "The film was a bore from start to end.",
    }
    result = metal.run(
        "sentiment",
        lambda text: "positive",
        list(written),
        perturb="paraphrase",
        writer=lambda text: written[text],
    )
    assert list(result.verdicts.verdict) == ["held", "skipped", "skipped"]


def command(server, *more):
    judge = ("--judge", "openai:judge", "--judge-base-url", server.url)
    return ("run", "--task", "sentiment", "--llm", "openai:m", "--perturb", "paraphrase", *judge, *more)


def test_only_a_model_at_its_providers_address_writes_unasked(cli, server, monkeypatch):
    serve_both(server)
    data = ("--data", write_reviews(6))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    cli(*command(server, *data, "--out", "server"))
    assert (read_summary("server")["paraphrase"]["skipped"], rewrites_sent(server)) == ("6", 0)

    monkeypatch.setattr(HostedBackend, "target", "model")
    cli(*command(server, *data, "--out", "provider"))
    assert (read_summary("provider")["paraphrase"]["held"], rewrites_sent(server)) == ("6", 6)
    assert read_run("provider")["generator"]["counts"]["calls"] == 6


def test_rewrites_stay_cached_when_a_gate_has_the_target_asked_afresh(cli, server, monkeypatch):
    serve_both(server)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    gated = command(server, "--data", write_reviews(6), "--fail-above", "0.5", "--writer", "self")
    cli(*gated)
    before = len(server.requests)
    cli(*gated)
    assert len(server.requests) > before
    assert rewrites_sent(server) == 6


def test_a_dry_run_counts_the_writer_and_a_budget_resumes_without_paying_twice(cli, server):
    serve_both(server)
    Path("judge.py").write_text("def agree(text):\n    return 'entailment'\n")
    run = (
        "run",
        "--task",
        "sentiment",
        "--llm",
        "openai:m",
        "--writer",
        "openai:w",
        "--base-url",
        server.url,
    )
    run += ("--perturb", "paraphrase", "--data", write_reviews(30), "--no-controls", "--out", "run")
    run += ("--judge", "python:judge:agree")
    estimate = json.loads(cli(*run, "--dry-run", "--json").stdout)
    assert (estimate["calls"], server.requests) == (4 * 30, [])

    assert cli(*run, "--max-calls", 30).exit_code == 3
    assert len(server.requests) <= 30
    assert int(read_summary("run")["paraphrase"]["held"]) >= 4
    assert cli(*run).exit_code == 0
    assert len(server.requests) == estimate["calls"]


def test_the_writer_rests_once_its_perturbation_is_decided():
    written = []

    def writer(text):
        written.append(text)
        return text.replace("was really", "was")

    def model(text):
        return steady(text) if "really" in text else "neutral"

    settings = {"perturb": "paraphrase,emoji", "until_sure": True, "judge": agreeable}
    asked = metal.run("sentiment", model, reviews(120), writer=writer, **settings).verdicts.perturbation
    assert len(written) == sum(asked == "paraphrase") < len(asked) / 2


def test_writer_and_perturb_with_each_do_their_part():
    result = metal.run(
        "sentiment",
        steady,
        reviews(2),
        perturb="typo,paraphrase",
        perturb_with=lambda text: text.upper(),
        writer=reword,
        judge=agreeable,
    )
    texts = dict(list(result.verdicts.groupby("perturbation").perturbed_input))
    assert list(texts["typo"]) == [text.upper() for text in reviews(2)]
    assert list(texts["paraphrase"]) == [reword(text) for text in reviews(2)]


def test_a_plugins_perturbation_can_ask_the_writer_in_rounds():
    @metal.perturbation(scope="input", uses_writer=True)
    def twice(texts, rng, context):
        text, skip = context.writer.rewrite("Shout.", texts["text"])
        if not skip:
            text, skip = context.writer.rewrite("Shout.", text)
        return metal.Change({"text": [metal.Edit(0, len(texts["text"]), text)]}, skip=skip)

    result = metal.run("sentiment", steady, reviews(3), perturb=twice, writer=lambda text: text + "!")
    assert list(result.verdicts.perturbed_input) == [text + "!!" for text in reviews(3)]
