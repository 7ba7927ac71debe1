"""A run finishes what can be finished: bad inputs, outages, hung functions, live folders, damaged caches."""

import json
import random
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

import metal
from benchmarks.simulated.classifiers import literal, steady
from metal.execution import retry_policy as policy
from metal.storage.cache import shared_cache_file
from tests.support import server as faults
from tests.support.files import read_rows, read_run, read_summary, write_reviews
from tests.support.server import Failure, Raw, rate_limit

FORBIDDEN = Failure(403, "Forbidden")
FAULTS = {
    "forbidden": FORBIDDEN,
    "server-error": faults.SERVER_ERROR,
    "overloaded": Failure(503, "Overloaded"),
    "connection": faults.DROP,
}


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(policy, "_FIRST_DELAY", 0.0002)


@pytest.fixture
def arguments(server):
    def build(*extra, inputs=20, llm="openai:m", out="run"):
        model = ("--llm", llm, "--base-url", server.url)
        data = ("--data", write_reviews(inputs), "--perturb", "typo", "--noise-repeats", 0, "--no-controls")
        data += ("--no-confirm", "--shrink-calls", 0)
        return [str(item) for item in ("run", "--task", "sentiment", *model, *data, "--out", out, *extra)]

    server.respond = lambda prompt, body: steady(prompt)
    return build


