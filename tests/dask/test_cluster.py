"""Real worker processes, on loopback."""

import asyncio
import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import metal
from metal.backends.applications.function import FunctionBackend
from metal_dask.backend import ClusterBackend
from metal_dask.local import local_cluster
from tests.support.server import BAD_KEY, Completion, calls, rate_limit

# Logs each load and call with its process. DIE kills the worker once, and POISON every time.
MODEL = """
import os, signal, time, zlib
from pathlib import Path

HERE = Path(__file__).parent

def log(event):
    with (HERE / "log").open("a") as file:
        file.write(f"{event} {os.getpid()} {os.environ.get('CUDA_VISIBLE_DEVICES')}\\n")

log("load")

def classify(text):
    log("call")
    if "POISON" in text or ("DIE" in text and (HERE / "armed").exists()):
        (HERE / "armed").unlink(missing_ok=True)
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.01)
    return ("positive", "negative")[zlib.crc32(text.encode()) % 2]
"""
PLUGIN = """
import os, metal

def verdict(prompt):
    return ("positive", "negative")[len(prompt) % 2]

class Parity(metal.Backend):
    name = "parity"

    async def ask(self, request):
        return metal.Reply(verdict(request.prompt))

    def details(self):
        return {"process": os.getpid()}
"""
BATCHES = """
import runpy, metal

class Batches(metal.BatchBackend):
    name = "batches"

    def ask_batch(self, requests):
        classify = runpy.run_path(self.model)["classify"]
        return ((index, metal.Reply(classify(request.prompt))) for index, request in enumerate(requests))
"""


def as_kind(kind, model):
    """The flags for the same model as a function, or as a back end that takes batches."""
    if kind == "python":
        return "--llm", model
    Path("batches.py").write_text(BATCHES)
    return "--llm", f"batches:{model.split(':')[1]}", "--plugin", "batches.py"


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def model(tmp_path):
    # Workers outlive a test, and import a module of a given name only once.
    file = tmp_path / f"model_{tmp_path.name}.py"
    file.write_text(MODEL)
    return f"python:{file}:classify"


@pytest.fixture
def run(cli):
    def run_once(out, llm, *more, texts=("The soup was warm and good.",)):
        rows = [f"{text} Visit {number}." for text in texts for number in range(8)]
        Path("data.csv").write_text("\n".join(["text", *rows]))
        flags = ["--task", "sentiment", "--data", "data.csv", "--perturb", "typo,leet", "--noise-repeats", 0]
        return cli("run", *flags, "--llm", llm, "--out", out, *more)

    return run_once


