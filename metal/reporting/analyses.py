"""The analyses, in the order in which a report shows them."""

from __future__ import annotations

from metal.analyses.context_length import ContextLength
from metal.analyses.corrections import Corrections
from metal.analyses.fields import Fields
from metal.analyses.fragile import FragileInputs
from metal.analyses.positions import Positions
from metal.analyses.prompt_variants import PromptRanking
from metal.analyses.repairs import Repairs
from metal.analyses.replay import Replay
from metal.analyses.rules import Rules
from metal.analyses.slices import Slices
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.tally import Tally
from metal.fairness.analysis import Effects

ANALYSES: tuple[type[Analysis], ...] = (
    Rules,
    Corrections,
    Effects,
    Fields,
    Positions,
    ContextLength,
    PromptRanking,
    FragileInputs,
    Repairs,
    Replay,
    Slices,
)


def start_tally(info: RunInfo) -> Tally:
    """A tally that also feeds the analyses that apply to this run."""
    return Tally(info, [analysis(info) for analysis in ANALYSES if analysis.applies(info)])
