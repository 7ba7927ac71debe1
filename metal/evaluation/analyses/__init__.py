"""Private: the analyses, which are the subclasses of `Analysis` in this folder's modules."""

from __future__ import annotations

import importlib
import pkgutil

from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis


def all_analyses() -> list[type[Analysis]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(Analysis.__subclasses__(), key=lambda analysis: analysis.__module__)


def start_analyses(info: RunInfo) -> list[Analysis]:
    return [analysis(info) for analysis in all_analyses() if analysis.applies(info)]
