"""Assembles a run's findings from its tally."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from metal.core.case import Shrunk
from metal.core.run_info import RunInfo
from metal.evaluation import wording
from metal.evaluation.causes import CauseTally
from metal.evaluation.examples import choose_examples, describe, pair_key
from metal.evaluation.findings import Findings, HeatMap, SetRate
from metal.evaluation.gates import apply_gates, degenerate_reason
from metal.evaluation.headline import headline
from metal.evaluation.significance import test_significance
from metal.evaluation.tally import Tally
from metal.support.version import __version__

_HEAT_MAP_CHARACTERS = 200


def summarise(tally: Tally, info: RunInfo, folder: Path, all_shrunk: Iterable[Shrunk]) -> Findings:
    rows, degenerate = test_significance(tally, info), degenerate_reason(tally, info)
    for analysis in tally.analyses:
        analysis.folder = folder
    parts = [analysis.finish(rows) for analysis in tally.analyses]
    faults = [fault for part in parts for fault in part.faults]
    examples = {pair_key(*example): example for example in choose_examples(rows, tally)}
    causes, shown = CauseTally(), {}
    for shrunk in all_shrunk:
        causes.add(shrunk)
        if (key := (shrunk.input_id, shrunk.attribute, shrunk.perturbation, shrunk.variant)) in examples:
            shown[key] = shrunk
    return Findings(
        task=info.task.name,
        model=info.model,
        inputs=tally.inputs,
        headline=headline(rows, parts, bool(degenerate), tally, info),
        rows=rows,
        warnings=[
            *filter(None, [degenerate]),
            *wording.warnings(rows, tally, info),
            *info.facts["model"].get("warnings", ()),
            *info.facts.get("judge", {}).get("warnings", ()),
            *(w for part in parts for w in part.warnings),
        ],
        notes=[
            *(fault.message for fault in faults[1:] if len(faults) > 2),
            *(note for part in parts for note in part.notes),
            *wording.notes(rows, tally, info),
        ],
        causes=list(causes.sentences()),
        sets=_sets(tally),
        latency=tally.latency.rows(),
        heat_maps=_heat_maps(tally),
        violations=[describe(*example, shown.get(key), info, folder) for key, example in examples.items()],
        gates=apply_gates(rows, faults, degenerate, info),
        parts=parts,
        facts=_facts(info),
    )


def exit_code(findings: Findings, tally: Tally, info: RunInfo) -> int:
    judged = any(row.rate is not None for row in findings.rows)
    if info.stopped or not (judged or (wording.only_measured(tally) and not findings.gates)):
        return 3
    outcomes = {gate.outcome for gate in findings.gates}
    return 1 if "failed" in outcomes else 3 if "undecided" in outcomes else 0


def _sets(tally: Tally) -> list[SetRate]:
    return [
        SetRate(
            attribute,
            name,
            counts.violated / counts.judged,
            counts.inputs[False],
            counts.inputs[True],
            counts.distance / counts.scored if counts.scored else None,
        )
        for (attribute, name), counts in tally.sets.items()
    ]


def _heat_maps(tally: Tally) -> list[HeatMap]:
    maps = []
    for attribute, heap in tally.hottest.items():
        columns = [name for owner, name in tally.rows if owner == attribute]
        hot = [(record, cells) for violations, _, record, cells in sorted(heap, reverse=True) if violations]
        if hot:
            maps.append(
                HeatMap(
                    attribute,
                    [record.id for record, _ in hot],
                    [record.text[:_HEAT_MAP_CHARACTERS] for record, _ in hot],
                    columns,
                    [[cells.get(column) for column in columns] for _, cells in hot],
                )
            )
    return maps


def _facts(info: RunInfo) -> dict[str, str]:
    stored, facts = info.facts, {}
    if "counts" in stored:
        counts, tokens = stored["counts"], stored["tokens"]
        facts = {
            "Profile": str(info.settings["profile"]),
            "Seed": str(info.settings["seed"]),
            "Replies": f"{counts['replies']:,} ({counts['cached']:,} from the cache)",
            "Retries": f"{sum(counts['retries'].values()):,}",
            "Tokens": f"{tokens['input']:,} in, {tokens['output']:,} out",
            "Cost": wording.dollars(stored["cost"]),
        }
    if summary := stored.get("data", {}).get("summary"):
        facts["Data"] = summary
    if "judge" in stored and info.free_text:
        facts["Judge"] = stored["judge"]["spec"]
    if "generator" in stored:
        facts["Perturbed by"] = stored["generator"]["model"]["name"]
    return {**facts, "METAL": stored.get("versions", {}).get("metal", __version__)}
