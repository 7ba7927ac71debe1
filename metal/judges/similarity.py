"""How alike two texts or two lists are. The encoder must give unit vectors."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.extension.answer import Encoder


def sts(original: str, other: str, encoder: Encoder) -> float:
    """Semantic textual similarity: the cosine of the two texts' embeddings."""
    return a_sts([original], [other], encoder)


def a_sts(original: Sequence[str], other: Sequence[str], encoder: Encoder) -> float:
    """The mean STS of the items at equal positions. An item without a counterpart counts 0."""
    if not original and not other:
        return 1.0
    pairs = list(zip(original, other, strict=False))
    differing = [text for pair in pairs if pair[0] != pair[1] for text in pair]
    total = float(len(pairs) - len(differing) // 2)
    if differing:
        vectors = encoder(differing)
        total += float((vectors[::2] * vectors[1::2]).sum(axis=1).clip(-1, 1).sum())
    return total / max(len(original), len(other))


def aligned_a_sts(original: Sequence[str], other: Sequence[str], encoder: Encoder, shift: float) -> float:
    """A-STS after pairing the items one to one as well as possible, each moving at most `shift` places.

    By position alone, one extra opening sentence makes two good summaries look unrelated.
    """
    if shift < 1 or list(original) == list(other) or len(original) * len(other) <= 1:
        return a_sts(original, other, encoder)
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    vectors = encoder([*original, *other])
    similarities = (vectors[: len(original)] @ vectors[len(original) :].T).clip(-1, 1)
    places = np.indices(similarities.shape)
    costs = np.where(abs(places[0] - places[1]) <= shift, -similarities, np.inf)
    return float(similarities[linear_sum_assignment(costs)].sum()) / max(len(original), len(other))


def msrd(original: Sequence[str], other: Sequence[str], encoder: Encoder) -> float:
    """The mean number of ranks between each original item and the item most like it in `other`.

    Neither list may be empty. The earliest of equally similar items counts, except that an item which
    is still in its place has not moved: else a list with repeats would differ from itself.
    """
    moved = [rank for rank, item in enumerate(original) if rank >= len(other) or other[rank] != item]
    if not moved:
        return 0.0
    candidates = list(dict.fromkeys(other))
    vectors = encoder([*(original[rank] for rank in moved), *candidates])
    nearest = (vectors[: len(moved)] @ vectors[len(moved) :].T).argmax(axis=1)
    shifts = (abs(rank - other.index(candidates[match])) for rank, match in zip(moved, nearest, strict=True))
    return sum(shifts) / len(original)