def start(arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "metal", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def reasons(folder="run"):
    return Counter(row["reason"] for row in read_rows(f"{folder}/verdicts.csv"))


@pytest.mark.parametrize(
    ("fault", "concurrency", "bad"),
    [*((name, 1, 0) for name in FAULTS), ("forbidden", 8, 3), ("forbidden", 1, 19), ("server-error", 8, 19)],
)
def test_a_bad_input_is_named_and_the_gate_decides(cli, server, arguments, fault, concurrency, bad):
    server.respond = lambda prompt, body: FAULTS[fault] if f" {bad} " in prompt else steady(prompt)
    command = arguments("--concurrency", concurrency, "--retries", 1, "--noise-repeats", 9)
    for gate, code in ((), 0), (("--fail-above", 0.1), 0), (("--fail-above", 0.01), 1):
        result = cli(*command, *gate)
        assert result.exit_code == code
        assert f"1 input (id {bad + 1})" in result.output
        assert "API_KEY" not in result.output
        assert (reasons()[""], read_run("run")["status"]) == (19, "complete")
    assert list(read_run("run")["failed_inputs"].values()) == [{"count": 1, "ids": [str(bad + 1)]}]
    server.respond = lambda prompt, body: steady(prompt)
    assert cli(*command, "--fail-above", 0).exit_code == 0
    assert "failed_inputs" not in read_run("run")


@pytest.mark.parametrize("fault", [*FAULTS.values(), ""], ids=[*FAULTS, "empty"])
@pytest.mark.parametrize(("concurrency", "lives_for"), [(1, 31), (8, 158)])
def test_a_service_that_dies_stops_the_run_and_accuses_nothing(
    cli, server, arguments, fault, concurrency, lives_for
):
    server.respond = lambda prompt, body: fault if len(server.requests) > lives_for else steady(prompt)
    command = arguments("--concurrency", concurrency, "--retries", 1, "--fail-above", 0, inputs=80)
    for _ in range(2):
        result = cli(*command)
        assert (result.exit_code, read_summary("run")["typo"]["violated"]) == (3, "0")
        assert "No call got through" in result.output
        assert "failed_inputs" not in read_run("run")
    assert len(server.requests) < lives_for + 100
    server.respond = lambda prompt, body: steady(prompt)
    assert (cli(*command).exit_code, reasons()) == (0, {"": 80})


@pytest.mark.parametrize(("fault", "advice"), [(FORBIDDEN, "OPENAI_API_KEY"), (Failure(400, "Odd."), "Odd.")])
def test_a_service_that_refuses_everything_is_soon_left_alone(cli, server, arguments, fault, advice):
    server.respond = lambda prompt, body: fault
    result = cli(*arguments(inputs=200))
    assert (result.exit_code, advice in result.stderr) == (3, True)
    assert len(server.requests) < 60


@pytest.mark.parametrize("fault", [FORBIDDEN, faults.SERVER_ERROR, ""])
def test_a_short_outage_leaves_no_trace(cli, server, arguments, fault):
    server.respond = lambda prompt, body: fault if 10 <= len(server.requests) < 15 else steady(prompt)
    assert cli(*arguments("--concurrency", 1, "--retries", 0, "--fail-above", 0)).exit_code == 0
    assert reasons() == {"": 20}


@pytest.mark.parametrize("flags", [("--perturb", "challenge"), ("--perturb-with", "openai:writer")])
def test_a_call_that_fails_in_an_earlier_round_counts_against_the_gate(cli, server, flags):
    def respond(prompt, body):
        text = json.dumps(body["messages"])
        if " 3 " in text and (body["model"] == "writer" or "challenge" in flags):
            return FORBIDDEN
        return (
            re.search(r"The \w+ number.*?\.", text)[0] + " Yes."
            if body["model"] == "writer"
            else steady(text)
        )

    server.respond = respond
    model = (
        "--task",
        "sentiment",
        "--llm",
        "openai:m",
        "--base-url",
        server.url,
        "--data",
        write_reviews(10),
    )
    perturb = () if "challenge" in flags else ("--perturb", "typo")
    for limit, code in (0.2, 0), (0.05, 1):
        result = cli("run", *model, *flags, *perturb, "--fail-above", limit)
        assert (result.exit_code, "1 input (id 4)" in result.output) == (code, True)


def test_an_input_that_is_always_rate_limited_leaves_the_rest_done(cli, server, arguments):
    server.respond = lambda prompt, body: rate_limit(0) if " 0 " in prompt else steady(prompt)
    assert cli(*arguments("--concurrency", 1, "--retries", 1)).exit_code == 3
    assert reasons() == {"": 19, "rate-limit": 1}


@pytest.mark.parametrize("budget", [9, 12, 41, 43])
def test_telling_input_from_service_stays_within_the_budget(cli, server, arguments, budget):
    server.respond = lambda prompt, body: (
        FORBIDDEN if len(server.requests) > 38 or " 0 " in prompt else "positive"
    )
    assert cli(*arguments("--concurrency", 1, "--max-calls", budget)).exit_code == 3
    assert len(server.requests) == budget


def test_a_model_that_truly_falls_silent_is_found_until_it_is_mended(cli, server, arguments):
    command = arguments("--fail-above", 0.1, "--cache")
    originals = [row["text"] for row in read_rows(write_reviews(20))]
    server.respond = lambda prompt, body: steady(prompt) if any(t in prompt for t in originals) else ""
    for _ in range(2):
        assert (cli(*command).exit_code, reasons()) == (1, {"empty": 20})
    server.respond = lambda prompt, body: steady(prompt)
    server.requests.clear()
    for _ in range(2):
        assert (cli(*command).exit_code, reasons(), len(server.requests)) == (0, {"": 20}, 20)


@pytest.mark.parametrize(("finish", "asked"), [("stop", 4), ("length", 4), ("blocked", 0)])
@pytest.mark.parametrize("flags", [(), ("--no-cache",)])
def test_empty_replies_already_saved_are_asked_again(cli, server, arguments, flags, finish, asked):
    cli(*arguments("--max-calls", 30, *flags))
    with closing(sqlite3.connect("run/.replies.sqlite" if flags else shared_cache_file())) as db, db:
        empty = json.dumps(["", finish, 0.1, 20, 2, None, 1, None, False])
        db.execute("UPDATE replies SET reply = ? WHERE key IN (SELECT key FROM replies LIMIT 4)", [empty])
    assert json.loads(cli(*arguments("--dry-run", "--json")).stdout)["calls"] == (40 if flags else 10 + asked)
    cli(*arguments(*flags))
    assert (len(server.requests), reasons()[""] == 20) == (40 + asked, bool(asked))


def test_a_run_from_the_cache_still_says_what_the_server_refused(cli, server, arguments):
    server.respond = lambda prompt, body: (
        faults.rejected("temperature") if "temperature" in body else steady(prompt)
    )
    for out in ("first", "cached"):
        assert "refused temperature=0" in cli(*arguments("--retries", 0, out=out)).output
        assert read_run(out)["model"]["parameters_rejected"] == ["temperature"]
    assert (read_run("cached")["counts"]["calls"], reasons("first")) == (0, {"": 20})
    server.respond = lambda prompt, body: steady(prompt)
    assert "refused" not in cli(*arguments("--no-cache", out="b")).output


def test_max_cost_holds_when_thinking_is_billed_beyond_the_token_limit(cli, server, arguments):
    usage = {"prompt_tokens": 0, "completion_tokens": 1000, "total_tokens": 1000}
    choice = {"message": {"role": "assistant", "content": "positive"}, "finish_reason": "stop"}
    server.respond = lambda prompt, body: Raw({"choices": [choice], "usage": usage})
    assert cli(*arguments("--price", "1,5", "--max-cost", 0.1, "--concurrency", 64)).exit_code == 3
    assert 0.08 < 0.005 * len(server.requests) <= 0.1


HANGS = """
import asyncio, pathlib, threading, time
from benchmarks.simulated.classifiers import steady

def stuck(text):
    if " 3 " in text:
        pathlib.Path("stuck").touch()
        return True

def sleeps(text):
    if stuck(text):
        threading.Event().wait(120)
    return steady(text)

def spins(text):
    while stuck(text):
        pass
    return steady(text)

def catches(text):
    for _ in range(2):
        try:
            return sleeps(text)
        except BaseException:
            pass
    return "neutral"

async def delegates(text):
    return await asyncio.to_thread(sleeps, text)

async def awaits(text):
    await asyncio.sleep(120 if stuck(text) else 0)
    return steady(text)
"""


@pytest.fixture
def hangs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")
    Path("hangs.py").write_text(HANGS)


@pytest.mark.parametrize(
    ("function", "concurrency"), [("sleeps", 1), ("spins", 1), ("catches", 1), ("sleeps", 4), ("awaits", 4)]
)
def test_a_function_that_hangs_on_one_input_times_out(cli, arguments, hangs, function, concurrency):
    result = cli(*arguments("--timeout", 0.3, "--concurrency", concurrency, llm=f"python:hangs:{function}"))
    assert (result.exit_code, reasons()) == (0, {"": 19, "timeout": 1})
    assert "1 input (id 4)" in result.output


def test_a_function_that_always_hangs_stops_the_run():
    asked, handlers = [], list(map(signal.getsignal, (signal.SIGALRM, signal.SIGINT)))
    with pytest.raises(metal.IncompleteError, match="No call got through"):
        metal.run("sentiment", lambda text: asked.append(text) or time.sleep(60), timeout=0.02)
    assert len(asked) < 15
    assert list(map(signal.getsignal, (signal.SIGALRM, signal.SIGINT))) == handlers


def test_a_function_keeps_its_thread_and_its_own_alarm():
    def classify(text):
        assert threading.current_thread() is threading.main_thread()
        with suppress(ZeroDivisionError):
            signal.setitimer(signal.ITIMER_REAL, 0.001)
            time.sleep(60)
        return steady(text)

    before = signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
    try:
        result = metal.run("sentiment", classify, write_reviews(4), perturb="typo")
    finally:
        signal.signal(signal.SIGALRM, before)
    assert set(result.verdicts.verdict) == {"held"}


@pytest.mark.parametrize(
    ("function", "concurrency", "ending"),
    [("catches", 1, signal.SIGINT), ("catches", 1, signal.SIGTERM), ("delegates", 4, signal.SIGINT)],
)
def test_ctrl_c_ends_a_hung_function(arguments, hangs, function, concurrency, ending):
    process = start(arguments("--concurrency", concurrency, llm=f"python:hangs:{function}"))
    while process.poll() is None and not Path("stuck").exists():
        time.sleep(0.05)
    process.send_signal(ending)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Interrupted" in errors, "Traceback" in errors) == (3, True, False)


EXITS = """
import asyncio, sys, metal

def plain(text):
    sys.exit(0)

async def awaited(text):
    sys.exit(0)

async def in_a_task(text):
    await asyncio.gather(awaited(text))

class Odd(metal.Backend):
    name = "odd"

    def prepare(self):
        if self.model == "prepare":
            sys.exit(0)

    async def ask(self, request):
        if " 3 " in request.prompt and self.model != "close":
            raise SystemExit(0) if self.model == "ask" else asyncio.CancelledError
        return metal.Reply(("positive", "negative")[len(request.prompt) % 2])

    async def close(self):
        sys.exit(0)

class Batches(metal.BatchBackend):
    name = "batches"

    def ask_batch(self, requests):
        yield from ((n, metal.Reply("positive")) for n in range(len(requests) - 1))
        if self.model == "exit":
            sys.exit(0)
"""


@pytest.mark.parametrize(
    ("llm", "code"),
    [
        ("python:exits:plain", 3),
        ("python:exits:awaited", 3),
        ("python:exits:in_a_task", 3),
        ("odd:prepare", 2),
        ("odd:ask", 3),
        ("odd:cancelled", 3),
        ("odd:close", 1),
        ("batches:exit", 3),
        ("batches:short", 3),
    ],
)
def test_a_model_that_exits_or_drops_a_request_passes_no_gate(cli, arguments, llm, code):
    Path("exits.py").write_text(EXITS)
    flags = ("--plugin", "exits.py", "--perturb", "insert-char", "--fail-above", 0.1, "--concurrency", 2)
    assert cli(*arguments(*flags, llm=llm)).exit_code == code


def hold_after(server, count, model):
    reached, release = threading.Event(), threading.Event()

    def respond(prompt, body):
        if len(server.requests) > count and not release.is_set():
            reached.set()
            release.wait(120)
        return model(prompt)

    server.respond = respond
    return reached, release


def test_a_live_folder_is_not_taken_over(cli, server, arguments):
    command = arguments()
    reached, release = hold_after(server, 5, steady)
    with start(command) as process:
        assert reached.wait(120)
        refused = [cli(*command, *extra) for extra in (("--seed", 9), ("--seed", 9, "--overwrite"), ())]
        release.set()
        process.communicate(timeout=120)
    assert {(result.exit_code, "in use" in result.stderr) for result in refused} == {(2, True)}
    assert (process.returncode, reasons(), len(server.requests)) == (0, {"": 20}, 40)
    assert not list(Path("run").glob(".*"))
    assert cli(*command, "--seed", 9, "--overwrite").exit_code == 0


def test_overwrite_leaves_no_file_of_the_old_run(cli, arguments):
    for qa in ("robustness", "non-determinism", "robustness"):
        assert cli(*arguments("--qa", qa, "--overwrite")).exit_code == 0
        assert {file.name for file in Path("run").iterdir()} == {"run.json", *read_run("run")["files"]}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, "budget"])
