"""One `metal adaptive` run, from its flags to its folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import metal
from metal import toolkit
from metal_adaptive import live, report
from metal_adaptive.interface import Strategy
from metal_adaptive.matching import Expectations
from metal_adaptive.ordering.distances import utf8
from metal_adaptive.ordering.strategies import TSDM, strategies_of
from metal_adaptive.ordering.tsdm import check_size
from metal_adaptive.person import Person, asked_text
from metal_adaptive.replay import read_recording
from metal_adaptive.search import Item, Oracle, Outcome, Tuning, explore, serialise

# A flag that an oracle would ignore is refused, since its user expects it to act.
_UNUSED_FLAGS = {
    "replay": ("task", "data", "column", "llm", "oracle", "match", "perturb", "executions", "dry_run"),
    "expected": ("perturb",),
    "person": ("match", "perturb"),
    "relations": ("match", "executions", "tau"),
}


@dataclass(frozen=True)
class Flags:
    replay: str | None
    strategies: tuple[str, ...]
    budget: int | None
    oracle: str | None
    match: str | None
    perturb: tuple[str, ...]
    candidates: int | None
    executions: int | None
    tau: float
    batch: int | None
    typed: frozenset[str]
    """The options on the command line, as opposed to defaults and a project's settings."""


class _Setup(NamedTuple):
    cases: Sequence[Item]
    strategies: Sequence[Strategy]
    oracle: Oracle
    batch: int | None
    folder: Path
    facts: dict[str, Any]


def run(session: toolkit.Session, flags: Flags) -> None:
    kind = _oracle_kind(session, flags)
    setup = _replay(session, flags, flags.replay) if flags.replay is not None else _live(session, flags, kind)
    tuning = Tuning(session.settings.seed, flags.budget, setup.batch, flags.candidates)
    runs: dict[str, list[tuple[int, Outcome]]] = {strategy.name: [] for strategy in setup.strategies}
    stopped = None
    try:
        for strategy in setup.strategies:
            for test in explore(strategy, setup.cases, setup.oracle, tuning, session.encoder):
                runs[strategy.name].append(test)
    except metal.IncompleteError as error:
        stopped = error
    except KeyboardInterrupt:
        stopped = metal.IncompleteError("Interrupted. The same command resumes.")
    reasons = {outcome.reason for tests in runs.values() for _, outcome in tests}
    if not stopped and all(outcome.passed is None for tests in runs.values() for _, outcome in tests):
        stopped = metal.IncompleteError(f"No input could be judged: {', '.join(sorted(reasons))}.")
    if stopped and _was_finished(setup.folder):
        raise metal.IncompleteError(f"{stopped} The earlier results in {setup.folder} are left as they were.")
    method = {
        "oracle": kind,
        "seed": tuning.seed,
        "budget": flags.budget,
        "batch": setup.batch or "growing",
        "k": flags.candidates or "all",
        "tau": None if kind == "relations" else flags.tau,
        **setup.facts,
    }
    report.publish(session, setup.folder, setup.cases, runs, method, complete=not stopped)
    if stopped:
        raise stopped


def _oracle_kind(session: toolkit.Session, flags: Flags) -> str:
    if flags.replay is not None:
        kind = "replay"
    elif session.settings.task is None:
        raise metal.MetalError(
            "Give --task to test a model, or --replay FILE.jsonl to use recorded verdicts."
        )
    elif flags.oracle == "person" and session.settings.data == "-":
        raise metal.MetalError(
            "--oracle person reads your verdicts from standard input, so --data cannot be -."
        )
    elif flags.oracle:
        kind = flags.oracle
    else:
        labelled = not flags.perturb and any(record.label for record in session.records)
        kind = "expected" if labelled else "relations"
    for name in _UNUSED_FLAGS[kind]:
        if name in flags.typed:
            other = "--replay" if kind == "replay" else f"the oracle '{kind}'"
            raise metal.MetalError(f"--{name.replace('_', '-')} has no effect with {other}. Leave it out.")
    return kind


