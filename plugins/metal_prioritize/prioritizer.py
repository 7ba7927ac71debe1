"""The Prioritizer extension point, and all that a prioritiser may know."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from metal.toolkit import Encoder

    Floats = NDArray[np.float64]
    Indices = NDArray[np.intp]
    Flags = NDArray[np.bool_]
    Vectors = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Pool:
    """The inputs to rank, a row each. It holds none of the labels by which a ranking is measured.

    The rows come in a seeded shuffle of their ids, so a stable sort breaks ties fairly.
    """

    ids: Sequence[str]
    classes: tuple[str, ...]
    """Empty for a generation task, where a row's columns are the distinct meanings of its answers."""
    probabilities: Floats
    """Inputs by classes: the mean over an input's mutants if it has any, else `original`."""
    original: Floats
    """The probabilities for the inputs as they were given."""
    votes: Floats | None = None
    """Inputs by classes: how many mutants chose each. None if there are no mutants."""
    disagreement: Floats | None = None
    """For a generation task: how far in meaning the mutants' answers lie from the original's."""
    texts: Sequence[str] | None = None
    class_prior: Floats | None = None
    """The share of each class, if the user has stated it."""
    content_free: Floats | None = None
    """The model's probabilities for inputs that say nothing, if it was asked."""
    known: Mapping[int, int] = field(default_factory=dict)
    """The true class of each row whose label the user has handed back."""
    training: Pool | None = None
    """Separate inputs to learn from, with every row in `known`."""
    encoder: Encoder | None = None
    seed: int = 0
    offered: Flags | None = None
    """Inputs by classes, for a choice: which letters each input has. None if all have every class."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def predicted(self) -> Indices:
        """Each original's likeliest class. An input is a fault if that is wrong."""
        predicted: Indices = self.original.argmax(axis=1)
        return predicted

    @cached_property
    def embeddings(self) -> Vectors:
        """A unit vector for each text."""
        if self.texts is None or self.encoder is None:
            raise ValueError("this pool has no texts to embed")
        return self.encoder(self.texts)


class Prioritizer:
    """A way to put likely faults first. Subclasses set `name` and write `score`, or else `rank`.

    The first line of a subclass's docstring describes it in `metal list prioritizers`.
    """

    name: str
    lowest_first = False

    def obstacle(self, pool: Pool) -> str | None:
        """Why this method cannot rank the pool, if it cannot."""
        return None

    def score(self, pool: Pool) -> ArrayLike:
        """A number for each input. The highest goes first, unless `lowest_first` is set."""
        raise NotImplementedError

    def rank(self, pool: Pool) -> tuple[Indices, Floats]:
        """The rows from most to least suspect, and each row's score in the pool's order."""
        import numpy as np

        scores = np.asarray(self.score(pool), dtype=np.float64)
        return np.argsort(scores if self.lowest_first else -scores, kind="stable"), scores
