"""Private: the analyses, in the order in which a report shows them."""

from __future__ import annotations

from metal.core.run_info import RunInfo
from metal.evaluation.analyses.corrections import Corrections
from metal.evaluation.analyses.effects import Effects
from metal.evaluation.analyses.fields import Fields
from metal.evaluation.analyses.fragile import FragileInputs
from metal.evaluation.analyses.json_replies import JsonAsText, Repairs
from metal.evaluation.analyses.positions import Positions
from metal.evaluation.analyses.prompt_variants import PromptRanking
from metal.evaluation.analyses.replay import Replay
from metal.evaluation.analysis import Analysis
from metal.evaluation.tally import Tally

ANALYSES: tuple[type[Analysis], ...] = (
    Corrections,
    Effects,
    Fields,
    Positions,
    PromptRanking,
    FragileInputs,
    Repairs,
    JsonAsText,
    Replay,
)


def start_tally(info: RunInfo) -> Tally:
    """A tally that also feeds the analyses that apply to this run."""
    return Tally(info, [analysis(info) for analysis in ANALYSES if analysis.applies(info)])
