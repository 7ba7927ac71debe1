"""Lays token sequences out so that each prefix they share is read once."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from metal.backends.hf.labels import Tokens

_OPEN = sys.maxsize


@dataclass
class Pass:
    """A stretch of a depth-first walk over the sequences' prefix tree: the input of one forward pass.

    Its nodes are numbered from 0: first the ancestors that earlier passes read, then its own tokens.
    Node `a` is `b` or an ancestor of `b` when `a <= b < ends[a]`.
    """

    carried: list[int] = field(default_factory=list)
    """The ancestors, by their numbers in the previous pass."""
    ends: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    finals: list[int] = field(default_factory=list)
    """The last node of each sequence that ends in this pass, in the order given."""


def passes(sequences: Iterable[Tokens], size: int) -> Iterator[Pass]:
    """Each sequence shares what it can with the one before it, so sorted ones share the most."""
    current = Pass()
    previous: Tokens = ()
    path: list[int] = []
    for sequence in sequences:
        # A sequence's last token is always read anew, since its logits are wanted.
        shared = min(common_length(previous, sequence), len(sequence) - 1)
        for node in path[shared:]:
            current.ends[node] = len(current.ends)
        del path[shared:]
        for position in range(shared, len(sequence)):
            if len(current.tokens) == size:
                yield current
                current = Pass(path, [_OPEN] * len(path))
                path = list(range(len(path)))
            path.append(len(current.ends))
            current.ends.append(_OPEN)
            current.tokens.append(sequence[position])
            current.positions.append(position)
        current.finals.append(path[-1])
        previous = sequence
    if current.tokens:
        yield current


def common_length(first: Tokens, second: Tokens) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
