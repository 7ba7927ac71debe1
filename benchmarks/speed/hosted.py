"""A whole `metal run` against a loopback endpoint, beside a bare asyncio client and inspect-ai.

Every figure is a whole process's wall time, the median of rounds in which the clients take turns.
The other clients send exactly the prompts that METAL sent, and the server checks that they did.
"""

import argparse
import csv
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks.speed.hosted_parts.server import CAPACITY
from benchmarks.speed.peers import peer
from benchmarks.tables import print_table
from metal.toolkit import Session

PARTS = Path(__file__).parent / "hosted_parts"
METAL = Path(sys.executable).with_name("metal")
CONCURRENCY = 64
SMALL, LARGE, FOR_CAPACITY = 1_100, 11_000, 3_300


class Bench:
    def __init__(self, port, folder, rounds):
        self.port, self.folder, self.rounds = port, folder, rounds
        self._names = count()
        with Session(task="sentiment") as session:
            self._texts = [record.text for record in session.records]
        self.write_inputs(len(self._texts))
        self.metal(self.new_path())
        self._requests_a_row = len(self.served["prompts"]) / len(self._texts)

    def new_path(self):
        return self.folder / str(next(self._names))

    def write_inputs(self, rows):
        texts = enumerate(islice(cycle(self._texts), rows))
        with (self.folder / "inputs.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text"], *([f"{text} (Order {n}.)"] for n, text in texts)])

    def aim_for(self, requests):
        self.write_inputs(round(requests / self._requests_a_row))

    def timed(self, *command, **variables):
        # The proxy is a closed port, so that a client can reach nothing but the server.
        closed = "http://127.0.0.1:9"
        fence = {"https_proxy": closed, "http_proxy": closed, "no_proxy": "127.0.0.1"}
        # An installed package has its bytecode. In a checkout, the uncounted first run writes it.
        unwanted = ("OPENAI_", "PYTHONDONTWRITEBYTECODE")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        environment |= fence | {name.upper(): value for name, value in fence.items()} | variables
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), cwd=self.folder, env=environment, capture_output=True)
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", "/served")
            self.served = json.load(connection.getresponse())
        return seconds

    def metal(self, cache, mode="open", concurrency=CONCURRENCY):
        flags = ["--task", "sentiment", "--data", "inputs.csv", "--llm", "openai:mock"]
        flags += ["--base-url", f"http://127.0.0.1:{self.port}/{mode}/v1", "--out", self.new_path()]
        flags += ["--concurrency", concurrency] if concurrency else []
        return self.timed(METAL, "run", *flags, METAL_CACHE_DIR=str(cache))

    def replay(self, python, script, prompts, concurrency=CONCURRENCY):
        (self.folder / "prompts.json").write_text(json.dumps(prompts), encoding="utf-8")
        seconds = self.timed(python, PARTS / script, self.port, concurrency, "prompts.json")
        assert sorted(self.served["prompts"]) == sorted(prompts), f"{script} sent other prompts"
        return seconds


def throughput_rows(bench, size, targets, inspect=None):
    bench.aim_for(size)
    times = defaultdict(list)
    for _ in range(bench.rounds):
        cache = bench.new_path()
        times["metal run"].append(bench.metal(cache))
        prompts = bench.served["prompts"]
        times["metal run, fully cached"].append(bench.metal(cache))
        assert not bench.served["prompts"], "the cached run made calls"
        times["bare asyncio client"].append(bench.replay(sys.executable, "bare_client.py", prompts))
        if inspect:
            times[inspect[1]].append(bench.replay(inspect[0], "inspect_client.py", prompts))
    bare = statistics.median(times["bare asyncio client"])
    for client, seconds in times.items():
        median, spread = statistics.median(seconds), f"{min(seconds):.2f} to {max(seconds):.2f}"
        target = f"at most {targets[client]}" if client in targets else ""
        yield f"{len(prompts):,}", client, f"{median:.2f}", spread, f"{median / bare:.2f}", target


def capacity_rows(bench):
    bench.aim_for(FOR_CAPACITY)
    endpoints = {
        "queue": (f"queues calls beyond {CAPACITY}", CAPACITY),
        "reject": (f"rejects calls beyond {CAPACITY}", CAPACITY),
        "open": ("has no limit", CONCURRENCY),
    }
    for mode, (description, told) in endpoints.items():
        given, found, rejected = [], [], []
        for _ in range(bench.rounds):
            given.append(bench.metal(bench.new_path(), mode, told))
            expected = len(bench.served["prompts"])
            found.append(bench.metal(bench.new_path(), mode, None))
            assert len(bench.served["prompts"]) == expected, "the default concurrency lost requests"
            rejected.append(bench.served["rejected"])
        given, found = statistics.median(given), statistics.median(found)
        figures = f"{given:.2f} (at {told})", f"{found:.2f}", f"{found / given:.2f}"
        yield description, f"{expected:,}", *figures, statistics.median_low(rejected)


def start_up_rows(bench):
    commands = {"python -c pass": (sys.executable, "-c", "pass"), "metal --help": (METAL, "--help")}
    for name, command in commands.items():
        seconds = statistics.median(bench.timed(*command) for _ in range(3 * bench.rounds))
        yield name, f"{seconds:.3f}", "under 0.2" if command[0] == METAL else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", nargs="*", default=[], choices=["inspect", "large", "capacity"])
    options = parser.parse_args()
    inspect = None if "inspect" in options.skip else peer("inspect-ai", "openai")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, PARTS / "server.py"], **pipes) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        bench = Bench(int(server.stdout.readline()), Path(folder), options.rounds)
        rows = [*throughput_rows(bench, SMALL, {"metal run": 2.3, "metal run, fully cached": 0.6}, inspect)]
        if "large" not in options.skip:
            rows += throughput_rows(bench, LARGE, {"metal run": 2, "metal run, fully cached": 1})
        print_table(["Requests", "Client", "Seconds", "Range", "Times the bare client", "Target"], rows)
        print_table(["Command", "Seconds", "Target"], list(start_up_rows(bench)))
        if "capacity" not in options.skip:
            header = ["The endpoint", "Requests", "Seconds with --concurrency", "Seconds by default", "Ratio"]
            print_table([*header, "429s by default"], list(capacity_rows(bench)))


if __name__ == "__main__":
    main()
