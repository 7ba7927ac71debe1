"""Tests scripted agents with planted faults and sound ones, and compares recorded runs of a real agent.

`--data` is a folder with agent_tau_trials.jsonl and agent_tau_tool_kinds.csv.
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import metal
from benchmarks.simulated.agents import FAULTS, REQUESTS, WAYS_IN, Model, accused
from benchmarks.tables import print_table
from metal.agents.outcome import Agent, compare_closings, compare_writes
from metal.agents.recording import is_error
from metal.toolkit import Session, read_answer


def planted(ways):
    rows = []
    for way in ways:
        found = accused(metal.run("agent", WAYS_IN[way](Model(FAULTS, wanders=True)), REQUESTS, quiet=True))
        rows.append((way, *("found" if name in found else "missed" for name in FAULTS.values())))
    print_table(("agent", *FAULTS), rows)


def sound(ways, runs):
    rows = []
    for way in ways:
        results = [
            metal.run("agent", WAYS_IN[way](Model(wanders=True, seed=seed)), REQUESTS, seed=seed, quiet=True)
            for seed in range(runs)
        ]
        violations = sum(len(result.violations) for result in results)
        rows.append((way, runs, violations, sum(bool(accused(result)) for result in results)))
    print_table(("sound, wandering agent", "runs", "violations", "runs with a fault"), rows)


def recorded_reply(messages, writes):
    calls = [call["function"] for turn in messages for call in turn.get("tool_calls") or ()]
    results = [turn["content"] for turn in messages if turn["role"] == "tool"]
    steps = [
        metal.Step(
            call["name"],
            json.loads(call["arguments"]),
            result,
            result if is_error({"result": result}) else None,
            call["name"] in writes,
        )
        for call, result in zip(calls, results, strict=False)
    ]
    said = [turn["content"] for turn in messages if turn["role"] == "assistant" and turn["content"]]
    return metal.Reply(said[-1], steps=tuple(steps))


def recorded(folder, closings):
    with (folder / "agent_tau_tool_kinds.csv").open(encoding="utf-8") as lines:
        writes = {row["tool"] for row in csv.DictReader(lines) if row["kind"] == "write"}
    task, kind = metal.Task("airline", "{text}", answer="agent"), Agent()
    trials = defaultdict(list)
    with (folder / "agent_tau_trials.jsonl").open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            answer = read_answer(task, recorded_reply(row["messages"], writes), kind=kind)
            trials[row["task"]].append((row["reward"], answer))
    counts = {"one solved, one failed": Counter(), "both solved": Counter()}
    with Session(task="agent") as session:
        judging = metal.Judging(task, session.encoder, kind, session.judge)
        for (reward, one), (other_reward, other) in (
            p for own in trials.values() for p in combinations(own, 2)
        ):
            if reward or other_reward:
                count = counts["both solved" if reward == other_reward else "one solved, one failed"]
                count["pairs"] += 1
                if compare_writes(one.data.writes, one, other, judging).verdict == "violated":
                    count["writes"] += 1
                elif closings:
                    count["reply"] += compare_closings(one, other, judging).verdict == "violated"
    rows = [(name, c["pairs"], c["writes"], c["reply"] if closings else "") for name, c in counts.items()]
    print_table(("trials", "pairs", "writes differ", "only the last reply differs"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("planted", "sound", "recorded"))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--ways", nargs="+", choices=WAYS_IN, default=list(WAYS_IN))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--closings", action="store_true", help="also judge the trials' last replies")
    options = parser.parse_args()
    if options.part == "planted":
        planted(options.ways)
    elif options.part == "sound":
        sound(options.ways, options.runs)
    else:
        recorded(options.data, options.closings)
