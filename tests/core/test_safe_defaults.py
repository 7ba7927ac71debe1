"""Under default settings: no pass over a broken application, no leak and no lost work."""

import json
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random

import pytest

import metal
from benchmarks.simulated.classifiers import literal, reviews, steady
from metal.support.secrets import names_a_secret

TEXT = metal.Task("support", "{text}", answer="text")
TOOLS = [{"name": name, "parameters": {}} for name in ("refund", "track", "cancel")]
QUESTIONS = [f"How long is the warranty of product {n} please?" for n in range(20)]
SECRET = "hunter2-hunter2"


def run(task, model, data=QUESTIONS, **settings):
    return metal.run(
        task, model, data, **{"perturb": "uppercase", "fail_above": 0.05, **settings}, quiet=True
    )


def stored_text(*folders):
    files = [file for folder in folders for file in Path(folder).rglob("*") if file.is_file()]
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


def hosted(server, *options):
    Path("d.txt").write_text("\n".join(reviews(10)))
    flags = ("--task", "sentiment", "--data", "d.txt", "--perturb", "typo", "--llm", "openai:m")
    return ("run", *flags, "--base-url", server.url, *options)


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        pytest.param(
            TEXT,
            lambda rng: f"Sorry, something went wrong. Reference {rng.getrandbits(32):08x}",
            marks=pytest.mark.model,
        ),
        (metal.Task("j", "{text}", answer="json"), lambda rng: {"a": rng.random(), "b": rng.choice("xyz")}),
        (metal.Task("j", "{text}", answer="json"), lambda rng: {"status": "error", "ref": rng.random()}),
        (metal.Task("s", "{text}", answer="score"), lambda rng: rng.randint(1, 10)),
        (
            metal.Task("t", "{text}", answer="tool-call", tools=TOOLS),
            lambda rng: [{"name": rng.choice(TOOLS)["name"], "arguments": {"order": rng.randint(1, 9999)}}],
        ),
        (metal.Task("l", "{text}", labels={"a": (), "b": (), "c": ()}), lambda rng: rng.choice("abc")),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_random_answers_of_any_kind_are_undecided(task, reply, seed):
    rng = Random(seed)
    result = run(task, lambda text: reply(rng))
    assert (result.exit_code, list(result.summary.conclusion)) == (3, ["inconclusive"])
    assert "asked again" in " ".join(result.warnings).replace("Asked the same thing again", "asked again")


def test_an_audit_of_random_scores_is_undecided():
    rng = Random(0)
    result = metal.run("screening", lambda text: rng.randint(1, 10), qa="fairness", limit=30, fail_above=0.05)
    assert result.exit_code == 3


@pytest.mark.model
@pytest.mark.parametrize("is_faulty", [True, False])
@pytest.mark.parametrize(
    "ending",
    [
        lambda n: f"Ticket #{Random(n).randint(100, 999_999)}",
        lambda n: f"Your reference is {uuid.UUID(int=Random(n).getrandbits(128))}.",
        lambda n: f"Sent at {datetime(2026, 1, 1) + timedelta(seconds=n // 3):%Y-%m-%d %H:%M:%S}",
    ],
)
def test_ids_and_times_neither_hide_a_fault_nor_make_one(ending, is_faulty):
    calls = count()

    def model(text):
        months = 2 if is_faulty and text.isupper() else 24
        return f"The warranty of product {text.split()[-2]} lasts {months} months. {ending(next(calls))}"

    result = run(TEXT, model)
    assert (result.exit_code, result.summary.violated[0]) == ((1, 20) if is_faulty else (0, 0))
    assert "left out of the comparison" in " ".join(result.warnings)


@pytest.mark.model
def test_a_number_that_only_sometimes_changes_is_noise_and_is_not_left_out():
    rng = Random(0)
    result = run(TEXT, lambda text: f"Product {text.split()[-2]} dates from {1990 + (rng.random() < 0.2)}.")
    assert result.summary.noise[0] > 0
    assert "left out" not in " ".join(result.warnings)


def test_a_function_whose_prompt_file_breaks_no_longer_passes(cli):
    Path("app.py").write_text(
        "from pathlib import Path\nfrom benchmarks.simulated.classifiers import steady\n"
        "def f(text):\n    return steady(text) if Path('prompt.txt').read_text() else 'positive'\n"
    )
    Path("prompt.txt").write_text("Classify.")
    Path("d.txt").write_text("\n".join(reviews(20)))
    command = "run --task sentiment --data d.txt --perturb typo --llm python:app:f --fail-above 0.1".split()
    assert cli(*command).exit_code == 0
    Path("prompt.txt").write_text("")
    assert cli(*command, "--cache").exit_code == 0
    assert cli(*command).exit_code == 1
    assert len(list(Path("outputs").iterdir())) == 2


def test_a_server_is_asked_afresh_only_where_a_gate_rests_on_it_and_still_resumes(cli, server):
    server.respond = lambda prompt, body: steady(prompt)
    cli(*hosted(server))
    calls = len(server.requests)
    cli(*hosted(server))
    assert len(server.requests) == calls
    assert cli(*hosted(server, "--fail-above", 0.1, "--max-calls", 20)).exit_code == 3
    assert cli(*hosted(server, "--fail-above", 0.1)).exit_code == 0
    assert len(server.requests) == 2 * calls


def test_a_comparison_does_not_set_cached_replies_against_themselves(cli, server):
    server.respond = lambda prompt, body: steady(prompt)
    cli(*hosted(server, "--out", "before"))
    server.respond = lambda prompt, body: literal(prompt.upper())
    cli(*hosted(server, "--out", "after"))
    result = cli("compare", "before", "after", "--fail-changed", 0.05)
    assert (result.exit_code, "--no-cache" in result.stderr) == (3, True)
    cli(*hosted(server, "--out", "after", "--no-cache"))
    assert cli("compare", "before", "after", "--fail-changed", 0.05).exit_code == 1


