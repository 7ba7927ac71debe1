"""`--llm URL`: an application behind its own endpoint."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.support.server import SERVER_ERROR, Failure, Raw, Server, calls, rate_limit

TOKEN = "open-sesame-123"


@pytest.fixture
def run(cli, server):
    def run(*flags, task="sentiment", path="/ask"):
        return cli("run", "--task", task, "--limit", 4, "--out", "out", "--llm", server.root + path, *flags)

    return run


def facts():
    return json.loads(Path("out/run.json").read_text())


def violations():
    with Path("out/violations.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_fields_are_posted_and_a_second_run_is_free_if_asked_for(run, server):
    assert run(path="/ask/").exit_code == 0
    assert {tuple(body) for body in server.requests} == {("text",)}
    assert set(server.paths) == {"/ask/"}
    assert {row["perturbation"] for row in violations()} <= {"antonym"}
    sent = len(server.requests)
    assert (run("--cache", path="/ask/").exit_code, len(server.requests)) == (0, sent)


def test_a_planted_fault_is_found_through_a_template_and_a_path(run, server):
    def respond(prompt, body):
        return Raw(
            {"id": 7, "results": [{"label": "negative" if re.search(r"[a-z]\d", body["q"]) else "positive"}]}
        )

    server.respond = respond
    run("--param", 'body={"q": "{text}"}', "--param", "reply=results[0].label")
    assert "leet" in {row["perturbation"] for row in violations()}


def test_a_templates_values_stay_json_values(run, server):
    question = 'Is "{passages}" a \\ or\na {question}?'
    Path("data.jsonl").write_text(json.dumps({"question": question, "passages": ["One.", "Two."]}))
    server.respond = lambda prompt, body: "Yes."
    template = {"ask": ["Q: {question}"], "docs": "{passages}", "k": 3, "on": True, "gql": "{ user }"}
    run(
        "--data",
        "data.jsonl",
        "--param",
        f"body={json.dumps(template)}",
        "--perturb",
        "shuffle-items",
        task="rag",
    )
    assert {**template, "ask": [f"Q: {question}"], "docs": ["One.", "Two."]} in server.requests
    assert ["Two.", "One."] in [body["docs"] for body in server.requests]


def test_conversations_tools_and_schemas_reach_it(run, server):
    server.respond = lambda prompt, body: calls(("get_weather", {"city": "Oslo"}))
    assert run("--perturb", "shuffle-tools", task="tools").exit_code == 0
    assert server.requests[0]["tools"][0]["type"] == "function"
    assert '"get_weather"' in Path("out/replies.jsonl").read_text()

    server.respond = lambda prompt, body: Raw(
        {"choices": [{"message": {"role": "assistant", "content": "Yes."}}]}
    )
    run("--perturb", "add-spaces", "--out", "chat", task="chat")
    assert any(turn["role"] == "assistant" for body in server.requests for turn in body.get("messages", ()))


def test_a_conversation_is_never_cut_to_fit_a_template(run, server):
    result = run("--param", 'body={"q": "{prompt}"}', task="chat")
    assert (result.exit_code, "cannot take a conversation" in result.output) == (2, True)


def test_a_record_may_have_a_field_called_error(run, server):
    server.respond = lambda prompt, body: Raw({"error": "disk full", "host": "db1"})
    run("--perturb", "add-spaces", task="extraction")
    assert facts()["counts"]["failures"] == {}


@pytest.mark.parametrize(
    ("reply", "flags", "shown"),
    [
        ({"result": "positive", "id": 7}, (), '{"result": "positive", "id": 7}'),
        ({"result": "positive"}, ("--param", "reply=answer"), '{"result": "positive"}'),
        ({"result": {"label": "positive", "ms": 7}}, (), '"ms": 7'),
        ({"error": "No such index"}, (), "No such index"),
        ("<html><title>Sign in</title></html>", (), "Sign in"),
        ("data: posi\n\ndata: tive\n\n", (), "data: posi"),
    ],
)
def test_a_reply_of_another_shape_stops_the_run_at_once(run, server, reply, flags, shown):
    server.respond = lambda prompt, body: Raw(reply)
    result = run("--concurrency", 1, *flags)
    assert (result.exit_code, len(server.requests)) == (3, 1)
    assert shown in result.output


def test_a_null_answer_or_a_quoted_input_costs_only_that_input(run, server):
    quoted = Failure(400, "Cannot handle: my credit balance is too low, and the model was not found")
    odd = [Raw({"answer": None, "id": 1}), quoted]
    server.respond = lambda prompt, body: odd.pop() if odd and len(server.requests) > 20 else "positive"
    run("--param", "reply=answer", "--concurrency", 1)
    assert facts()["stopped"] is None
    assert facts()["counts"]["failures"]["bad-request"] == 1


def test_faults_are_retried_and_budgets_hold(run, server):
    faults = [rate_limit(0), SERVER_ERROR]
    server.respond = lambda prompt, body: faults.pop() if faults else "positive"
    assert (run("--max-calls", 20).exit_code, len(server.requests)) == (3, 20)
    assert run().exit_code == 0
    assert len(server.requests) == facts()["counts"]["replies"] + 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--param", 'body={"q": {text}}'), "quotes around each placeholder"),
        (("--param", 'body={"q": "{txt}"}'), "Did you mean 'text'"),
        (("--param", 'body={"q": "text"}'), "sends nothing of the input"),
        (("--param", "reply=a[0"), "is not JMESPath"),
        (("--header", f"Bearer {TOKEN}"), '"NAME: VALUE"'),
        (("--header", f"X-Key: {TOKEN}\nX-Other: 1"), "a character that no header may"),
        (("--header", "X-Key: $NOT_SET"), "$NOT_SET, which is not set"),
    ],
)
def test_a_mistake_is_explained_before_any_call(run, server, flags, message):
    result = run(*flags)
    assert (result.exit_code, server.requests) == (2, [])
    assert message in result.output
    assert TOKEN not in result.output


@pytest.mark.parametrize("written", ["$MY_SECRET_WORD", "${MY_SECRET_WORD}", TOKEN])
def test_no_headers_value_reaches_a_file_or_a_message(run, server, monkeypatch, written):
    monkeypatch.setenv("MY_SECRET_WORD", TOKEN)
    echoes = [Failure(400, f"Bearer {TOKEN} of t3n4nt"), f"positive {TOKEN}"]
    server.respond = lambda prompt, body: echoes.pop() if echoes and len(server.requests) > 9 else "positive"
    result = run("--header", f"Authorization: Bearer {written}", "--header", "X-Tenant: t3n4nt")
    assert {(sent["authorization"], sent["x-tenant"]) for sent in server.headers} == {
        (f"Bearer {TOKEN}", "t3n4nt")
    }
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    everything = b"".join([*files, result.output.encode()])
    assert b"[hidden]" in everything
    assert TOKEN.encode() not in everything
    assert b"t3n4nt" not in everything


def test_two_variants_in_a_query_share_no_replies(cli, server):
    targets = [word for variant in "ab" for word in ("--llm", f"{server.root}/ask?variant={variant}")]
    result = cli("run", "--task", "sentiment", "--limit", 2, *targets, "--out", "out")
    assert result.exit_code == 0, result.output
    assert server.paths.count("/ask?variant=a") == server.paths.count("/ask?variant=b") > 0
    assert len(list(Path("out").rglob("summary.csv"))) >= 2


def test_headers_go_to_one_server_only(cli, server):
    with Server() as other:
        targets = ("--llm", f"{server.root}/ask", "--llm", f"{other.root}/ask")
        result = cli("run", "--task", "sentiment", "--limit", 2, *targets, "--header", f"X-Key: {TOKEN}")
    assert (result.exit_code, other.requests) == (2, [])
    assert "several servers" in result.output


def test_two_tokens_or_headers_share_no_replies_even_from_the_cache(run, server):
    run("--header", "Authorization: Bearer first-token")
    sent = len(server.requests)
    run("--header", "Authorization: Bearer first-token", "--cache")
    assert len(server.requests) == sent
    run("--header", "Authorization: Bearer second-token", "--cache")
    run("--header", "X-Variant: b", "--out", "other", "--cache")
    assert len(server.requests) == 3 * sent


def test_an_unfinished_run_gives_no_reply_to_another_token(run, server):
    assert run("--header", "Authorization: Bearer first-token", "--max-calls", 20).exit_code == 3
    assert run("--header", "Authorization: Bearer second-token").exit_code == 0
    counts = json.loads(Path("out/run.json").read_text())["counts"]
    assert (counts["cached"], counts["calls"]) == (0, len(server.requests) - 20)
