"""The built-in prioritisers."""

from metal_prioritize.methods.ats import Ats
from metal_prioritize.methods.auto import Auto
from metal_prioritize.methods.neighbours import Nns
from metal_prioritize.methods.testrank import TestRank
from metal_prioritize.methods.uncertainty import Bald, Entropy, Gini, Margin, MaxP, Mcp, Random

BUILT_IN = tuple(
    method() for method in (Auto, Random, MaxP, Gini, Entropy, Margin, Mcp, Nns, Ats, TestRank, Bald)
)
