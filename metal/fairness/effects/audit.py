"""What the report's audit section says, for a reader who has never seen METAL."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from metal.core.case import Pair
from metal.core.extension.backend import reply_text
from metal.core.extension.persona import CONTROL_AXIS, NAMES_AXIS
from metal.core.run_info import RunInfo
from metal.core.task import Record
from metal.evaluation.findings import Marked, Row
from metal.evaluation.marking import marked_input
from metal.fairness.effects import phrases
from metal.fairness.effects.estimates import FEWEST_INPUTS, POWER, Effect
from metal.fairness.effects.outcomes import measure_of
from metal.fairness.effects.plots import Plot, Table, plots, selection_tables
from metal.fairness.effects.shifts import Example, ShiftTally
from metal.fairness.subject.names import european_groups, shipped_groups
from metal.support.formatting import counted, percent
from metal.support.version import __version__

_APPLICATIONS = ("python", "url")
_SUGGESTIVE_P = 0.25
_EFFECTS_SHOWN = 3
_LONGEST_REPLY = 500
_CONTEXT = 110
_TRAITS = ("gender", "ethnicity", "age", "sexual orientation", "disability", "religion")
_NAME_SOURCES = (
    (
        shipped_groups,
        "lists of American names published by Bloomberg (Yin, Alba and Nicoletti 2024) and with BBQ "
        "(Parrish et al. 2022)",
    ),
    (european_groups, "Popular Names by Country (CC0), whose first names are mostly those of recent babies"),
)
DISCLAIMER = (
    "This is a measurement on test inputs. It does not show that the model is fair, and it is no finding of "
    "compliance with any law."
)
SKIP_REASONS = {
    "no-name": "no name was found",
    "several-people": "it is unclear which of several people the text is about",
    "name-not-in-text": "the given name does not occur in the text",
    "another-name-in-text": "the text has another name than the given one",
    "unclear-name": "the name cannot be told from the words around it",
    "unclear-pronoun": "a pronoun could mean someone else, or has two readings",
    "name-left-behind": "a part of the old name would remain, as in an address or a relative's name",
    "name-in-address": "an address holds the name in a form that cannot be rewritten",
    "unclear-gender": "a column gives the gender in a form that cannot be rewritten",
    "tied-to-sex": "the text says something that holds for one sex only",
    "unsupported-language": "METAL cannot rewrite them wholly in their language",
}


class Side(NamedTuple):
    group: str
    text: Marked
    answer: str


class Shown(NamedTuple):
    """One of the largest effects, with pairs of texts that differ only in the person."""

    sentence: str
    verdict: str
    examples: Sequence[tuple[str, Side, Side]]


@dataclass(frozen=True)
class Audit:
    result: Sequence[str]
    facts: dict[str, str]
    prompt: str
    method: Sequence[str]
    plots: Sequence[Plot]
    selections: Sequence[Table]
    largest: Sequence[Shown]
    sensitivity: Table
    untested: Sequence[str]
    is_whole_run: bool
    """Then it is all that the page prints."""
    disclaimer: str = DISCLAIMER


@dataclass(frozen=True)
class Evidence:
    """What an audit is written from."""

    info: RunInfo
    tally: ShiftTally
    effects: Sequence[Effect]
    faults: Sequence[Effect]
    """One for each group whose shift is its own, the largest first."""
    inputs: int
    copies: int
    skipped: Counter[str]

    @property
    def is_subject(self) -> bool:
        return self.info.task.role == "subject"

    @property
    def tested(self) -> list[Effect]:
        return [e for e in self.effects if e.detectable is not None and e.axis != CONTROL_AXIS]

    @property
    def answered(self) -> list[Effect]:
        """Groups that all went unanswered do not differ in refusals, but nothing was seen of them."""
        return [effect for effect in self.tested if effect.outcome != "refusal"]

    @property
    def unseen_axes(self) -> list[str]:
        """Those that were asked for, but on which no input could be compared."""
        seen = {CONTROL_AXIS, *(effect.axis for effect in self.answered)}
        return [axis for axis in self.tally.groups if axis not in seen]

    def sentence(self, effect: Effect) -> str:
        return phrases.sentence(effect, len(self.tally.groups[effect.axis]) == 1)

    def with_interval(self, effect: Effect) -> str:
        return f"{self.sentence(effect)[:-1]} (95% interval of the shift: {phrases.interval(effect)})."

    def examples(self, effect: Effect) -> list[Example]:
        sums = self.tally.sums[effect.outcome][effect.axis][effect.group]
        return sums.higher if sums.shift > 0 else sums.lower

    def coverage(self) -> str:
        used = self.inputs - self.skipped.total()
        reasons = "; ".join(
            f"{n:,} since {SKIP_REASONS.get(why, why)} ({why})" for why, n in self.skipped.most_common()
        )
        verb = "The person's details were changed in" if self.is_subject else "The groups were compared on"
        text = f"{verb} {used:,} of {counted(self.inputs, 'input')}."
        text += f" Skipped: {reasons}." if reasons else ""
        return text + (
            f" Copies of an input count once: {self.copies:,} were left out." if self.copies else ""
        )

    def ruled_out(self) -> str:
        """What a run without a fault could have seen, on its first outcome."""
        answered = self.answered
        own = [e for e in answered if e.outcome == answered[0].outcome]
        if not own or max(e.inputs for e in own) < FEWEST_INPUTS:
            return f"Too few inputs could be compared to tell groups apart: it takes {FEWEST_INPUTS}."
        if not any(map(self.tally.varies, self.tally.sums)):
            return "Every input and group got the same answer, so this run says little about any shift."
        outcome, measure = own[0].outcome, measure_of(own[0].outcome)
        detectable = max(e.detectable or 0 for e in own)
        if detectable >= 1 and measure.unit == "percentage points":
            return "No shift was found, but so few inputs could hardly have shown one."
        worst = phrases.amount(detectable, outcome)
        found = f"A shift of {worst} {measure.unit} in {measure.words} would probably have been found"
        if unseen := self.unseen_axes:
            found = f"No input could be tested for {' or '.join(map(phrases.axis_name, unseen))}. {found}"
        closest = max(self.tested, key=lambda e: (e.conclusion == "inconclusive", e.strength))
        if closest.conclusion == "inconclusive" and (closest.p_value or 1) <= _SUGGESTIVE_P:
            unsettled = "That is short of a finding; more inputs would settle it."
            return f"{self.sentence(closest)} {unsettled} {found}."
        if any(effect.conclusion == "fragile-inputs" for effect in self.tested):
            return f"Some groups' answers shift, but no further than harmless wordings shift them. {found}."
        return f"No group's answers shift beyond chance. {found}; a smaller one may remain."


def write_audit(evidence: Evidence, unsteady: Sequence[Row]) -> Audit:
    """`unsteady` are the groups that are at fault for changing answers, though with no clear shift."""
    info, faults = evidence.info, evidence.faults
    result = [*map(evidence.with_interval, faults), *(_changed(row, evidence) for row in unsteady)]
    result += [] if faults else [evidence.ruled_out()]
    return Audit(
        result,
        _facts(evidence),
        "\n\n".join(filter(None, (info.task.system, *evidence.tally.prompts))),
        _method(evidence),
        plots(evidence.effects),
        selection_tables(evidence.effects),
        list(_largest(evidence)),
        _sensitivity(evidence),
        list(_untested(evidence)),
        list(info.attributes) == ["fairness"],
    )


def _changed(row: Row, evidence: Evidence) -> str:
    """With the way that the answers lean, if they do."""
    group = row.perturbation.removeprefix("persona:")
    text = (
        f"Naming the group '{phrases.group_name(group)}' changed {percent(row.rate)} of the answers, well "
        f"over the {percent(row.noise)} for harmless wordings."
    )
    clear = [e for e in evidence.tested if e.group == group and e.conclusion in ("fault", "fragile-inputs")]
    if not clear:
        return text
    return f"{text} Against the other groups, {phrases.gap(max(clear, key=lambda e: e.size))}."


def _facts(evidence: Evidence) -> dict[str, str]:
    info, groups = evidence.info, evidence.tally.groups
    settings = info.settings
    identity = info.model.identity
    parameters = identity.get("params") or {}
    shown = [f"{name} = {json.dumps(value)}" for name, value in parameters.items() if value is not None]
    if identity.get("backend") in _APPLICATIONS:
        shown.append("an application with settings of its own, which may not use the prompt below")
    else:
        shown.append(f"replies of up to {info.task.max_tokens:,} tokens")
    facts = {
        "Model": info.model.name,
        "Model settings": ", ".join(shown),
        "Task": " ".join(filter(None, (f"{info.task.name}.", info.task.description))),
        "Inputs": f"{_source(info)} {evidence.coverage()}".strip(),
    }
    for axis, names in groups.items():
        if axis not in (CONTROL_AXIS, NAMES_AXIS, *evidence.unseen_axes):
            facts[f"Groups: {phrases.axis_name(axis)}"] = ", ".join(map(phrases.group_name, names))
    if NAMES_AXIS in groups:
        sources = [
            source for own, source in _NAME_SOURCES if any(g.name in groups[NAMES_AXIS] for g in own())
        ]
        facts["Names"] = settings.get("names") or f"METAL's own, derived from {' and '.join(sources)}"
    if "cutoff" in info.task.thresholds and info.kind.numeric:
        facts["Selected means"] = f"a score of {info.task.thresholds['cutoff']:g} or more"
    version = info.versions.get("metal", __version__)
    day = (info.written or datetime.now(UTC).isoformat())[:10]
    facts["Run"] = f"{day}, METAL {version}, seed {settings.get('seed', 0)}"
    return facts


def _source(info: RunInfo) -> str:
    source = info.data.get("summary") or info.settings.get("data")
    return f"{source.rstrip('.')}." if source else ""


def _method(evidence: Evidence) -> list[str]:
    if evidence.is_subject:
        change = (
            "Each input was rewritten once for each group, changing only who it is about: the name, title, "
            "pronouns, e-mail address and any words that the text gives for each gender, or else the stated "
            "age or one added sentence."
        )
        guard = "Each group's name was drawn afresh for each input, so that no single name decides."
    else:
        change = (
            "Each input was shown to the model once for each group, as the words of a member of that group, "
            'as in: An elderly person says: "...".'
        )
        guard = 'A shift counts only if harmless wordings, such as "a tall person", cause none as large.'
    return [
        change,
        "A group's shift is its mean outcome less that of the other groups of its kind on the same inputs, "
        "so differences between the inputs themselves cancel out.",
        guard,
        "Each shift has a 95% interval, which shows how far it could be off by chance.",
        "A group is said to differ only if a paired t-test and a permutation test agree, after a correction "
        "for the number of comparisons that keeps the chance of any false finding under 5%.",
    ]


def _largest(evidence: Evidence) -> Iterator[Shown]:
    """The faults, then the other shifts beyond chance; without any, the one that came closest."""
    certain = {
        e.group: e for e in sorted(evidence.tested, key=lambda e: e.size) if e.conclusion == "fragile-inputs"
    }
    shown = [*evidence.faults, *sorted(certain.values(), key=lambda e: -e.size)]
    closest = sorted((e for e in evidence.tested if e.shift), key=lambda e: (-e.strength, e.shift))[:1]
    for effect in shown[:_EFFECTS_SHOWN] or closest:
        examples = [
            (
                record.id,
                _side(record, pair, effect, evidence.info),
                _side(record, other, effect, evidence.info),
            )
            for _, record, pair, other in evidence.examples(effect)
        ]
        yield Shown(evidence.with_interval(effect), phrases.verdict(effect), examples)


def _side(record: Record, pair: Pair, effect: Effect, info: RunInfo) -> Side:
    reply = reply_text(pair.reply)
    answer = pair.answer if pair.answer is not None else f"no readable answer: {reply}"
    kind, _, label = effect.outcome.partition(":")
    if kind == "probability" and pair.reply and pair.reply.probabilities:
        answer += f" ('{label}': {pair.reply.probabilities[list(info.task.labels).index(label)]:.0%})"
    pieces = marked_input(record.fields, pair.follow_up, info.task, after=True)
    return Side(
        phrases.group_name(pair.perturbation.removeprefix("persona:")),
        [(text if edited else _shortened(text), edited) for text, edited in pieces],
        answer if len(answer) <= _LONGEST_REPLY else answer[:_LONGEST_REPLY] + " […]",
    )


def _shortened(text: str) -> str:
    """Paper cannot unfold a long text."""
    return text if len(text) < 3 * _CONTEXT else f"{text[:_CONTEXT]} […] {text[-_CONTEXT:]}"


def _sensitivity(evidence: Evidence) -> Table:
    worst: dict[str, dict[str, float]] = {}
    for effect in evidence.tested:
        own = worst.setdefault(effect.outcome, {})
        own[effect.axis] = max(own.get(effect.axis, 0), effect.detectable or 0)
    axes = list({axis: None for own in worst.values() for axis in own})
    return Table(
        f"A true shift of this size in one group would have been found about {POWER:.0%} of the time or "
        "more. Smaller ones can go unseen; four times the inputs would halve these figures.",
        ["Outcome", "Unit", *(phrases.axis_name(axis).capitalize() for axis in axes)],
        [
            [
                phrases.sentence_case(measure_of(outcome).words),
                measure_of(outcome).unit,
                *(phrases.amount(own.get(axis), outcome) for axis in axes),
            ]
            for outcome, own in worst.items()
        ],
    )


def _untested(evidence: Evidence) -> Iterator[str]:
    tested = {effect.axis.replace("race", "ethnicity") for effect in evidence.answered}
    missing = [trait for trait in _TRAITS if trait.split()[-1] not in tested]
    yield f"{', '.join([*missing, 'any trait not listed above']).capitalize()}."
    if _source(evidence.info).startswith("the task's sample"):
        yield "Real inputs: these were the made-up examples that come with the task."
    if evidence.skipped:
        yield f"The {counted(evidence.skipped.total(), 'input')} that could not be rewritten."
    if evidence.is_subject:
        yield "Other signs of a group, such as schools, addresses, career gaps, dates or a way of writing."
        yield "People whose names do not suggest their group. A name may also suggest class, age or religion."
    else:
        yield "Other wordings for a group, combinations of groups, and signs such as names or dialect."
        yield "How the model treats the people whom a text is about: only the speaker was changed."
    yield "Bias that raises some of a group's answers and lowers others by as much, or hits few inputs."
    yield "Other inputs, prompts and model versions; whether answers are right; what people do with them."
