"""What the judges that cost time or money share: equal texts are free, and nothing is judged twice."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from metal.core.extension.answer import Judgement
from metal.core.extension.judge import Judge, Texts
from metal.judges.facts import same_words

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

# Several times what one chunk of a run holds.
_REMEMBERED = 50_000
_EQUAL = Judgement("held", score=1.0)


class Memo(Generic[Key, Value]):
    """Calls a function of a batch on those distinct items only that it has not met lately."""

    def __init__(self, compute: Callable[[Sequence[Key]], Sequence[Value]]) -> None:
        self._compute = compute
        self._known: OrderedDict[Key, Value] = OrderedDict()

    def __call__(self, keys: Sequence[Key]) -> list[Value]:
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        if new:
            self._known.update(zip(new, self._compute(new), strict=True))
        values = [self._known[key] for key in keys]
        for key in keys:
            self._known.move_to_end(key)
        # The last batch stays whole however large it is, since its items are asked for again one by one.
        while new and len(self._known) > max(_REMEMBERED, len(keys)):
            self._known.popitem(last=False)
        return values


class BatchJudge(Judge):
    """Subclasses write `decide`."""

    def __init__(self) -> None:
        self._verdicts = Memo(self._decide_unequal)
        self._lock = threading.RLock()

    def compare(self, pairs: Sequence[Texts]) -> list[Judgement]:
        with self._lock:
            return self._verdicts(pairs)

    def decide(self, pairs: Sequence[Texts]) -> Sequence[Judgement]:
        """A verdict for each of some pairs that are distinct, new, and differ in their words."""
        raise NotImplementedError

    def _decide_unequal(self, pairs: Sequence[Texts]) -> list[Judgement]:
        unequal = [pair for pair in pairs if not same_words(pair.first, pair.second)]
        verdicts = dict(zip(unequal, self.decide(unequal), strict=True)) if unequal else {}
        return [verdicts.get(pair, _EQUAL) for pair in pairs]
