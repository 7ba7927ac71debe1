"""The table of built-in relations."""

from __future__ import annotations

from metal.core.extension.relation import MetamorphicRelation
from metal.relations import agreement, direction, efficiency

RELATIONS: list[MetamorphicRelation] = [
    agreement.Equivalence(),
    agreement.Discrepancy(),
    agreement.SetEquivalence(),
    agreement.Distance(),
    agreement.SetDistance(),
    direction.NotLower(),
    direction.NotHigher(),
    efficiency.Efficiency(),
]
