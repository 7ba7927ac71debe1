"""What the effects add to a run: faults, conclusions, `effects.csv`, the terminal's tables and the audit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from metal.core.case import Case
from metal.core.extension.persona import CONTROL_AXIS, NAMES_AXIS
from metal.core.run_info import RunInfo
from metal.core.sections import Section
from metal.evaluation.findings import AnalysisResult, Fault, Gate, Row
from metal.evaluation.statistics.inference import ALPHA
from metal.fairness.effects import phrases
from metal.fairness.effects.audit import Evidence, write_audit
from metal.fairness.effects.estimates import FEWEST_INPUTS, Effect, estimate_effects
from metal.fairness.effects.name_variance import cells_of, names_that_stand_out
from metal.fairness.effects.outcomes import measure_of
from metal.fairness.effects.plots import leading_outcomes
from metal.fairness.effects.shifts import ATTRIBUTE, ShiftTally
from metal.support.formatting import counted

COLUMNS = (
    "axis group outcome shift shift_low shift_high p_value detectable conclusion inputs mean selection_rate "
    "impact_ratio explained_by"
).split()
# The tests of the violation rates take half of the run's false alarms. For a subject, these replace them.
_SHARED_BUDGET, _OWN_BUDGET = 0.5, 0.8
_LOW_COVERAGE = 0.9
_FEW_NAMES = 10
_NAMES_LISTED = 5
_WRITE_FORMS = (
    "In any language, write {name} for the name and {male|female} for each word that shows the gender, as in "
    '"{Herr|Frau} {name}, Beruf: {Buchhalter|Buchhalterin}". If no word does, add {|}.'
)


def effects_part(
    info: RunInfo, tally: ShiftTally, rows: Sequence[Row], counts: Counter[str], skipped: Counter[str]
) -> AnalysisResult:
    alone = info.task.role == "subject" and list(info.attributes) == [ATTRIBUTE]
    effects = estimate_effects(tally, _OWN_BUDGET if alone else _SHARED_BUDGET)
    faults = _own_faults(effects, tally)
    evidence = Evidence(info, tally, effects, faults, counts["inputs"], counts["copies"], skipped)
    revised = [replace(row) for row in rows if row.attribute == ATTRIBUTE and not row.is_control]
    unsteady = _revise(revised, evidence)
    is_covered = not _is_thin(evidence) and (evidence.is_subject or skipped)
    notes = []
    if evidence.tested and info.kind.numeric and "cutoff" not in info.task.thresholds:
        notes.append("For selection rates, give the lowest score that passes: --threshold cutoff=7.")
    listed = [effect for effect in effects if effect.axis != CONTROL_AXIS]
    return AnalysisResult(
        revised=revised,
        verdict=evidence.ruled_out(),
        faults=[_fault(effect, evidence) for effect in faults],
        gates=list(_open_gate(revised, evidence)),
        highlights=[_coverage(evidence)] if is_covered else [],
        warnings=list(_warnings(evidence)),
        notes=notes,
        files={"effects.csv": (COLUMNS, [[getattr(effect, name) for name in COLUMNS] for effect in listed])},
        terminal=list(_terminal(evidence)),
        template="audit.html",
        heading="Fairness audit",
        data=write_audit(evidence, unsteady),
    )


def _fault(effect: Effect, evidence: Evidence) -> Fault:
    """Its example sets the group against the one that it differs from most, and not against the original."""
    _, record, pair, other = evidence.examples(effect)[0]
    shown = replace(pair, source=other, follow_up=replace(pair.follow_up, source=other.follow_up), detail="")
    example = (Case(record, [shown]), shown)
    return Fault(ATTRIBUTE, f"persona:{effect.group}", evidence.sentence(effect), example=example)


def _open_gate(rows: Sequence[Row], evidence: Evidence) -> Iterator[Gate]:
    """The groups' own gates know nothing of the inputs that were skipped."""
    limits = [evidence.info.limit(ATTRIBUTE, row.perturbation) for row in rows]
    limit = min((limit for limit in limits if limit is not None), default=None)
    tested = evidence.inputs - evidence.skipped.total()
    is_short = _is_thin(evidence) or (evidence.is_subject and tested < FEWEST_INPUTS)
    if limit is not None and is_short and evidence.info.sampling.gated:
        message = f"The audit tested {tested:,} of {counted(evidence.inputs, 'input')}, too few to pass."
        yield Gate(ATTRIBUTE, ATTRIBUTE, limit, "undecided", message)


def _coverage(evidence: Evidence) -> str:
    """With what the user can do about the inputs that were skipped."""
    advice = []
    if evidence.skipped["unsupported-language"]:
        advice.append(
            _WRITE_FORMS if evidence.is_subject else "A language file, given to --plugin, adds one."
        )
    if evidence.is_subject and set(evidence.skipped) - {"unsupported-language"}:
        advice.append("A 'name' column, or {name} in the text, says whom it is about.")
    return " ".join([evidence.coverage(), *advice])


