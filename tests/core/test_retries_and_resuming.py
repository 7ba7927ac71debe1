"""The executor against a loopback server that fails in each way, through the real SDKs."""

import json
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.simulated.classifiers import literal, steady
from metal.execution import retry_policy as policy
from metal.execution.throttle import Throttle
from tests.support import server as faults
from tests.support.files import read_rows, read_run, read_summary, write_reviews
from tests.support.server import Completion, Failure, rate_limit

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(policy, "_FIRST_DELAY", 0.001)


@pytest.fixture
def arguments(server):
    def build(*extra, inputs=10, llm="openai:m", perturb="typo", out="run"):
        model = ("--llm", llm, "--base-url", server.url)
        data = ("--data", write_reviews(inputs), "--perturb", perturb, "--noise-repeats", 0, "--no-controls")
        data += ("--no-confirm", "--shrink-calls", 0)
        return [str(item) for item in ("run", "--task", "sentiment", *model, *data, "--out", out, *extra)]

    server.respond = lambda prompt, body: steady(prompt)
    return build


def start(arguments, **options):
    command = [sys.executable, "-m", "metal", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("llm", ["openai:m", "gemini:m"])
def test_every_pair_is_judged_despite_rate_limits_and_server_errors(cli, server, arguments, llm):
    rng = random.Random(0)
    server.respond = lambda prompt, body: rng.choices(
        [rate_limit(0), faults.SERVER_ERROR, steady(prompt)], [10, 5, 85]
    )[0]
    result = cli(*arguments(inputs=50, llm=llm, perturb="typo,leet,insert-char"))
    assert result.exit_code == 0
    assert Counter(row["verdict"] for row in read_rows("run/verdicts.csv")) == {"held": 150}
    assert "Retrying" in result.stderr
    assert read_run("run")["counts"]["calls"] == len(server.requests) > 200


@pytest.mark.parametrize(
    "fault", [faults.DROP, faults.HTML, Completion(delay=5)], ids=["dropped", "html", "slow"]
)
def test_passing_faults_are_retried(cli, server, arguments, fault):
    server.respond = lambda prompt, body: fault if len(server.requests) == 2 else steady(prompt)
    assert cli(*arguments("--timeout", 1, "--concurrency", 1)).exit_code == 0
    assert read_summary("run")["typo"]["held"] == "10"


def test_the_providers_delay_is_obeyed_and_not_counted_as_latency(cli, server, arguments):
    arrivals = []
    server.respond = lambda prompt, body: (
        arrivals.append(time.monotonic()) or (rate_limit(1) if len(arrivals) < 3 else "positive")
    )
    result = cli(*arguments("--concurrency", 1, inputs=1))
    assert arrivals[1] - arrivals[0] >= 1
    assert arrivals[2] - arrivals[1] >= 1
    assert "Retrying in 1.0 s (rate-limit)" in result.stderr
    assert float(read_rows("run/execution.csv")[0]["OriginalTime"]) < arrivals[2] - arrivals[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.BAD_KEY, "API key"),
        (faults.UNKNOWN_MODEL, "does not exist"),
        (faults.QUOTA, "quota"),
        (rate_limit(3600), "3600 s"),
    ],
)
def test_a_fatal_fault_stops_at_once_and_the_run_resumes(cli, server, arguments, fault, cause):
    server.respond = lambda prompt, body: fault if len(server.requests) > 7 else steady(prompt)
    stopped = cli(*arguments("--concurrency", 1))
    assert (stopped.exit_code, len(server.requests)) == (3, 8)
    assert cause in stopped.output
    assert read_run("run")["status"] == "incomplete"
    server.respond = lambda prompt, body: steady(prompt)
    assert cli(*arguments()).exit_code == 0
    assert len(server.requests) == 21
    assert read_run("run")["tokens"]["output"] == 20 * faults.OUTPUT_TOKENS


def test_retries_are_bounded_when_nothing_gets_through(cli, server, arguments):
    server.respond = lambda prompt, body: faults.SERVER_ERROR
    result = cli(*arguments("--retries", 2, "--concurrency", 2, inputs=100))
    assert result.exit_code == 3
    assert "No call got through" in result.stderr
    assert len(server.requests) < 40
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(None, "null-content"), (faults.TOO_LONG, "too-long"), (Failure(400, "Odd."), "bad-request")],
)
def test_a_failed_call_has_its_reason_and_is_not_cached(cli, server, arguments, fault, reason):
    server.respond = lambda prompt, body: fault if " 3 " in prompt else steady(prompt)
    cli(*arguments())
    assert [row["reason"] for row in read_rows("run/verdicts.csv") if row["verdict"] == "skipped"] == [reason]
    server.respond = lambda prompt, body: steady(prompt)
    cli(*arguments())
    assert (len(server.requests), read_summary("run")["typo"]["held"]) == (22, "10")