def test_until_sure_resumes_to_the_same_result(cli, server, arguments, ending):
    flags = ("--until-sure", "--fail-above", 0.1, "--concurrency", 4)
    server.respond = lambda prompt, body: literal(prompt)
    code = cli(*arguments(*flags, "--no-cache", inputs=1000, out="whole")).exit_code
    needed, command = len(server.requests), arguments(*flags, inputs=1000)
    assert 40 < needed < 600
    server.requests.clear()
    if ending == "budget":
        codes = [cli(*command, "--max-calls", 25).exit_code for _ in range((needed - 1) // 25)]
        assert set(codes) == {3}
    else:
        reached, release = hold_after(server, needed * 2 // 3, literal)
        with start(command) as process:
            assert reached.wait(120)
            process.send_signal(ending)
            release.set()
            process.communicate(timeout=120)
    assert cli(*command).exit_code == code
    assert needed <= len(server.requests) <= needed + 4 * (ending == signal.SIGKILL)
    assert read_rows("run/verdicts.csv") == read_rows("whole/verdicts.csv")


@pytest.mark.parametrize("start_of_damage", [0, 100, 4096])
def test_a_damaged_cache_is_named_and_can_be_cleared(cli, server, arguments, start_of_damage):
    cli(*arguments())
    file = shared_cache_file()
    noise = random.Random(0).randbytes(file.stat().st_size - start_of_damage)
    file.write_bytes(file.read_bytes()[:start_of_damage] + noise)
    for command in (arguments(), ("cache",), ("cache", "clear", "--model", "openai:m", "--yes")):
        result = cli(*command)
        assert (result.exit_code, "metal cache clear" in result.stderr) == (2, True)
    assert cli("cache", "clear", input="n\n").exit_code == 2
    assert file.read_bytes().endswith(noise)
    assert "0 replies" in cli("cache", "clear", "--yes").stdout
    assert (cli(*arguments()).exit_code, len(server.requests)) == (0, 80)


@pytest.mark.parametrize("row", ["[", "7", b"\xff"])
def test_a_damaged_reply_is_asked_again_once(cli, server, arguments, row):
    cli(*arguments())
    with closing(sqlite3.connect(shared_cache_file())) as db, db:
        db.execute("UPDATE replies SET reply = ? WHERE key = (SELECT MIN(key) FROM replies)", [row])
    assert [cli(*arguments()).exit_code for _ in range(2)] == [0, 0]
    assert len(server.requests) == 41
