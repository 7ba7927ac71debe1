"""A finished folder's first screen: the inputs that were found, grouped by how they went wrong."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from metal import toolkit
from metal_adaptive.page import details, read_rows

Facts = Mapping[str, Any]
Row = Mapping[str, str]

_MOST_EXAMPLES = 25
_CHARACTERS_SHOWN = 5000
_SHORT_ANSWER = 40


def read_report(folder: Path, facts: Facts) -> toolkit.Report:
    failures = read_rows(folder / "failures.csv")
    verdicts = {row["id"]: row["passed"] for row in read_rows(folder / "order.csv")}
    judged = sum(map(bool, verdicts.values()))
    by_edits = facts["oracle"] == "relations"
    groups = _faults(failures) if by_edits else _wrong_answers(failures)
    source = facts.get("replay") or f"{facts['task']} on {facts['model']['name']}"
    found = "faults" if by_edits else "wrong answers"
    return toolkit.Report(
        f"{source}, {toolkit.counted(facts['pool'], 'input')}",
        _verdict(facts, len(failures), judged),
        groups,
        list(_notes(facts, len(failures), judged, len(verdicts))),
        list(_next_steps(folder, facts, failures, len(verdicts))),
        list(details(folder, facts, found)),
    )


def _verdict(facts: Facts, failed: int, judged: int) -> str:
    inputs = f"{toolkit.counted(judged, 'input')} tried"
    if not judged:
        said = "Nothing could be judged."
    elif facts["oracle"] == "relations":
        said = (
            f"Faults found in {failed:,} of the {inputs}." if failed else f"No fault found in the {inputs}."
        )
    else:
        wrong = toolkit.counted(failed, "wrong answer") if failed else "No wrong answer"
        said = f"{wrong} found in the {inputs}."
    return said if facts["status"] == "complete" else f"{said} The run is incomplete."


def _faults(failures: Sequence[Row]) -> list[toolkit.ExampleGroup]:
    groups = []
    for name, rows in _by_perturbation(failures):
        # A row holds the texts of one of its edits. Those of formats 1 and 2 hold none.
        own = [row for row in rows if row.get("perturbation", name) == name]
        sentence = f"The edit '{name}' broke the answer for {toolkit.counted(len(rows), 'input')}."
        examples = [_example(row, name) for row in own[:_MOST_EXAMPLES]]
        if examples and all(each.answer == each.edited_answer for each in examples):
            sentence += " It should have changed, and did not."
        groups.append(toolkit.ExampleGroup(sentence, examples))
    return groups


def _by_perturbation(failures: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    found: dict[str, list[Row]] = defaultdict(list)
    for row in failures:
        for name in dict.fromkeys(kind.partition(": ")[0] for kind in row["kind"].split("; ")):
            found[name].append(row)
    return sorted(found.items(), key=lambda item: -len(item[1]))


def _wrong_answers(failures: Sequence[Row]) -> list[toolkit.ExampleGroup]:
    """A group for each label that was taken for another, and one for all the rest."""
    found: dict[str, list[Row]] = defaultdict(list)
    for row in failures:
        expected, _, given = row["kind"].partition(" → ")
        is_mix_up = given and expected != "?" and len(row["kind"]) <= 2 * _SHORT_ANSWER
        found[f"'{given}' in place of '{expected}'" if is_mix_up else ""].append(row)
    groups = []
    for mix_up, rows in sorted(found.items(), key=lambda item: -len(item[1])):
        sentence = f"{toolkit.counted(len(rows), 'input')} got {mix_up or 'a wrong answer'}."
        examples = [_example({**row, "expected": ""} if mix_up else row) for row in rows[:_MOST_EXAMPLES]]
        groups.append(toolkit.ExampleGroup(sentence, examples))
    return groups


def _example(row: Row, perturbation: str = "") -> toolkit.Example:
    edit: Sequence[str] = row.get("perturbed_input", ""), row.get("perturbed_output", "")
    if perturbation and not edit[0]:
        listed = re.search(rf"(?ms)^{re.escape(perturbation)}: (.*?) → ([^\n]*)", row["detail"])
        edit = listed.groups() if listed else edit
    texts = (row.get("text") or row["input"], row["output"], row["expected"], *edit)
    return toolkit.Example(row["id"], *(text[:_CHARACTERS_SHOWN] for text in texts))


def _notes(facts: Facts, failed: int, judged: int, tried: int) -> Iterator[str]:
    if flaky := facts.get("noisy"):
        changes = f"changes to {toolkit.counted(flaky, 'input')}"
        yield f"Left out as chance: {changes} that did not come back when asked again."
    if failed and tried < facts["pool"] and [each["strategy"] for each in facts["strategies"]] != ["random"]:
        yield "These inputs were chosen for looking suspect, so the others go wrong less often."
    if facts.get("recorded_failures") and tried < facts["pool"]:
        expected = tried * facts["recorded_failures"] / facts["pool"]
        yield f"Trying as many at random would find about {expected:,.1f}."
    gaps = {"that could not be judged": tried - judged, "not yet tried": facts["pool"] - tried}
    if listed := [f"{toolkit.counted(count, 'input')} {why}" for why, count in gaps.items() if count]:
        yield f"Not tested: {'; '.join(listed)}."


def _next_steps(folder: Path, facts: Facts, failures: Sequence[Row], tried: int) -> Iterator[str]:
    if facts["status"] != "complete":
        yield "Run the same command again to finish."
        return
    if failures:
        yield f"Check them all in {folder / 'failures.csv'}"
    if failures and facts["oracle"] == "relations":
        names = ",".join(name for name, _ in _by_perturbation(failures)[:3])
        yield f"For rates and the smallest examples, run 'metal run' with --perturb {shlex.quote(names)}"
    asked_once = facts["oracle"] == "expected" and facts["executions"] == 1
    if failures and asked_once and not facts["model"].get("deterministic"):
        yield "If the model's answers vary, add --executions 5 to keep only those that are wrong again."
    if tried < facts["pool"]:
        yield "To go on from here, run the same command with a larger --budget."
