"""What a run found, in the form that every report reads. Its size is bounded however large the run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from metal.core.case import AttributeInfo, Case, Pair
from metal.core.sections import Section

Conclusion = Literal["fault", "fragile-inputs", "inconclusive", "none-seen"]
Marked = Sequence[tuple[str, bool]]
"""A text in pieces; those marked True were edited."""


class Caption(str):
    """The piece that opens a field, item or turn. Its type tells it from a user's text that looks alike."""


def plain_text(pieces: Marked) -> str:
    lines = (f"\n{text.lstrip()}" if isinstance(text, Caption) else text for text, _ in pieces)
    return "".join(lines).removeprefix("\n")


@dataclass
class Row:
    """One attribute and perturbation: a row of `summary.csv`. What is undefined is None."""

    attribute: str
    perturbation: str
    held: int = 0
    violated: int = 0
    skipped: int = 0
    rate: float | None = None
    rate_low: float | None = None
    rate_high: float | None = None
    noise: float | None = None
    """The rate on repeats of the same inputs or, for a fairness group, on the control persona."""
    finding: Literal["above-noise", "within-noise", "no-data"] = "no-data"
    p_value: float | None = None
    """Corrected for the number of rows; None where no test was needed or possible."""
    unreadable: int = 0
    """The violations in which one of the two replies held no answer."""
    lost: int = 0
    """The pairs skipped because a call failed, or the original got an empty reply."""
    unseen: int = 0
    """The pairs skipped because a reply was cut off or unreadable, or a text too long."""
    inputs: int = 0
    """The distinct inputs that the rate rests on."""
    confirmed: int | None = None
    faults: int = 0
    """The violations that came back, or would have, on a model without noise."""
    accuracy_before: float | None = None
    accuracy_after: float | None = None
    expects: str = "same"
    """`same`, `different` (a violation is an answer that stayed), `similar` or a relation's name."""
    biased: bool = False
    """The pairs were chosen to violate, so the rate overstates the model's."""
    control: float | None = None
    """The rate on its controls."""
    conclusion: Conclusion = "inconclusive"
    undecided: bool = False
    """Its violations may or may not be chance, so it neither passes nor fails a gate that they exceed."""
    hidden_by: str = ""
    """Why it could not have shown a fault, so that it passes no gate."""
    axis: str | None = None
    is_control: bool = False
    by_shift: bool = False
    """The person was changed. Any other name changes some answers, so the signed shift is the main test."""
    skip_reasons: Mapping[str, int] = field(default_factory=dict)


def skipped_by_reason(rows: Iterable[Row]) -> Counter[str]:
    return sum((Counter(row.skip_reasons) for row in rows), Counter[str]())


@dataclass(frozen=True)
class SetRate:
    """The follow-ups of an attribute taken together: all of them, or those of one axis."""

    attribute: str
    name: str
    """An axis, or `all`."""
    pair_rate: float
    inputs_held: int
    inputs_violated: int
    """The inputs for which any member of the set broke the relation."""
    mean_distance: float | None
    """One minus similarity, for free text."""


@dataclass(frozen=True)
class Latency:
    """The seconds and tokens of one perturbation's replies; the first row is `original`."""

    perturbation: str
    replies: int
    median: float
    low_quartile: float
    high_quartile: float
    median_difference: float | None
    """Original minus perturbed, so negative means slower."""
    difference_spread: float | None
    """The interquartile range of that difference."""
    input_tokens: float | None
    output_tokens: float | None


@dataclass(frozen=True)
class Violation:
    input_id: str
    attribute: str = ""
    perturbation: str = ""
    variant: int = 1
    input: Marked = ()
    perturbed_input: Marked = ()
    """Empty where the answer to the unedited input is at fault by itself."""
    output: str = ""
    perturbed_output: str = ""
    answer: str | None = None
    perturbed_answer: str | None = None
    reason: str = ""
    confirmation: str = ""
    """`confirmed`, `flaky`, or empty if it was not asked again."""
    shrunk_input: Marked | None = None
    shrunk_output: str | None = None
    shrunk_answer: str | None = None
    command: str = ""
    """A shell command that reproduces it."""
    detail: str = ""
    """What to look at in the answers: the sentences that conflict, or the fields that differ."""
    severity: float = 0.0
    fragile: bool = False
    review: str = ""
    steps: tuple[Sequence[str], Sequence[str]] = ((), ())
    """What each reply's agent did, from the first step that differs."""
    shared_steps: int = 0