def test_two_missing_answers_never_agree(cli, server, arguments):
    server.respond = lambda prompt, body: None
    assert cli(*arguments()).exit_code == 3
    row = read_summary("run")["typo"]
    assert (row["rate"], row["skipped"], row["finding"]) == ("", "10", "no-data")


def test_a_rejected_parameter_is_not_sent_again(cli, server, arguments):
    server.respond = lambda prompt, body: (
        faults.rejected("temperature") if "temperature" in body else steady(prompt)
    )
    assert cli(*arguments("--concurrency", 1)).exit_code == 0
    sent = ["temperature" in body for body in server.requests]
    # It is given up once a request that was refused has got through without it.
    assert sent == [True] * 2 + [False] * 20


def test_a_cached_reply_is_flagged_and_keeps_its_latency(cli, server, arguments):
    server.respond = lambda prompt, body: Completion(delay=0.05)
    cli(*arguments(inputs=1))
    [first] = read_rows("run/execution.csv")
    cli(*arguments(inputs=1))
    [second] = read_rows("run/execution.csv")
    assert (first["PerturbedCached"], second["PerturbedCached"]) == ("false", "true")
    assert float(second["PerturbedTime"]) == pytest.approx(float(first["PerturbedTime"]), abs=1e-6)
    assert float(second["PerturbedTime"]) >= 0.05


def test_models_endpoints_and_parameters_share_no_replies(cli, server, arguments):
    cli(*arguments(inputs=1))
    cli(*arguments(inputs=1, llm="openai:other", out="b"))
    cli(*arguments("--param", "temperature=1", inputs=1, out="c"))
    with faults.Server(lambda prompt, body: "negative") as other:
        cli(*arguments("--base-url", other.url, inputs=1, out="d"))
    assert (len(server.requests), read_rows("d/verdicts.csv")[0]["answer"]) == (6, "negative")


def test_concurrency_comes_down_to_what_the_server_allows(cli, server, arguments):
    slots = threading.Semaphore(3)

    def respond(prompt, body):
        if not slots.acquire(blocking=False):
            return rate_limit()
        time.sleep(0.01)
        slots.release()
        return steady(prompt)

    server.respond = respond
    assert cli(*arguments("--concurrency", 32, inputs=150)).exit_code == 0
    assert read_summary("run")["typo"]["held"] == "150"
    assert read_run("run")["counts"]["retries"]["rate-limit"] < 300


@pytest.mark.parametrize("capacity", [10, 40, 100])
def test_the_throttle_settles_near_a_queueing_servers_capacity(capacity):
    throttle, limits = Throttle(None), []
    for _ in range(20_000):
        throttle.succeeded(throttle.epoch, 0.05 * max(1, throttle.limit / capacity))
        limits.append(throttle.limit)
    assert capacity <= min(limits[2000:])
    assert max(limits[2000:]) <= 3.3 * capacity


@pytest.mark.parametrize("flags", [(), ("--no-cache",)])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_and_pays_only_for_what_was_in_flight(cli, server, arguments, ending, flags):
    reached, release = threading.Event(), threading.Event()

    def respond(prompt, body):
        if len(server.requests) > 37:
            reached.set()
            release.wait(30)
        return literal(prompt)

    server.respond = respond
    command = arguments("--concurrency", 4, *flags, inputs=25)
    process = start(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    assert reached.wait(60)
    process.send_signal(ending)
    release.set()
    _, errors = process.communicate(timeout=60)
    assert "Traceback" not in errors
    assert process.returncode == (3 if ending == signal.SIGINT else -ending)
    assert cli(*command).exit_code == 0
    assert len(server.requests) <= 50 + (0 if ending == signal.SIGINT else 4)
    assert not list(Path("run").glob(".*"))
    cli(*arguments("--no-cache", inputs=25, out="whole"))
    assert read_rows("run/verdicts.csv") == read_rows("whole/verdicts.csv")


def test_two_runs_share_a_new_cache_at_once(cli, server, arguments):
    commands = [arguments("--seed", seed, inputs=60, out=f"run{seed}") for seed in (1, 2)]
    processes = [start(command) for command in commands]
    for process in processes:
        assert process.communicate(timeout=120)[1].count("Error") == 0
        assert process.returncode == 0
    asked = len(server.requests)
    for command in commands:
        cli(*command)
    assert len(server.requests) == asked


@pytest.mark.parametrize(("most_bytes", "code"), [(60_000, 3), (1_000_000, 2)], ids=["cache", "report"])
def test_a_full_disk_gives_one_clear_line_and_loses_no_saved_reply(cli, server, arguments, most_bytes, code):
    command = arguments("--concurrency", 1)
    process = start(
        command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    )
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, len(errors.splitlines())) == (code, 1)
    assert "space" in errors
    assert cli(*command).exit_code == 0
    assert len(server.requests) <= 21