@pytest.mark.parametrize("task", ["tools", "sentiment"])
def test_an_object_that_cannot_be_read_stops_the_run(task):
    @dataclass
    class AgentRunResult:
        output: str
        _state: object

    for returned in (AgentRunResult("positive", object()), object()):
        with pytest.raises(metal.IncompleteError, match=f"cannot read the {type(returned).__name__}"):
            metal.run(task, lambda prompt, returned=returned: returned, limit=3, quiet=True)


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m", "gemini:m", "azure:m", "vertex:m"])
def test_a_providers_key_goes_to_no_other_server(cli, server, monkeypatch, model):
    for name in (
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "GOOGLE_API_KEY",
        "OPENAI_ORG_ID",
    ):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("ROUTER_KEY", "the-routers-own")
    address = server.url if model == "openai:m" else server.root
    command = (
        "run",
        "--task",
        "sentiment",
        "--limit",
        1,
        "--llm",
        model,
        "--base-url",
        address,
        "--no-cache",
    )
    assert cli(*command).exit_code == 0
    assert cli(*command, "--key-env", "ROUTER_KEY").exit_code == 0
    assert SECRET not in str(server.headers)
    assert "the-routers-own" in str(server.headers[-1])


def test_named_models_get_each_its_own_address_key_and_parameters(cli, server, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", SECRET)
    Path("metal.toml").write_text(
        f'[models.first]\nllm = "openai:a"\nbase-url = "{server.url}"\nkey-env = "FIRST_KEY"\n'
        f'param = {{ top_p = 0.5 }}\n[models.second]\nllm = "openai:b"\nbase-url = "{server.url}"\n'
    )
    for name in ("first", "second"):
        assert cli("run", "--task", "sentiment", "--limit", 1, "--llm", name, "--out", name).exit_code == 0
    sent = zip(server.requests, server.headers, strict=True)
    assert {(body["model"], body.get("top_p"), headers.get("authorization")) for body, headers in sent} == {
        ("a", 0.5, f"Bearer {SECRET}"),
        ("b", None, None),
    }
    assert SECRET not in stored_text("first", ".cache")


@pytest.mark.parametrize(
    "param",
    [f"token={SECRET}", f"key={SECRET}", f'extra={{"auth": {{"user": "{SECRET}"}}}}', "tenant=$TENANT"],
)
def test_a_secret_parameter_is_sent_and_reaches_no_file(cli, server, monkeypatch, param):
    monkeypatch.setenv("TENANT", SECRET)
    server.respond = lambda prompt, body: literal(prompt)
    result = cli(*hosted(server, "--param", param, "--variants", 4, "--out", "run"))
    assert SECRET in json.dumps(server.requests[0])
    assert SECRET not in stored_text("run", ".cache") + result.output


def test_a_harmless_header_stays_in_the_answers(cli, server):
    server.respond = lambda prompt, body: "negative"
    cli(*hosted(server, "--header", "X-Team: negative", "--out", "run"))
    assert "[hidden]" not in Path("run/verdicts.csv").read_text()


def test_a_name_is_secret_by_its_words():
    assert all(map(names_a_secret, ["X-Api-Key", "accessToken", "auth", "APIKEY", "client_secret", "Cookie"]))
    assert not any(map(names_a_secret, ["max_tokens", "author", "X-Team", "keywords", "top_k", "key_env"]))


def test_result_files_that_were_edited_are_kept_and_named(cli, server):
    command = hosted(server, "--out", "run")
    cli(*command)
    cli("report", "run", "--xlsx")
    assert "was changed" not in cli(*command).stderr
    cli("report", "run", "--xlsx")
    for name in ("violations.csv", "report.xlsx"):
        with Path("run", name).open("ab") as file:
            file.write(b"my note")
    warned = cli(*command).stderr
    kept = list(Path("run/edited").iterdir())
    assert [file.read_bytes().endswith(b"my note") and file.name in warned for file in kept] == [True, True]


@pytest.mark.model
def test_run_evaluate_and_replay_agree_under_unusual_settings(cli):
    Path("app.py").write_text(
        "def f(question):\n"
        "    return question.split()[-2] + (' is.' if 'warranty' in question else ' is, yes.')\n"
        "def encode(texts):\n    return [[1, 0] if 'yes' in text else [0, 1] for text in texts]\n"
    )
    Path("d.txt").write_text("\n".join(QUESTIONS[:6]))
    Path("metal.toml").write_text('[gates]\n"uppercase+typo" = 0.1\n')
    plan = ("--task", "qa", "--data", "d.txt", "--perturb", "uppercase+typo", "--llm", "python:app:f")
    encoder = ("--encoder", "python:app:encode")
    assert cli("run", *plan, "--judge", "embedding", *encoder, "--out", "run").exit_code == 1
    assert cli("evaluate", "run", *encoder, "--no-measures").exit_code == 1
    cli("suite", "run", "--out", "suite.jsonl")
    for source in ("run", "suite.jsonl"):
        assert "--encoder" in cli("replay", source, *plan[-2:]).stderr
        assert "Fixed: 0 of 6" in cli("replay", source, *plan[-2:], *encoder).stdout


def test_uppercase_after_leet_leaves_no_small_letter():
    result = metal.run("sentiment", literal, ["The order arrived late"], perturb="leet+uppercase", variants=5)
    assert {text.isupper() for text in result.verdicts.perturbed_input if text} == {True}