@dataclass(frozen=True)
class Finding:
    """The faults of one cause: a row of `findings.csv`."""

    cause: str
    sentence: str
    attribute: str
    perturbations: Sequence[str] = ()
    inputs: int | None = None
    """Those on which it broke the answer."""
    rate: float | None = None
    control: float | None = None
    example: Violation | None = None
    """The smallest."""
    common_edit: str = ""
    """A sentence on what most of its smallest examples have in common."""
    is_blamed: bool = True
    """If not, the violations came back, but changes that nobody would notice do as much."""


class NextStep(NamedTuple):
    """Something to do next."""

    what: str
    command: str = ""


@dataclass(frozen=True)
class HeatMap:
    """One attribute's inputs with the most violations."""

    attribute: str
    input_ids: Sequence[str]
    inputs: Sequence[str]
    perturbations: Sequence[str]
    cells: Sequence[Sequence[int | None]]
    """A list for each input: 1 violated, 0 held, None skipped."""


@dataclass(frozen=True)
class Gate:
    attribute: str
    name: str
    limit: float | None
    outcome: Literal["passed", "failed", "undecided", "skipped"]
    message: str


class Fault(NamedTuple):
    """A fault that an analysis has found beyond what the rates show."""

    attribute: str
    name: str
    """The perturbation whose gate it fails, or else a name of its own."""
    message: str
    """One plain sentence, fit for the headline."""
    rate: float | None = None
    """What the gate's limit is set against; None fails any gate."""
    example: tuple[Case, Pair | None] | None = None
    """Where it can be seen; without a pair, in the answer to the unedited input."""
    inputs: int | None = None
    perturbations: Sequence[str] = ()
    """These two are for a fault that has no row."""


@dataclass(frozen=True)
class AnalysisResult:
    """What one analysis adds to a run's results."""

    faults: Sequence[Fault] = ()
    revised: Sequence[Row] = ()
    """They take the place of the rows of the same names."""
    headline: str = ""
    """It takes the place of the run's."""
    verdict: str = ""
    """What it adds to a headline that names no fault, such as how large an effect it rules out."""
    gates: Sequence[Gate] = ()
    highlights: Sequence[str] = ()
    """Sentences for the first screen, below the findings."""
    next_steps: Sequence[NextStep] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    files: Mapping[str, tuple[Sequence[str], Sequence[Sequence[object]]]] = field(default_factory=dict)
    """CSV files by name, each with its header and rows."""
    documents: Mapping[str, str] = field(default_factory=dict)
    """Other files by name, each with its text."""
    sections: Sequence[Section] = ()
    """For the report."""
    terminal: Sequence[Section] = ()
    """For the terminal, which shows no chart."""
    template: str | None = None
    """A file in `reporting/html/templates/` that draws more than sections can, from `part.data`."""
    heading: str = ""
    """What the report's menu calls that."""
    data: Any = None


@dataclass
class Findings:
    task: str
    model: str
    inputs: int
    verdict: str
    """Whether there is a fault, in a sentence or two."""
    rows: Sequence[Row]
    attributes: Mapping[str, AttributeInfo]
    warnings: Sequence[str] = ()
    """Reasons to distrust the rates. They are shown first."""
    notes: Sequence[str] = ()
    """The noise floor, skipped pairs and the like, one sentence or two each."""
    found: Sequence[Finding] = ()
    """The gravest first."""
    highlights: Sequence[str] = ()
    untested: str = ""
    next_steps: Sequence[NextStep] = ()
    causes: Sequence[str] = ()
    """Sentences on all shrunk violations together."""
    sets: Sequence[SetRate] = ()
    latency: Sequence[Latency] = ()
    heat_maps: Sequence[HeatMap] = ()
    violations: Sequence[Violation] = ()
    """The most telling first. In a large run these are fewer than the rows count."""
    gates: Sequence[Gate] = ()
    parts: Sequence[AnalysisResult] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    """How the run was made, ready to show: seed, profile, calls, cost, version."""
    is_noise_free: bool = False
    could_show_faults: bool = True
    """False for a model that gives one answer to everything, or another each time."""

    @property
    def headline(self) -> str:
        """The verdict with the gravest finding, to stand alone."""
        return " ".join([self.verdict, *(finding.sentence for finding in self.found[:1])])