def test_a_missing_key_is_one_line_before_anything_is_written(cli, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    result = cli("run", "--task", "sentiment", "--llm", "gpt", "--out", "run")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert "OPENAI_API_KEY" in result.stderr
    assert not Path("run").exists()


def test_keys_reach_no_file_and_no_message(cli, server, arguments, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    url = server.url.replace("//", "//user:hunter2-secret@") + "?key=query-secret-1"
    server.respond = lambda prompt, body: (
        Failure(400, f"Bad {KEY} at {url}") if " 3 " in prompt else literal(prompt)
    )
    result = cli(*arguments("--base-url", url, "--profile", "paper", "--param", "api_key=param-secret"))
    assert "bad-request" in result.output
    everything = result.output.encode() + b"".join(f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    for secret in (KEY, "hunter2-secret", "query-secret-1", "param-secret"):
        assert secret.encode() not in everything


def test_a_dry_run_sends_nothing_and_predicts_the_calls(cli, server, arguments):
    cli(*arguments("--max-calls", 6))
    estimate = json.loads(cli(*arguments("--dry-run", "--json", out="dry")).stdout)
    assert (len(server.requests), estimate["calls"], estimate["cached"], estimate["cost"]) == (6, 14, 6, None)
    assert "unknown" in cli(*arguments("--dry-run")).stdout
    priced = json.loads(cli(*arguments("--dry-run", "--json", "--price", "1,2")).stdout)
    assert priced["cost"] == pytest.approx((priced["input_tokens"] + 2 * priced["output_tokens"]) / 1e6)
    assert not Path("dry").exists()
    cli(*arguments())
    assert len(server.requests) == 20


@pytest.mark.parametrize(
    "extra", [(), ("--shrink", "--shrink-calls", 50), ("--confirm",), ("--perturb-with", "openai:writer")]
)
def test_max_calls_covers_every_call(cli, server, arguments, extra):
    server.respond = lambda prompt, body: (
        rate_limit(0)
        if len(server.requests) % 9 == 0
        else (prompt.split('"')[-2] + " indeed" if body["model"] == "writer" else literal(prompt))
    )
    budget = 26 if extra else 15
    result = cli(*arguments("--max-calls", budget, "--profile", "paper", *extra))
    assert (result.exit_code, len(server.requests)) == (3, budget)
    assert "--max-calls" in result.output


def test_max_cost_is_never_passed_and_needs_a_price(cli, server, arguments):
    assert "--price" in cli(*arguments("--max-cost", 1)).stderr
    assert cli(*arguments("--max-cost", 0.2, "--price", "100,100", inputs=100)).exit_code == 3
    assert 0.1 < read_run("run")["cost"] <= 0.2


@pytest.mark.parametrize("command", ["adaptive", "prioritize"])
def test_a_plugins_command_is_incomplete_if_a_call_failed_on_every_attempt(cli, server, command):
    Path("d.csv").write_text("text,label\n" + "".join(f"Review {n} was fine.,positive\n" for n in range(6)))
    stated = '{"positive": 0.8, "negative": 0.1, "neutral": 0.1}' if command == "prioritize" else "positive"
    server.respond = lambda prompt, body: Failure(500, "It broke.") if "Review 3" in prompt else stated
    options = ("--task", "sentiment", "--data", "d.csv", "--llm", "openai:m", "--base-url", server.url)
    result = cli(command, *options, "--retries", 0, "--out", "out")
    assert (result.exit_code, read_run("out")["status"]) == (3, "incomplete")
    assert "Some calls failed (server-error)" in result.stderr
    server.respond = lambda prompt, body: stated
    assert (cli(command, *options, "--out", "out").exit_code, read_run("out")["status"]) == (0, "complete")
