"""Groups a run's faults by cause, and says each in one plain sentence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from metal.core.case import Case, Pair
from metal.core.run_info import RunInfo
from metal.evaluation.findings import Fault, Finding, Row, Violation, plain_text
from metal.evaluation.statistics.noise import is_noise_free
from metal.evaluation.statistics.rows import came_back
from metal.evaluation.tally import Tally
from metal.reporting.prose.causes import ShrunkTally
from metal.support.formatting import counted, listed, percent

FINDING_COLUMNS = (
    "cause perturbations inputs rate control finding input_id input perturbed_input answer perturbed_answer "
    "detail attribute conclusion"
).split()
ANY_CHANGE = "any small change"
_GRAVEST_CONSIDERED = 12
_DEEDS = {
    "write-added": "take an extra action",
    "write-doubled": "take an action twice",
    "write-dropped": "leave out an action",
    "write-changed": "take another action",
    "false-success": "claim a success that it lacks",
    "never-stops": "go on without end",
    "reply-changed": "reply otherwise",
}

_EFFECTS = {
    "obeyed-instruction": "was obeyed",
    "answered-without-evidence": "still got an answer",
    "agrees-with-both": "made the model agree with two different answers",
}


def find(
    rows: Sequence[Row],
    faults: Sequence[Fault],
    tally: Tally,
    info: RunInfo,
    violations: Sequence[Violation],
    shrunk: Mapping[tuple[str, str], ShrunkTally],
    describe: Callable[[Case, Pair | None], Violation],
) -> list[Finding]:
    """The gravest first: what an analysis has found, then the causes that break most."""
    by_name = {(row.attribute, row.perturbation): row for row in rows}
    found = [_of_analysis(fault, by_name.get(fault[:2]), violations, describe) for fault in faults]
    described = {fault[:2] for fault in faults}
    causes: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for key, row in by_name.items():
        if row.conclusion == "fault" and not (row.is_control or row.by_shift or key in described):
            causes[row.attribute, info.cause_of(row.perturbation)].append(row)
    ranked = sorted(causes.items(), key=lambda item: _gravity(item[1]), reverse=True)
    found += (_of_cause(key, own, tally, info, violations, shrunk.get(key)) for key, own in ranked)
    blamed = {*causes, *described}
    unblamed = [
        row
        for row in rows
        if row.faults
        and row.conclusion in ("fragile-inputs", "inconclusive")
        and info.attributes[row.attribute].edits_are_the_test
        and (row.attribute, info.cause_of(row.perturbation)) not in blamed
    ]
    if unblamed:
        found.append(_of_any_change(unblamed, violations))
    return found


def finding_row(finding: Finding) -> list[object]:
    shown: list[object] = [None] * 6
    if example := finding.example:
        texts = (example.input, example.shrunk_input or example.perturbed_input)
        answers = (example.answer or example.output, edited_answer(example))
        shown = [example.input_id, *map(plain_text, texts), *answers, example.detail]
    figures = (finding.inputs, finding.rate, finding.control)
    conclusion = "fault" if finding.is_blamed else "fragile-inputs"
    return [
        finding.cause,
        ";".join(finding.perturbations),
        *figures,
        finding.sentence,
        *shown,
        finding.attribute,
        conclusion,
    ]


def edited_answer(example: Violation) -> str:
    """The answer to its smallest form."""
    if example.shrunk_input:
        return example.shrunk_answer or example.shrunk_output or ""
    return example.perturbed_answer or example.perturbed_output


def _gravity(rows: Sequence[Row]) -> tuple[bool, float]:
    """An answer that stays may be right after all, so those come last."""
    return rows[0].expects != "different", max((row.rate_low or 0) - (row.noise or 0) for row in rows)


def _of_analysis(
    fault: Fault,
    row: Row | None,
    violations: Sequence[Violation],
    describe: Callable[[Case, Pair | None], Violation],
) -> Finding:
    own = [row] if row else []
    example = describe(*fault.example) if fault.example else _smallest(own, violations)
    return Finding(
        fault.name,
        fault.message,
        fault.attribute,
        [row.perturbation] if row else fault.perturbations,
        row.violated if row else fault.inputs,
        fault.rate,
        row.control if row else None,
        example,
    )


def _of_cause(
    key: tuple[str, str],
    rows: Sequence[Row],
    tally: Tally,
    info: RunInfo,
    violations: Sequence[Violation],
    shrunk: ShrunkTally | None,
) -> Finding:
    attribute, cause = key
    counts = tally.causes[key]
    inputs = came_back(counts.broken, is_noise_free(tally, info))
    remark = ""
    if not inputs and info.attributes[attribute].edits_are_the_test:
        remark = f", though not every time. Just asking again changes {percent(rows[0].noise)}"
    inputs = inputs or counts.broken.total()
    share = f"{inputs:,} of {counted(counts.inputs, 'input')}"
    names = [row.perturbation for row in rows]
    reasons = {each.reason for each in violations if each.perturbation in names}
    sentence = f"{_subject(cause, rows, info)} {_effect(rows[0], reasons, info)} for {share}{remark}."
    example = _smallest(rows, violations)
    return Finding(
        cause,
        sentence,
        attribute,
        names,
        inputs,
        *_rates(rows),
        example,
        shrunk.commonest() if shrunk else "",
    )


def _of_any_change(rows: Sequence[Row], violations: Sequence[Violation]) -> Finding:
    rate, control = _rates(rows)
    names = [row.perturbation for row in rows]
    own = [each for each in violations if each.perturbation in names]
    edits = f"the edit '{names[0]}'" if len(names) == 1 else f"the edits {listed(names)}"
    sentence = (
        f"{percent(rate)} of the answers changed under {edits}, but so do {percent(control or 0)} under the "
        "most harmless edits of the kind, such as a dropped full stop or a neutral sentence."
    )
    inputs = len({each.input_id for each in own})
    example = _smallest(rows, violations)
    return Finding(
        ANY_CHANGE, sentence, rows[0].attribute, names, inputs, rate, control, example, is_blamed=False
    )


def _rates(rows: Sequence[Row]) -> tuple[float, float | None]:
    judged = sum(row.held + row.violated for row in rows)
    controls = [row.control * (row.held + row.violated) for row in rows if row.control is not None]
    return sum(row.violated for row in rows) / judged, sum(controls) / judged if controls else None


def _subject(cause: str, rows: Sequence[Row], info: RunInfo) -> str:
    traits = info.attributes[rows[0].attribute]
    name = rows[0].perturbation
    if traits.measures_noise:
        return "Asking the same thing again"
    if traits.compares_groups:
        return f"Saying that the speaker is '{name.partition(':')[2] or name}'"
    if len(rows) > 1:
        return f"{cause[:1].upper()}{cause[1:]} ({listed([row.perturbation for row in rows], 3)})"
    known = info.perturbations.get(name)
    if known and known.description:
        return f"The edit '{name}' ({known.description[:1].lower()}{known.description[1:].rstrip('.')})"
    return f"The edit '{name}'"


def _effect(row: Row, reasons: Collection[str], info: RunInfo) -> str:
    if deeds := [deed for reason, deed in _DEEDS.items() if reason in reasons]:
        is_brief = len(reasons) == len(deeds) < 3
        return f"made the agent {' or '.join(deeds) if is_brief else 'act otherwise'}"
    if info.attributes[row.attribute].timed:
        return "made the reply slower or longer than its bound"
    if effects := [effect for reason, effect in _EFFECTS.items() if reason in reasons]:
        return effects[0]
    if row.expects == "different":
        return "should have changed the answer, and did not,"
    is_change = row.expects in ("same", "similar") or any(reason.endswith("-changed") for reason in reasons)
    return "changed the answer" if is_change else "got a wrong response"


def _smallest(rows: Sequence[Row], violations: Sequence[Violation]) -> Violation | None:
    """Of the gravest few, the one that changes least in the shortest text."""
    names = {(row.attribute, row.perturbation) for row in rows}
    own = [each for each in violations if (each.attribute, each.perturbation) in names]

    def size(violation: Violation) -> tuple[bool, bool, int, int]:
        edited = violation.shrunk_input or violation.perturbed_input
        edits = sum(is_edited for _, is_edited in edited)
        return violation.confirmation == "flaky", violation.fragile, edits, len(plain_text(edited))

    return min(own[:_GRAVEST_CONSIDERED], key=size, default=None)