def _split(values: Iterable[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _strategies(session: toolkit.Session, flags: Flags, cases: Sequence[Item]) -> list[Strategy]:
    derived = [strategy for distance in session.all("distances") for strategy in strategies_of(distance)]
    known = {strategy.name.casefold(): strategy for strategy in (*session.all("strategies"), *derived)}
    names = [name.casefold() for name in _split(flags.strategies)] or ["auto"]
    for name in names:
        if name != "all" and name not in known:
            raise metal.MetalError(f"Unknown strategy '{name}'. {toolkit.suggest(name, [*known, 'all'])}")
    chosen = [known[name] for name in (known if "all" in names else dict.fromkeys(names))]
    if TSDM in chosen:
        try:
            check_size([case.text for case in cases])
        except metal.MetalError as error:
            if "tsdm" in names:
                raise
            session.warn(f"Left out: {error}")
            chosen.remove(TSDM)
    return chosen


def _digest(rows: Iterable[Iterable[object]]) -> str:
    """Stands for the pool in the run's identity, whatever the order of its rows."""
    digests = sorted(hashlib.sha256(utf8("\0".join(map(str, row)))).digest() for row in rows)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _choices(session: toolkit.Session, flags: Flags, strategies: Sequence[Strategy]) -> list[object]:
    """What shapes the order. The budget is not part of it: a larger one continues the same run."""
    names = [strategy.name for strategy in strategies]
    return [names, session.settings.seed, flags.candidates, flags.tau, flags.batch, flags.executions]


def _replay(session: toolkit.Session, flags: Flags, source: str) -> _Setup:
    recording = read_recording(source, flags.tau, session.settings.limit)
    strategies = _strategies(session, flags, recording.cases)
    rows = zip(recording.cases, recording.outcomes, strict=True)
    pool = _digest([case.id, case.text, outcome.passed] for case, outcome in rows)
    folder = session.folder("adaptive", [pool, _choices(session, flags, strategies)], report.FILES)
    facts = {"replay": source, "recorded_failures": sum(not outcome.passed for outcome in recording.outcomes)}
    return _Setup(recording.cases, strategies, recording, flags.batch or 1, folder, facts)


def _live(session: toolkit.Session, flags: Flags, kind: str) -> _Setup:
    settings, task, records = session.settings, session.task, session.records
    cases = [Item(record.id, serialise(record.fields)) for record in records]
    strategies = _strategies(session, flags, cases)
    budget = min(flags.budget or len(cases), len(cases))
    executions = 1 if kind == "relations" else flags.executions or live.default_executions(session)
    facts: dict[str, Any] = {"task": task.name, "executions": executions}
    if kind == "expected":
        expectations = Expectations(session, flags.match)
        facts["match"] = expectations.match
    elif kind == "relations":
        perturbations = session.perturbations(flags.perturb or settings.perturb)
        facts["perturbations"] = [perturbation.name for perturbation in perturbations]
    if settings.dry_run:
        # Which tests will be picked is not known yet, so a random draw of as many stands in for them.
        drawn = Random(settings.seed).sample(range(len(cases)), min(budget * len(strategies), len(cases)))
        if kind == "relations":
            session.check([records[index] for index in drawn], flags.perturb, recheck=True)
        live.replies_to(session, drawn, executions)
    pool = _digest([record.id, task.system, asked_text(task, record), record.label] for record in records)
    # A person's verdicts serve any strategy, so all of those runs share a folder.
    choices = None if kind == "person" else [facts, _choices(session, flags, strategies)]
    folder = session.folder("adaptive", [kind, pool, dict(session.backend.identity()), choices], report.FILES)
    if kind == "expected":
        oracle = live.expected_oracle(session, expectations, executions, flags.tau)
    elif kind == "person":
        oracle = live.person_oracle(session, Person(folder, task), executions, flags.tau)
    else:
        oracle = live.relations_oracle(session, flags.perturb)
    batch = flags.batch or settings.concurrency
    return _Setup(cases, strategies, live.remembering(oracle), batch, folder, facts)


def _was_finished(folder: Path) -> bool:
    return bool(json.loads((folder / "run.json").read_bytes())["status"] == "complete")