def verdicts(folder):
    with Path(folder, "verdicts.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def logged(event):
    lines = [line.split() for line in Path("log").read_text().splitlines()]
    return Counter((int(process), gpu) for name, process, gpu in lines if name == event)


@contextmanager
def deployed(address, backend):
    wrapped = ClusterBackend(address, backend)
    try:
        wrapped.prepare()
        yield wrapped
    finally:
        asyncio.run(wrapped.close())


def test_a_local_cluster_equals_one_process_and_shares_its_cache(run, model, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert run("spread", model, "--cluster", "local").exit_code == 0
    loads, made = logged("load"), logged("call")
    assert sorted(gpu for _, gpu in loads) == ["3", "5"]
    assert set(loads.values()) == {1}
    assert set(made) == set(loads)
    assert not any(psutil.pid_exists(process) for process, _ in loads)
    assert os.environ["OMP_NUM_THREADS"] == "7"

    assert run("cached", model, "--cache").exit_code == 0
    assert logged("call") == made
    assert run("single", model, "--no-cache").exit_code == 0
    assert verdicts("spread") == verdicts("cached") == verdicts("single")
    assert {row["verdict"] for row in verdicts("single")} == {"held", "violated"}


def test_ctrl_c_ends_the_workers_quietly_and_the_run_resumes(model):
    command = [Path(sys.executable).with_name("metal"), "run", "--task", "sentiment", "--llm", model]
    command += ["--limit", "20", "--out", "out"]
    with subprocess.Popen(
        [*command, "--cluster", "local:1"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (Path("log").exists() and logged("call").total() > 100):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 3
    assert not any(psutil.pid_exists(worker) for worker, _ in logged("load"))
    resumed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"\([1-9]\d* from the cache\)", resumed.stdout + resumed.stderr)


def test_the_cluster_listens_on_loopback_only(address):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_killing_a_worker_loses_nothing(run, model, address):
    texts = ("A fine start.", "DIE is German for the.", "Zero complaints here.")
    Path("armed").touch()
    assert run("spread", model, "--cluster", address, texts=texts).exit_code == 0
    assert not Path("armed").exists()
    assert run("single", model, "--no-cache", texts=texts).exit_code == 0
    assert verdicts("spread") == verdicts("single")
    assert "skipped" not in {row["verdict"] for row in verdicts("spread")}


@pytest.mark.parametrize("kind", ["python", "batches"])
def test_a_request_that_kills_every_worker_is_the_only_one_lost(cli, model, address, kind):
    Path("data.csv").write_text("text\nPOISON\n" + "".join(f"Visit {n} was good.\n" for n in range(12)))
    flags = ("--task", "sentiment", "--data", "data.csv", "--perturb", "lowercase", "--noise-repeats", 0)
    result = cli("run", *flags, *as_kind(kind, model), "--cluster", address, "--out", "out")
    assert result.exit_code == 0
    assert "(worker-lost): 1 input (id 1)" in result.output
    assert [row["reason"] for row in verdicts("out") if row["verdict"] == "skipped"] == ["worker-lost"]


@pytest.mark.parametrize("kind", ["python", "batches"])
def test_calls_repeated_after_a_worker_died_stay_within_the_budget(run, model, address, kind):
    Path("armed").touch()
    _, llm, *plugin = as_kind(kind, model)
    texts = ("DIE is German for the.", "A fine start.")
    result = run("out", llm, *plugin, "--cluster", address, "--max-calls", 30, texts=texts)
    assert not Path("armed").exists()
    counts = json.loads(Path("out/run.json").read_text())["counts"]
    assert (result.exit_code, counts["calls"]) == (3, 30)
    assert counts["replies"] < logged("call").total() <= 30


def test_conversations_tools_and_second_rounds_reach_the_workers(cli, server, address):
    def respond(prompt, body):
        if body.get("tools"):
            return calls((body["tools"][0]["function"]["name"], {"turns": len(body["messages"])}))
        if "response_format" in body:
            return json.dumps({"length": len(prompt)})
        return ("positive", "negative")[len(body["messages"]) > 2]

    server.respond = respond
    Path("schema.json").write_text('{"type": "object"}')
    Path("d.csv").write_text("text\nThe soup was warm.\nThe bread was stale.\n")
    Path("t.toml").write_text(
        'prompt = "Measure: {text}"\nanswer = "json"\nschema = "schema.json"\nsample = "d.csv"'
    )
    for task, perturb in (("tools", "shuffle-tools"), ("t.toml", "insert-char"), ("sentiment", "challenge")):
        flags = ("--task", task, "--perturb", perturb, "--limit", 3, "--noise-repeats", 0, "--no-cache")
        sent = {}
        for out, cluster in (("spread", ("--cluster", address)), ("single", ())):
            server.requests.clear()
            cli("run", *flags, "--llm", "openai:m", "--base-url", server.url, "--out", task + out, *cluster)
            sent[out] = sorted(json.dumps(body, sort_keys=True) for body in server.requests)
        assert sent["spread"] == sent["single"]
        assert verdicts(task + "spread") == verdicts(task + "single")
        assert "violated" in {row["verdict"] for row in verdicts(task + "spread")}


def test_a_function_gets_its_conversation_and_time_limit_on_a_worker(address):
    def chat(messages):
        time.sleep(60 * ("stuck" in messages[0]["content"]))
        return "negative" if "sure" in messages[-1]["content"].lower() else "positive"

    data = ["A fine meal.", "We were stuck there.", "Good soup."]
    settings = {"perturb": "challenge", "noise_repeats": 0, "timeout": 0.5}
    result = metal.run("sentiment", chat, data, cluster=address, **settings)
    outcomes = set(zip(result.verdicts.input_id, result.verdicts.reason.fillna(""), strict=True))
    assert {(id, why) for id, why in outcomes if "timeout" in why} == {("2", "quoted-timeout")}
    assert {id for id, why in outcomes if why == "label-changed"} == {"1", "3"}


def test_a_back_end_that_exits_on_a_worker_passes_no_gate(run, address):
    Path("parity.py").write_text(
        PLUGIN.replace("return metal.Reply(verdict(request.prompt))", "raise SystemExit(0)")
    )
    result = run("out", "parity:x", "--plugin", "parity.py", "--cluster", address, "--fail-above", 0.5)
    assert (result.exit_code, "SystemExit" in result.output) == (3, True)


def test_local_workers_keep_dasks_own_environment(address):
    with Client(address, set_as_default=False) as client:
        assert all(client.run(lambda: os.environ.get("MALLOC_TRIM_THRESHOLD_")).values())


def test_hosted_calls_stay_concurrent_and_are_retried(run, server, address):
    seen = set()

    def respond(prompt, body):
        if prompt not in seen and len(seen) % 5 == 0:
            seen.add(prompt)
            return rate_limit(0)
        seen.add(prompt)
        return Completion(("positive", "negative")[len(prompt) % 2], delay=0.3)

    server.respond = respond
    flags = ["--base-url", server.url, "--concurrency", 24, "--no-cache"]
    assert run("spread", "openai:m", *flags, "--cluster", address).exit_code == 0
    assert server.peak > 2
    assert len(server.requests) > len(seen)
    assert run("single", "openai:m", *flags).exit_code == 0
    assert verdicts("spread") == verdicts("single")


def test_a_fault_on_a_worker_stops_the_run_with_its_cause(run, server, address):
    server.respond = lambda prompt, body: BAD_KEY
    result = run("out", "openai:m", "--base-url", server.url, "--cluster", address)
    assert result.exit_code == 3
    assert "OPENAI_API_KEY" in result.output


def test_a_plugin_files_back_end_travels_to_the_workers(run, address):
    Path("parity.py").write_text(PLUGIN)
    assert run("spread", "parity:x", "--plugin", "parity.py", "--cluster", address).exit_code == 0
    assert run("single", "parity:x", "--plugin", "parity.py", "--no-cache").exit_code == 0
    assert verdicts("spread") == verdicts("single")
    here = f'"process": {os.getpid()}'
    spread, single = (
        json.dumps(json.loads(Path(out, "run.json").read_text())) for out in ("spread", "single")
    )
    assert here in single
    assert here not in spread


def test_a_closure_given_from_python_travels_too(address):
    labels = ["positive", "negative"]
    settings = {"task": "sentiment", "llm": lambda text: labels[len(text) % 2], "limit": 3, "no_cache": True}
    spread = metal.run(**settings, cluster=address, out="spread")
    assert spread.verdicts.equals(metal.run(**settings, out="single").verdicts)


@pytest.mark.model
def test_a_transformers_model_gives_the_same_answers(run, address):
    assert run("spread", "hf:google/flan-t5-small", "--limit", 3, "--cluster", address).exit_code == 0
    assert run("single", "hf:google/flan-t5-small", "--limit", 3, "--no-cache").exit_code == 0
    assert verdicts("spread") == verdicts("single")
    assert all(row["answer"] for row in verdicts("spread"))


def test_a_worker_with_another_model_is_refused(address):
    class Drifting(metal.Backend):
        def identity(self):
            return {"params": {"weights": os.getpid()}}

        name = "drifting"

    with (
        pytest.raises(metal.MetalError, match=r"differs from this machine's in: weights"),
        deployed(address, Drifting("m", metal.ModelOptions())),
    ):
        pass


def test_a_model_that_cannot_load_is_one_clear_error(run, model, address):
    result = run("out", model.replace("classify", "clasify"), "--cluster", address)
    assert result.exit_code == 2
    assert "Did you mean 'classify'?" in result.output


def test_losing_the_scheduler_stops_the_run(model):
    backend = FunctionBackend(model.removeprefix("python:"), metal.ModelOptions())
    with deployed("local:1", backend) as spread:
        outcomes = spread.ask_batch([metal.Request(str(number)) for number in range(100)])
        next(outcomes)
        spread._deployed._client.cluster.close()
        with pytest.raises(metal.CallError, match="scheduler was lost"):
            list(outcomes)


def test_a_cluster_without_workers_is_not_waited_for_for_ever(run, model):
    safe = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **safe) as empty:
        result = run("out", model, "--cluster", empty.scheduler_address, "--timeout", 0.2)
    assert "no worker" in result.output


@pytest.mark.parametrize("mistake", ["locale", "local:0", "local:two", "tcp://127.0.0.1"])
def test_a_mistaken_address_is_refused_before_any_work(run, model, mistake):
    result = run("out", model, "--cluster", mistake)
    assert result.exit_code == 2
    assert "local:WORKERS" in result.output
