"""`models.csv`, the table to choose a model from, and what it says in a sentence or two."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Findings
from metal.evaluation.scorecards import ORIGINAL_PROMPT, Scorecard
from metal.evaluation.statistics.inference import ALPHA, two_sided_sign_p_value
from metal.evaluation.statistics.rows import came_back
from metal.support.formatting import dollars, percent

MODEL_COLUMNS = "model prompt accuracy faults rate cost latency noise note folder".split()
_NOTABLE_GAP = 0.1


@dataclass(frozen=True)
class Candidate:
    """A model with a prompt."""

    prompt: str
    card: Scorecard
    findings: Findings
    info: RunInfo
    folder: str

    @property
    def name(self) -> str:
        model = self.findings.model
        return model if self.prompt == ORIGINAL_PROMPT else f"{model} with the prompt '{self.prompt}'"

    @property
    def note(self) -> str:
        """Why its figures cannot be set beside the others'."""
        rows = self.findings.rows
        missing = sum(row.lost + row.unseen for row in rows)
        if self.info.stopped:
            return "incomplete"
        if self.card.rate is None or missing > _NOTABLE_GAP * (
            missing + sum(r.held + r.violated for r in rows)
        ):
            return "many edits got no answer"
        return "" if self.findings.could_show_faults else "its answers cannot show a fault"

    def row(self) -> dict[str, object]:
        card = self.card
        usage = self.info.model.usage
        noises = [row.noise for row in self.findings.rows if row.noise is not None]
        values = (
            self.findings.model,
            self.prompt,
            card.accuracy,
            came_back(card.confirmations, self.findings.is_noise_free),
            card.rate,
            usage.cost if usage else None,
            median(card.seconds) if card.seconds else None,
            median(noises) if noises else None,
            self.note,
            self.folder,
        )
        return dict(zip(MODEL_COLUMNS, values, strict=True))


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A model that gives one answer to everything never breaks, so doubtful ones come last."""
    return sorted(candidates, key=lambda c: (bool(c.note), -(c.card.accuracy or 0), c.card.rate or 0))


def advice(candidates: Sequence[Candidate]) -> str:
    """Sets the first of the ranking against the best of the other models."""
    best = candidates[0]
    if best.note:
        return "No model can be recommended, for the reasons in the notes."
    rivals = [each for each in candidates if each.folder != best.folder and not each.note]
    if not rivals:
        return f"Only {best.name} could be tested; see the notes."
    # The first was picked from them all, which chance alone would flatter.
    return " ".join(_differences(best, rivals[0], ALPHA / (len(candidates) - 1)))


def _differences(best: Candidate, rival: Candidate, level: float) -> Iterator[str]:
    first, second = best.card, rival.card
    if first.right:
        figures = f"{percent(first.accuracy)} against {percent(second.accuracy)}"
        shared = first.right.keys() & second.right.keys()
        ours, theirs = ({key: card.right[key] for key in shared} for card in (first, second))
        if _differ(ours, theirs, level):
            yield f"{best.name} is right more often than {rival.name}: {figures}."
        else:
            yield f"{best.name} and {rival.name} are about as often right: {figures}, which may be chance."
    steady, other = sorted((best, rival), key=lambda each: each.card.rate or 0)
    figures = f"{percent(steady.card.rate)} of its answers against {percent(other.card.rate)}"
    if _differ(first.broken, second.broken, level):
        yield f"{steady.name} is steadier: edits changed {figures}."
    else:
        yield f"Neither {best.name} nor {rival.name} is clearly steadier."
    if not first.right:
        yield "To see which is right more often, give the data a label column."


def _differ(first: Mapping[str, int], second: Mapping[str, int], level: float) -> bool:
    gaps = [first.get(key, 0) - second.get(key, 0) for key in first.keys() | second.keys()]
    return two_sided_sign_p_value(sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)) <= level


def shown_table(candidates: Sequence[Candidate]) -> tuple[list[str], list[list[str]]]:
    """Without the columns that say nothing."""
    rows = [each.row() for each in candidates]
    formats: dict[str, Callable[[Any], str]] = {
        "accuracy": percent,
        "rate": percent,
        "cost": dollars,
        "latency": "{:.2f} s".format,
    }
    empty = (None, "", ORIGINAL_PROMPT)
    names = [
        n for n in MODEL_COLUMNS if n not in ("noise", "folder") and any(r[n] not in empty for r in rows)
    ]
    cells = [["" if row[n] is None else formats.get(n, str)(row[n]) for n in names] for row in rows]
    return names, cells
