"""The table of built-in relations and quality attributes."""

from __future__ import annotations

from metal.core.attribute import QualityAttribute
from metal.core.relation import MetamorphicRelation
from metal.relations import agreement, attributes, direction, efficiency, fairness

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
ATTRIBUTES: list[QualityAttribute] = [
    attributes.Robustness(),
    fairness.Fairness(),
    attributes.NonDeterminism(),
    attributes.Efficiency(),
    attributes.Conversation(),
    attributes.Prompt(),
]