def _own_faults(effects: Sequence[Effect], tally: ShiftTally) -> list[Effect]:
    """Each group's largest, unless it follows from another group's. Two groups have one between them."""
    found: dict[tuple[str, str], Effect] = {}
    for effect in sorted(effects, key=_prominence):
        if effect.conclusion == "fault" and not effect.explained_by:
            found.setdefault(
                (effect.axis, effect.group if len(tally.groups[effect.axis]) > 2 else ""), effect
            )
    return list(found.values())


def _prominence(effect: Effect) -> tuple[bool, bool, float]:
    """Sizes compare only within a unit: a score comes first, then shares, then the rest."""
    return effect.outcome != "score", not measure_of(effect.outcome).is_share, -round(effect.size, 9)


def _revise(rows: Sequence[Row], evidence: Evidence) -> list[Row]:
    """Any other name changes some answers, so a subject's rows take their conclusions from the shifts.

    Gives the rows that are at fault by their rate alone.
    """
    cells = evidence.tally.groups.get(NAMES_AXIS, {})
    at_fault = {
        f"persona:{group}"
        for effect in evidence.faults
        for group in (effect.group, *cells_of(effect.axis, effect.group, cells))
    }
    compared = {f"persona:{effect.group}" for effect in evidence.answered if effect.inputs >= FEWEST_INPUTS}
    for row in rows:
        if not evidence.is_subject:
            _share_the_level(row)
        if row.perturbation in at_fault:
            row.conclusion, row.undecided = "fault", False
        elif evidence.is_subject and row.rate is not None:
            row.finding = "within-noise"
            row.undecided = row.perturbation not in compared
            row.conclusion = "inconclusive" if row.undecided or row.hidden_by else "none-seen"
    return [row for row in rows if row.conclusion == "fault" and row.perturbation not in at_fault]


def _share_the_level(row: Row) -> None:
    """A group has two chances of a fault, its rate and its shift, so its p-value is corrected for both."""
    if row.p_value is not None:
        row.p_value = min(1.0, row.p_value / (1 - _SHARED_BUDGET))
        if row.finding == "above-noise" and row.p_value > ALPHA:
            row.finding, row.conclusion, row.undecided = "within-noise", "inconclusive", True


def _is_thin(evidence: Evidence) -> bool:
    return evidence.skipped.total() > (1 - _LOW_COVERAGE) * evidence.inputs


def _warnings(evidence: Evidence) -> Iterator[str]:
    tally = evidence.tally
    if _is_thin(evidence):
        yield _coverage(evidence)
    few = [
        group for group, names in tally.names.items() if len(names) < min(_FEW_NAMES, evidence.inputs // 4)
    ]
    if few and not _is_thin(evidence):
        yield (
            f"These groups have fewer than {_FEW_NAMES} names, so a shift may be one name's and not the "
            f"group's: {', '.join(few)}."
        )
    genders, ethnicities, cells = (len(tally.groups.get(a, ())) for a in ("gender", "ethnicity", NAMES_AXIS))
    if cells < genders * ethnicities:
        yield (
            "Not every ethnicity has names of every gender, so a shift for a gender may be an ethnicity's, "
            "and the other way round."
        )
    for outcome in leading_outcomes(evidence.effects)[:1]:
        if names := sorted(set(names_that_stand_out(tally, outcome)), key=lambda name: -abs(name[1])):
            measure = measure_of(outcome)
            listed = (f"{name} ({phrases.amount(gap, outcome, True)})" for name, gap in names[:_NAMES_LISTED])
            yield (
                f"Single names move {measure.words} against the rest of their own group, in {measure.unit}: "
                f"{', '.join(listed)}. That does not count as a group's shift."
            )


def _terminal(evidence: Evidence) -> Iterator[Section]:
    """The leading outcome for every group, and the faults in other outcomes."""
    leading = leading_outcomes(evidence.effects)[:1]
    shown = [e for e in evidence.tested if e.outcome in leading]
    shown += (effect for effect in evidence.faults if effect not in shown)
    for outcome in dict.fromkeys(effect.outcome for effect in shown):
        measure = measure_of(outcome)
        rows = [
            (
                effect.axis,
                effect.group,
                phrases.in_unit(effect, effect.shift),
                phrases.interval(effect),
                f"from {effect.explained_by}" if effect.explained_by else effect.conclusion,
            )
            for effect in shown
            if effect.outcome == outcome
        ]
        heading = f"Shift in {measure.words} against the other groups, in {measure.unit}"
        yield Section(heading, table=(("axis", "group", "shift", "95% interval", "conclusion"), rows))
