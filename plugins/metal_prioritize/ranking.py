"""Running the chosen methods on a pool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metal import MetalError, toolkit
from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices


class Ranking(NamedTuple):
    order: Indices
    scores: Floats
    """In the pool's order."""


def choose_methods(session: toolkit.Session, names: Sequence[str]) -> list[Prioritizer]:
    chosen: list[Prioritizer] = []
    for name in names:
        chosen += (
            session.all("prioritizers") if name.casefold() == "all" else [session.get("prioritizers", name)]
        )
    return list({method.name: method for method in chosen}.values())


def rank_all(
    methods: Sequence[Prioritizer], pool: Pool, labelled: Sequence[int] = ()
) -> tuple[dict[str, Ranking], dict[str, str]]:
    """Each method's ranking, and the reason of each that has none.

    The `labelled` rows have had their turn. They stay first, in the order given, whatever their labels.
    """
    rankings, obstacles = {}, {}
    head = np.array(labelled, dtype=np.intp)
    for method in methods:
        try:
            if obstacle := method.obstacle(pool):
                obstacles[method.name] = obstacle
                continue
            order, scores = _checked(method, pool)
        except MetalError as error:
            obstacles[method.name] = str(error).removesuffix(".")
        except Exception as error:
            obstacles[method.name] = f"it failed with {type(error).__name__}: {error}"
        else:
            rankings[method.name] = Ranking(np.concatenate([head, order[~np.isin(order, head)]]), scores)
    return rankings, obstacles


def _checked(method: Prioritizer, pool: Pool) -> Ranking:
    order, scores = map(np.asarray, method.rank(pool))
    if scores.shape != (len(pool),) or np.isnan(scores).any():
        raise MetalError(f"it must give a number for each of the {len(pool):,} inputs")
    if not np.array_equal(np.sort(order), np.arange(len(pool))):
        raise MetalError("its order must hold each input once")
    return Ranking(order.astype(np.intp), scores.astype(np.float64))
