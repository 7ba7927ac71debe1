"""textaugment's EDA and AEDA operators as perturbations. Choose them by name; every module is private."""

from __future__ import annotations

from collections.abc import Iterable

import metal

__all__: list[str] = []


@metal.hookimpl
def metal_perturbations() -> Iterable[metal.Perturbation]:
    from metal_textaugment.operators import OPERATORS

    return OPERATORS
