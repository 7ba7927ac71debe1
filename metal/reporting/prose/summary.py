"""Assembles a run's findings from its tally."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from metal.core.case import Case, Pair, Shrunk
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import finish_all
from metal.evaluation.findings import Findings, HeatMap, SetRate, Violation
from metal.evaluation.gates import apply_gates, degenerate_reason
from metal.evaluation.statistics.noise import is_noise_free
from metal.evaluation.statistics.rows import conclude_rows
from metal.evaluation.tally import Tally
from metal.reporting.prose import first_screen, notes
from metal.reporting.prose.causes import ShrunkTally
from metal.reporting.prose.examples import choose_examples, describe, describe_original, pair_key
from metal.reporting.prose.findings import find
from metal.support.formatting import dollars
from metal.support.version import __version__

_HEAT_MAP_CHARACTERS = 200


def summarise(tally: Tally, info: RunInfo, folder: Path, all_shrunk: Iterable[Shrunk]) -> Findings:
    degenerate = degenerate_reason(tally, info)
    for analysis in tally.analyses:
        analysis.folder = folder
    rows, parts = finish_all(tally.analyses, conclude_rows(tally, info))
    faults = [fault for part in parts for fault in part.faults]
    examples = {pair_key(*example): example for example in choose_examples(rows, tally)}
    causes = ShrunkTally()
    by_cause: dict[tuple[str, str], ShrunkTally] = defaultdict(ShrunkTally)
    shown = {}
    for shrunk in all_shrunk:
        causes.add(shrunk)
        by_cause[shrunk.attribute, info.cause_of(shrunk.perturbation)].add(shrunk)
        if (key := (shrunk.input_id, shrunk.attribute, shrunk.perturbation, shrunk.variant)) in examples:
            shown[key] = shrunk
    violations = [describe(*example, shown.get(key), info, folder) for key, example in examples.items()]

    def described(case: Case, pair: Pair | None) -> Violation:
        return describe(case, pair, None, info, folder) if pair else describe_original(case, info)

    # An analysis's own gate takes the place of the one that its fault would get.
    gates = [*apply_gates(rows, faults, degenerate, info), *(gate for part in parts for gate in part.gates)]
    found = find(rows, faults, tally, info, violations, by_cause, described)
    judged = [row for row in rows if row.rate is not None and not row.is_control]
    could_show_faults = not (degenerate or all(row.hidden_by for row in judged))
    untested = first_screen.untested(rows, tally, info)
    # Under --quiet and in Python, only a warning would say why nothing was judged.
    is_idle = bool(rows) and not (judged or notes.only_measured(tally, info))
    return Findings(
        task=info.task.name,
        model=info.model.name,
        inputs=tally.inputs,
        verdict=first_screen.verdict(found, rows, parts, gates, could_show_faults, tally, info),
        found=found,
        highlights=list(first_screen.highlights(rows, parts, tally, info)),
        untested="" if is_idle else untested,
        next_steps=[
            *first_screen.next_steps(found, rows, could_show_faults, info, folder),
            *(step for part in parts for step in part.next_steps),
        ],
        rows=rows,
        attributes=info.attributes,
        warnings=[
            *filter(None, [degenerate]),
            *notes.warnings(rows, tally, info),
            *info.model.details.get("warnings", ()),
            *info.judge.get("warnings", ()),
            *(w for part in parts for w in part.warnings),
            *([untested] if is_idle and untested else []),
        ],
        notes=[
            *(note for part in parts for note in part.notes),
            *notes.notes(rows, tally, info),
        ],
        causes=list(causes.sentences()),
        sets=_sets(tally),
        latency=tally.latency.rows(),
        heat_maps=_heat_maps(tally),
        violations=violations,
        gates=list({(gate.attribute, gate.name): gate for gate in gates}.values()),
        parts=parts,
        facts=_facts(info),
        is_noise_free=is_noise_free(tally, info),
        could_show_faults=could_show_faults,
    )


def exit_code(findings: Findings, tally: Tally, info: RunInfo) -> int:
    # A suite may hold only inputs that broke a rule.
    judged = any(row.rate is not None for row in findings.rows) or (
        info.rules and not findings.rows and any(tally.original_answers)
    )
    if info.stopped or not (judged or (notes.only_measured(tally, info) and not findings.gates)):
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
    facts = {}
    if usage := info.model.usage:
        facts = {
            "Profile": str(info.settings["profile"]),
            "Seed": str(info.settings["seed"]),
            "Replies": f"{usage.replies:,} ({usage.cached:,} from the cache)",
            "Retries": f"{usage.retries.total():,}",
            "Tokens": f"{usage.input_tokens:,} in, {usage.output_tokens:,} out",
            "Cost": dollars(usage.cost),
        }
    if summary := info.data.get("summary"):
        facts["Data"] = summary
    if info.judge and info.kind.needs_judge:
        facts["Judge"] = info.judge["spec"]
    if info.writer:
        facts["Perturbed by"] = info.writer.name
    return {**facts, "METAL": info.versions.get("metal", __version__)}
